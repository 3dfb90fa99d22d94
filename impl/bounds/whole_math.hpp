#pragma once

#include <cmath>
#include <span>
#include <type_traits>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "bounds/numbers.hpp"
#include "tensor/dtype.hpp"

namespace tensorvet {

// Integer arithmetic for one dtype, with the interface of RealMath so that an operator is written
// once for both. ONNX is silent on overflow: it wraps here, as a convention.
template <class T>
class WholeMath {
  using Exact = __int128_t;

 public:
  using Number = Whole<T>;

  explicit WholeMath(DType dtype, Reading reading = {}) : reading_(reading), dtype_(dtype) {}

  Reading reading() const { return reading_; }

  static Number load(Number x) { return x; }
  static Number store(Number x) {
    stop_if_cancelled();
    return x;
  }

  Number lowest() const { return {static_cast<T>(lowest_integer(dtype_))}; }
  Number highest() const { return {static_cast<T>(highest_integer(dtype_))}; }
  Number negate(Number x) const { return subtract({}, x); }
  Number absolute(Number x) const { return x.value < T{0} ? negate(x) : x; }

  static Number maximum(Number a, Number b) {
    return {std::max(a.value, b.value), loosest(a.certainty, b.certainty)};
  }

  static Number minimum(Number a, Number b) {
    return {std::min(a.value, b.value), loosest(a.certainty, b.certainty)};
  }

  Number add(Number a, Number b) const {
    return settled(Exact{a.value} + b.value, loosest(a.certainty, b.certainty));
  }

  Number subtract(Number a, Number b) const {
    return settled(Exact{a.value} - b.value, loosest(a.certainty, b.certainty));
  }

  Number multiply(Number a, Number b) const {
    return settled(exact_product(a.value, b.value), loosest(a.certainty, b.certainty));
  }

  Number product(std::span<const Number> factors) const {
    Number result{1};
    for (const Number& factor : factors) result = multiply(result, factor);
    return result;
  }

  // Rounds toward zero.
  Number divide(Number a, Number b) const {
    if (b.value == 0) fail("an integer divisor must not be 0");
    if (std::is_signed_v<T> && b.value == static_cast<T>(-1)) return multiply(a, b);
    return {a.value / b.value, loosest(a.certainty, b.certainty)};
  }

  // Discards the bits that the dtype has no room for.
  T narrowed(uint64_t bits) const {
    if constexpr (std::is_signed_v<T>) return signed_value(dtype_, bits);
    return truncate_bits(dtype_, bits);
  }

  class Sum {
   public:
    explicit Sum(const WholeMath& math) : math_(math) {}

    void add(Number term) { add(term.value, term.certainty); }

    void add_product(Number a, Number b) {
      add(exact_product(a.value, b.value), loosest(a.certainty, b.certainty));
    }

    Number total() const {
      const bool fits_in_any_order = math_.holds(positive_) && math_.holds(negative_);
      return math_.settled(
          positive_ + negative_,
          loosest(certainty_, fits_in_any_order ? Certainty::specified : Certainty::conventional));
    }

    // It always fits, though the sum may not. ONNX does not say how it is rounded.
    Number mean() const {
      if (terms_ == 0) fail("an integer mean needs at least one element");
      const Exact sum = positive_ + negative_;
      if (sum % terms_ == 0) return {static_cast<T>(sum / terms_), certainty_};
      const int away_from_zero = math_.reading_.pick({0, sum < 0 ? -1 : 1});
      return {static_cast<T>(sum / terms_ + away_from_zero),
              loosest(certainty_, Certainty::conventional)};
    }

   private:
    void add(Exact term, Certainty certainty) {
      (term < 0 ? negative_ : positive_) += term;
      certainty_ = loosest(certainty_, certainty);
      ++terms_;
    }

    const WholeMath& math_;
    Exact positive_ = 0;  // Kept apart by sign, they show whether any order could overflow.
    Exact negative_ = 0;
    int64_t terms_ = 0;
    Certainty certainty_ = Certainty::specified;
  };

 private:
  // One beyond 2^96 keeps only its sign and its low 64 bits, so that many can be added up.
  static Exact exact_product(T a, T b) {
    constexpr Exact kHuge = Exact{1} << 96;
    if (std::abs(static_cast<double>(a) * static_cast<double>(b)) < 0x1p96) return Exact{a} * b;
    const uint64_t low = static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
    return ((a < T{0}) == (b < T{0}) ? kHuge : -kHuge) + low;
  }

  bool holds(Exact x) const { return x == narrowed(static_cast<uint64_t>(x)); }

  // An overflow wraps, saturates, or gives what x86 makes of a float that is out of range.
  Number settled(Exact x, Certainty certainty) const {
    if (holds(x)) return {static_cast<T>(x), certainty};
    const T nearest = x < 0 ? lowest().value : highest().value;
    return {reading_.pick({narrowed(static_cast<uint64_t>(x)), nearest, lowest().value}),
            loosest(certainty, Certainty::conventional)};
  }

  Reading reading_;
  DType dtype_;
};

}  // namespace tensorvet
