// Built once for each parser, which TENSORVET_PARSER names.

#include <cstdlib>

#include "fuzzing/broken_property.hpp"
#include "properties/parsers/parsers.hpp"

// NOLINTBEGIN(readability-identifier-naming)

// AFL++'s driver needs one.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) { return 0; }

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tensorvet;
  if (const std::optional<std::string> account = broken_by({data, size}, TENSORVET_PARSER)) {
    tell_broken_property(*account);
    std::abort();
  }
  return 0;
}

// NOLINTEND(readability-identifier-naming)
