// The fuzz target of a user's plugin, which tensorvet_add_fuzzer links with this.

#include <cstdio>
#include <cstdlib>

#include "backends/plugin/plugin_backend.hpp"
#include "properties/registry.hpp"
#include "search/gaps.hpp"
#include "targets/fuzz/driver.hpp"

using namespace tensorvet;

namespace {

Backend* plugin = nullptr;
std::vector<Task> tasks;

Judged judge_plugin(const Property& property, const Case& the_case) {
  static const BackendChoice kChoice{kLinkedPlugin};
  const Verdict verdict = property.check(the_case, *plugin);
  const bool is_broken = verdict.failure && verdict.failure->kind != Kind::convention;
  return {verdict, is_broken ? verdict.failure : std::nullopt, *plugin, kChoice};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  try {
    plugin = linked_plugin(tensorvet_abi_version, tensorvet_register).release();
    for (const Gap& gap : unchecked_bindings(plugin_properties(), plugin->capabilities()))
      std::fprintf(stderr, "tensorvet: this target does not check %s\n",
                   printable(gap.topic).c_str());
    tasks = select_tasks(plugin_properties(), plugin->capabilities(), {});
  } catch (const Error& error) {
    std::fprintf(stderr, "tensorvet: %s\n", error.what());
    std::_Exit(2);
  }
  start_driver(tasks);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  run_tasks(tasks, {data, size}, judge_plugin);
  return 0;
}

// NOLINTEND(readability-identifier-naming)
