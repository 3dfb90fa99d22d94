#include "targets/cli/prepare.hpp"

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "base/files.hpp"

namespace tensorvet::cli {

std::optional<std::string> prepare(const std::string& what, const std::string& which) {
  const char* program = std::getenv("TENSORVET_PREPARE");
  if (program == nullptr) return std::nullopt;
  // Not a Process: it stays on the user's terminal, to show progress and to let sudo ask.
  const std::string command = joined(Strings{program, what, which}, " ", shell_word);
  std::FILE* pipe = popen(command.c_str(), "re");
  if (pipe == nullptr) fail("cannot run {}: {}", command, system_error_text());
  std::array<char, PATH_MAX> buffer{};
  std::string path(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), pipe));
  if (pclose(pipe) != 0 || !path.ends_with('\n')) fail("{} failed", command);
  path.pop_back();
  return path;
}

std::string python_for(const std::string& which) {
  // The wheel's launcher names its own.
  if (const char* named = std::getenv("TENSORVET_PYTHON")) return named;
  return prepare("python", which).value_or("python3");
}

}  // namespace tensorvet::cli
