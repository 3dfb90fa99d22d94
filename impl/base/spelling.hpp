#pragma once

#include <functional>

#include "base/text.hpp"

namespace tensorvet {

// " (did you mean 'Softmax'?)", or nothing if no name is near.
std::string did_you_mean(std::string_view typed, const Strings& names);

template <class Range, class ToName>
std::string did_you_mean(std::string_view typed, const Range& items, ToName to_name) {
  Strings names;
  for (const auto& item : items) names.emplace_back(std::invoke(to_name, item));
  return did_you_mean(typed, names);
}

}  // namespace tensorvet
