#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"
#include "harness/backend.hpp"
#include "harness/case.hpp"

namespace tensorvet {

inline constexpr int kCaseFormat = 1;
inline constexpr uint64_t kMaxCaseFileBytes = uint64_t{64} << 20;
inline constexpr size_t kMaxInputsOrSteps = 10'000;

// A case as it is stored: JSON that a person can read, diff and edit, exact to the bit.
// docs/formats.md describes it.
struct CaseFile {
  Case the_case;
  std::string note;                      // For people.
  std::optional<BackendChoice> backend;  // On which it failed, for a finding.
  bool repeats = true;                   // Whether it failed there on every run.
  Strings details;  // What else the failure was shown to need. A finding's id depends on them.
  Strings tails;    // Likewise, of its extents.
};

std::string write_case_file(const CaseFile& file);

// The result has a valid structure. An error names the place in the text.
CaseFile parse_case_file(std::string_view text);
CaseFile load_case_file(const Path& path);

}  // namespace tensorvet
