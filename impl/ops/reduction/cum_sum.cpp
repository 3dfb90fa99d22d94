#include <algorithm>

#include "ops/core/axes.hpp"
#include "ops/core/backward.hpp"
#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"
#include "ops/draw/values.hpp"

namespace tensorvet::ops {
namespace {

void draw_cum_sum(Draw& draw) {
  const Dims dims = draw.shape(1);
  const int64_t rank = std::ssize(dims);
  draw.data(dims);
  const int64_t axis = draw.spelled(draw.axis(rank), rank);
  draw.integers(draw_dtype(draw.choices(), "index dtype", kIndexDTypes), {}, {axis});
  draw.flag("exclusive", false);
  draw.flag("reverse", false);
}

void evaluate_cum_sum(const Evaluation& in) {
  const AroundAxis around(in[0].dims,
                          normalize_axis(in[1].integers().front(), std::ssize(in[0].dims)));
  const bool exclusive = in.attributes.flag("exclusive");
  const bool reverse = in.attributes.flag("reverse");
  in.output().elements = with_math(in[0].dtype, in.arithmetic, [&]<class Math>(const Math& math) {
    auto elements = in[0].as<typename Math::Number>();
    around.for_each_line([&](Dims line) {
      if (reverse) std::ranges::reverse(line);
      typename Math::Sum sum(math);
      for (const int64_t at : line) {
        const auto term = math.load(elements[at]);
        if (!exclusive) sum.add(term);
        elements[at] = math.store(sum.total());
        if (exclusive) sum.add(term);
      }
    });
    return elements;
  });
}

}  // namespace

Operator cum_sum() {
  return {
      .name = "CumSum",
      .dtypes = kFloats | kWideIntegers,
      .operands = {{"x"},
                   {"axis", Operand::Role::index, Operand::Arity::required, kIndexDTypes, true}},
      .attributes = {flag_spec("exclusive", false), flag_spec("reverse", false)},
      .draw = draw_cum_sum,
      .infer = [](const Inference& in) -> std::vector<TensorType> {
        return {{in[0].dtype, in[0].shape}};
      },
      .evaluate = evaluate_cum_sum,
      .gradient =
          [](Backward& g) {
            Attributes back = g.attributes();
            back.set("reverse", 1 - back.integer("reverse"));
            g.give(0, g.head().then("CumSum", {g[1]}, back));
          },
      .breaches = {breach::first_element(1, -40, "out of range")}};
}

}  // namespace tensorvet::ops
