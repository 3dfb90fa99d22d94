#pragma once

#include "base/files.hpp"
#include "fuzzing/broken_property.hpp"
#include "runner/worker/worker.hpp"
#include "search/results.hpp"

// What a fuzz target tells `tensorvet fuzz`. Each variable holds a path, and none need be set.

namespace tensorvet {

// It writes the case of each input here, before it runs it.
inline constexpr const char* kCaseFileVariable = "TENSORVET_CASE_FILE";

// It runs the case in this file, in place of the input's.
inline constexpr const char* kGivenCaseVariable = "TENSORVET_GIVEN_CASE";

// It runs the input's case only in forks, shrinks it while they crash, and writes it here.
inline constexpr const char* kShrunkCrashVariable = "TENSORVET_SHRUNK_CRASH";

// It shrinks a case that breaks a property, and writes the finding here. A given case is only
// replayed.
inline constexpr const char* kFindingFileVariable = "TENSORVET_FINDING_FILE";

// Each of these folders holds findings. It goes on past a failure that one in the first accounts
// for, and does not run a case that the cause of one in the second covers.
inline constexpr const char* kFoundFolderVariable = "TENSORVET_FOUND_FOLDER";
inline constexpr const char* kAvoidedFolderVariable = "TENSORVET_AVOIDED_FOLDER";

// It counts the cases that break none in this SharedTally.
inline constexpr const char* kTallyFileVariable = "TENSORVET_TALLY_FILE";

// The program for a user's file finds a FuzzedFile in the first, and adds to the LineCoverage in
// the second.
inline constexpr const char* kFuzzedFileVariable = "TENSORVET_FUZZED_FILE";
inline constexpr const char* kLinesFileVariable = "TENSORVET_LINES_FILE";

// As an entry of a Command's environment.
inline std::string assignment(std::string_view variable, const Path& path) {
  return formatted("{}={}", variable, path.string());
}

// A backend that runs in a worker, as it does for `check`.
struct FuzzedFile {
  BackendChoice choice;
  Command worker;
  WorkerLimits limits;
  Strings ops;
  Strings properties;
  bool strict = false;

  TV_FIELDS(choice, worker, limits, ops, properties, strict)
};

void write_fuzzed_file(const Path& path, const FuzzedFile& file);
FuzzedFile load_fuzzed_file(const Path& path);

// Empty if there is no such file.
LineCoverage load_lines(const Path& path);
void write_lines(const Path& path, const LineCoverage& lines);

void write_finding(const Path& path, const Finding& finding);
Finding load_finding(const Path& path);

// Counts in a mapped file, which outlive a crash and are shared with AFL++'s forks.
class SharedTally {
 public:
  static void create(const Path& path);

  // Throws if the file is not one of this release's.
  explicit SharedTally(const Path& path);

  // So that one that no case reaches is seen to lack evidence.
  void declare(const std::string& subject);

  void count(const Case& the_case, const Verdict& verdict);
  void skip(const Case& the_case);

  // Cases that are not of one operator, kernel or object go under the target's name.
  void add_to(Results& results, const std::string& target) const;

 private:
  struct Row;

  Row& row_of(std::string_view subject);
  void add(const Case& the_case, const Tally& tally);

  std::shared_ptr<Row> rows_;
};

}  // namespace tensorvet
