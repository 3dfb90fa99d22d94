#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"
#include "harness/outcome.hpp"

namespace tensorvet {

// A fuzz target begins its account of a broken law with this, then "KIND: SUMMARY".
inline constexpr std::string_view kBrokenLawPrefix = "tensorvet: broken law: ";

// Where a property's target writes the case of each input before it runs it, if this is set.
inline constexpr const char* kCaseFileVariable = "TENSORVET_CASE_FILE";

// An input on which a fuzz target fails. Its files are in findings/ID/ under the run's folder.
struct FuzzFinding {
  std::string id;
  std::string target;
  Failure failure;
  bool repeats = true;
  Path input;      // Relative to the run's folder, as is the next.
  Path case_file;  // The input itself, for a parser.
  Strings ops;
  Strings dtypes;
  std::string explanation;  // Of the case, if there is one.
};

// What a target's output says of its failure, if it says anything.
std::optional<Failure> failure_in_output(std::string_view output);

// Runs the target on the input alone to learn why it fails, and stores both under `out`.
// `engine_log` has the account of a failure that does not repeat.
FuzzFinding examine_input(const std::string& target, const Path& binary, const Path& input,
                          const Path& engine_log, const Path& out);

}  // namespace tensorvet
