#include "base/interrupt.hpp"
#include "ops/elementwise/elementwise.hpp"

namespace tensorvet::ops {
namespace {

Dims nonzero_positions(const ReferenceTensor& x) {
  const std::vector<Bounded> elements = x.reals();
  Dims positions;
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    stop_if_cancelled();
    if (elements[i].value != 0) positions.push_back(i);
  }
  return positions;
}

std::vector<TensorType> infer_non_zero(const Inference& in) {
  return {{DType::int64, Shape({in[0].shape.has_rank() ? in[0].shape.rank() : Shape::kUnknown,
                                in[0].contents ? std::ssize(nonzero_positions(*in[0].contents))
                                               : Shape::kUnknown})}};
}

void evaluate_non_zero(const Evaluation& in) {
  const Dims positions = nonzero_positions(in[0]);
  std::vector<Signed> coordinates(element_count(in.output().dims));
  for (size_t i = 0; i < positions.size(); ++i) {
    stop_if_cancelled();
    const Dims index = unravel(positions[i], in[0].dims);
    for (size_t axis = 0; axis < index.size(); ++axis)
      coordinates[axis * positions.size() + i] = {index[axis]};
  }
  in.output().elements = std::move(coordinates);
  for (const Bounded& x : in.loaded(0)) {
    in.output().shape_certainty = loosest(
        in.output().shape_certainty, x.straddles_zero() ? Certainty::undetermined : x.certainty);
  }
  in.output().loosen(in.output().shape_certainty);
}

}  // namespace

Operator non_zero() {
  return {.name = "NonZero",
          .dtypes = kCommonDTypes,
          .operands = {{.name = "x", .is_measured = true}},
          .draw = draw_unary,
          .infer = infer_non_zero,
          .evaluate = evaluate_non_zero};
}

}  // namespace tensorvet::ops
