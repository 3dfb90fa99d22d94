#include <cstdio>
#include <cstdlib>

#include "harness/case_file.hpp"
#include "harness/fuzz_finding.hpp"
#include "properties/fuzz_targets.hpp"

namespace {

const tensorvet::FuzzTarget* target = nullptr;
const char* case_file = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)

// The program's name picks the target. Under any other name it lists them.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** arguments) {
  const tensorvet::Path name = tensorvet::Path((*arguments)[0]).filename();
  for (const tensorvet::FuzzTarget& each : tensorvet::all_fuzz_targets()) {
    if (each.name == name) target = &each;
  }
  if (target == nullptr) {
    for (const auto& each : tensorvet::all_fuzz_targets())
      std::puts(std::string(each.name).c_str());
    std::fflush(stdout);
    std::_Exit(name == "tensorvet_fuzz" ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  case_file = std::getenv(tensorvet::kCaseFileVariable);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const tensorvet::ByteView input(data, size);
  if (case_file != nullptr && target->property != nullptr) {
    tensorvet::write_file(case_file,
                          tensorvet::write_case_file({case_from_bytes(*target->property, input)}));
  }
  if (const auto explanation = target->run(input)) {
    std::fputs(tensorvet::formatted("{}{}\n", tensorvet::kBrokenLawPrefix, *explanation).c_str(),
               stderr);
    std::abort();
  }
  return 0;
}

// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
