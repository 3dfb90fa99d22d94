#pragma once

#include <array>
#include <map>
#include <string>

#include "judge/verdict.hpp"

// What a run has shown to be right, as opposed to what it has not shown to be wrong.

namespace tensorvet {

// Something that a clean run vouches for.
struct Topic {
  static constexpr const char* kGradient = "gradient";
  static constexpr const char* kRefusals = "refusals";

  std::string subject;  // An operator, a fused kernel, or a property that has neither.
  // Empty for its results. Else one of those two, an output's name, a hook's, or "alpha=0.2".
  std::string part;
  std::string dtype;  // Empty for all together.

  // "the gradient of Mul in float16"
  std::string text() const;

  // It lies within its subject's results or gradient, as a dtype does.
  bool is_a_facet() const { return !part.empty() && part != kGradient && part != kRefusals; }

  auto operator<=>(const Topic&) const = default;
  TV_FIELDS(subject, part, dtype)
};

// Why a case is unsupported, if an object cannot be its own oracle.
inline constexpr const char* kUnrepeatable = "two runs of one history differ";

// Counts of one topic's cases.
struct Evidence {
  uint64_t tried = 0;
  uint64_t telling = 0;  // Nothing was wrong, and zeros or slightly larger results would have been.
  uint64_t unjudged = 0;  // Most of the result had no bound, or a uselessly wide one.
  uint64_t declined = 0;
  uint64_t failed = 0;
  uint64_t skipped = 0;
  uint64_t left_off = 0;     // A gradient was wanted and not given.
  uint64_t stalled = 0;      // It gave no answer in time, and did in a new worker.
  uint64_t unanswered = 0;   // It had given none when the run's time ended.
  bool is_declared = false;  // The backend offers it, and the run set out to draw it.
  std::map<std::string, uint64_t> reasons;  // The first few for which cases were declined.
  uint64_t coarse = 0;        // Zeros would have been wrong, but not slightly larger results.
  uint64_t unrepeatable = 0;  // Of those declined.

  void count(const Verdict& verdict);
  Evidence& operator+=(const Evidence& other);
  TV_FIELDS(tried, telling, unjudged, declined, failed, skipped, left_off, stalled, unanswered,
            is_declared, reasons, coarse, unrepeatable)
};

// A subject may stall this often in a run. Its later cases are skipped.
inline constexpr uint64_t kToleratedStalls = 2;

using EvidenceByTopic = std::map<Topic, Evidence>;

// Counts a case under `whole`, which names no dtype, and under each of its dtypes and parts.
void add_evidence(EvidenceByTopic& evidence, const Topic& whole, DTypeSet dtypes,
                  const Verdict& verdict);

}  // namespace tensorvet
