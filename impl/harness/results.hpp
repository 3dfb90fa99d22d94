#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/finding.hpp"
#include "harness/verdict.hpp"

namespace tensorvet {

struct Tally {
  // Each case is exactly one of these five.
  uint64_t passed = 0;
  uint64_t failed = 0;
  uint64_t unsupported = 0;
  uint64_t undetermined = 0;  // Nothing was wrong, but an element had no bound or no specification.
  uint64_t skipped = 0;       // Not run, for being like a crash or a hang that was already found.

  uint64_t vacuous = 0;  // Of those that passed.
  uint64_t judged_elements = 0;
  uint64_t undetermined_elements = 0;

  void count(const Verdict& verdict, bool strict);
  uint64_t judged() const { return passed + failed; }
  uint64_t total() const { return passed + failed + unsupported + undetermined + skipped; }
};

struct SpoiltGraphs {
  uint64_t count = 0;
  std::string example;  // How the step failed in the first.
};

// How much of a user's model a run has reached.
struct ModelCoverage {
  std::string file;
  uint64_t nodes = 0;
  uint64_t judged_nodes = 0;                          // On at least one input.
  std::map<std::string, uint64_t> missing_operators;  // Counts of nodes, as is the next.
  std::map<std::string, uint64_t> unjudged_reasons;
  std::string first_wrong_node;
  Strings inputs;  // The dynamic extents of each that was run.
  Strings notes;   // Inputs that the model does not take, and differences that prove nothing.

  double judged_share() const {
    return static_cast<double>(judged_nodes) / static_cast<double>(nodes);
  }
};

// All that a run has learnt so far.
struct Results {
  BackendChoice backend;
  std::string description;  // Of the backend.
  uint64_t seed = 0;
  bool strict = false;  // Conventions fail too.

  Tally total;
  std::map<std::string, Tally> by_subject;
  std::map<std::string, uint64_t> unsupported_reasons;
  std::map<std::string, SpoiltGraphs> wrong_alone;  // By operator.
  std::vector<Finding> findings;
  Strings known_now_passing;  // Ids.
  std::optional<ModelCoverage> model;

  double seconds = 0;
  bool complete = false;
  std::string error;  // Why the run could not go on, if it could not.

  void count(const std::string& subject, const Verdict& verdict);

  // Merges it with the finding of the same id, if there is one. Returns its place in `findings`.
  size_t add(Finding finding);

  bool fails(const Finding& finding) const {
    return finding.accepted.empty() && (strict || finding.failure.kind != Kind::convention);
  }
};

}  // namespace tensorvet
