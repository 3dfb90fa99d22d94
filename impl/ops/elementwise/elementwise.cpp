#include "ops/elementwise/elementwise.hpp"

#include <algorithm>

namespace tensorvet {
namespace {

void draw_broadcast_operands(Draw& draw, size_t count) {
  Dims joint = draw.shape();
  draw.data(joint);
  while (draw.inputs.size() < count) draw.data(draw.partner(joint));
}

}  // namespace

void draw_unary(Draw& draw) { draw_broadcast_operands(draw, 1); }

void draw_binary(Draw& draw) { draw_broadcast_operands(draw, 2); }

void draw_variadic(Draw& draw) {
  draw_broadcast_operands(draw, 1 + draw.choices().weighted("inputs", {1, 6, 2, 1}));
}

void draw_division(Draw& draw) {
  Dims joint = draw.shape();
  draw.data(joint);
  DrawnInput& divisor = draw.data(draw.partner(joint));
  if (is_float(draw.dtype()) || draw.style().scale == Scale::outline) return;
  std::vector<uint64_t> values = divisor.tensor.bits();
  std::ranges::replace(values, 0, 1);
  divisor.tensor.assign(values);
  divisor.any_values = false;
}

Dims draw_narrower(Draw& draw, const Dims& dims) {
  Choices& choices = draw.choices();
  if (!choices.chance("broadcast", 70)) return dims;
  Dims narrower = dims;
  for (int64_t& extent : narrower) {
    if (choices.chance("axis differs", 40)) extent = 1;
  }
  narrower.erase(narrower.begin(),
                 narrower.begin() + choices.between("axes dropped", 0, std::ssize(dims)));
  return narrower;
}

void require_broadcast_to(std::string_view name, const Shape& shape, const Shape& target) {
  if (!shape.has_rank() || !target.has_rank()) return;
  bool fits = shape.rank() <= target.rank();
  for (int64_t back = 1; fits && back <= shape.rank(); ++back) {
    const int64_t extent = shape[shape.rank() - back];
    fits = extent == 1 || merge_extents(extent, target[target.rank() - back]);
  }
  if (!fits)
    fail("{} must broadcast to {}, and {} does not", name, to_string(target), to_string(shape));
}

std::vector<TensorType> infer_broadcast(const Inference& in) {
  Shape shape = in[0].shape;
  for (size_t input = 1; input < in.inputs.size(); ++input) {
    shape = broadcast(shape, in[input].shape);
  }
  return {{in[in.inputs.size() - 1].dtype, shape}};
}

Operator elementwise_operator(std::string_view name, DTypeSet dtypes, std::vector<Operand> operands,
                              void (*draw)(Draw&), void (*evaluate)(const Evaluation&)) {
  Operator op{.name = name,
              .dtypes = dtypes,
              .operands = std::move(operands),
              .elementwise = true,
              .draw = draw,
              .infer = infer_broadcast,
              .evaluate = evaluate};
  const bool broadcasts = op.operands.size() > 1 ? !op.operands[1].is_scalar
                                                 : op.operands[0].arity == Operand::Arity::variadic;
  if (broadcasts) op.breaches = {breach::no_broadcast(1, 0)};
  return op;
}

}  // namespace tensorvet
