#include "triage/cause.hpp"

#include <algorithm>

#include "case/state_step.hpp"

namespace tensorvet {
namespace {

// An inaccuracy or a convention can be a mild form of a worse failure: the lost term happens to be
// small, or the unwritten element happens to be one on which the specification is silent.
bool is_same_or_worse(Kind kind, Kind other) {
  return kind == other || (kind == Kind::value && other == Kind::accuracy) ||
         (other == Kind::convention &&
          (kind == Kind::value || kind == Kind::shape || kind == Kind::error));
}

}  // namespace

Strings causal_ops(const Case& the_case) {
  if (const std::string* name = binding_of(the_case)) return {*name};
  Strings ops = ops_of(the_case);
  for (std::string& op : ops) {
    const StateStep* step = find_state_step(op);
    if (step != nullptr && !step->counts_as.empty()) op = step->counts_as;
  }
  std::ranges::sort(ops);
  ops.erase(std::unique(ops.begin(), ops.end()), ops.end());
  return ops;
}

Cause Cause::of(const Case& the_case, const Failure& failure) {
  return {failure.kind, failure.signature, causal_ops(the_case), Conditions::edges_of(the_case),
          Conditions::plain_of(the_case)};
}

bool Cause::covers(const Cause& other) const {
  // Gradients and empty tensors take their own paths through a runtime.
  const auto agree_on = [&](std::string_view key) {
    return edge_conditions.has(key) == other.edge_conditions.has(key);
  };
  return is_same_or_worse(kind, other.kind) && signature == other.signature &&
         std::ranges::includes(other.ops, ops) && edge_conditions.within(other.edge_conditions) &&
         (plain_conditions.within(other.plain_conditions) || !other.has_sharp_edges()) &&
         agree_on(Conditions::kGradient) && agree_on(Conditions::kEmpty);
}

bool would_hide_advice(const Failure& gross, const Failure& slight) {
  return gross.kind == Kind::value && slight.kind == Kind::accuracy &&
         gross.fits_a_narrow_accumulator && slight.fits_a_narrow_accumulator;
}

bool fails_alike(const std::optional<Failure>& again, const Failure& failure) {
  return again && Cause{again->kind, again->signature}.covers({failure.kind, failure.signature}) &&
         !would_hide_advice(*again, failure);
}

}  // namespace tensorvet
