#pragma once

#include "judge/verdict.hpp"
#include "triage/conditions.hpp"

namespace tensorvet {

// Ends the signature of a loss that an object's state shows, and no result has yet.
inline constexpr std::string_view kOnlyInItsState = "only in its state";

// The signature of a failure that no one case accounts for.
inline constexpr std::string_view kAftermath = "after other cases";

// The steps of a case, as far as they tell causes apart. Sorted.
Strings causal_ops(const Case& the_case);

// What failures of one defect have in common. The property is no part of it.
struct Cause {
  static Cause of(const Case& the_case, const Failure& failure);

  // Whether a defect with this cause would account for a failure with the other. Every question of
  // "the same defect" comes down to this, and it is reflexive and transitive.
  bool covers(const Cause& other) const;

  // Whether an inaccuracy or a convention shows is a matter of luck, so no plain condition tells
  // two apart.
  bool has_sharp_edges() const { return kind != Kind::accuracy && kind != Kind::convention; }

  Kind kind = Kind::crash;
  std::string signature;
  Strings ops;
  Conditions edge_conditions;
  Conditions plain_conditions;  // All that the case has.

  TV_FIELDS(kind, signature, ops, edge_conditions, plain_conditions)
};

// A 16-bit accumulator goes grossly wrong on long sums, and only a short one names the remedy.
bool would_hide_advice(const Failure& gross, const Failure& slight);

// Whether another run, perhaps of another case, shows this failure too.
bool fails_alike(const std::optional<Failure>& again, const Failure& failure);

}  // namespace tensorvet
