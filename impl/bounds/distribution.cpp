#include "bounds/distribution.hpp"

#include <cmath>

#include "base/text.hpp"

namespace tensorvet {
namespace {

// A sum of independent terms whose means are zero, under Bernstein's inequality.
class CentredSum {
 public:
  void add(double term, double variance, double reach, double rounding) {
    sum_ += term;
    variance_ += variance;
    reach_ = std::max(reach_, reach);
    rounding_ += rounding;
  }

  double sum() const { return sum_; }

  bool is_beyond_chance() const {
    constexpr double kLogOfOdds = 29;  // log(4 · 10^12), for two sides of two tests.
    return std::abs(sum_) >
           std::sqrt(2 * variance_ * kLogOfOdds) + 2 * reach_ * kLogOfOdds / 3 + rounding_;
  }

 private:
  double sum_ = 0;
  double variance_ = 0;
  double reach_ = 0;
  double rounding_ = 0;
};

}  // namespace

std::optional<std::string> describe_bias(const std::string& name, const ReferenceTensor& expected,
                                         const Tensor& actual) {
  const std::vector<double> values = actual.reals();
  const std::vector<Bounded> ranges = expected.reals();
  CentredSum deviations;
  CentredSum squares;
  double count = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const Lot& lot = (*expected.lots)[i];
    if (ranges[i].certainty != Certainty::specified || lot.variance == 0) continue;
    // In standard deviations, so that each element counts alike.
    const double unit = std::sqrt(lot.variance);
    const double z = (values[i] - lot.mean) / unit;
    const double reach = lot.reach / unit;
    const double rounding =
        is_float(expected.dtype) ? 2 * float_format(expected.dtype).ulp(values[i]) / unit : 0;
    deviations.add(z, 1, reach, rounding);
    squares.add(z * z - 1, std::max(lot.fourth_moment / lot.variance / lot.variance - 1, 0.0),
                reach * reach, rounding * (2 * std::abs(z) + rounding) + 1e-9);
    ++count;
  }
  if (deviations.is_beyond_chance()) {
    return formatted("the mean of {} is off by {:.2g} standard deviations, over {} elements", name,
                     deviations.sum() / count, count);
  }
  if (!squares.is_beyond_chance()) return std::nullopt;
  return formatted("the variance of {} is {:.2g} times what it should be, over {} elements", name,
                   1 + squares.sum() / count, count);
}

}  // namespace tensorvet
