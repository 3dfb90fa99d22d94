#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/files.hpp"
#include "properties/fuzz_targets.hpp"
#include "targets/fuzz/driver.hpp"

using namespace tensorvet;

namespace {

const FuzzTarget* target = nullptr;
std::vector<Task> tasks;  // One for a property, and none for a parser.

Judged judge_own_code(const Property& property, const Case& the_case) {
  const auto [verdict, on] = check_own_code(property, the_case);
  return {verdict, any_failure(verdict), *on->backend, on->choice};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

// The program's name picks the target.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** arguments) {
  const std::string name = Path((*arguments)[0]).filename();
  const auto found = std::ranges::find(all_fuzz_targets(), name, &FuzzTarget::name);
  if (found == all_fuzz_targets().end()) {
    const std::string names =
        joined(all_fuzz_targets(), " ", [](const FuzzTarget& each) { return each.name; });
    std::fprintf(stderr, "Run this under the name of one of its targets: %s\n", names.c_str());
    std::_Exit(EXIT_FAILURE);
  }
  target = &*found;
  if (const Property* property = target->property)
    tasks.push_back({property, property->narrowed(Domain::everything())});
  start_driver(tasks);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (tasks.empty()) {
    conclude_input(target->run({data, size}));
  } else {
    run_tasks(tasks, {data, size}, judge_own_code);
  }
  return 0;
}

// NOLINTEND(readability-identifier-naming)
