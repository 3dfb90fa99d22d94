#include "judge/compare.hpp"

#include <algorithm>
#include <cmath>

#include "judge/verdict.hpp"
#include "runner/device.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

constexpr double kSlightError = 0.01;
constexpr const char* kNeverWritten =
    "; that is the filler of fresh memory, so it was never written";

bool is_poison(DType dtype, uint64_t bits) {
  return bits == truncate_bits(dtype, UINT64_MAX / 0xff * kPoisonByte);
}

std::string element_name(const std::string& name, int64_t position, const Dims& dims,
                         const Dims& origin) {
  Dims index = unravel(position, dims);
  for (size_t axis = 0; axis < origin.size(); ++axis) index[axis] += origin[axis];
  return dims.empty() ? name : name + bracketed(index);
}

Difference difference_of(const Bounded& expected, double actual) {
  const double error = std::abs(actual - expected.value);
  const bool agrees = std::isnan(expected.value)
                          ? std::isnan(actual)
                          : actual == expected.value || error <= expected.radius;
  if (!agrees) {
    if (expected.certainty == Certainty::conventional) return Difference::conventional;
    const double scale = std::max<double>(std::abs(expected.value), expected.scale);
    const bool slight = std::isfinite(error) && error <= kSlightError * scale;
    return slight ? Difference::slight : Difference::gross;
  }
  if (actual != 0 || expected.radius != 0 || std::signbit(actual) == std::signbit(expected.value)) {
    return Difference::none;
  }
  switch (loosest(expected.certainty, expected.sign_of_zero)) {
    case Certainty::specified: return Difference::sign_of_zero;
    case Certainty::conventional: return Difference::conventional_sign;
    case Certainty::undetermined: break;
  }
  return Difference::none;
}

template <class T>
Difference difference_of(const Whole<T>& expected, T actual) {
  if (actual == expected.value) return Difference::none;
  const auto [low, high] = std::minmax(actual, expected.value);
  const uint64_t distance = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  if (static_cast<double>(distance) <= expected.radius) return Difference::none;
  return expected.certainty == Certainty::conventional ? Difference::conventional
                                                       : Difference::gross;
}

void measure(const Bounded& expected, double actual, Margin& margin) {
  if (!std::isfinite(expected.value)) return;
  margin.radii += expected.radius;
  margin.magnitudes += std::abs(expected.value);
  const double error = std::abs(actual - expected.value);
  if (error > margin.largest_share * expected.radius)
    margin.largest_share = error / expected.radius;
}

template <class Number>
Comparison compare_numbers(const std::vector<Number>& expected, const std::vector<Number>& actual) {
  Comparison result;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (expected[i].certainty == Certainty::undetermined) {
      ++result.undetermined;
      continue;
    }
    // That a NaN or an infinity came through says little, and zero is a defensible answer for many.
    if (result.zeros_would_pass && std::isfinite(expected[i].value)) {
      result.zeros_would_pass = is_within_bound(difference_of(expected[i], Number{}.value));
      result.expects_zeros =
          result.expects_zeros && std::abs(static_cast<double>(expected[i].value)) < FLT_MIN;
    }
    const Difference difference = difference_of(expected[i], actual[i].value);
    if constexpr (std::is_same_v<Number, Bounded>) {
      if (difference == Difference::none) measure(expected[i], actual[i].value, result.margin);
      if (result.is_coarse && std::isfinite(expected[i].value))
        result.is_coarse =
            is_within_bound(difference_of(expected[i], (1 + kTellingError) * actual[i].value));
    }
    if (difference == Difference::none) continue;
    ++result.differing;
    if (difference > result.worst) {
      result.worst = difference;
      result.position = static_cast<int64_t>(i);
    }
  }
  return result;
}

}  // namespace

bool is_all_finite(const Tensor& tensor) {
  return !is_float(tensor.dtype()) ||
         std::ranges::all_of(tensor.reals(), [](double x) { return std::isfinite(x); });
}

Comparison compare_elements(const ReferenceTensor& expected, const Tensor& actual) {
  const ReferenceTensor observed = to_reference(actual);
  Comparison comparison = std::visit(
      [&]<class Number>(const std::vector<Number>& elements) {
        return compare_numbers(elements, observed.as<Number>());
      },
      expected.elements);
  // One step of an integer, or of an 8-bit float, may be more than that share.
  if (!kFloats.contains(expected.dtype)) comparison.is_coarse = comparison.zeros_would_pass;
  return comparison;
}

std::vector<std::optional<Difference>> element_differences(const ReferenceTensor& expected,
                                                           const Tensor& actual) {
  const ReferenceTensor observed = to_reference(actual);
  std::vector<std::optional<Difference>> differences(actual.size());
  std::visit(
      [&]<class Number>(const std::vector<Number>& elements) {
        for (size_t i = 0; i < elements.size(); ++i) {
          if (elements[i].certainty != Certainty::undetermined)
            differences[i] = difference_of(elements[i], observed.as<Number>()[i].value);
        }
      },
      expected.elements);
  return differences;
}

std::string describe_difference(const std::string& name, const ReferenceTensor& expected,
                                const Tensor& actual, const Comparison& comparison,
                                const Dims& origin) {
  const DType dtype = expected.dtype;
  const int64_t position = comparison.position;
  const uint64_t bits = actual.bits()[position];
  const ReferenceTensor element{dtype, {}, expected.take({&position, 1})};
  std::string text = formatted(
      "{} is {}, {} {}", element_name(name, position, expected.dims, origin),
      element_text(dtype, bits), comparison.is_wrong() ? "expected" : "where the convention is",
      element_text(dtype, rounded_bits(element).front()));
  if (is_float(dtype) && element.as<Bounded>().front().radius > 0) {
    text += formatted(" ± {:.2g}", element.as<Bounded>().front().radius);
  }
  if (comparison.differing > 1) {
    text += formatted(" ({} of {} elements{} differ)", with_commas(comparison.differing),
                      with_commas(actual.size()), origin.empty() ? "" : " in its block");
  }
  if (size_of(dtype) > 1 && is_poison(dtype, bits)) text += kNeverWritten;
  return text;
}

std::optional<std::string> describe_unwritten(const std::string& name,
                                              const ReferenceTensor& expected, const Tensor& actual,
                                              const Dims& origin) {
  // A narrower element would have those bits by chance.
  if (size_of(actual.dtype()) < 4) return std::nullopt;
  const std::vector<uint64_t> bits = actual.bits();
  const auto differences = element_differences(expected, actual);
  for (int64_t i = 0; i < std::ssize(bits); ++i) {
    if (differences[i] || !is_poison(actual.dtype(), bits[i])) continue;
    return formatted("{} is {}{}", element_name(name, i, actual.dims(), origin),
                     element_text(actual.dtype(), bits[i]), kNeverWritten);
  }
  return std::nullopt;
}

}  // namespace tensorvet
