#include "ops/elementwise.hpp"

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

std::vector<TensorType> infer_broadcast(const Inference& in) {
  Shape shape = in[0].shape;
  for (size_t input = 1; input < in.inputs.size(); ++input) {
    shape = broadcast(shape, in[input].shape);
  }
  return {{in[in.inputs.size() - 1].dtype, shape}};
}

Operator elementwise_operator(std::string_view name, DTypeSet dtypes, std::vector<Operand> operands,
                              void (*draw)(Draw&), void (*evaluate)(const Evaluation&)) {
  return {.name = name,
          .dtypes = dtypes,
          .operands = std::move(operands),
          .elementwise = true,
          .draw = draw,
          .infer = infer_broadcast,
          .evaluate = evaluate};
}

}  // namespace tensorvet
