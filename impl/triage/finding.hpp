#pragma once

#include <string>
#include <vector>

#include "triage/cause.hpp"

namespace tensorvet {

// What probing one extent has shown that a failure needs of it. Zero is nothing.
struct SizeNeeds {
  int64_t least = 0;
  int64_t tile = 0;  // Its multiples pass.
};

// A failing case that passed when some finding was accepted.
struct Relapse {
  uint64_t fingerprint = 0;
  std::shared_ptr<const Case> the_case;
  std::string summary;

  TV_FIELDS(fingerprint, the_case, summary)
};

struct Finding {
  Finding() = default;
  Finding(Case shrunk, Failure its_failure, BackendChoice its_backend);

  // The verdict has a failure.
  static Finding of(Case failing, const Verdict& verdict, BackendChoice its_backend);

  // The same in every run that shrinks to this cause, as in "matmul-error-3f2a9c01".
  std::string id() const;
  // All that its id is made from, but for the tails, which only probing tells apart.
  std::string key() const;

  // Counts the other's cases as its own.
  void absorb(const Finding& other);
  void take_relapses(const Finding& other);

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
  Conditions needed_conditions;  // Those without which no variation of the case fails.
  Strings tails;             // As in "n no multiple of 32". A finding that loses one has spread.
  Strings other_conditions;  // What else it needs. They are no part of its id.
  std::string clue;          // What probing a fused kernel showed, as in "y[0] ignores x[64]".
  Strings nodes;             // Of a model: those that the case was cut from.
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

  std::string subject;  // Of the task that found it, if a search did.
  Local<std::vector<Relapse>> relapses;
  std::optional<Relapse> relapse;  // The one that keeps its entry in --known from accepting it.

  struct Fuzzed {
    std::string program;
    std::string input;  // On which it fails.
    std::string target;
  };
  Local<std::optional<Fuzzed>> fuzzed;
  std::string command;  // For a shell, that shows it again. Only a whole program's finding has one.

  TV_FIELDS(the_case, failure, backend, cause, needed_conditions, tails, other_conditions, clue,
            nodes, tried_dtypes, passes_in, remark, repeats, cases, first_case, seen_in,
            property_rank, origin, accepted, reproducer, why_no_reproducer, subject, relapses,
            relapse, fuzzed, command)
};

// Throws unless one that was read from a file is safe to use.
void validate(const Finding& finding);

// Kernels for floats and for integers are different code; those for two widths seldom are.
std::string_view family_of(const Finding& finding);

// As it stands in an id: in lower case, with _ for what is no letter or digit.
std::string id_word(std::string name);

uint64_t count_from(std::string_view target, const std::vector<Finding>& findings);

}  // namespace tensorvet
