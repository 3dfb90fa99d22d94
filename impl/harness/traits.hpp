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

  static constexpr std::string_view kGradient = "the gradient";

  static Traits of(const Case& the_case);

  // Finer than the traits, and too ordinary to be called edges: "a negative value", "rank 2 or
  // more". A shrunk case has some by accident, so each counts only if varying the case shows it to
  // matter.
  static Traits details_of(const Case& the_case);

  bool has(std::string_view name) const;
  void add(std::string_view name, bool present = true);
  bool within(const Traits& other) const;
  void remove(std::string_view name) { std::erase(names_, name); }

  // Adds those that another one amounts to.
  void add_implied();

  // Those of shapes, layouts and attributes.
  Traits without_values() const;

  // Of details: leaves out those that say nothing beside the others and the traits.
  void drop_accidents_of_size();
  void drop_implied(const Traits& traits);

  // Sorted.
  const Strings& names() const { return names_; }

 private:
  Strings names_;
};

}  // namespace tensorvet
