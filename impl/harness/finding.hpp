#pragma once

#include <string>
#include <vector>

#include "harness/backend.hpp"
#include "harness/traits.hpp"
#include "harness/verdict.hpp"

namespace tensorvet {

// The steps of a case, as far as they tell causes apart. Sorted.
Strings causal_ops(const Case& the_case);

// The signature of a failure that no one case accounts for.
inline constexpr std::string_view kAftermath = "after other cases";

// What failures of one defect have in common. The property is no part of it.
struct Cause {
  static Cause of(const Case& the_case, const Failure& failure);

  // Whether a defect with this cause would account for a failure with the other.
  bool covers(const Cause& other) const;

  // Whether an inaccuracy or a convention shows is a matter of luck, so no detail tells two apart.
  bool has_sharp_edges() const { return kind != Kind::accuracy && kind != Kind::convention; }

  Kind kind;
  std::string signature;
  Strings ops;
  Traits traits;
  Traits details;  // All that the case has.
};

// An inaccuracy or a convention can be the mild face of a worse failure: the lost term happens to
// be small, or the unwritten element happens to be one on which the specification is silent.
bool is_same_or_worse(const Failure& failure, Kind kind, const std::string& signature);
bool fails_alike(const Verdict& verdict, const Failure& failure);

// What probing one extent has shown that a failure needs of it. Zero is nothing.
struct SizeNeeds {
  int64_t least = 0;
  int64_t tile = 0;  // Its multiples pass.
};

// The same for a case in every run and on every machine.
uint64_t fingerprint_of(const Case& the_case);

// A failing case that passed when some finding was accepted.
struct Relapse {
  uint64_t fingerprint;
  std::shared_ptr<const Case> the_case;
  std::string summary;
};

struct Finding {
  Finding(Case shrunk, Failure its_failure, BackendChoice its_backend);

  // The verdict has a failure.
  static Finding of(Case failing, const Verdict& verdict, BackendChoice its_backend);

  // The same in every run that shrinks to this cause, as in "matmul-error-3f2a9c01".
  std::string id() const;

  // Counts the other's cases as its own.
  void absorb(const Finding& other);

  void add_needs(const std::string& extent, const SizeNeeds& needs);

  // "an empty input, a negative axis or index; every dtype"
  std::string explanation() const;

  // A parser's finding has only an input.
  bool has_case() const { return !the_case.steps.empty(); }

  bool is_from(std::string_view target) const { return fuzzed && fuzzed->target == target; }

  // Only shrinking shows that an edge is needed.
  bool knows_its_needs() const { return origin.empty() && !cause.ops.empty(); }

  Case the_case;
  Failure failure;
  BackendChoice backend;
  Cause cause;
  Traits needed_details;  // Those without which no variation of the case fails.
  Strings tails;          // As in "n no multiple of 32". A finding that loses one has spread.
  Strings circumstances;  // What else it needs. They are no part of its id.
  std::string clue;       // What probing a fused kernel showed, as in "y[0] ignores x[64]".
  Strings nodes;          // Of a model: those that the case was cut from.
  bool tried_dtypes = false;
  DTypeSet passes_in;  // The same case, but for its dtype.
  std::string remark;
  bool repeats = true;       // On every run of the case.
  uint64_t cases = 1;        // That failed this way.
  uint64_t first_case = 0;   // Of those, counted from 1 in a search. Otherwise 0.
  DTypeSet seen_in;          // The dtypes of those cases.
  size_t property_rank = 0;  // Of two equal examples, that of the earlier property is shown.
  std::string origin;        // The file that the case was read or cut from, if any.
  std::string accepted;      // The reason that --known gives for it, if any.
  Files reproducer;
  std::string why_no_reproducer;

  std::string subject;  // Of the lane that found it, if a search did.
  std::vector<Relapse> relapses;
  std::optional<Relapse> relapse;  // The one that keeps its entry in --known from accepting it.

  struct Fuzzed {
    std::string program;
    std::string input;  // On which it fails.
    std::string target;
  };
  std::optional<Fuzzed> fuzzed;
};

// The operator or kernel of a case that has one, and otherwise its property.
std::string subject_of(const Case& the_case);

// As it stands in an id: in lower case, with _ for what is no letter or digit.
std::string id_word(std::string name);

uint64_t count_from(std::string_view target, const std::vector<Finding>& findings);

// Whether the two differ in their tails at most, which only probing tells apart.
bool has_same_cause(const Finding& finding, const Finding& other);

// Whether it has all that the general one needs, in the same family of dtypes.
bool is_instance_of(const Finding& finding, const Finding& general);

// Leaves out each finding that a more general one accounts for, and sorts the rest by id, with
// conventions last.
std::vector<Finding> distinct_findings(const std::vector<Finding>& findings);

}  // namespace tensorvet
