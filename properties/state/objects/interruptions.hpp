#pragma once

#include "search/property.hpp"

// An object's case is one run with interruptions. Its oracle is the same run without them.

namespace tensorvet {

// The name of the object, which each later step reads.
inline constexpr const char* kObject = "it";

inline constexpr const char* kFinalState = "the state at the end";

// Adds the attributes that every object has.
Step draw_creation(Choices& choices, const Domain& domain, Step creation);

// One or two in a row.
void draw_interruption(Choices& choices, Case& the_case);

bool is_an_interruption(const Step& step);

// Throws unless it begins with `creation`, and goes on with `progress` and interruptions.
void require_a_history(const Case& the_case, std::string_view creation, std::string_view progress);

// With every output observed.
Case with_steps(Case the_case, std::vector<Step> steps);

Case uninterrupted(const Case& the_case);

// Of its "state_dict" or its "attributes".
Step describing(const char* what, std::string name);

// Each name has its value, and after a tab a digest where that is cut short.
using StateLines = std::map<std::string, std::string>;
StateLines state_lines(const Value& described);
std::string_view shown_value(const std::string& value);

Strings lines_of(const Value& text);

using Observations = std::map<std::string, Value>;

struct ObjectOracle {
  Case straight;
  std::function<Case(const Observations& straight)> interrupted;
  std::function<Verdict(const Case& interrupted, const Observations& straight,
                        const Observations& given)>
      compare;
};

// Runs the two in that order. A failure then names the state that was lost.
Verdict judge_interruptions(const ObjectOracle& oracle, Backend& backend);

}  // namespace tensorvet
