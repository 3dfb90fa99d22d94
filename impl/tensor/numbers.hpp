#pragma once

#include <algorithm>
#include <cstdint>

namespace tensorvet {

// The three types that the reference computes over, whatever the dtype.

// How firmly the reference can hold a backend to an answer. From the firmest to the loosest.
enum class Certainty : uint8_t {
  specified,     // Any other answer is wrong.
  conventional,  // The specification is silent, and this is the usual answer.
  undetermined,  // Correct evaluations differ without bound.
};

template <class... Rest>
constexpr Certainty loosest(Certainty first, Rest... rest) {
  ((first = std::max(first, rest)), ...);
  return first;
}

// Every correct evaluation lies within `radius` of `value`. A NaN or an infinity has radius zero.
struct Bounded {
  double value = 0;
  double radius = 0;
  Certainty certainty = Certainty::specified;
  Certainty sign_of_zero = Certainty::undetermined;

  // A number that was given, or only moved: even the sign of a zero is fixed.
  static Bounded exactly(double value) {
    return {value, 0, Certainty::specified, Certainty::specified};
  }

  static Bounded undetermined(double guess) { return {guess, 0, Certainty::undetermined}; }

  // Zero for some correct evaluations, and not for others.
  bool straddles_zero() const { return radius > 0 && -radius <= value && value <= radius; }
};

// Integers never pass through a double.
template <class T>
struct Whole {
  T value = 0;
  Certainty certainty = Certainty::specified;
  bool only_rounding_is_open = false;  // So an answer more than 1 away is wrong by any convention.
};

using Signed = Whole<int64_t>;
using Unsigned = Whole<uint64_t>;  // Booleans too.

}  // namespace tensorvet
