// The project's own properties. The program's name picks one.

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/files.hpp"
#include "properties/fuzz_targets.hpp"
#include "properties/registry.hpp"
#include "targets/fuzz/driver.hpp"

using namespace tensorvet;

// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" [[gnu::weak]] uint8_t* __afl_area_ptr;

namespace {

Judged judge_own_code(const Property& property, const Case& the_case, const Checker& check) {
  const auto [verdict, on] = check_own_code(property, the_case, check);
  return {verdict, any_failure(verdict), *on->backend, on->choice};
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const std::string name = Path((*arguments)[0]).filename();
  const auto property = std::ranges::find(all_properties(), name, &Property::name);
  if (property == all_properties().end()) {
    const std::string names =
        joined(all_properties(), " ", [](const Property& each) { return each.name; });
    std::fprintf(stderr, "Run this under the name of one of its targets: %s\n", names.c_str());
    std::_Exit(EXIT_FAILURE);
  }
  // cuda-host's caches grow with most early inputs, and each of libFuzzer's searches for a leak
  // would take as long as a hundred of them. One is still made at the exit.
  static std::vector<char*> words(*arguments, *arguments + *count + 1);
  static std::string flag = "-detect_leaks=0";
  if (&__afl_area_ptr == nullptr) {
    words.insert(words.begin() + 1, flag.data());
    ++*count;
    *arguments = words.data();
  }
  start_driver([property] { return Fuzzed{own_cases(*property), judge_own_code}; });
  return 0;
}
