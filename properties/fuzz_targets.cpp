#include "properties/fuzz_targets.hpp"

#include <algorithm>
#include <cstdlib>

#include "backends/built_in.hpp"
#include "base/spelling.hpp"
#include "choices/fuzz_input.hpp"
#include "properties/parsers/parsers.hpp"
#include "properties/registry.hpp"
#include "triage/explain.hpp"

namespace tensorvet {
namespace {

// Null unless the environment names one.
const JudgedOn* planted_fault() {
  static const char* const kName = std::getenv("TENSORVET_FAULT");
  if (kName == nullptr) return nullptr;
  static const auto kBackend = find_built_in_backend(kFaultyBackend)->make_with(kName);
  static const JudgedOn kOn{kBackend.get(), {std::string(kFaultyBackend), {{"fault", kName}}}};
  return &kOn;
}

std::optional<std::string> run_property(const Property& property, const Domain& domain,
                                        ByteView input) {
  const Bytes bytes = with_its_tail(input);
  ByteChoices choices(bytes);
  const Case the_case = property.generate(choices, domain);
  const std::optional<Failure> failure = any_failure(check_own_code(property, the_case).first);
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

std::pair<Verdict, const JudgedOn*> check_own_code(const Property& property, const Case& the_case) {
  static const DefaultBackends kBackends;
  static const JudgedOn kOnKernels{&kBackends.kernels(), {std::string(kCudaHostBackend)}};
  static const JudgedOn kOnReference{&kBackends.reference(), {std::string(kReferenceBackend)}};
  const JudgedOn* on = planted_fault();
  // Our kernels promise no bits.
  if (on == nullptr && property.subject == Subject::invariances) on = &kOnReference;
  if (on == nullptr)
    on = kBackends.name_for(the_case) == kCudaHostBackend ? &kOnKernels : &kOnReference;
  Verdict verdict = property.check(the_case, *on->backend);
  // An update has two implementations, and the host's is no part of the judge.
  const bool updates = std::ranges::count(the_case.steps, "Update", &Step::op) > 0;
  if (on == &kOnKernels && (verdict.unsupported || (updates && !verdict.failure))) {
    on = &kOnReference;
    verdict = property.check(the_case, *on->backend);
  }
  TV_ASSERT(!verdict.unsupported);
  return {std::move(verdict), on};
}

std::optional<Failure> any_failure(const Verdict& verdict) {
  return verdict.wrong_alone ? verdict.wrong_alone->failure : verdict.failure;
}

const std::vector<FuzzTarget>& all_fuzz_targets() {
  static const std::vector<FuzzTarget> kTargets = [] {
    std::vector<FuzzTarget> targets;
    for (const Property& property : all_properties()) {
      targets.push_back({property.name, &property,
                         std::bind_front(run_property, std::cref(property),
                                         property.narrowed(Domain::everything()))});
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
    fail("unknown target '{}'{}; `tensorvet list targets` names them all", name,
         did_you_mean(name, all_fuzz_targets(), &FuzzTarget::name));
  }
  return *found;
}

}  // namespace tensorvet
