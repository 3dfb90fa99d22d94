#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "judge/evidence.hpp"
#include "judge/verdict.hpp"
#include "triage/deduplicate.hpp"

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
  Tally& operator+=(const Tally& other);
  uint64_t judged() const { return passed + failed; }
  uint64_t total() const { return passed + failed + unsupported + undetermined + skipped; }

  TV_FIELDS(passed, failed, unsupported, undetermined, skipped, vacuous, judged_elements,
            undetermined_elements)
};

// Of an operator, or of a property that has none. A case of two dtypes counts under both.
struct SubjectTally {
  Tally all;
  std::map<DType, Tally> by_dtype;
  Strength strength;

  SubjectTally& operator+=(const SubjectTally& other);
  TV_FIELDS(all, by_dtype, strength)
};

struct SpoiltGraphs {
  uint64_t count = 0;
  std::string example;  // How the step failed in the first.
  uint64_t first_case = 0;
  std::optional<Finding> finding;  // Of that step alone.

  SpoiltGraphs& operator+=(const SpoiltGraphs& other);
  TV_FIELDS(count, example, first_case, finding)
};

// How far a node's result lies from the one of the same name in an original model. An error is the
// root mean square of the differences, over that of the original.
struct NodeDrift {
  std::string node;  // Of the original.
  std::string op;
  double added = 0;   // On the same inputs.
  double error = 0;   // With all that came before it.
  std::string cause;  // An overflow or a saturation, if there is one.
};

struct Drift {
  std::string original;
  std::vector<NodeDrift> nodes;  // In the original's order.
  std::map<std::string, double> output_errors;

  // Those that add an error, the largest first.
  std::vector<NodeDrift> ranked() const;
};

struct NodeStanding {
  std::string name;
  std::string op;
  double work = 0;
  bool has_failed = false;
  std::string why_unjudged;  // Empty if it was judged.
};

// How much of a user's model a run has reached.
struct ModelCoverage {
  std::string file;
  uint64_t nodes = 0;
  uint64_t judged_nodes = 0;            // On at least one input.
  std::set<std::string> sampled_nodes;  // So large that a sample of their elements was judged.
  std::map<std::string, uint64_t> missing_operators;  // Counts of nodes, as is the next.
  std::map<std::string, uint64_t> unjudged_reasons;
  std::map<std::string, Evidence> bound_operators;  // Those that the backend names.
  std::string first_wrong_node;   // Of those whose kind of failure is the most harmful.
  std::string first_lesser_node;  // If one that is wrong in a lesser way comes before it.
  Strings inputs;                 // The dynamic extents of each that was run.
  Strings notes;  // Inputs that the model does not take, and differences that prove nothing.
  Strings open_differences;  // Gross ones, that no bound decides.
  double judged_share = 0;   // Of its arithmetic.
  double failed_share = 0;   // That part of it which lies in wrong nodes.
  bool is_finished = false;  // For one set of inputs at least.
  std::optional<Drift> drift;
  std::vector<NodeStanding> standings;  // In the model's order.
};

struct FuzzedTarget {
  std::string name;
  uint64_t executions = 0;
  uint64_t edges = 0;
  std::string error;  // Why the engine did not run, if it did not.
};

struct Fuzzing {
  std::string engine;
  std::vector<FuzzedTarget> targets;
};

// A stored case is a test of its file's name.
struct ReplayedCase {
  std::string path;
  Tally tally;
  std::string finding;  // Its id, if it failed.
  std::string summary;  // Of the failure, or why it is unsupported.
  Evidence evidence;
  bool proves_nothing = false;  // It ran, and no answer could have failed it.

  // That of its file, or for a finding's own findings/ID/case.json, of its folder.
  std::string name() const;
};

// Something that a run tried, or was offered, and cannot vouch for.
struct Gap {
  std::string id;  // As in "exp-gap-float16".
  std::string topic;
  std::string reason;
  std::string remedy;
  std::string accepted;  // The reason that --known gives for it, if any.

  TV_FIELDS(id, topic, reason, remedy, accepted)
};

// One of `count` parts of a run.
struct Shard {
  static constexpr uint64_t kMost = 100'000;

  uint64_t number = 1;
  uint64_t count = 1;

  TV_FIELDS(number, count)
};

// All that a run has learnt so far.
struct Results {
  BackendChoice backend;
  std::string description;  // Of the backend.
  uint64_t seed = 0;
  bool strict = false;  // Conventions fail too.
  Strings asked_ops;    // Each needs evidence, even where it is declined by design.
  std::map<std::string, DTypeSet> offered;  // The backend's operators.

  Tally total;
  std::map<std::string, SubjectTally> by_subject;
  std::map<std::string, uint64_t> unsupported_reasons;
  std::map<std::string, SpoiltGraphs> wrong_alone;  // By operator.
  Local<std::vector<Finding>> findings;             // Of a shard, its buckets say more.
  Strings known_now_passing;                        // Ids.

  // By subject, the fingerprints of those cases of a default run that passed.
  std::map<std::string, std::vector<uint64_t>> passing;

  EvidenceByTopic evidence;
  std::vector<Gap> unchecked;                        // Of bindings that no property can check.
  std::map<std::string, std::string> accepted_gaps;  // Patterns of ids, with their reasons.
  bool declines_by_design = false;      // The backend is the project's, or one that it ships.
  uint64_t default_cases = UINT64_MAX;  // Of a search.

  // Each for one kind of run.
  Local<std::optional<ModelCoverage>> model;
  Local<std::optional<Fuzzing>> fuzzing;
  Local<std::vector<ReplayedCase>> replayed;
  std::optional<Shard> shard;
  std::shared_ptr<Buckets> buckets;  // Of a shard that has ended.

  double seconds = 0;
  bool complete = false;
  bool has_ended = false;  // Complete or not, nothing more will be added.
  std::string error;       // Why the run could not go on, if it could not.

  LineCoverage coverage;                          // Of a CUDA file's or a program's kernels.
  Local<std::optional<uint64_t>> launches;        // Of a whole program.
  std::map<std::string, SourceLine> definitions;  // As in Capabilities.

  void count(const std::string& subject, DTypeSet dtypes, const Verdict& verdict,
             uint64_t case_number = 0);

  // It has run so many cases that luck explains no lack of evidence.
  bool is_thorough() const { return !shard && total.total() >= default_cases; }

  // Why this run did not come to its end. Empty if it did.
  std::string shortfall() const;

  // Makes a finding of each step that spoilt a graph, if its operator has none.
  void add_steps_wrong_alone();

  size_t add(Finding finding) { return add_finding(findings, std::move(finding)); }

  bool fails(const Finding& finding) const {
    return finding.accepted.empty() && (strict || finding.failure.kind != Kind::convention);
  }

  TV_FIELDS(backend, description, seed, strict, asked_ops, offered, total, by_subject,
            unsupported_reasons, wrong_alone, findings, known_now_passing, passing, evidence,
            unchecked, accepted_gaps, declines_by_design, default_cases, model, fuzzing, replayed,
            shard, buckets, seconds, complete, has_ended, error, coverage, launches, definitions)
};

}  // namespace tensorvet
