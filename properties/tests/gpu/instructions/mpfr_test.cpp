// The floating-point instructions, against MPFR.

#include <mpfr.h>

#include <map>

#include "properties/tests/gpu/instructions/exact.hpp"
#include "properties/tests/gpu/instructions/expect.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

using Values = std::array<double, 3>;
using MpfrOperation = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);

template <auto Function>
int mpfr_call(mpfr_ptr d, mpfr_srcptr a, mpfr_srcptr b, mpfr_srcptr c, mpfr_rnd_t rounding) {
  using Pointer = decltype(Function);
  if constexpr (std::is_invocable_v<Pointer, mpfr_ptr, mpfr_srcptr, mpfr_rnd_t>) {
    return Function(d, a, rounding);
  } else if constexpr (std::is_invocable_v<Pointer, mpfr_ptr, mpfr_srcptr, mpfr_srcptr,
                                           mpfr_rnd_t>) {
    return Function(d, a, b, rounding);
  } else {
    return Function(d, a, b, c, rounding);
  }
}

int mpfr_reciprocal(mpfr_ptr d, mpfr_srcptr a, mpfr_rnd_t rounding) {
  return mpfr_ui_div(d, 1, a, rounding);
}

// MPFR has +Inf for -0, unlike IEEE 754 and PTX.
int mpfr_reciprocal_root(mpfr_ptr d, mpfr_srcptr a, mpfr_rnd_t rounding) {
  return mpfr_zero_p(a) != 0 ? mpfr_reciprocal(d, a, rounding) : mpfr_rec_sqrt(d, a, rounding);
}

MpfrOperation mpfr_operation(const Form& form) {
  static const std::map<std::string_view, MpfrOperation> kOperations = {
      {"add", mpfr_call<mpfr_add>},        {"sub", mpfr_call<mpfr_sub>},
      {"mul", mpfr_call<mpfr_mul>},        {"fma", mpfr_call<mpfr_fma>},
      {"mad", mpfr_call<mpfr_fma>},        {"div", mpfr_call<mpfr_div>},
      {"rcp", mpfr_call<mpfr_reciprocal>}, {"sqrt", mpfr_call<mpfr_sqrt>},
      {"abs", mpfr_call<mpfr_abs>},        {"neg", mpfr_call<mpfr_neg>},
      {"min", mpfr_call<mpfr_min>},        {"max", mpfr_call<mpfr_max>},
      {"sin", mpfr_call<mpfr_sin>},        {"cos", mpfr_call<mpfr_cos>},
      {"lg2", mpfr_call<mpfr_log2>},       {"ex2", mpfr_call<mpfr_exp2>},
      {"tanh", mpfr_call<mpfr_tanh>},      {"rsqrt", mpfr_call<mpfr_reciprocal_root>},
      {"cvt", mpfr_call<mpfr_set>}};
  return kOperations.at(mnemonic_of(form));
}

// What a form's modifiers ask of its result.
struct Rules {
  explicit Rules(const Form& form)
      : operation(mpfr_operation(form)),
        to(types_named_by(form).front()),
        from(types_named_by(form).back()),
        ftz(has_word(form, "ftz")),
        sat(has_word(form, "sat")),
        relu(has_word(form, "relu")),
        satfinite(has_word(form, "satfinite")) {
    if (!form.opcode.starts_with("cvt")) addend = form.sources - 1;
    if (from.format == kF64 && ftz && is_approximate(form)) seen_bits <<= 32;
    if (from.format == kF64 && to.format == kF64 && !is_approximate(form)) ftz = false;
    for (const auto& [word, mode] :
         {std::pair("rz", MPFR_RNDZ), {"rm", MPFR_RNDD}, {"rp", MPFR_RNDU}}) {
      if (has_word(form, word) || has_word(form, std::string(word) + "i")) rounding = mode;
    }
  }

  Values values(const Words& sources, int index) const {
    Values all;
    for (size_t i = 0; i < all.size(); ++i) {
      const NamedType& type = i == addend ? to : from;
      const uint64_t bits = type.element(sources[i], index) & seen_bits;
      all[i] = flushed_value(ftz, type.format, value_of(type.format, bits));
    }
    return all;
  }

