#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <limits>

namespace tensorvet {

// The three types that the reference computes over, whatever the dtype.

// How firmly the reference can hold a backend to an answer. From the firmest to the loosest.
enum class Certainty : uint8_t {
  specified,     // Any other answer is wrong.
  conventional,  // The specification is silent. This is one Reading's answer, and any other's will
                 // do.
  undetermined,  // Correct evaluations differ without bound.
};

template <class... Rest>
constexpr Certainty loosest(Certainty first, Rest... rest) {
  ((first = std::max(first, rest)), ...);
  return first;
}

inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// One way to settle all that the specification leaves open. Each such place lists its defensible
// answers, the usual one first, and a backend's answer must be that of some reading.
struct Reading {
  static constexpr unsigned kCount = 16;

  unsigned number = 0;

  template <class T>
  T pick(std::initializer_list<T> answers) const {
    return answers.begin()[number % answers.size()];
  }

  // For a second question in one operator, after a first with this many answers.
  Reading after(unsigned answers) const { return {number / answers}; }

  bool operator==(const Reading&) const = default;
};

// Every correct evaluation lies within `radius` of `value`. A NaN or an infinity has radius zero.
struct Bounded {
  double value = 0;
  double radius = 0;
  Certainty certainty = Certainty::specified;
  Certainty sign_of_zero = Certainty::undetermined;
  float scale = 0;  // An error is slight beside this, or beside the value if that is larger.

  // A number that was given, or only moved: even the sign of a zero is fixed.
  static Bounded exactly(double value) {
    return {value, 0, Certainty::specified, Certainty::specified};
  }

  static Bounded undetermined(double guess) { return {guess, 0, Certainty::undetermined}; }

  bool is_zero() const { return value == 0 && radius == 0; }

  // Zero for some correct evaluations, and not for others.
  bool straddles_zero() const { return radius > 0 && -radius <= value && value <= radius; }
};

// Integers never pass through a double.
template <class T>
struct Whole {
  T value = 0;
  Certainty certainty = Certainty::specified;
  float radius = 0;  // Of an answer that is computed in floats. No later step can carry it.

  static Whole within(double value, double low, double high, Certainty certainty) {
    const double reach = std::max(value - low, high - value);
    // A float holds no longer one exactly.
    if (!(reach <= 0x1p24)) return {static_cast<T>(value), Certainty::undetermined};
    return {static_cast<T>(value), certainty, static_cast<float>(reach)};
  }
};

using Signed = Whole<int64_t>;
using Unsigned = Whole<uint64_t>;  // Booleans too.

}  // namespace tensorvet
