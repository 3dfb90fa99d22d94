#include <gtest/gtest.h>

#include <cstdlib>

#include "properties/tests/support.hpp"

// ASan keeps each distinct stack of an allocation for good. At its default depth of 30, a property
// under RapidCheck grows by up to a megabyte a case, and a long run exhausts the machine.
// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" const char* __asan_default_options() { return "malloc_context_size=10"; }

int main(int count, char** arguments) {
  // Seeded, unless RC_PARAMS says otherwise.
  setenv("RC_PARAMS", "seed=1 max_success=250", /*replace=*/0);
  testing::InitGoogleTest(&count, arguments);
  tensorvet::register_properties();
  tensorvet::register_corpus();
  return RUN_ALL_TESTS();
}
