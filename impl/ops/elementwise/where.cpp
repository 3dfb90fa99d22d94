#include "ops/core/backward.hpp"
#include "ops/elementwise/elementwise.hpp"

namespace tensorvet::ops {
namespace {

void draw_where(Draw& draw) {
  Dims joint = draw.shape();
  draw.tensor(DType::boolean, joint);
  draw.data(draw.partner(joint));
  draw.data(draw.partner(joint));
}

void evaluate_where(const Evaluation& in) {
  const auto condition = broadcast_input<Unsigned>(in, 0);
  in.output().elements = std::visit(
      [&]<class Number>(const std::vector<Number>&) -> Elements {
        auto result = broadcast_input<Number>(in, 1);
        const auto otherwise = broadcast_input<Number>(in, 2);
        for (size_t i = 0; i < result.size(); ++i) {
          if (condition[i].value == 0) result[i] = otherwise[i];
          result[i].certainty = loosest(result[i].certainty, condition[i].certainty);
        }
        return result;
      },
      in[1].elements);
}

}  // namespace

Operator where() {
  const Operand condition{
      .name = "condition", .role = Operand::Role::condition, .dtypes = {DType::boolean}};
  return elementwise_operator("Where", kCommonDTypes, {condition, {"x"}, {"y"}}, draw_where,
                              evaluate_where)
      .with([](Backward& g) {
        g.give(1, pick(g[0], g.head(), 0));
        g.give(2, pick(g[0], 0, g.head()));
      });
}

}  // namespace tensorvet::ops
