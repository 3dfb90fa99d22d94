#pragma once

#include <cmath>
#include <map>
#include <mutex>

#include "judge/evidence.hpp"

namespace tensorvet {

// How fast a backend has been at large cases, so that it is spared those that it would be slow at.
// Loads are those of case/cost.hpp.
class Pace {
 public:
  explicit Pace(double seconds_of_a_case) : seconds_of_a_case_(seconds_of_a_case) {}

  bool would_be_too_slow(const Topic& topic, double load);
  void answered(const Topic& topic, double load, double seconds);
  void gave_up(const Topic& topic, double load);

 private:
  struct Speed {
    double seconds_a_unit = 0;  // The least so far, since a call may also have had to compile.
    double load_of_the_only_call = 0;
    double least_given_up = HUGE_VAL;
  };

  double seconds_of_a_case_;
  std::mutex mutex_;
  std::map<Topic, Speed> speeds_;
};

}  // namespace tensorvet
