// Comparisons and the like, against the PTX manual's rules and C++'s own operators.

#include <map>

#include "properties/tests/gpu/instructions/exact.hpp"
#include "properties/tests/gpu/instructions/manual.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

// A long double holds every value of every type.
using Comparison = bool (*)(long double, long double);

Comparison comparison_of(const Spelling& spelling) {
  using T = long double;
  static const std::map<std::string_view, Comparison> kComparisons = {
      {"eq", [](T a, T b) { return a == b; }},
      {"ne", [](T a, T b) { return std::islessgreater(a, b); }},
      {"lt", [](T a, T b) { return a < b; }},
      {"le", [](T a, T b) { return a <= b; }},
      {"gt", [](T a, T b) { return a > b; }},
      {"ge", [](T a, T b) { return a >= b; }},
      {"lo", [](T a, T b) { return a < b; }},
      {"ls", [](T a, T b) { return a <= b; }},
      {"hi", [](T a, T b) { return a > b; }},
      {"hs", [](T a, T b) { return a >= b; }},
      {"equ", [](T a, T b) { return !std::islessgreater(a, b); }},
      {"neu", [](T a, T b) { return a != b; }},
      {"ltu", [](T a, T b) { return !(a >= b); }},
      {"leu", [](T a, T b) { return !(a > b); }},
      {"gtu", [](T a, T b) { return !(a <= b); }},
      {"geu", [](T a, T b) { return !(a < b); }},
      {"num", [](T a, T b) { return !std::isunordered(a, b); }},
      {"nan", [](T a, T b) { return std::isunordered(a, b); }}};
  for (const std::string_view word : spelling.words) {
    if (kComparisons.contains(word)) return kComparisons.at(word);
  }
  return nullptr;
}

// Calls `is_right` with the manual's p and q. There are thousands of forms, so each gets only the
// pairs whose second source is one of the first few edge values, unless it is a plain setp.
template <class IsRight>
void expect_comparison(const Form& form, IsRight is_right) {
  const Spelling spelling(form);
  const Comparison compare = comparison_of(spelling);
  const NamedType& type = spelling.types.back();
  const bool ftz = has_word(form, "ftz");
  const bool is_and = has_word(form, "and");
  const bool is_or = has_word(form, "or");
  const bool is_plain = mnemonic_of(form) == "setp" && form.sources == 2;
  expect_each(
      form,
      [&](const Words& sources, const Words& results) {
        const auto value = [&](int source, int index) -> long double {
          if (!type.is_real())
            return spelling.given(sources).field(source, 0, type.bits, type.is_signed);
          return flushed_value(ftz, type.format,
                               value_of(type.format, type.element(sources[source], index)));
        };
        const bool c = sources[2] != 0;
        const auto combined = [&](bool t) { return is_and ? t && c : is_or ? t || c : t != c; };
        const bool t = compare(value(0, 0), value(1, 0));
        return is_right(combined(t),
                        combined(type.count == 2 ? compare(value(0, 1), value(1, 1)) : !t),
                        results);
      },
      is_plain ? kTestedSamples : size_t{3} * kWarpSize);
}

TEST(Comparisons, SetPredicatesAsTheManualSays) {
  for (const Form& form : forms_of("setp")) {
    expect_comparison(form, [&](bool p, bool q, const Words& results) {
      return results[0] == p && (form.results == 1 || results[1] == q);
    });
  }
}

TEST(Comparisons, SetValuesAsTheManualSays) {
  const std::map<std::string_view, uint64_t> truths = {
      {"f32", 0x3f800000}, {"f16", 0x3c00},     {"f16x2", 0x3c00},
      {"bf16", 0x3f80},    {"bf16x2", 0x3f80},  {"u16", 0xffff},
      {"s16", 0xffff},     {"u32", 0xffffffff}, {"s32", 0xffffffff}};
  for (const Form& form : forms_of("set")) {
    const std::vector<NamedType> types = types_named_by(form);
    const uint64_t truth = truths.at(types[0].name);
    expect_comparison(form, [&](bool p, bool q, const Words& results) {
      return results[0] ==
             (types[1].count == 2 ? (truth & 0xffff) * (p + q * 0x10000U) : truth * p);
    });
  }
}

double real_source(const Given& x, int source) {
  return value_of(x.types.back().format, x.raw[source]);
}

TEST(Comparisons, ClassifyAndSelectAsTheManualSays) {
  const auto is_real = [](const Form& form) { return types_named_by(form).back().is_real(); };
  expect_rule(
      "testp",
      [](const Given& x) -> Big {
        const double a = real_source(x, 0);
        const int kind = x.n == 32 ? std::fpclassify(static_cast<float>(a)) : std::fpclassify(a);
        return (x.has("finite") && std::isfinite(a)) ||
               (x.has("infinite") && kind == FP_INFINITE) || (x.has("number") && kind != FP_NAN) ||
               (x.has("notanumber") && kind == FP_NAN) ||
               (x.has("normal") && (kind == FP_NORMAL || kind == FP_ZERO)) ||
               (x.has("subnormal") && kind == FP_SUBNORMAL);
      },
      is_real);
  expect_rule(
      "slct",
      [](const Given& x) {
        return flushed_value(x.has("ftz"), kF32, real_source(x, 2)) >= 0 ? x[0] : x[1];
      },
      is_real);
  expect_rule(
      "copysign",
      [](const Given& x) {
        return x.from_bits([&](int i) { return x.bit(i == x.n - 1 ? 0 : 1, i); });
      },
      is_real);
}

}  // namespace
}  // namespace tensorvet::gpu::arithmetic
