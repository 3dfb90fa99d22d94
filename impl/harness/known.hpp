#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "harness/finding.hpp"
#include "harness/plan.hpp"

namespace tensorvet {

inline constexpr int kKnownFormat = 1;

// The findings that a user has accepted. docs/commands.md describes the file.
class KnownFindings {
 public:
  struct Entry {
    std::string id;  // A * stands for any text.
    std::string reason;
    std::optional<Finding> stored;  // Its case, if there is one and it still fails.
    bool now_passes = false;
  };

  // An empty path gives none. An error names the line. Cases are looked for beside the file, and
  // then among `out`'s findings.
  KnownFindings(const Path& file, const Path& out);

  // Runs the stored cases that the selection covers.
  void recheck(Properties properties, Backend& backend, const BackendChoice& choice,
               const Selection& selection = {});

  // Gives a finding the reason of its entry, if it has one.
  void mark(Finding& finding) const;
  std::vector<Finding> marked(std::vector<Finding> findings) const;

  const std::vector<Entry>& entries() const { return entries_; }

  // Where the file's cases are kept: its name, less the extension.
  const Path& folder() const { return folders_.front(); }

 private:
  // The entry with its id, or else one whose stored case accounts for it. Null if it is new.
  const Entry* entry_for(const Finding& finding) const;

  std::optional<Path> case_of(const std::string& id) const;

  std::vector<Entry> entries_;
  std::vector<Path> folders_;
};

// The line that would accept it.
std::string known_line(const Finding& finding);

}  // namespace tensorvet
