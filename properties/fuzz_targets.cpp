#include "properties/fuzz_targets.hpp"

#include <algorithm>
#include <cstdlib>

#include "backends/built_in.hpp"
#include "base/fuzz_input.hpp"
#include "harness/explain.hpp"
#include "properties/parsers.hpp"
#include "properties/registry.hpp"

namespace tensorvet {
namespace {

Verdict check_own_code(const Property& property, const Case& the_case) {
  static const DefaultBackends kBackends;
  const Verdict verdict = property.check(the_case, kBackends.backend_for(the_case));
  // An update has two implementations, and the host's is no part of the judge.
  const bool updates = std::ranges::count(the_case.steps, "Update", &Step::op) > 0;
  return verdict.unsupported || (updates && !verdict.failure)
             ? property.check(the_case, kBackends.reference())
             : verdict;
}

// Null unless the environment names one.
Backend* planted_fault() {
  static const std::unique_ptr<Backend> kBackend = [] {
    const char* name = std::getenv("TENSORVET_FAULT");
    return name == nullptr ? nullptr : find_built_in_backend(kFaultyBackend)->make_with(name);
  }();
  return kBackend.get();
}

std::optional<std::string> run_property(const Property& property, const Case& the_case) {
  const Verdict verdict = planted_fault() == nullptr ? check_own_code(property, the_case)
                                                     : property.check(the_case, *planted_fault());
  TV_ASSERT(!verdict.unsupported);
  // The project's own code is held to the conventions too.
  const std::optional<Failure> failure =
      verdict.wrong_alone ? verdict.wrong_alone->failure : verdict.failure;
  if (!failure) return std::nullopt;
  return formatted("{}: {}\n{}", name_of(failure->kind), failure->summary, explain_case(the_case));
}

std::optional<std::string> run_parser(const Parser& parser, ByteView input) {
  try {
    if (!parser.survives(input)) return "state: the input loads, but does not survive a round trip";
  } catch (const Error& refusal) {
    if (printable(refusal.what()).empty()) return "error: the input is refused without a message";
  }
  return std::nullopt;
}

}  // namespace

Case case_from_bytes(const Property& property, ByteView input) {
  static std::map<std::string_view, Domain> domains;
  const auto [entry, is_new] = domains.try_emplace(property.name);
  if (is_new) entry->second = property.narrowed(Domain::everything());
  const Bytes bytes = with_its_tail(input);
  ByteChoices choices(bytes);
  return property.generate(choices, entry->second);
}

const std::vector<FuzzTarget>& all_fuzz_targets() {
  static const std::vector<FuzzTarget> kTargets = [] {
    std::vector<FuzzTarget> targets;
    for (const Property& property : all_properties()) {
      targets.push_back({property.name, &property, [&property](ByteView input) {
                           return run_property(property, case_from_bytes(property, input));
                         }});
    }
    for (const Parser& parser : all_parsers()) {
      targets.push_back(
          {parser.name, nullptr, [&parser](ByteView input) { return run_parser(parser, input); }});
    }
    return targets;
  }();
  return kTargets;
}

const FuzzTarget& fuzz_target_named(std::string_view name) {
  const auto found = std::ranges::find(all_fuzz_targets(), name, &FuzzTarget::name);
  if (found == all_fuzz_targets().end()) {
    fail("unknown target '{}'; `tensorvet list targets` names them all", name);
  }
  return *found;
}

}  // namespace tensorvet
