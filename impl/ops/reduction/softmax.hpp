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

 private:
  bool is_exceptional() const { return has_nan_ || std::isinf(highest_); }

  // The softmax of an element of such a row.
  Bounded exceptional(const Bounded& x) const;

  const RealMath& math_;
  double u_;
  double highest_;
  bool is_empty_;
  double sum_ = 0;        // Of an exceptional row, the count of its largest elements.
  double sum_error_ = 0;  // Relative, and so the absolute error of its logarithm.
  bool has_nan_ = false;
  Certainty certainty_ = Certainty::specified;
};

inline Term gradient_through_softmax(Term head, Term y, int64_t axis) {
  return y * head - y * (head * y).sum({axis});
}

}  // namespace tensorvet
