#pragma once

#include <optional>
#include <string>

namespace tensorvet::cli {

// ci/tensorvet names a program in TENSORVET_PREPARE that builds or installs what a command turns
// out to need. This runs it as `PROGRAM WHAT WHICH`, and returns the path that it prints. Without
// that variable the command installs nothing, and this returns nothing.
std::optional<std::string> prepare(const std::string& what, const std::string& which);

// The folder of a wheel's headers.
inline std::optional<std::string> install_wheel(const std::string& requirement) {
  return prepare("headers", requirement);
}

// The interpreter for a shipped adapter, or for a user's "adapter", where --python names none.
std::string python_for(const std::string& which);

}  // namespace tensorvet::cli
