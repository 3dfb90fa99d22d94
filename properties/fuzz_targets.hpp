#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "harness/property.hpp"

namespace tensorvet {

// One function of bytes for each property and each parser. Both fuzzers, RapidCheck and the replay
// of seeds all call this.
struct FuzzTarget {
  std::string_view name;
  const Property* property;  // Null for a parser.

  // Nothing if the law holds, and otherwise an explanation.
  std::function<std::optional<std::string>(ByteView)> run;
};

// The case that a property's target makes of an input.
Case case_from_bytes(const Property& property, ByteView input);

const std::vector<FuzzTarget>& all_fuzz_targets();

// Throws if there is none of that name.
const FuzzTarget& fuzz_target_named(std::string_view name);

}  // namespace tensorvet
