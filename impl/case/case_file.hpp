#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"
#include "case/backend_choice.hpp"
#include "case/case.hpp"

namespace tensorvet {

// A case is written in format 1, which every release reads, unless it needs more.
inline constexpr int kCaseFormat = 2;
inline constexpr uint64_t kMaxCaseFileBytes = uint64_t{4} << 30;

// A case as it is stored: JSON that a person can read, diff and edit, exact to the bit.
// docs/formats.md describes it.
struct CaseFile {
  Case the_case;
  std::string note;                      // For people.
  std::optional<BackendChoice> backend;  // On which it failed, for a finding.
  bool repeats = true;                   // Whether it failed there on every run.
  // The keys of the plain conditions that the failure needs. Its id depends on them.
  Strings details;
  Strings tails;  // Likewise, of its extents.

  TV_FIELDS(note, backend, repeats, details, tails, the_case)
};

std::string write_case_file(const CaseFile& file);

// The result has a valid structure. An error names the place in the text.
CaseFile parse_case_file(std::string_view text);
CaseFile load_case_file(const Path& path);

}  // namespace tensorvet
