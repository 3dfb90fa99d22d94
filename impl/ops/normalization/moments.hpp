#pragma once

#include <span>

#include "bounds/real_math.hpp"

namespace tensorvet {

// The statistics of a row, and the normalisation that is made of them. The bounds admit two passes,
// Welford's method, and x·s − mean·s. They do not admit the variance as E[x²] − E[x]².
// docs/judge.md derives them.
class Moments {
 public:
  // Unless `centred`, the mean is taken as zero, as RMSNormalization does.
  Moments(const RealMath& math, std::span<const Bounded> row, const Bounded& epsilon, bool centred);

  // Of statistics that are given.
  Moments(const RealMath& math, const Bounded& mean, const Bounded& variance,
          const Bounded& epsilon);

  const Bounded& mean() const { return mean_; }
  const Bounded& variance() const { return variance_; }
  const Bounded& inverse_deviation() const { return inverse_; }

  // The normalised x, and its product with the scale, may each be rounded to `between` first.
  Bounded normalized(const Bounded& x, const Bounded& scale, const Bounded& bias,
                     const FloatFormat& between) const;

 private:
  void invert(const Bounded& epsilon);

  const RealMath& math_;
  Bounded mean_;
  Bounded variance_;
  Bounded inverse_;
};

}  // namespace tensorvet
