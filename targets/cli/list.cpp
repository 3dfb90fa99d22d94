#include "backends/built_in.hpp"
#include "backends/python/python_worker.hpp"
#include "ops/control/unroll.hpp"
#include "ops/core/registry.hpp"
#include "properties/fuzz_targets.hpp"
#include "properties/registry.hpp"
#include "targets/cli/commands.hpp"
#include "targets/cli/console.hpp"
#include "targets/cli/workers.hpp"

namespace tensorvet::cli {

namespace {

// "(x, min?, max?; axis=0) float32 float64"
std::string signature_text(const Operator& op) {
  const auto operand_text = [](const Operand& operand) {
    constexpr std::array kMarks{"", "?", "..."};
    return formatted("{}{}", operand.name, kMarks.at(static_cast<size_t>(operand.arity)));
  };
  const auto attribute_text = [](const AttributeSpec& spec) {
    if (!spec.fallback) return std::string(spec.name);
    const auto* real = std::get_if<double>(&*spec.fallback);
    return formatted("{}={}", spec.name,
                     real != nullptr ? formatted("{:g}", *real) : to_string(*spec.fallback));
  };
  return formatted("({}{}{}) {}", joined(op.operands, ", ", operand_text),
                   op.operands.empty() || op.attributes.empty() ? "" : "; ",
                   joined(op.attributes, ", ", attribute_text), joined(op.dtypes.names(), " "));
}

}  // namespace

ExitStatus list(const std::string& what) {
  std::vector<Strings> rows;
  const auto add = [&](std::string_view name, std::string_view description) {
    rows.push_back({std::string(name), std::string(output_is_a_terminal() ? description : "")});
  };
  if (what == "targets") {
    for (const FuzzTarget& target : all_fuzz_targets()) {
      add(target.name, target.property != nullptr
                           ? target.property->claim
                           : "raw bytes are refused with a message, or survive a round trip");
    }
  } else if (what == "properties") {
    for (const Property& property : all_properties()) add(property.name, property.claim);
  } else if (what == "ops") {
    for (const Operator& op : all_operators()) add(op.name, signature_text(op));
    for (const std::string_view name : control_steps()) add(name, "only within a graph");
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
