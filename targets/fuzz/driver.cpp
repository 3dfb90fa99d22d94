#include "targets/fuzz/driver.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/interrupt.hpp"
#include "case/case_file.hpp"
#include "fuzzing/protocol.hpp"
#include "search/mutator.hpp"
#include "search/replay.hpp"
#include "search/reproducer.hpp"
#include "targets/fuzz/counters.hpp"
#include "triage/explain.hpp"
#include "triage/investigate.hpp"
#include "triage/reduce.hpp"

namespace tensorvet {
namespace {

constexpr double kShrinkingSeconds = 20;
constexpr unsigned kForkSeconds = 5;

std::vector<Finding> findings_in(const char* folder) {
  std::vector<Finding> findings;
  if (folder == nullptr) return findings;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    findings.push_back(load_finding(entry.path()));
  return findings;
}

bool covers(const Finding& finding, const Symptom& symptom) {
  return Symptom{finding.cause, finding.seen_in}.covers(symptom);
}

bool crashes_a_fork(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGALRM, SIG_DFL);
    alarm(kForkSeconds);
    work();
    std::_Exit(EXIT_SUCCESS);
  }
  int status = 0;
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status != 0 && (!WIFSIGNALED(status) || WTERMSIG(status) != SIGALRM);
}

class Driver {
 public:
  explicit Driver(Fuzzed fuzzed) : fuzzed_(std::move(fuzzed)) {
    if (const char* path = std::getenv(kTallyFileVariable)) {
      tally_.emplace(path);
      for (const Task& task : fuzzed_.cases.tasks()) {
        if (task.subject != task.property->name) tally_->declare(task.subject);
      }
    }
    if (given_file_ != nullptr) {
      given_ = load_case_file(given_file_);
      given_task_ = &task_of(given_.the_case);
    }
  }

  Bytes mutate(ByteView input, uint64_t seed) { return mutator_.mutate(input, seed); }

  // Aborts if the input's case breaks its property.
  void run(ByteView input) {
    Recording recording;
    FuzzCase drawn =
        given_task_ != nullptr
            ? FuzzCase{given_task_, false, given_.the_case}
            : fuzzed_.cases.read(input, finding_file_ != nullptr || shrunk_crash_ != nullptr
                                            ? &recording
                                            : nullptr);
    if (shrunk_crash_ != nullptr) return shrink_crash(drawn, recording);
    if (case_file_ != nullptr) write_file(case_file_, write_case_file({drawn.the_case}));
    const std::optional<Judged> judged = is_avoided(drawn.the_case) ? std::nullopt : judge(drawn);
    Feedback feedback = counters_.publish(drawn, judged ? judged->verdict : Verdict());
    if (judged && judged->broken && !was_found(drawn.the_case, *judged->broken))
      end_at(drawn, recording, *judged, *judged->broken);
    if (tally_)
      judged ? tally_->count(drawn.the_case, judged->verdict) : tally_->skip(drawn.the_case);
    if (mutator_.learn(input, std::move(drawn), std::move(feedback)) && fuzzed_.on_new_code)
      fuzzed_.on_new_code();
  }

 private:
  const Task& task_of(const Case& the_case) const {
    for (const Task& task : fuzzed_.cases.tasks()) {
      if (task.property->name == the_case.property) return task;
    }
    fail("this target has no property '{}'", the_case.property);
  }

  // Empty if a worker was only too slow or too small for it.
  std::optional<Judged> judge(const FuzzCase& drawn) {
    const Property& property = *drawn.task->property;
    const auto once = [&] {
      return fuzzed_.judge(property, drawn.the_case, [&](Backend& backend) {
        return counters_.check(property, drawn.the_case, backend);
      });
    };
    Judged judged = once();
    const std::optional<Failure>& failure = judged.broken;
    const bool is_at_a_limit = failure && failure->cost_a_worker &&
                               (failure->kind == Kind::hang || failure->signature == kOutOfMemory);
    if (is_at_a_limit && !was_found(drawn.the_case, *failure) &&
        (drawn.is_large || !fails_alike(once().broken, *failure)))
      return std::nullopt;
    return judged;
  }

  // Whether a known crash would account for it, if it crashed in the same way.
  bool is_avoided(const Case& the_case) const {
    if (avoided_.empty()) return false;
    Symptom symptom{Cause::of(the_case, avoided_.front().failure), dtypes_of(the_case)};
    return std::ranges::any_of(avoided_, [&](const Finding& crash) {
      symptom.cause.kind = crash.failure.kind;
      symptom.cause.signature = crash.failure.signature;
      return covers(crash, symptom);
    });
  }

