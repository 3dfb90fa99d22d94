#pragma once

#include "base/files.hpp"
#include "search/results.hpp"

// What a fuzz target tells `tensorvet fuzz`. Each variable holds a path, and none need be set.

namespace tensorvet {

// A target begins its account of a broken property with this, then "KIND: SUMMARY".
inline constexpr std::string_view kBrokenPropertyPrefix = "tensorvet: broken property: ";

// It writes the case of each input here, before it runs it.
inline constexpr const char* kCaseFileVariable = "TENSORVET_CASE_FILE";

// It runs the case in this file, in place of the input's.
inline constexpr const char* kGivenCaseVariable = "TENSORVET_GIVEN_CASE";

// It runs the input's case only in forks, shrinks it while they crash, and writes it here.
inline constexpr const char* kShrunkCrashVariable = "TENSORVET_SHRUNK_CRASH";

// It shrinks a case that breaks a property, and writes the finding here.
inline constexpr const char* kFindingFileVariable = "TENSORVET_FINDING_FILE";

// Each of these folders holds findings. It goes on past a failure that one in the first accounts
// for, and does not run a case that the cause of one in the second covers.
inline constexpr const char* kFoundFolderVariable = "TENSORVET_FOUND_FOLDER";
inline constexpr const char* kAvoidedFolderVariable = "TENSORVET_AVOIDED_FOLDER";

// It counts the cases that break none in this SharedTally.
inline constexpr const char* kTallyFileVariable = "TENSORVET_TALLY_FILE";

void write_finding(const Path& path, const Finding& finding);
Finding load_finding(const Path& path);

// Counts in a mapped file, which outlive a crash and are shared with AFL++'s forks.
class SharedTally {
 public:
  static void create(const Path& path);

  // Throws if the file is not one of this release's.
  explicit SharedTally(const Path& path);

  void count(const Case& the_case, const Verdict& verdict);
  void skip(const Case& the_case);

  // Cases that are not of one operator go under the target's name.
  void add_to(Results& results, const std::string& target) const;

 private:
  void add(const Case& the_case, const Tally& tally);

  std::shared_ptr<Tally> cells_;
};

}  // namespace tensorvet
