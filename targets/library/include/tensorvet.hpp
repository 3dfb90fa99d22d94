// Checks a plugin that is linked into this program, as from a GoogleTest:
//
//   const tensorvet::Summary summary = tensorvet::check_plugin(tensorvet_register);
//   EXPECT_TRUE(summary.is_clean) << summary.text;
//
// The cases run in this process, so a debugger or a sanitizer sees them, and a crash ends it.

#pragma once

#include <tensorvet_plugin.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace tensorvet {

// Each is the flag of `tensorvet check` of that name. Empty or zero is the flag's default.
struct PluginOptions {
  std::vector<std::string> ops;
  std::vector<std::string> properties;
  std::vector<std::string> dtypes;
  std::map<std::string, std::string> settings;
  std::uint64_t cases = 0;
  std::uint64_t seed = 0;
  bool strict = false;
  std::string out;  // Without it, nothing is written.
};

struct Summary {
  bool is_clean = false;  // The run has no finding and no gap.
  std::uint64_t passed = 0;
  std::uint64_t failed = 0;
  std::vector<std::string> findings;  // Their ids.
  std::string text;                   // Each finding, each gap and the totals, for people.
};

// Both throw std::runtime_error if they cannot run.
Summary check_plugin(void (*register_plugin)(tensorvet_registry*),
                     const PluginOptions& options = {});

// Runs a case file, or a folder of them. Only `settings`, `strict` and `out` apply.
Summary replay_on_plugin(void (*register_plugin)(tensorvet_registry*), const std::string& path,
                         const PluginOptions& options = {});

}  // namespace tensorvet
