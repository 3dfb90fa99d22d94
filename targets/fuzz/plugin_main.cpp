// The fuzz target of a user's plugin, which tensorvet_add_fuzzer links with this.

#include <cstdio>
#include <cstdlib>

#include "backends/plugin/plugin_backend.hpp"
#include "base/fuzz_input.hpp"
#include "harness/case_file.hpp"
#include "harness/explain.hpp"
#include "harness/fuzz_finding.hpp"
#include "harness/plan.hpp"
#include "properties/registry.hpp"

using namespace tensorvet;

namespace {

Backend* plugin = nullptr;
std::vector<Lane> lanes;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  try {
    plugin = linked_plugin(tensorvet_abi_version, tensorvet_register).release();
    lanes = select_lanes(all_properties(), plugin->capabilities(), {});
  } catch (const Error& error) {
    std::fprintf(stderr, "tensorvet: %s\n", error.what());
    std::_Exit(2);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Bytes bytes = with_its_tail({data, size});
  ByteChoices choices(bytes);
  const Lane& lane = lanes[choices.upto("lane", lanes.size() - 1)];
  const Case the_case = lane.generate(choices);
  if (const char* path = std::getenv(kCaseFileVariable))
    write_file(path, write_case_file({the_case}));
  const std::optional<Failure> failure = lane.property->check(the_case, *plugin).failure;
  if (!failure || failure->kind == Kind::convention) return 0;
  std::fputs(formatted("{}{}: {}\n{}", kBrokenLawPrefix, name_of(failure->kind),
                       printable(failure->summary), explain_case(the_case))
                 .c_str(),
             stderr);
  std::abort();
}

// NOLINTEND(readability-identifier-naming)
