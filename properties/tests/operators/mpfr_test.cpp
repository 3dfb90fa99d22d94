#include <mpfr.h>

#include <cmath>
#include <numeric>

#include "base/random.hpp"
#include "judge/compare.hpp"
#include "ops/core/registry.hpp"
#include "properties/tests/support.hpp"

// The reference takes its elementary functions from the C library. MPFR says what they are.

namespace tensorvet {
namespace {

constexpr mpfr_prec_t kBits = 128;
constexpr size_t kWideSamples = 5000;

using ExactFunction = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);

int exact_reciprocal(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t mode) {
  return mpfr_ui_div(y, 1, x, mode);
}

int exact_sigmoid(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t mode) {
  mpfr_neg(y, x, mode);
  mpfr_exp(y, y, mode);
  mpfr_add_ui(y, y, 1, mode);
  return mpfr_ui_div(y, 1, y, mode);
}

int exact_softplus(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t mode) {
  // Past this, exp leaves even MPFR's range, and the rest is far below a bit of x.
  if (mpfr_cmp_ui(x, 1000) > 0) return mpfr_set(y, x, mode);
  mpfr_exp(y, x, mode);
  return mpfr_log1p(y, y, mode);
}

int exact_gelu(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t mode) {
  mpfr_sqrt_ui(y, 2, mode);
  mpfr_div(y, x, y, mode);
  mpfr_neg(y, y, mode);
  mpfr_erfc(y, y, mode);
  mpfr_mul(y, y, x, mode);
  return mpfr_div_ui(y, y, 2, mode);
}

// Every value of a 16-bit dtype. Of a wider one, half any bits and half ordinary numbers.
Tensor arguments_of(DType dtype) {
  std::vector<uint64_t> bits(size_of(dtype) == 2 ? 1 << 16 : kWideSamples);
  std::iota(bits.begin(), bits.end(), 0);
  Random random(1);
  for (size_t i = 0; size_of(dtype) > 2 && i < bits.size(); ++i) {
    const double ordinary = std::ldexp(static_cast<double>(random.next() >> 11), -48) - 16;
    bits[i] = i % 2 == 0 ? random.next() : float_format(dtype).encode(ordinary);
  }
  return Tensor::from_bits(dtype, {std::ssize(bits)}, bits);
}

class AgainstMpfr : public testing::TestWithParam<std::pair<std::string, ExactFunction>> {};

TEST_P(AgainstMpfr, TheRoundedTrueValueLiesWithinANarrowBound) {
  const auto& [name, exact] = GetParam();
  MPFR_DECL_INIT(x, kBits);
  MPFR_DECL_INIT(y, kBits);
  for (const DType dtype : kFloats.members()) {
    const Tensor arguments = arguments_of(dtype);
    std::vector<double> truths = arguments.reals();
    for (double& each : truths) {
      mpfr_set_d(x, each, MPFR_RNDN);
      exact(y, x, MPFR_RNDN);
      each = mpfr_get_d(y, MPFR_RNDN);
    }
    const ReferenceTensor input = to_reference(arguments);
    const ReferenceTensor expected =
        evaluate(operator_named(name), std::array{&input}, {}, {}).front();
    const Tensor rounded = Tensor::from_reals(dtype, arguments.dims(), truths);
    const Comparison comparison = compare_elements(expected, rounded);
    EXPECT_FALSE(comparison.is_wrong())
        << describe_difference(type_text(rounded), expected, rounded, comparison);
    EXPECT_LT(comparison.undetermined * 100, rounded.size()) << name_of(dtype);

    // Where the result is of ordinary size, no budget comes to more than this.
    const double most_ulps = size_of(dtype) == 2 ? 0.6 : 32;
    for (const Bounded& bound : expected.as<Bounded>()) {
      const bool is_ordinary = std::abs(bound.value) >= 0.25 && std::abs(bound.value) < 1000;
      if (!is_ordinary) continue;
      ASSERT_LE(bound.radius,
                most_ulps * float_format(dtype).ulp(std::abs(bound.value) + bound.radius))
          << name_of(dtype);
    }
  }
  mpfr_free_cache();
}

const std::vector<std::pair<std::string, ExactFunction>> kExactFunctions{
    {"Exp", mpfr_exp},          {"Log", mpfr_log},
    {"Sqrt", mpfr_sqrt},        {"Reciprocal", exact_reciprocal},
    {"Sin", mpfr_sin},          {"Cos", mpfr_cos},
    {"Tanh", mpfr_tanh},        {"Erf", mpfr_erf},
    {"Sigmoid", exact_sigmoid}, {"Softplus", exact_softplus},
    {"Gelu", exact_gelu}};

INSTANTIATE_TEST_SUITE_P(Bounds, AgainstMpfr, testing::ValuesIn(kExactFunctions),
                         [](const auto& each) { return each.param.first; });

}  // namespace
}  // namespace tensorvet
