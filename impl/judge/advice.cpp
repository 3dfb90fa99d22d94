#include "judge/advice.hpp"

#include <algorithm>
#include <cmath>

#include "judge/diagnosis.hpp"

namespace tensorvet {
namespace {

// As shares of the size of a result's terms: the most that a 16-bit accumulator is taken to lose,
// and the widest bound that still tells right from wrong.
constexpr double kLargestNarrowError = 1.0 / 32;
constexpr double kWidestUsefulBound = 1.0 / 4;

// In bfloat16 that is more than a slight error.
constexpr int kFewUlps = 2;

class Advisor {
 public:
  Advisor(const ExpectWith& expect_with, size_t output, const ReferenceTensor& expected,
          const Tensor& actual, const Comparison& comparison)
      : expect_with_(expect_with),
        output_(output),
        expected_(expected),
        actual_(actual),
        comparison_(comparison) {}

  Advice advice() const {
    const DType dtype = actual_.dtype();
    // Most wrong values are beyond all declarations together, which one evaluation shows.
    const ReferenceTensor loosest = under([&](Arithmetic& a) {
      a.accumulate = dtype;
      a.ulps = most_ulps();
      a.flush_to_zero = a.tf32 = true;
    });
    if (!admits(loosest)) return {};
    // A flushed divisor leaves no bound, and rightly so.
    if (admits(under([](Arithmetic& a) { a.flush_to_zero = true; })))
      return {"flush_to_zero=True", false, kFlushesToZero.key};
    if (dtype == DType::float32 && passes(under([](Arithmetic& a) { a.tf32 = true; })))
      return {"tf32=True", false, kUsesTf32.key};
    if (size_of(dtype) > 2) return {least_ulps()};
    const ReferenceTensor narrow = under([&](Arithmetic& a) { a.accumulate = dtype; });
    if (passes(narrow) && is_telling(narrow))
      return {formatted("accumulate=\"{}\"", name_of(dtype)), true, kNarrowAccumulator.key};
    return {least_ulps(), admits(narrow)};
  }

 private:
  // Past half of the bits, an allowance would hide more than it explains.
  int most_ulps() const {
    return 1 << std::min(float_format(actual_.dtype()).precision / 2 - 1, 12);
  }

  std::optional<std::string> least_ulps() const {
    // So many are a slight error of what they apply to, though the result may cancel.
    const int slight =
        std::max(kFewUlps, 1 << std::min(float_format(actual_.dtype()).precision - 8, 12));
    const int most =
        comparison_.worst == Difference::slight ? most_ulps() : std::min(slight, most_ulps());
    const auto passes_within = [&](int ulps) {
      return passes(under([&](Arithmetic& a) { a.ulps = ulps; }));
    };
    if (!passes_within(most)) return std::nullopt;
    int ulps = 1;
    while (ulps < most && !passes_within(ulps)) ulps *= 2;
    return formatted("ulps={}", ulps);
  }

  // An element that no convention admits stays so.
  ReferenceTensor under(const Loosen& loosen) const {
    ReferenceTensor loosened = std::move(expect_with_(loosen)[output_]);
    if (loosened.dims != expected_.dims) return expected_;
    auto& elements = std::get<std::vector<Bounded>>(loosened.elements);
    for (size_t i = 0; i < elements.size(); ++i) {
      if (elements[i].certainty == Certainty::conventional)
        elements[i].certainty = expected_.as<Bounded>()[i].certainty;
    }
    return loosened;
  }

  bool admits(const ReferenceTensor& loosened) const {
    return !compare_elements(loosened, actual_).is_wrong();
  }

  // An element that is grossly wrong has not passed by losing its bound.
  bool passes(const ReferenceTensor& loosened) const {
    const auto before = element_differences(expected_, actual_);
    const auto after = element_differences(loosened, actual_);
    for (size_t i = 0; i < before.size(); ++i) {
      if (!after[i] && before[i] > Difference::slight) return false;
    }
    return admits(loosened);
  }

  // The size of the terms of the largest result, which is more than the result where they cancel.
  // Regrouping allows two roundoffs of just that.
  double size_of_terms() const {
    const ReferenceTensor regrouped = under([](Arithmetic& a) { a.regrouped = true; });
    const double roundoff = float_format(actual_.dtype()).unit_roundoff();
    double largest = 0;
    for (size_t i = 0; i < regrouped.as<Bounded>().size(); ++i) {
      const Bounded& x = expected_.as<Bounded>()[i];
      const double terms = (regrouped.as<Bounded>()[i].radius - x.radius) / (2 * roundoff);
      if (x.certainty == Certainty::specified && std::isfinite(x.value + terms))
        largest = std::max({largest, std::abs(x.value), terms});
    }
    return largest;
  }

  bool is_telling(const ReferenceTensor& narrow) const {
    const double terms = size_of_terms();
    const auto differences = element_differences(expected_, actual_);
    const std::vector<double> given = actual_.reals();
    for (size_t i = 0; i < given.size(); ++i) {
      if (differences[i] < Difference::slight) continue;
      const Bounded& x = narrow.as<Bounded>()[i];
      if (!(std::abs(given[i] - x.value) <= kLargestNarrowError * terms) ||
          x.radius > kWidestUsefulBound * terms)
        return false;
    }
    return true;
  }

  const ExpectWith& expect_with_;
  size_t output_;
  const ReferenceTensor& expected_;
  const Tensor& actual_;
  const Comparison& comparison_;
};

}  // namespace

Advice advice_on(const ExpectWith& expect_with, size_t output, const ReferenceTensor& expected,
                 const Tensor& actual, const Comparison& comparison) {
  if (!kFloats.contains(actual.dtype())) return {};
  return Advisor(expect_with, output, expected, actual, comparison).advice();
}

}  // namespace tensorvet
