#include "fuzzing/examine.hpp"

#include <algorithm>
#include <csignal>

#include "base/fuzz_input.hpp"
#include "fuzzing/crash_report.hpp"
#include "fuzzing/engine.hpp"
#include "harness/case_file.hpp"
#include "harness/fuzz_protocol.hpp"
#include "harness/process.hpp"

namespace tensorvet {
namespace {

// An input's own limit, and then the time that a target takes to shrink its case.
constexpr double kRerunSeconds = kInputSeconds + 25;
constexpr double kTrialSeconds = 5;
constexpr int kMinimisingRuns = 400;
constexpr uint64_t kMaxOutputBytes = uint64_t{1} << 30;

// Naming the frames takes ten times as long as a run.
constexpr const char* kNamingAsan = "ASAN_OPTIONS=handle_abort=1";
constexpr const char* kNamingUbsan = "UBSAN_OPTIONS=print_stacktrace=1";
constexpr const char* kBriefAsan = "ASAN_OPTIONS=handle_abort=1:symbolize=0";
constexpr const char* kBriefUbsan = "UBSAN_OPTIONS=symbolize=0";

struct Rerun {
  std::optional<Failure> failure;
  std::optional<Case> the_case;    // Unless it is a parser's, or the generator itself fails.
  std::optional<Finding> finding;  // Of a broken law, which the target has shrunk.
};

class Reruns {
 public:
  explicit Reruns(const FuzzProgram& program) : program_(program) {}

  Rerun in_full(const std::string& input) const {
    const Path case_file = *folder_ / "case";
    const Path finding_file = *folder_ / "finding";
    std::filesystem::remove(case_file);
    std::filesystem::remove(finding_file);
    Rerun rerun{
        run(input, kRerunSeconds,
            {kNamingAsan, kNamingUbsan, formatted("{}={}", kCaseFileVariable, case_file.string()),
             formatted("{}={}", kFindingFileVariable, finding_file.string())})};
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
    const auto naming = [&](const char* variable) {
      return formatted("{}={}", variable, file.string());
    };
    run(input, kRerunSeconds, {kBriefAsan, kBriefUbsan, naming(kShrunkCrashVariable)});
    if (!std::filesystem::exists(file)) return {};
    return {run(input, kRerunSeconds, {kNamingAsan, kNamingUbsan, naming(kGivenCaseVariable)}),
            load_case_file(file).the_case};
  }

 private:
  std::optional<Failure> run(const std::string& input, double seconds, Strings variables) const {
    const Path file = *folder_ / "input";
    const Path log = *folder_ / "log";
    write_file(file, input);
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

bool is_alike(const std::optional<Failure>& one, const Failure& other) {
  return one && one->kind == other.kind && one->signature == other.signature;
}

// Cuts blocks out and clears them, from the longest down. For a generator, zero is simplest too.
std::string minimised(std::string input, const Reruns& reruns) {
  const std::optional<Failure> original = reruns.briefly(input);
  if (!original || original->kind == Kind::hang) return input;
  int runs = kMinimisingRuns;
  const auto adopt = [&](const std::string& candidate) {
    // AFL++'s driver runs no empty input.
    if (candidate.empty() || candidate == input || runs-- <= 0) return false;
    if (!is_alike(reruns.briefly(candidate), *original)) return false;
    input = candidate;
    return true;
  };
  for (size_t cut = input.size() / 2; cut > 0; cut /= 2) {
    while (cut < input.size() && adopt(input.substr(0, input.size() - cut))) continue;
  }
  for (std::string before; before != input && runs > 0;) {
    before = input;
    for (size_t block = std::max<size_t>(input.size() / 2, 1); block > 0; block /= 2) {
      for (size_t at = 0; at < input.size();) {
        const size_t length = std::min(block, input.size() - at);
        if (adopt(std::string(input).erase(at, length))) continue;
        adopt(std::string(input).replace(at, length, length, '\0'));
        at += length;
      }
    }
  }
  return input;
}

// It is known by where it fails, whatever case leads there.
Finding finding_of_crash(const FuzzProgram& program, const std::string& input, Failure failure,
                         const std::optional<Case>& the_case) {
  Finding finding(the_case.value_or(Case{program.name}), std::move(failure), {program.backend});
  finding.cause = {finding.failure.kind, finding.failure.signature};
  finding.fuzzed = {program.binary.string(), input, program.name};
  return finding;
}

Finding minimised_crash(const FuzzProgram& program, const Finding& found, std::string input,
                        const Reruns& reruns) {
  if (found.failure.kind == Kind::hang) return found;
  // The last zero keeps the tail from being read as the mark of another.
  if (found.has_case()) input = std::string(text_of(with_its_tail(bytes_of(input)))) + '\0';
  input = minimised(input, reruns);
  Rerun rerun = reruns.in_full(input);
  if (!rerun.failure || !is_alike(rerun.failure, found.failure)) return found;
  if (rerun.the_case) {
    const Rerun smaller = reruns.shrunk(input);
    if (is_alike(smaller.failure, found.failure)) rerun.the_case = smaller.the_case;
  }
  return finding_of_crash(program, input, *rerun.failure, rerun.the_case);
}

Finding cases_like(Finding crash) {
  crash.cause = Cause::of(crash.the_case, crash.failure);
  return crash;
}

// For a crash that has come again, so that the cases like its first were too few.
Finding all_of_its_operators(Finding crash) {
  const Traits traits = Traits::of(crash.the_case);
  crash.cause.ops = causal_ops(crash.the_case);
  for (const std::string_view kept_apart : {Traits::kEmpty, Traits::kGradient})
    crash.cause.traits.add(kept_apart, traits.has(kept_apart));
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
  finding.fuzzed = {program.binary.string(), input, program.name};
  count_failure(program, finding, results);
  if (rerun.finding) {
    Finding unshrunk(rerun.the_case.value_or(finding.the_case), finding.failure, finding.backend);
    unshrunk.fuzzed = finding.fuzzed;
    obstacles.broken_laws.push_back(std::move(unshrunk));
  } else {
    const auto same = std::ranges::find_if(results.findings, [&](const Finding& earlier) {
      return earlier.cause.ops.empty() && is_alike(earlier.failure, finding.failure) &&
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
