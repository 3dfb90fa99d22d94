#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "search/fuzz_cases.hpp"

namespace tensorvet {

// One function of bytes for each property and each parser. RapidCheck and the replay of seeds call
// it.
struct FuzzTarget {
  std::string_view name;
  const Property* property;  // Null for a parser.

  // Nothing if the property holds, and otherwise an explanation.
  std::function<std::optional<std::string>(ByteView)> run;
};

struct JudgedOn {
  Backend* backend;
  BackendChoice choice;
};

// Of that property's target.
FuzzCases own_cases(const Property& property);

// On the kernels if they have the case, and otherwise on the reference.
std::pair<Verdict, const JudgedOn*> check_own_code(const Property& property, const Case& the_case,
                                                   const std::function<Verdict(Backend&)>& check);

// The project's own code is held to the conventions too, and to each step of a graph alone.
std::optional<Failure> any_failure(const Verdict& verdict);

const std::vector<FuzzTarget>& all_fuzz_targets();

// Throws if there is none of that name.
const FuzzTarget& fuzz_target_named(std::string_view name);

}  // namespace tensorvet
