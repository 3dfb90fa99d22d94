#include "ops/core/backward.hpp"
#include "ops/core/operator.hpp"
#include "ops/core/remap.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

void draw_trilu(Draw& draw) {
  const Dims dims = draw.shape(2);
  draw.data(dims);
  draw.flag("upper", true);
  if (!draw.choices().chance("k given", 70)) return;
  const bool below = draw.choices().chance("below", 45);
  const int64_t distance = draw.choices().between("k", 0, 1 + dims[dims.size() - (below ? 2 : 1)]);
  draw.integers(DType::int64, {}, {below ? -distance : distance});
}

std::vector<TensorType> infer_trilu(const Inference& in) {
  require_min_rank("x", in[0].shape, 2);
  return {{in[0].dtype, in[0].shape}};
}

void evaluate_trilu(const Evaluation& in) {
  const Dims& dims = in[0].dims;
  const int64_t k = in.has(1) ? in[1].integers().front() : 0;
  const bool upper = in.attributes.flag("upper");
  Dims positions(element_count(dims));
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    const int64_t diagonal = i % dims.back() - i / dims.back() % dims[dims.size() - 2];
    positions[i] = (upper ? diagonal >= k : diagonal <= k) ? i : kNoSource;
  }
  in.output().elements = take_or_fill(in[0], positions);
}

}  // namespace

Operator trilu() {
  return {.name = "Trilu",
          .dtypes = kCommonDTypes,
          .operands = {{"x"},
                       {.name = "k",
                        .role = Operand::Role::index,
                        .arity = Operand::Arity::optional,
                        .dtypes = {DType::int64},
                        .is_scalar = true}},
          .attributes = {flag_spec("upper", true)},
          .draw = draw_trilu,
          .infer = infer_trilu,
          .evaluate = evaluate_trilu,
          .gradient = gradient_of_copying,
          .breaches = {breach::rank(0, 1, "rank 2 or more")},
          .moves = Moves::copying};
}

}  // namespace tensorvet::ops
