#include <cmath>

#include "bounds/product.hpp"
#include "ops/core/backward.hpp"
#include "ops/elementwise/elementwise.hpp"

namespace tensorvet::ops {
namespace {

void draw_gemm(Draw& draw) {
  const Dims a = draw.shape(2, 2);
  const bool a_is_transposed = draw.flag("transA", false);
  const int64_t inner = a[a_is_transposed ? 0 : 1];
  const Dims result{a[a_is_transposed ? 1 : 0], draw.extent()};
  draw.data(a);
  draw.data(draw.flag("transB", false) ? Dims{result[1], inner} : Dims{inner, result[1]});
  if (draw.choices().chance("c given", 70)) draw.data(draw_narrower(draw, result));
  if (is_float(draw.dtype())) {
    draw.real("alpha", {2, 0.5, -0.3});
    draw.real("beta", {0, 2, 0.3, -1});
  } else {
    draw.real("alpha", {2});
    draw.real("beta", {0, 3});
  }
}

// As the product uses it.
Shape matrix_shape(const Inference& in, size_t input, std::string_view flag) {
  const Shape shape(in.extents(input, input == 0 ? "a" : "b", 2));
  return in.attributes.flag(flag) ? Shape({shape[1], shape[0]}) : shape;
}

std::vector<TensorType> infer_gemm(const Inference& in) {
  const Shape a = matrix_shape(in, 0, "transA");
  const Shape b = matrix_shape(in, 1, "transB");
  if (!merge_extents(a[1], b[0]))
    fail("the inner extents must match, not be {} and {}", a[1], b[0]);
  const Shape result({a[0], b[1]});
  if (in.has(2)) require_broadcast_to("c", in[2].shape, result);
  return {{in[0].dtype, result}};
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
  const bool is_transposed = in.attributes.flag(axis == 0 ? "transA" : "transB");
  InputAxes axes{{axis, is_transposed ? 1 - axis : axis}};
  if (in.has(2)) add_if_it_spans(axes, 2, in[2].shape.extents(), result, axis);
  return axes;
}

void gradient_of_gemm(Backward& g) {
  const auto as_used = [&](Term x, std::string_view flag) {
    return g.attributes().flag(flag) ? x.flipped() : x;
  };
  const Term head = g.head() * g.attribute("alpha");
  g.give(0, as_used(head.then("MatMul", {as_used(g[1], "transB").flipped()}), "transA"));
  g.give(1, as_used(as_used(g[0], "transA").flipped().then("MatMul", {head}), "transB"));
  g.give(2, g.head() * g.attribute("beta"));
}

}  // namespace

Operator gemm() {
  return {
      .name = "Gemm",
      .dtypes = kFloats | kWideIntegers,
      .operands = {{"a"}, {"b"}, {.name = "c", .arity = Operand::Arity::optional}},
      .attributes = {{"alpha", AttributeType::real, 1.0},
                     {"beta", AttributeType::real, 1.0},
                     flag_spec("transA", false),
                     flag_spec("transB", false)},
      .draw = draw_gemm,
      .infer = infer_gemm,
      .evaluate = evaluate_gemm,
      .gradient = gradient_of_gemm,
      .breaches = {breach::rank(0, 3, "must have rank 2"), breach::longer(2, -1, "must broadcast"),
                   breach::longer(0, 1, "inner extents").when([](Arguments& call) {
                     return !call.attributes.has("transA");
                   })},
      .cost = cost_of_a_product,
      .independence = rows_or_columns_of_gemm};
}

}  // namespace tensorvet::ops
