// The project's own properties. The program's name picks one.

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/files.hpp"
#include "properties/fuzz_targets.hpp"
#include "properties/registry.hpp"
#include "targets/fuzz/driver.hpp"

using namespace tensorvet;

namespace {

Judged judge_own_code(const Property& property, const Case& the_case, const Checker& check) {
  const auto [verdict, on] = check_own_code(property, the_case, check);
  return {verdict, any_failure(verdict), *on->backend, on->choice};
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** arguments) {
  const std::string name = Path((*arguments)[0]).filename();
  const auto property = std::ranges::find(all_properties(), name, &Property::name);
  if (property == all_properties().end()) {
    const std::string names =
        joined(all_properties(), " ", [](const Property& each) { return each.name; });
    std::fprintf(stderr, "Run this under the name of one of its targets: %s\n", names.c_str());
    std::_Exit(EXIT_FAILURE);
  }
  start_driver([property] { return Fuzzed{own_cases(*property), judge_own_code}; });
  return 0;
}
