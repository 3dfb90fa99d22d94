#include <gtest/gtest.h>

#include <cstdlib>

#include "properties/tests/support.hpp"

int main(int count, char** arguments) {
  // Seeded, unless RC_PARAMS says otherwise.
  setenv("RC_PARAMS", "seed=1 max_success=600", /*replace=*/0);
  testing::InitGoogleTest(&count, arguments);
  tensorvet::register_laws();
  tensorvet::register_corpus();
  return RUN_ALL_TESTS();
}
