#pragma once

#include "case/case.hpp"

namespace tensorvet {

// Facts about a case that a failure may need, such as "an empty input" or "keepdims=0". They are
// few and coarse on purpose, since they decide when two failures are one finding.
//
// Each is held by its key, which goes into ids and stored files and so never changes. What a person
// reads is its wording, which may.
class Conditions {
 public:
  static constexpr std::string_view kEmpty = "an empty input";
  static constexpr std::string_view kGradient = "the gradient";

  // The edges that a case stands on. The simplest case has none, so those that survive shrinking
  // are those that a failure needs.
  static Conditions edges_of(const Case& the_case);
  // Too ordinary to be called edges: "a negative value", "rank 2 or more". A shrunk case has some
  // by accident, so each counts only if varying the case shows it to matter.
  static Conditions plain_of(const Case& the_case);

  bool has(std::string_view key) const;
  void add(std::string_view key, bool present = true);
  void remove(std::string_view key) { std::erase(keys_, key); }
  bool within(const Conditions& other) const;

  // Adds those that another one amounts to.
  void add_implied();
  // Those of shapes, layouts and attributes.
  Conditions without_values() const;
  // Those that name how a product's weights are quantized.
  Conditions of_weights() const;
  // Whether there are some, and all are of how tensors reach a runtime and not of one operator.
  bool are_of_layout() const;
  bool has_only_a_scalar() const;
  // Of plain ones, as is the next: leaves out the rank of a large case.
  void drop_accidents_of_size();
  // Leaves out those that say nothing beside the others and the edges.
  void drop_implied(const Conditions& edges);

  // Sorted.
  const Strings& keys() const { return keys_; }
  Strings wordings() const;

 private:
  Strings keys_;
};

template <>
struct StoredAs<Conditions> {
  using Type = Strings;
  static const Strings& of(const Conditions& conditions) { return conditions.keys(); }
  static Conditions back(const Strings& keys);
};

}  // namespace tensorvet