  bool was_found(const Case& the_case, const Failure& failure) const {
    const Symptom symptom{Cause::of(the_case, failure), dtypes_of(the_case)};
    return std::ranges::any_of(found_, [&](const Finding& it) { return covers(it, symptom); });
  }

  [[noreturn]] void end_at(const FuzzCase& drawn, const Recording& recording, const Judged& judged,
                           const Failure& failure) const {
    tell_broken_property(formatted("{}: {}\n{}", name_of(failure.kind), printable(failure.summary),
                                   explain_case(drawn.the_case)));
    if (finding_file_ == nullptr || !judged.verdict.failure) std::abort();
    if (given_task_ == nullptr) {
      write_finding(finding_file_, shrunk(drawn, recording, judged));
    } else {
      Results results{.strict = true};
      replay_case({given_task_->property, 1}, given_file_, given_, judged.backend, judged.choice,
                  results, {}, Confirm::never);
      for (const Finding& finding : results.findings) write_finding(finding_file_, finding);
    }
    std::_Exit(EXIT_FAILURE);
  }

  static Finding shrunk(const FuzzCase& drawn, const Recording& recording, const Judged& judged) {
    const Clock::time_point start = Clock::now();
    const Source source = drawn.task->source_of(drawn.the_case, drawn.is_large, judged.backend);
    const Finding unshrunk = Finding::of(drawn.the_case, judged.verdict, judged.choice);
    Finding finding = investigate(source, recording, unshrunk, {},
                                  [&] { return seconds_since(start) > kShrinkingSeconds; });
    if (finding.failure.kind == Kind::hang)
      finding = confirmed(finding, unshrunk, source.oracle).value_or(unshrunk);
    finding.subject = drawn.task->subject;
    add_reproducer(finding, source.oracle);
    return finding;
  }

  void shrink_crash(const FuzzCase& drawn, const Recording& recording) const {
    const Clock::time_point start = Clock::now();
    const Property& property = *drawn.task->property;
    const Generator generate = drawn.task->generator_near(drawn.the_case, drawn.is_large);
    const Recording shrunk = shrink_case(recording, generate, [&](const Case& candidate) {
      if (seconds_since(start) > kShrinkingSeconds) return Trial::stop;
      const auto check = [&](Backend& backend) { return property.check(candidate, backend); };
      return crashes_a_fork([&] { fuzzed_.judge(property, candidate, check); }) ? Trial::still_fails
                                                                                : Trial::does_not;
    });
    RecordedChoices choices(shrunk);
    write_file(shrunk_crash_, write_case_file({generate(choices)}));
  }

  Fuzzed fuzzed_;
  Mutator mutator_{fuzzed_.cases};
  Counters counters_;
  const char* case_file_ = std::getenv(kCaseFileVariable);
  const char* given_file_ = std::getenv(kGivenCaseVariable);
  const char* shrunk_crash_ = std::getenv(kShrunkCrashVariable);
  const char* finding_file_ = std::getenv(kFindingFileVariable);
  std::vector<Finding> found_ = findings_in(std::getenv(kFoundFolderVariable));
  std::vector<Finding> avoided_ = findings_in(std::getenv(kAvoidedFolderVariable));
  std::optional<SharedTally> tally_;
  CaseFile given_;
  const Task* given_task_ = nullptr;
};

std::function<Fuzzed()> set_up_target;

// It is never destroyed, since an engine may exit at any moment.
Driver& the_driver() {
  static Driver* driver = nullptr;
  try {
    if (driver == nullptr) driver = new Driver(set_up_target());
  } catch (const Error& error) {
    std::fprintf(stderr, "tensorvet: %s\n", error.what());
    std::_Exit(2);
  }
  return *driver;
}

}  // namespace

void start_driver(std::function<Fuzzed()> set_up) { set_up_target = std::move(set_up); }

std::optional<Failure> defect_in(const Verdict& verdict) {
  return verdict.has_a_defect() ? verdict.failure : std::nullopt;
}

}  // namespace tensorvet

// NOLINTBEGIN(readability-identifier-naming)

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensorvet::the_driver().run({data, size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  const tensorvet::Bytes mutant = tensorvet::the_driver().mutate({data, size}, seed);
  return std::copy_n(mutant.begin(), std::min(mutant.size(), room), data) - data;
}

// NOLINTEND(readability-identifier-naming)
