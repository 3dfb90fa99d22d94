#include <cmath>

#include "bounds/product.hpp"
#include "ops/core/body.hpp"
#include "ops/elementwise/elementwise.hpp"

namespace tensorvet::ops {
namespace {

constexpr int64_t kOpsetOfAnyRank = 29;

// As the product uses it.
Dims as_used(Dims extents, bool is_transposed) {
  if (is_transposed && extents.size() > 1) std::swap(extents.back(), extents[extents.size() - 2]);
  return extents;
}

void draw_gemm(Draw& draw) {
  const Dims a = draw.takes_form("any rank", kOpsetOfAnyRank) ? draw.shape(1, 4) : draw.shape(2, 2);
  Dims result = as_used(a, draw.flag("transA", false));
  const int64_t inner = std::exchange(result.back(), draw.extent());
  draw.data(a);
  draw.data(as_used({inner, result.back()}, draw.flag("transB", false)));
  if (draw.choices().chance("c given", 70)) draw.data(draw_narrower(draw, result));
  if (is_float(draw.dtype())) {
    draw.real("alpha", {2, 0.5, -0.3});
    draw.real("beta", {0, 2, 0.3, -1});
  } else {
    draw.real("alpha", {2});
    draw.real("beta", {0, 3});
  }
}

std::vector<TensorType> infer_gemm(const Inference& in) {
  require_min_rank("a", in[0].shape, 1);
  const Dims b = as_used(in.extents(1, "b", 2), in.attributes.flag("transB"));
  if (!in[0].shape.has_rank()) return {{in[0].dtype, in[0].shape}};
  Dims result = as_used(in[0].shape.extents(), in.attributes.flag("transA"));
  if (!merge_extents(result.back(), b[0]))
    fail("the inner extents must match, not be {} and {}", result.back(), b[0]);
  result.back() = b[1];
  if (in.has(2)) require_broadcast_to("c", in[2].shape, Shape(result));
  return {{in[0].dtype, Shape(result)}};
}

// With `a` of another rank than 2.
std::vector<Term> gemm_of_rows(Call& in) {
  const Term a = in.attributes.flag("transA") && in[0].rank() > 1 ? in[0].flipped() : in[0];
  Dims result = a.dims();
  result.back() = in[1].extent(in.attributes.flag("transB") ? 0 : 1);
  const int64_t rows = element_count(std::span(result).first(result.size() - 1));
  const Term c = in.has(2) ? in[2].expanded(result).reshaped({rows, result.back()}) : Term();
  return {a.reshaped({rows, a.extent(-1)})
              .then("Gemm", {in[1], c}, Attributes{{"transA", 0}}.over(in.attributes))
              .reshaped(result)};
}

Bounded scale_of(const RealMath& /*math*/, const Evaluation& in, std::string_view name) {
  return in.real_attribute(name);
}

// ONNX does not say what a fraction, or a sign that the dtype lacks, does to integers.
template <class T>
Whole<T> scale_of(const WholeMath<T>& math, const Evaluation& in, std::string_view name) {
  const double value = in.attributes.real(name);
  if (value != std::trunc(value) || std::abs(value) >= 0x1p24 ||
      (value < 0 && math.lowest().value == 0)) {
    return {0, Certainty::undetermined};
  }
  return {static_cast<T>(value)};
}

using tensorvet::either;

template <class T>
Whole<T> either(const Whole<T>& a, const Whole<T>& b) {
  return {a.value, loosest(a.certainty, b.certainty)};
}

// beta · c, in the result's shape.
template <class Math, class Number = typename Math::Number>
std::vector<Number> biases_of(const Math& math, const Evaluation& in) {
  const Number beta = scale_of(math, in, "beta");
  auto biases = in.has(2) ? broadcast_input<Number>(in, 2)
                          : std::vector<Number>(element_count(in.output().dims));
  for (Number& c : biases) {
    Number bias = math.multiply(beta, math.load(c));
    // Fused with the addition, the product does not overflow.
    if (std::isinf(bias.value) && std::isfinite(c.value)) bias.certainty = Certainty::undetermined;
    // BLAS does not read c if beta is 0.
    if (beta.value == 0 && std::isnan(bias.value)) {
      bias.value = in.reading().pick({bias.value, {}});
      bias.certainty = loosest(bias.certainty, Certainty::conventional);
    }
    c = bias;
  }
  return biases;
}

template <class Number>
Vectors<Number> rows_or_columns(const Number* matrix, const Dims& dims, bool rows) {
  return (rows ? Vectors<Number>::rows : Vectors<Number>::columns)(matrix, dims[0], dims[1]);
}

// alpha may scale the finished sum or each term, and c may be added last or be the sum's start.
void evaluate_gemm(const Evaluation& in) {
  if (in[0].dims.size() != 2) return evaluate_formula(in, gemm_of_rows);
  const Dims& dims = in.output().dims;
  const bool a_is_transposed = in.attributes.flag("transA");
  require_affordable(element_count(dims), in[0].dims[a_is_transposed ? 0 : 1]);
  if (element_count(dims) == 0) return;
  in.output().elements = with_math(in[0].dtype, in.arithmetic, [&]<class Math>(const Math& math) {
    using Number = typename Math::Number;
    const Number alpha = scale_of(math, in, "alpha");
    const std::vector<Number> biases = biases_of(math, in);
    const Loaded loaded_b(math, in[1].as<Number>());
    const auto b = rows_or_columns(loaded_b.data(), in[1].dims, in.attributes.flag("transB"));
    const auto each_sum_of = [&](const Number* a, auto take) {
      matrix_product(math, rows_or_columns(a, in[0].dims, !a_is_transposed), b,
                     [&](int64_t i, int64_t j, const auto& sum) { take(i * dims[1] + j, sum); });
    };
    std::vector<Number> results(biases.size());
    const auto admit_scaled_terms = [&](int64_t at, typename Math::Sum sum) {
      sum.add(biases[at]);
      results[at] = math.store(either(results[at], sum.total()));
    };
    const bool is_scaled = in.attributes.real("alpha") != 1;
    each_sum_of(Loaded(math, in[0].as<Number>()).data(), [&](int64_t at, const auto& sum) {
      results[at] = math.add(math.multiply(alpha, sum.total()), biases[at]);
      if (!is_scaled) admit_scaled_terms(at, sum);
    });
    if (is_scaled) {
      std::vector<Number> scaled = in[0].as<Number>();
      for (Number& a : scaled) a = math.multiply(alpha, math.load(a));
      each_sum_of(scaled.data(), admit_scaled_terms);
    }
    return results;
  });
}

std::optional<InputAxes> rows_or_columns_of_gemm(const Inference& in, const Dims& result,
                                                 int64_t axis) {
  if (result.size() != 2) return std::nullopt;
  const bool is_transposed = in.attributes.flag(axis == 0 ? "transA" : "transB");
  InputAxes axes{{axis, is_transposed ? 1 - axis : axis}};
  if (in.has(2)) add_if_it_spans(axes, 2, in[2].shape.extents(), result, axis);
  return axes;
}

void gradient_of_gemm(Backward& g) {
  if (g[0].rank() != 2) return g.differentiate(gemm_of_rows);
  const auto turned = [&](Term x, std::string_view flag) {
    return g.attributes().flag(flag) ? x.flipped() : x;
  };
  const Term head = g.head() * g.attribute("alpha");
  g.give(0, turned(head.then("MatMul", {turned(g[1], "transB").flipped()}), "transA"));
  g.give(1, turned(turned(g[0], "transA").flipped().then("MatMul", {head}), "transB"));
  g.give(2, g.head() * g.attribute("beta"));
}

}  // namespace

Operator gemm() {
  return {
      .name = "Gemm",
      .dtypes = kFloats | kWideIntegers,
      .operands = {{"a"}, {"b"}, omissible({"c"})},
      .attributes = {real_spec("alpha", 1), real_spec("beta", 1), flag_spec("transA", false),
                     flag_spec("transB", false)},
      .draw = draw_gemm,
      .infer = infer_gemm,
      .evaluate = evaluate_gemm,
      .gradient = gradient_of_gemm,
      .breaches = {breach::rank(1, 3, "must have rank 2"), breach::longer(2, -1, "must broadcast"),
                   breach::longer(0, -1, "inner extents").when([](Arguments& call) {
                     return !call.attributes.has("transA");
                   })},
      .cost = cost_of_a_product,
      .independence = rows_or_columns_of_gemm,
      .call_since = [](const Inference& in) {
        return in[0].shape.has_rank() && in[0].shape.rank() != 2 ? kOpsetOfAnyRank : 0;
      }};
}

}  // namespace tensorvet::ops
