#pragma once

#include <string_view>

#include "harness/case.hpp"

namespace tensorvet {

// The edges that a case stands on, by name: "an empty input", "keepdims=0". The simplest case has
// none, so those that survive shrinking are those that a failure needs. They are few and coarse on
// purpose, since they decide when two failures are one finding. The names go into a finding's id,
// so they must not be reworded.
class Traits {
 public:
  static constexpr std::string_view kEmpty = "an empty input";

  static Traits of(const Case& the_case);

  bool has(std::string_view name) const;
  void add(std::string_view name, bool present = true);
  bool within(const Traits& other) const;

  // Sorted.
  const Strings& names() const { return names_; }

 private:
  Strings names_;
};

}  // namespace tensorvet
