#include "fuzzing/examine.hpp"

#include <algorithm>
#include <csignal>

#include "case/case_file.hpp"
#include "choices/shrink.hpp"
#include "fuzzing/crash_report.hpp"
#include "fuzzing/engine.hpp"
#include "fuzzing/protocol.hpp"
#include "runner/worker/process.hpp"
#include "search/replay.hpp"

namespace tensorvet {
namespace {

// Beyond an input's own limit, for a target to shrink its case.
constexpr double kSecondsToShrink = 25;
constexpr double kTrialSeconds = 5;
constexpr int kMinimisingRuns = 400;
constexpr uint64_t kMaxOutputBytes = uint64_t{1} << 30;

// Naming the frames takes ten times as long as a run.
constexpr const char* kNamingAsan = "ASAN_OPTIONS=handle_abort=1:malloc_context_size=30";
constexpr const char* kNamingUbsan = "UBSAN_OPTIONS=print_stacktrace=1";
constexpr const char* kBriefAsan = "ASAN_OPTIONS=handle_abort=1:symbolize=0";
constexpr const char* kBriefUbsan = "UBSAN_OPTIONS=symbolize=0";

struct Rerun {
  std::optional<Failure> failure;
  std::optional<Case> the_case;    // Unless it is a parser's, or the generator itself fails.
  std::optional<Finding> finding;  // Of a broken property, which the target has shrunk.
};

class Reruns {
 public:
  explicit Reruns(const FuzzProgram& program) : program_(program) {}

  Rerun in_full(const std::string& input) const {
    const Path case_file = *folder_ / "case";
    const Path finding_file = *folder_ / "finding";
    std::filesystem::remove(case_file);
    std::filesystem::remove(finding_file);
    Rerun rerun{run(input, patience(),
                    {kNamingAsan, kNamingUbsan, assignment(kCaseFileVariable, case_file),
                     assignment(kFindingFileVariable, finding_file)})};
    if (std::filesystem::exists(case_file)) rerun.the_case = load_case_file(case_file).the_case;
    if (std::filesystem::exists(finding_file)) rerun.finding = load_finding(finding_file);
    return rerun;
  }

  std::optional<Failure> briefly(const std::string& input) const {
    return run(input, kTrialSeconds, {kBriefAsan, kBriefUbsan});
  }

  // Its case, once that has been shrunk as `check` would.
  Rerun shrunk(const std::string& input) const {
    const Path file = *folder_ / "shrunk";
    run(input, patience(), {kBriefAsan, kBriefUbsan, assignment(kShrunkCrashVariable, file)});
    if (!std::filesystem::exists(file)) return {};
    return {
        run(input, patience(), {kNamingAsan, kNamingUbsan, assignment(kGivenCaseVariable, file)}),
        load_case_file(file).the_case};
  }

  // Empty unless the case breaks its property.
  std::optional<Finding> replayed(const Path& case_file) const {
    const Path file = *folder_ / "replayed";
    run("", patience(),
        {kBriefAsan, kBriefUbsan, assignment(kGivenCaseVariable, case_file),
         assignment(kFindingFileVariable, file)});
    return exists(file) ? std::optional(load_finding(file)) : std::nullopt;
  }

 private:
  double patience() const { return program_.input_seconds() + kSecondsToShrink; }

  std::optional<Failure> run(const std::string& input, double seconds, Strings variables) const {
    const Path file = *folder_ / "input";
    const Path log = *folder_ / "log";
    write_file(file, input);
    variables.insert(variables.end(), program_.environment.begin(), program_.environment.end());
    const Exit exit = Process({{program_.binary.string(), file.string()}, std::move(variables)},
                              create_log(log).get())
                          .wait(seconds);
    if (exit.is_success()) return std::nullopt;
    const Failure unexplained =
        exit.signal == SIGKILL
            ? Failure{Kind::hang, formatted("the target gave no answer in {:g} s", seconds)}
            : Failure{Kind::crash, "the target ended with " + exit.text(), exit.text()};
    return failure_in_output(read_file(log, kMaxOutputBytes)).value_or(unexplained);
  }

