#include "properties/fuzz_targets.hpp"

#include <algorithm>
#include <cstdlib>

#include "backends/built_in.hpp"
#include "base/spelling.hpp"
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

std::optional<std::string> run_property(const FuzzCases& cases, ByteView input) {
  const FuzzCase drawn = cases.read(input);
  const Property& property = *drawn.task->property;
  const auto check = [&](Backend& backend) { return property.check(drawn.the_case, backend); };
  const std::optional<Failure> failure =
      any_failure(check_own_code(property, drawn.the_case, check).first);
  if (!failure) return std::nullopt;
  return formatted("{}: {}\n{}", name_of(failure->kind), failure->summary,
                   explain_case(drawn.the_case));
}

}  // namespace

FuzzCases own_cases(const Property& property) {
  // Under the sanitizers, cuda-host takes about a second for a case of this effort.
  constexpr double kMostEffort = 1 << 18;
  Capabilities offered = *Capabilities::everything();
  for (OperatorSupport& support : offered.operators)
    support.same_bits = {Invariance::runs, Invariance::rows, Invariance::layouts};
  return {fuzzed_tasks({&property, 1}, offered), kMostEffort,
          Task{&property, property.narrowed(Domain::everything()), "any"}};
}

std::pair<Verdict, const JudgedOn*> check_own_code(const Property& property, const Case& the_case,
                                                   const std::function<Verdict(Backend&)>& check) {
  static const DefaultBackends kBackends;
  static const JudgedOn kOnKernels{&kBackends.kernels(), {std::string(kCudaHostBackend)}};
  static const JudgedOn kOnReference{&kBackends.reference(), {std::string(kReferenceBackend)}};
  const JudgedOn* on = planted_fault();
  // Our kernels promise no bits.
  if (on == nullptr && property.subject == Subject::invariances) on = &kOnReference;
  if (on == nullptr)
    on = kBackends.name_for(the_case) == kCudaHostBackend ? &kOnKernels : &kOnReference;
  Verdict verdict = check(*on->backend);
  // An update has two implementations, and the host's is no part of the judge.
  const bool updates = std::ranges::count(the_case.steps, "Update", &Step::op) > 0;
  if (on == &kOnKernels && (verdict.unsupported || (updates && !verdict.failure))) {
    on = &kOnReference;
    verdict = check(*on->backend);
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
                         [&property, cases = std::optional<FuzzCases>()](ByteView input) mutable {
                           if (!cases) cases = own_cases(property);
                           return run_property(*cases, input);
                         }});
    }
    for (const Parser& parser : all_parsers()) {
      targets.push_back({parser.name, nullptr,
                         [&parser](ByteView input) { return broken_by(input, parser.survives); }});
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