  double result(const Words& results, int index) const {
    return value_of(to.format,
                    to.format == kTf32 ? results[0] >> 13 : to.element(results[0], index));
  }

  // A long double holds any integer source.
  double rounded(Format format, long double a, double b = 0, double c = 0,
                 bool flushes = false) const {
    MPFR_DECL_INIT(x, 64);
    MPFR_DECL_INIT(y, 64);
    MPFR_DECL_INIT(z, 64);
    mpfr_set_ld(x, a, MPFR_RNDN);
    mpfr_set_d(y, b, MPFR_RNDN);
    mpfr_set_d(z, c, MPFR_RNDN);
    mpfr_t d;
    mp_limb_t limb = 0;
    mpfr_custom_init_set(d, MPFR_NAN_KIND, 0, format.fraction_bits + 1, &limb);
    const int inexact = operation(d, x, y, z, rounding);
    // A GPU flushes a result that is tiny when it is rounded with no limit on the exponent.
    if (flushes && mpfr_regular_p(d) && mpfr_get_exp(d) < 2 - format.bias())
      return mpfr_signbit(d) ? -0.0 : 0.0;
    const std::pair range(mpfr_get_emin(), mpfr_get_emax());
    mpfr_set_emin(2 - format.bias() - format.fraction_bits);
    mpfr_set_emax(format.bias() + 1);
    mpfr_subnormalize(d, mpfr_check_range(d, inexact, rounding), rounding);
    mpfr_set_emin(range.first);
    mpfr_set_emax(range.second);
    return mpfr_get_d(d, MPFR_RNDN);
  }

  double integral(double a) const {
    MPFR_DECL_INIT(x, 64);
    mpfr_set_d(x, a, MPFR_RNDN);
    mpfr_rint(x, x, rounding);
    return mpfr_get_d(x, MPFR_RNDN);
  }

  double clamped(double x) const {
    if (std::isnan(x)) return sat ? 0 : x;
    if (satfinite && std::isinf(x))
      x = std::copysign(value_of(to.format, to.format.infinity() - 1), x);
    return (sat || relu) && x <= 0 ? 0 : sat ? std::min(x, 1.0) : x;
  }

  MpfrOperation operation;
  NamedType to;
  NamedType from;
  size_t addend = SIZE_MAX;  // In mixed precision, this source has the result's type.
  mpfr_rnd_t rounding = MPFR_RNDN;
  uint64_t seen_bits = ~uint64_t{0};
  bool ftz;
  bool sat;
  bool relu;
  bool satfinite;
};

template <class IsRight>
void expect_elements(const Form& form, const Rules& rules, IsRight is_right,
                     size_t count = kTestedSamples) {
  expect_each(
      form,
      [&](const Words& sources, const Words& results) {
        const auto at = [&](int index) {
          return is_right(rules.values(sources, index), rules.result(results, index));
        };
        return at(0) && (rules.to.count == 1 || at(1));
      },
      count);
}

bool is_exact_and_real(const Form& form) {
  return types_named_by(form).back().is_real() && !is_approximate(form);
}

TEST(RealInstructions, RoundAsMpfrDoes) {
  for (const Form& form : forms_of("add sub mul fma mad div rcp sqrt abs neg", is_exact_and_real)) {
    const Rules rules(form);
    const Format format = rules.to.format;
    expect_elements(form, rules, [&](const Values& x, double result) {
      return is_same(result, rules.clamped(rules.rounded(format, x[0], x[1], x[2], rules.ftz)));
    });
  }
}

TEST(RealInstructions, PickExtremesAsMpfrDoes) {
  for (const Form& form : forms_of("min max", is_exact_and_real)) {
    const Rules rules(form);
    const bool abs = has_word(form, "abs");
    const bool xorsign = has_word(form, "xorsign");
    const bool keeps_nan = has_word(form, "NaN");
    const auto extreme = [&](double a, double b) {
      return keeps_nan && std::isunordered(a, b)
                 ? NAN
                 : rules.rounded(kF64, abs ? std::abs(a) : a, abs ? std::abs(b) : b);
    };
    expect_elements(form, rules, [&](const Values& x, double result) {
      const double expected =
          form.sources == 3 ? extreme(extreme(x[0], x[1]), x[2]) : extreme(x[0], x[1]);
      return is_same(result,
                     xorsign && std::signbit(x[0]) != std::signbit(x[1]) ? -expected : expected);
    });
  }
}