  const FuzzProgram& program_;
  std::shared_ptr<const Path> folder_ = temporary_folder();
};

// A parser's input is a recording of two questions: its length, and its bytes.
std::string minimised(const std::string& input, const Reruns& reruns) {
  const std::optional<Failure> original = reruns.briefly(input);
  if (input.empty() || !original || original->kind == Kind::hang) return input;
  // AFL++'s driver runs no empty input.
  const auto bytes_from = [&](Choices& choices) {
    const std::vector<uint64_t> bytes =
        choices.many("byte", 1 + choices.upto(kPresence, input.size() - 1), UINT8_MAX);
    return std::string(bytes.begin(), bytes.end());
  };
  const ByteView whole = bytes_of(input);
  const Recording recording{{{kPresence.name}, {input.size() - 1}, kPresence.about},
                            {{"byte"}, {whole.begin(), whole.end()}}};
  int runs = kMinimisingRuns;
  const Recording shrunk = shrink(recording, [&](Choices& choices) {
    const std::string candidate = bytes_from(choices);
    return Candidate{stable_hash(candidate), 0, [&, candidate] {
                       if (runs-- <= 0) return Trial::stop;
                       return fails_alike(reruns.briefly(candidate), *original) ? Trial::still_fails
                                                                                : Trial::does_not;
                     }};
  });
  RecordedChoices choices(shrunk);
  return bytes_from(choices);
}

// A worker's command lasts no longer than the run.
Finding::Fuzzed origin_in(const FuzzProgram& program, const std::string& input) {
  return {program.runs == FuzzProgram::Runs::a_worker ? "" : program.binary.string(), input,
          program.name};
}

// It is known by where it fails, whatever case leads there.
Finding finding_of_crash(const FuzzProgram& program, const std::string& input, Failure failure,
                         const std::optional<Case>& the_case) {
  Finding finding(the_case.value_or(Case{program.name}), std::move(failure), program.backend);
  finding.cause = {finding.failure.kind, finding.failure.signature};
  finding.fuzzed = origin_in(program, input);
  return finding;
}

Finding minimised_crash(const FuzzProgram& program, const Finding& found, std::string input,
                        const Reruns& reruns) {
  if (found.failure.kind == Kind::hang) return found;
  if (!found.has_case()) input = minimised(input, reruns);
  Rerun rerun = reruns.in_full(input);
  if (!rerun.failure || !fails_alike(rerun.failure, found.failure)) return found;
  if (rerun.the_case) {
    const Rerun smaller = reruns.shrunk(input);
    if (fails_alike(smaller.failure, found.failure)) rerun.the_case = smaller.the_case;
  }
  return finding_of_crash(program, input, *rerun.failure, rerun.the_case);
}

Finding cases_like(Finding crash) {
  crash.cause = Cause::of(crash.the_case, crash.failure);
  return crash;
}

// For a crash that has come again, so that the cases like its first were too few.
Finding all_of_its_operators(Finding crash) {
  const Conditions edges = Conditions::edges_of(crash.the_case);
  crash.cause.ops = causal_ops(crash.the_case);
  for (const std::string_view kept_apart : {Conditions::kEmpty, Conditions::kGradient})
    crash.cause.edge_conditions.add(kept_apart, edges.has(kept_apart));
  crash.seen_in = kAllDTypes;
  return crash;
}

void count_failure(const FuzzProgram& program, const Finding& finding, Results& results) {
  const bool has_one_op = finding.the_case.steps.size() == 1;
  results.count(has_one_op ? subject_of(finding.the_case) : program.name,
                dtypes_of(finding.the_case), {finding.failure});
}

}  // namespace

Examined examine_input(const FuzzProgram& program, const std::string& input, Results& results,
                       Obstacles& obstacles) {
  const Reruns reruns(program);
  Rerun rerun = reruns.in_full(input);
  if (!rerun.failure) return Examined::passes;
  Finding finding = rerun.finding
                        ? std::move(*rerun.finding)
                        : finding_of_crash(program, input, *rerun.failure, rerun.the_case);
  finding.fuzzed = origin_in(program, input);
  count_failure(program, finding, results);
  if (rerun.finding) {
    Finding unshrunk(rerun.the_case.value_or(finding.the_case), finding.failure, finding.backend);
    unshrunk.fuzzed = finding.fuzzed;
    obstacles.broken_properties.push_back(std::move(unshrunk));
  } else {
    const auto same = std::ranges::find_if(results.findings, [&](const Finding& earlier) {
      return earlier.cause.ops.empty() && fails_alike(earlier.failure, finding.failure) &&
             (!finding.failure.detail.empty() ||
              earlier.the_case.property == finding.the_case.property);
    });
    if (same != results.findings.end()) {
      ++same->cases;
      if (finding.has_case()) obstacles.crashes.push_back(all_of_its_operators(finding));
      return Examined::is_duplicate;
    }
    if (finding.has_case()) obstacles.crashes.push_back(cases_like(finding));
    finding = minimised_crash(program, finding, input, reruns);
    if (finding.has_case()) obstacles.crashes.push_back(cases_like(finding));
  }
  const size_t count = results.findings.size();
  return results.add(std::move(finding)) == count ? Examined::is_new : Examined::is_duplicate;
}

void recheck(KnownFindings& known, const FuzzProgram& program) {
  for (KnownFindings::Entry& entry : known.entries()) {
    const std::optional<Path> path = entry.stored ? std::nullopt : known.case_of(entry.id);
    if (!path) continue;
    const CaseFile file = load_case_file(*path);
    // Each of the project's own targets has one property.
    if (program.backend.name.empty() && program.name != file.the_case.property) continue;
    std::optional<Finding> finding = Reruns(program).replayed(*path);
    if (finding && fails_as_recorded(*finding, entry.id, file)) entry.stored = std::move(finding);
  }
}

void add_unrepeated(const FuzzProgram& program, const std::string& input, const Path& engine_log,
                    Results& results) {
  const Failure failure = failure_in_output(read_file(engine_log, kMaxOutputBytes))
                              .value_or(Failure{Kind::crash, "the target failed"});
  Finding finding =
      finding_of_crash(program, input, failure, Reruns(program).in_full(input).the_case);
  finding.repeats = false;
  count_failure(program, finding, results);
  results.add(std::move(finding));
}

}  // namespace tensorvet
