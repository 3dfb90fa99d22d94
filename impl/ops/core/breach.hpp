#pragma once

#include <functional>
#include <optional>

#include "ir/attributes.hpp"

namespace tensorvet {

struct Operator;

// The arguments of a call. An omitted optional input is empty.
struct Arguments {
  std::vector<std::optional<Tensor>> inputs;
  Attributes attributes;

  // Null if it is omitted.
  Tensor* input(size_t position);
};

// One way to make a valid call break one rule.
struct Breach {
  std::string_view rule;  // Words that the refusal must have.

  // Gives the offending value as the refusal must show it. If the call has no room for this breach,
  // it gives nothing and changes nothing.
  std::function<std::optional<std::string>(Arguments&)> commit;

  // For a rule that only some calls have.
  Breach when(bool (*applies)(Arguments&)) const;
};

// No input is empty, so every element takes part in some result.
bool has_results(Arguments& call);

// The operator's own, after those that its signature implies.
std::vector<Breach> all_breaches(const Operator& op);

// Negative axes count from the end. Each needs the input, and that axis of it, to be there.
namespace breach {

Breach attribute(std::string_view name, const Attribute& value, std::string_view rule);
Breach missing_attribute(std::string_view name);

// Of a list that the call has.
Breach first_entry(std::string_view name, int64_t value, std::string_view rule);
Breach extra_entry(std::string_view name);

// The attribute of that name, beyond any rank.
Breach axis();

// Of an integer input.
Breach first_element(size_t input, int64_t value, std::string_view rule);
Breach repeated_axis(size_t input);

// To an extent that no other input has.
Breach longer(size_t input, int64_t axis, std::string_view rule);
Breach rank(size_t input, int64_t rank, std::string_view rule);

// The last axis of `input` no longer fits that of `other`.
Breach no_broadcast(size_t input, size_t other);

}  // namespace breach
}  // namespace tensorvet
