#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "harness/case_file.hpp"
#include "harness/fuzz_finding.hpp"
#include "properties/fuzz_targets.hpp"

using namespace tensorvet;

namespace {

const FuzzTarget* target = nullptr;
const char* case_file = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)

// Each exception sweeps ASan's stack for use-after-return, and parsers refuse most inputs. A
// smaller one keeps the check at a sixteenth of the cost.
extern "C" const char* __asan_default_options() { return "max_uar_stack_size_log=16"; }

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
  case_file = std::getenv(kCaseFileVariable);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const ByteView input(data, size);
  if (case_file != nullptr && target->property != nullptr) {
    write_file(case_file, write_case_file({case_from_bytes(*target->property, input)}));
  }
  if (const auto explanation = target->run(input)) {
    std::fputs(formatted("{}{}\n", kBrokenLawPrefix, *explanation).c_str(), stderr);
    std::abort();
  }
  return 0;
}

// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
