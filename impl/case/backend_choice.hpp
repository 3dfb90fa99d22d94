#pragma once

#include <map>

#include "base/fields.hpp"

namespace tensorvet {

using Settings = std::map<std::string, std::string>;

// The name of a plugin that is part of a fuzzer or of a user's test, and so has no file.
inline constexpr const char* kLinkedPlugin = "a linked plugin";

// A backend as a user names it.
struct BackendChoice {
  std::string name;
  Settings settings;

  bool can_be_started() const { return !name.empty() && name != kLinkedPlugin; }

  bool operator==(const BackendChoice&) const = default;
  static constexpr size_t kRequiredFields = 1;
  TV_FIELDS(name, settings)
};

}  // namespace tensorvet
