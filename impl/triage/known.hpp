#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "case/case_file.hpp"
#include "triage/finding.hpp"

namespace tensorvet {

inline constexpr int kKnownFormat = 1;
inline constexpr int kPassingFormat = 1;

// Beside a finding's case: the fingerprints of the cases that passed in its run.
inline constexpr const char* kPassingFile = "passing.txt";
std::string write_fingerprints(std::vector<uint64_t> fingerprints);
std::vector<uint64_t> parse_fingerprints(const std::string& text);  // Sorted.

// The findings and the gaps that a user has accepted. docs/verdicts.md describes the file.
class KnownFindings {
 public:
  struct Entry {
    std::string id;  // A * stands for any text.
    std::string reason;
    std::optional<Finding> stored;  // Its case, if there is one and it still fails.
    std::vector<uint64_t> passed;   // When it was accepted. Sorted.
    bool now_passes = false;

    // So that no pattern for findings accepts a gap by accident.
    bool is_for_gaps() const { return id.find("-gap-") != std::string::npos; }
  };

  KnownFindings() = default;

  // An empty path gives none. An error names the line. Cases are looked for beside the file, and
  // then among `out`'s findings.
  KnownFindings(const Path& file, const Path& out);

  // The stored case of this id, if there is one.
  std::optional<Path> case_of(const std::string& id) const;

  // Whether an entry is for this defect, though it may have spread.
  bool has(const Finding& finding) const { return entry_for(finding) != nullptr; }

  bool saw_pass(uint64_t fingerprint) const;

  // Gives a finding the reason of its entry, if it has one and has not spread.
  void mark(Finding& finding) const;
  std::vector<Finding> marked(std::vector<Finding> findings) const;

  // For Results::accepted_gaps.
  std::map<std::string, std::string> gaps() const;

  const std::vector<Entry>& entries() const { return entries_; }
  std::vector<Entry>& entries() { return entries_; }

  // Where the file's cases are kept: its name, less the extension.
  const Path& folder() const { return folders_.front(); }

 private:
  // The entry with its id, or else one whose stored case accounts for it. Null if it is new.
  const Entry* entry_for(const Finding& finding) const;

  std::vector<Entry> entries_;
  std::vector<Path> folders_;
};

// The line that would accept it.
std::string known_line(const std::string& id, const std::string& summary);

}  // namespace tensorvet
