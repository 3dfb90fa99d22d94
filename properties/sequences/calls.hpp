#pragma once

#include "search/property.hpp"

// What the two properties of sequences have in common.

namespace tensorvet {

struct DrawnCall {
  Case the_case;
  std::vector<bool> may_change;  // For each input: the call stays valid with other values there.
};

// Of the domain's kernel, or else of one of its operators.
DrawnCall draw_call(Choices& choices, const Domain& domain);

// May find more wrong with a sequence each of whose calls is right.
using SequenceCheck = std::function<void(const std::vector<Value>&, Verdict&)>;

// Runs a sequence, and judges each call as its own property would.
Verdict judge_calls(const Case& sequence, Backend& backend, const SequenceCheck& further = {});

}  // namespace tensorvet
