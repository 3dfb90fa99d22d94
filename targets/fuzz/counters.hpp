#pragma once

#include "fuzzing/classes.hpp"
#include "runner/observed_backend.hpp"

namespace tensorvet {

// The engine's coverage of one input. The generator and the judge share code with the backend, so
// the compiler's counters count only while that runs.
class Counters {
 public:
  Verdict check(const Property& property, const Case& the_case, Backend& backend);

  // Leaves the counters as the engine is to see them, and begins anew.
  Feedback publish(const FuzzCase& drawn, const Verdict& verdict);

 private:
  class Counted;

  Bytes kept_;  // The compiler's counters, between runs. Empty before the first.
  Feedback feedback_;
};

}  // namespace tensorvet
