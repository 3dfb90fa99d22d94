#include "search/campaign/pace.hpp"

#include <algorithm>

namespace tensorvet {
namespace {

// The time of a lighter case is mostly that of any call.
constexpr double kLeastTellingLoad = 1 << 16;

}  // namespace

bool Pace::would_be_too_slow(const Topic& topic, double load) {
  const std::scoped_lock lock(mutex_);
  const Speed& speed = speeds_[topic];
  if (load > speed.least_given_up / 2) return true;
  // A first call may have filled a cache, which only a second call of its like puts to the test.
  return load > 2 * speed.load_of_the_only_call && load * speed.seconds_a_unit > seconds_of_a_case_;
}

void Pace::answered(const Topic& topic, double load, double seconds) {
  if (load < kLeastTellingLoad) return;
  const std::scoped_lock lock(mutex_);
  double& rate = speeds_[topic].seconds_a_unit;
  speeds_[topic].load_of_the_only_call = rate == 0 ? load : 0;
  rate = rate == 0 ? seconds / load : std::min(rate, seconds / load);
}

void Pace::gave_up(const Topic& topic, double load) {
  const std::scoped_lock lock(mutex_);
  double& least = speeds_[topic].least_given_up;
  least = std::min(least, load);
}

}  // namespace tensorvet
