#pragma once

#include <span>

#include "bounds/real_math.hpp"
#include "ops/core/backward.hpp"

namespace tensorvet {

// The sum of exp(x - max) over a row, and what is made of it. The bounds admit the stable formulas:
// shifted by the maximum, online with rescaling, through exp2, and softmax as exp(log-softmax).
// They do not admit the unshifted one. docs/judge.md derives them.
class ShiftedExponentials {
 public:
  ShiftedExponentials(const RealMath& math, std::span<const Bounded> row);

  // Of one element of the row.
  Bounded softmax(const Bounded& x) const;
  Bounded log_softmax(const Bounded& x) const;

  Bounded log_sum_exp() const;

  // The most by which the row's shares, as they are computed, may add up to other than 1.
  double error_of_the_whole() const { return std::expm1(2 * sum_error_); }

 private:
  // A row's exponentials, with each element at one end of its bound.
  class Ends {
   public:
    Ends() = default;
    Ends(std::span<const Bounded> row, double side);

    // The share that an element gets at its other end.
    double share_against(const Bounded& x) const;

   private:
    double side_ = 0;
    double first_ = -HUGE_VAL;
    double second_ = -HUGE_VAL;
    double rest_ = 0;  // Of all but the first, shifted by the second. So nothing cancels.
    double all_ = 0;   // Shifted by the first.
  };

  bool is_exceptional() const { return has_nan_ || std::isinf(highest_); }

  // The softmax of an element of such a row.
  Bounded exceptional(const Bounded& x) const;

  const RealMath& math_;
  double u_;
  double highest_;
  bool is_empty_;
  double sum_ = 0;        // Of an exceptional row, the count of its largest elements.
  double sum_error_ = 0;  // Relative, and so the absolute error of its logarithm.
  double input_radius_ = 0;
  Ends lows_;
  Ends highs_;
  bool has_nan_ = false;
  Certainty certainty_ = Certainty::specified;
};

inline Term gradient_through_softmax(Term head, Term y, int64_t axis) {
  return y * head - y * (head * y).sum({axis});
}

}  // namespace tensorvet
