#include "backends/built_in.hpp"
#include "backends/python/python_worker.hpp"
#include "ops/registry.hpp"
#include "properties/fuzz_targets.hpp"
#include "properties/registry.hpp"
#include "targets/cli/commands.hpp"
#include "targets/cli/console.hpp"
#include "targets/cli/workers.hpp"

namespace tensorvet::cli {

ExitStatus list(const std::string& what) {
  std::vector<Strings> rows;
  const auto add = [&](std::string_view name, std::string_view description) {
    rows.push_back({std::string(name), std::string(output_is_a_terminal() ? description : "")});
  };
  if (what == "targets") {
    for (const FuzzTarget& target : all_fuzz_targets()) {
      add(target.name, target.property != nullptr
                           ? target.property->law
                           : "raw bytes are refused with a message, or survive a round trip");
    }
  } else if (what == "properties") {
    for (const Property& property : all_properties()) add(property.name, property.law);
  } else if (what == "ops") {
    for (const Operator& op : all_operators()) add(op.name, joined(op.dtypes.names(), " "));
  } else {
    for (const BuiltInBackend& backend : built_in_backends())
      add(backend.name, backend.description);
    for (const std::string& name : shipped_adapters())
      add(name, "an adapter in the Python package");
    add(kOneDnnBackend, "a plugin for oneDNN");
  }
  print(table(rows, "ll"));
  return kNothingFound;
}

}  // namespace tensorvet::cli