void expect_conversion_to_integer(const Form& form, const Rules& rules) {
  const NamedType& to = rules.to;
  expect_each(form, [&](const Words& sources, const Words& results) {
    const long double x = rules.integral(rules.values(sources, 0)[0]);
    if (std::isnan(x))
      return results[0] ==
             (to.bits == 64 || rules.from.bits == 64 ? uint64_t{1} << (to.bits - 1) : 0);
    return to.value(results[0]) == std::clamp<long double>(x, to.least(), to.greatest());
  });
}

void expect_conversion_to_real(const Form& form, Rules rules) {
  const bool flushes_result = rules.ftz && rules.to.format == kF32;
  const bool is_integral = has_word(form, "rni") || has_word(form, "rzi") ||
                           has_word(form, "rmi") || has_word(form, "rpi");
  const bool ties_away = has_word(form, "rna");
  rules.ftz = rules.ftz && rules.from.format == kF32 && rules.to.format != kF16;
  expect_each(form, [&](const Words& sources, const Words& results) {
    const auto at = [&](int index) {
      long double x =
          rules.from.is_real()
              ? rules.values(sources,
                             form.sources == 2 ? 0 : index)[form.sources == 2 ? 1 - index : 0]
              : static_cast<long double>(rules.from.value(sources[0]));
      if (is_integral) x = rules.integral(x);
      if (ties_away) x *= 1 + 0x1p-30L;
      const double expected = rules.rounded(rules.to.format, x, 0, 0, flushes_result);
      return is_same(rules.result(results, index), rules.clamped(expected));
    };
    return at(0) && (rules.to.count == 1 || at(1));
  });
}

// e4m3 is not an IEEE 754 format, and is tested against CUDA's header.
TEST(RealInstructions, ConvertAsMpfrDoes) {
  for (const Form& form : forms_of("cvt", [](const Form& it) { return !has_word(it, "e4m3x2"); })) {
    const Rules rules(form);
    if (rules.to.is_real()) {
      expect_conversion_to_real(form, rules);
    } else if (rules.from.is_real()) {
      expect_conversion_to_integer(form, rules);
    }
  }
}

TEST(RealInstructions, ApproximateWithinTheManualsErrors) {
  for (const Form& form : forms_of("div rcp sqrt rsqrt sin cos lg2 ex2 tanh", is_approximate)) {
    const Rules rules(form);
    const Format format = rules.to.format;
    expect_elements(
        form, rules,
        [&](const Values& x, double result) {
          const double exact = rules.rounded(kF64, x[0], x[1]);
          const double nearest =
              flushed_value(rules.ftz, format, rules.rounded(format, x[0], x[1]));
          if (is_same(result, nearest)) return true;
          const double allowed =
              documented_error(form, x[form.sources - 1], std::isfinite(exact) ? exact : 0);
          const bool is_special = !std::isfinite(x[0]) || x[0] == 0;
          return is_special ? form.sources == 2 && std::isinf(allowed)
                            : std::abs(result - exact) <= allowed || std::isinf(allowed);
        },
        4 * kTestedSamples);
  }
}

double approximated(const char* opcode, const std::vector<float>& sources) {
  std::vector<uint64_t> bits(sources.size());
  std::ranges::transform(sources, bits.begin(), [](float source) { return bits_of(source); });
  return value_of(kF32, answer_of(opcode, bits));
}

TEST(RealInstructions, ApproximateBadlyOutsideTheirDomains) {
  EXPECT_GT(std::abs(approximated("sin.approx.f32", {1e6}) - std::sin(1e6)), 0.01);
  EXPECT_EQ(approximated("div.approx.f32", {0x1p127, 0x1p127}), 0);
  EXPECT_TRUE(std::isnan(approximated("div.approx.f32", {INFINITY, 0x1p127})));
  EXPECT_EQ(approximated("div.full.f32", {0x1p127, 0x1p127}), 1);
}

}  // namespace
}  // namespace tensorvet::gpu::arithmetic
