#pragma once

#include <span>
#include <type_traits>

#include "base/error.hpp"
#include "tensor/dtype.hpp"
#include "tensor/numbers.hpp"

namespace tensorvet {

// Integer arithmetic for one dtype, with the interface of RealMath so that an operator is written
// once for both. ONNX is silent on overflow: it wraps here, as a convention.
template <class T>
class WholeMath {
 public:
  using Number = Whole<T>;

  explicit WholeMath(DType dtype) : dtype_(dtype) {}

  static Number load(Number x) { return x; }
  static Number store(Number x) { return x; }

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
    T sum{};
    const bool overflowed = __builtin_add_overflow(a.value, b.value, &sum);
    return wrapped(a, b, sum, overflowed);
  }

  Number subtract(Number a, Number b) const {
    T difference{};
    const bool overflowed = __builtin_sub_overflow(a.value, b.value, &difference);
    return wrapped(a, b, difference, overflowed);
  }

  Number multiply(Number a, Number b) const {
    T product{};
    const bool overflowed = __builtin_mul_overflow(a.value, b.value, &product);
    return wrapped(a, b, product, overflowed);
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

  // Terms are kept apart by sign, which shows whether any order of adding them could overflow.
  class Sum {
   public:
    explicit Sum(const WholeMath& math) : math_(math) {}

    void add(Number term) {
      Number& side = term.value < T{0} ? negative_ : positive_;
      side = math_.add(side, term);
      ++terms_;
    }

    void add_product(Number a, Number b) { add(math_.multiply(a, b)); }

    Number total() const { return math_.add(positive_, negative_); }

    // ONNX does not say how an integer mean is rounded.
    Number mean() const {
      if (terms_ == 0) fail("an integer mean needs at least one element");
      const Number sum = total();
      const bool exact = sum.value % terms_ == 0;
      return {sum.value / terms_,
              loosest(sum.certainty, exact ? Certainty::specified : Certainty::conventional),
              sum.certainty == Certainty::specified};
    }

   private:
    const WholeMath& math_;
    Number positive_;
    Number negative_;
    T terms_ = 0;
  };

 private:
  Number wrapped(Number a, Number b, T result, bool overflowed) const {
    const T value = narrowed(result);
    const bool fits = !overflowed && value == result;
    return {value, loosest(a.certainty, b.certainty,
                           fits ? Certainty::specified : Certainty::conventional)};
  }

  DType dtype_;
};

}  // namespace tensorvet
