#pragma once

#include <bitset>

#include "harness/case.hpp"

namespace tensorvet {

// The edges that a case stands on. The simplest case has none, so those that survive shrinking are
// those that a failure needs. They are few and coarse on purpose: they decide when two failures
// are one finding.
enum class Trait : uint8_t {
  empty,
  long_axis,
  broadcast,
  negative_position,
  non_finite,
  subnormal,
  strided,
  offset,
  aliased,
  in_place,
};

class Traits {
 public:
  static Traits of(const Case& the_case);

  bool has(Trait trait) const { return bits_[static_cast<size_t>(trait)]; }
  void add(Trait trait, bool present = true) {
    if (present) bits_.set(static_cast<size_t>(trait));
  }
  bool within(const Traits& other) const { return (bits_ & ~other.bits_).none(); }

  // Part of a finding's id, so a new Trait goes at the end.
  uint64_t mask() const { return bits_.to_ullong(); }

  // "an empty input", ...
  Strings names() const;

  bool operator==(const Traits&) const = default;

 private:
  std::bitset<static_cast<size_t>(Trait::in_place) + 1> bits_;
};

}  // namespace tensorvet
