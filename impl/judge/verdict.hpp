#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "judge/strength.hpp"
#include "runner/backend.hpp"
#include "runner/outcome.hpp"

namespace tensorvet {

// A pass is evidence only if results that are too large by this share would have failed.
inline constexpr double kTellingError = 0.05;

// A graph or a sequence failed, but so does one of its steps by itself, which is then the finding.
struct WrongAlone {
  std::string op;
  Failure failure;
  std::shared_ptr<const Case> alone;
};

// One gradient, or one of a fused kernel's several outputs. Each needs evidence of its own.
struct JudgedPart {
  std::string name;
  bool is_telling = false;  // Zeros in its place would have failed.
  bool is_coarse = false;   // It would have passed if it were too large by kTellingError.
  bool is_left_off = false;
};

// What a property makes of one case. With nothing set, the case passed.
struct Verdict {
  std::optional<Failure> failure;
  std::optional<std::string> unsupported;  // The reason.
  uint64_t judged_elements = 0;
  uint64_t undetermined_elements = 0;
  bool vacuous = false;   // Outputs of zeros would have passed too, as they do if they are empty.
  bool is_loose = false;  // They would, though the right answer is not zero.
  bool is_all_coarse = false;     // As a part may be.
  std::vector<JudgedPart> parts;  // One for each output, or none.
  std::optional<Failure> excess;  // Of typical error, which fresh inputs have yet to confirm.
  std::string remark;             // The outcome's.
  std::optional<WrongAlone> wrong_alone;
  Margin margin;
  bool is_sampled = false;                    // Some elements were not looked at.
  std::map<std::string, std::string> shared;  // The outcome's.
  uint64_t blocks = 0;                        // Of its launches, if only some of them ran.
  uint64_t blocks_run = 0;
  InexactInstructions inexact;  // The outcome's.
  int runs_worth = 1;           // To a shrinker, where the check takes far more than a usual run.
  double seconds = 0;           // That the backend took, unless it had run the case ahead.

  // A difference by convention is none.
  bool has_a_defect() const { return failure && failure->kind != Kind::convention; }

  bool has_passed() const { return !failure && !unsupported && !wrong_alone; }

  bool is_coarse(size_t output) const {
    return parts.empty() ? is_all_coarse : parts[output].is_coarse;
  }

  void count_as_sharp(size_t output) {
    vacuous = is_loose = is_all_coarse = false;
    if (!parts.empty()) parts[output] = {parts[output].name, true};
  }

  static Verdict failed(Kind kind, std::string summary, std::string signature = {}) {
    return {.failure = Failure{kind, std::move(summary), std::move(signature)}};
  }
};

// Runs the case, and has `judge` look at the values unless the backend declined or faulted.
// `judge_sample` does so if only some of its blocks ran.
template <class Judge, class JudgeSample>
Verdict run_and_judge(Backend& backend, const Case& the_case, Judge judge,
                      JudgeSample judge_sample) {
  if (auto reason = backend.why_unsupported(the_case)) return {.unsupported = std::move(reason)};
  const Clock::time_point start = Clock::now();
  Outcome outcome = backend.run(the_case);
  const double seconds = seconds_since(start);
  Verdict verdict = outcome.unsupported || outcome.fault
                        ? Verdict{std::move(outcome.fault), std::move(outcome.unsupported)}
                    : outcome.sample ? judge_sample(*outcome.sample)
                                     : judge(outcome.values);
  if (outcome.sample)
    std::tie(verdict.blocks, verdict.blocks_run) =
        std::pair(outcome.sample->blocks, outcome.sample->blocks_run);
  const bool is_wrong = verdict.failure && (verdict.failure->kind == Kind::value ||
                                            verdict.failure->kind == Kind::accuracy);
  if (is_wrong && outcome.suspicion) verdict.failure = std::move(outcome.suspicion);
  if (!verdict.failure && !verdict.unsupported) verdict.failure = std::move(outcome.convention);
  verdict.remark = std::move(outcome.remark);
  verdict.inexact = std::move(outcome.inexact);
  verdict.shared = std::move(outcome.shared);
  verdict.seconds = seconds;
  return verdict;
}

template <class Judge>
Verdict run_and_judge(Backend& backend, const Case& the_case, Judge judge) {
  return run_and_judge(backend, the_case, judge, [](const Sample&) {
    return Verdict{
        .unsupported =
            "its results are needed whole, and only a sample of its blocks can run on the CPU"};
  });
}

}  // namespace tensorvet
