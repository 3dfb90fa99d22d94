#pragma once

#include <map>

#include "base/fields.hpp"

namespace tensorvet {

using Settings = std::map<std::string, std::string>;

// From words such as "device=cuda". A later one wins.
inline Settings parse_settings(std::span<const std::string> pairs) {
  Settings settings;
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string::npos) fail("--set takes KEY=VALUE, not '{}'", pair);
    settings[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  return settings;
}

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
