// The fuzz target of a user's plugin, which tensorvet_add_fuzzer links with this.

#include <cstdio>

#include "backends/plugin/plugin_backend.hpp"
#include "properties/registry.hpp"
#include "search/gaps.hpp"
#include "targets/fuzz/driver.hpp"

using namespace tensorvet;

namespace {

// Under the sanitizers, a case of this effort takes a few seconds.
constexpr double kMostEffort = 1 << 20;

Fuzzed set_up_plugin() {
  static const BackendChoice kChoice{kLinkedPlugin};
  const std::shared_ptr<Backend> plugin = linked_plugin(tensorvet_abi_version, tensorvet_register);
  for (const Gap& gap : unchecked_bindings(plugin_properties(), plugin->capabilities()))
    std::fprintf(stderr, "tensorvet: this target does not check %s\n",
                 printable(gap.topic).c_str());
  return {{select_tasks(plugin_properties(), plugin->capabilities(), {}), kMostEffort},
          [plugin](const Property&, const Case&, const Checker& check) {
            const Verdict verdict = check(*plugin);
            return Judged{verdict, defect_in(verdict), *plugin, kChoice};
          }};
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  start_driver(set_up_plugin);
  return 0;
}
