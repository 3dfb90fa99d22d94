#include "state/mxnet/symbols/facts.hpp"

#include <algorithm>

#include "ops/core/axes.hpp"
#include "ops/core/operator.hpp"

namespace tensorvet {
namespace {

template <class T>
std::optional<T> either_known(std::string_view name, std::optional<T> known,
                              std::optional<T> wanted) {
  if (known && wanted && known != wanted)
    fail("{} must be {}, not {}", name, name_of(*wanted), name_of(*known));
  return known ? known : wanted;
}

}  // namespace

Shape learnt(std::string_view name, const Shape& known, const Shape& wanted) {
  require_shape(name, known, wanted);
  return merge(known, wanted);
}

MaybeDType learnt(std::string_view name, MaybeDType known, MaybeDType wanted) {
  return either_known(name, known, wanted);
}

MaybeStorage learnt(std::string_view name, MaybeStorage known, MaybeStorage wanted) {
  return either_known(name, known, wanted);
}

int64_t product_of(std::span<const int64_t> extents) {
  const auto has = [&](int64_t extent) { return std::ranges::count(extents, extent) > 0; };
  return has(Shape::kUnknown) && !has(0) ? Shape::kUnknown : element_count(extents);
}

int64_t extent_of(const Shape& shape, int64_t axis) {
  return shape.has_rank() ? shape[normalize_axis(axis, shape.rank())] : Shape::kUnknown;
}

Shape with_extent(const Shape& shape, int64_t axis, int64_t extent) {
  if (!shape.has_rank()) return shape;
  Dims extents = shape.extents();
  extents[normalize_axis(axis, shape.rank())] = extent;
  return Shape(std::move(extents));
}

void share_extent(ShapeFacts& facts, int64_t axis) {
  const auto told = [&](const Shape& shape, const Shape& other) {
    return with_extent(shape, axis, extent_of(other, axis));
  };
  facts.learn_output(told(facts.outputs[0], facts.inputs[0]));
  facts.learn_input(0, told(facts.inputs[0], facts.outputs[0]));
}

bool alike_except(ShapeFacts& facts, int64_t axis) {
  const auto rest = [&](const Shape& shape) { return with_extent(shape, axis, Shape::kUnknown); };
  Shape common = Shape::unknown_rank();
  for (size_t i = 0; i < facts.inputs.size(); ++i)
    common = rest(learnt(facts.input_names[i], facts.inputs[i], common));
  for (size_t i = 0; i < facts.outputs.size(); ++i)
    common = rest(learnt(facts.output_names[i], facts.outputs[i], common));
  for (size_t i = 0; i < facts.inputs.size(); ++i) facts.learn_input(i, common);
  for (size_t i = 0; i < facts.outputs.size(); ++i) facts.learn_output(common, i);
  return common.has_rank();
}

}  // namespace tensorvet
