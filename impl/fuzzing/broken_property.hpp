#pragma once

#include <cstdio>

#include "base/text.hpp"

namespace tensorvet {

// A target begins its account of a broken property with this, then "KIND: SUMMARY".
inline constexpr std::string_view kBrokenPropertyPrefix = "tensorvet: broken property: ";

inline void tell_broken_property(const std::string& account) {
  std::fputs(formatted("{}{}\n", kBrokenPropertyPrefix, account).c_str(), stderr);
}

}  // namespace tensorvet
