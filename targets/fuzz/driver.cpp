#include "targets/fuzz/driver.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/interrupt.hpp"
#include "case/case_file.hpp"
#include "choices/fuzz_input.hpp"
#include "fuzzing/protocol.hpp"
#include "search/reproducer.hpp"
#include "triage/explain.hpp"
#include "triage/finding.hpp"
#include "triage/investigate.hpp"
#include "triage/reduce.hpp"

// Each exception sweeps ASan's stack for use-after-return, and parsers refuse most inputs. A
// smaller one keeps the check at a sixteenth of the cost.
// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" const char* __asan_default_options() { return "max_uar_stack_size_log=16"; }

namespace tensorvet {
namespace {

constexpr double kShrinkingSeconds = 20;
constexpr unsigned kForkSeconds = 5;

const char* case_file = nullptr;
const Task* given_task = nullptr;
Case given_case;
const char* shrunk_crash = nullptr;
const char* finding_file = nullptr;
std::optional<SharedTally> tally;
std::vector<Finding> found;
std::vector<Finding> avoided;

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

// Whether a known crash would account for it, if it crashed in the same way.
bool is_avoided(const Case& the_case) {
  if (avoided.empty()) return false;
  Symptom symptom{Cause::of(the_case, avoided.front().failure), dtypes_of(the_case)};
  return std::ranges::any_of(avoided, [&](const Finding& crash) {
    symptom.cause.kind = crash.failure.kind;
    symptom.cause.signature = crash.failure.signature;
    return covers(crash, symptom);
  });
}

bool was_found(const Case& the_case, const Failure& failure) {
  const Symptom symptom{Cause::of(the_case, failure), dtypes_of(the_case)};
  return std::ranges::any_of(found, [&](const Finding& it) { return covers(it, symptom); });
}

const Task& task_of(std::span<const Task> tasks, const Case& the_case) {
  for (const Task& task : tasks) {
    if (task.property->name == the_case.property) return task;
  }
  fail("this target has no property '{}'", the_case.property);
}

void tell_broken_property(const std::string& account) {
  std::fputs(formatted("{}{}\n", kBrokenPropertyPrefix, account).c_str(), stderr);
}

void hand_over(const Task& task, const Recording& recording, const Judged& judged) {
  const Clock::time_point start = Clock::now();
  RecordedChoices choices(recording);
  Finding finding = investigate(task.source_on(judged.backend), recording,
                                Finding::of(task.generate(choices), judged.verdict, judged.choice),
                                {}, [&] { return seconds_since(start) > kShrinkingSeconds; });
  add_reproducer(finding, {task.property->check, judged.backend});
  write_finding(finding_file, finding);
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

void shrink_crash(const Task& task, const Recording& recording, const Judge& judge) {
  const Clock::time_point start = Clock::now();
  const auto generate = [&](Choices& choices) { return task.generate(choices); };
  const Recording shrunk = shrink_case(recording, generate, [&](const Case& candidate) {
    if (seconds_since(start) > kShrinkingSeconds) return Trial::stop;
    return crashes_a_fork([&] { judge(*task.property, candidate); }) ? Trial::still_fails
                                                                     : Trial::does_not;
  });
  RecordedChoices choices(shrunk);
  write_file(shrunk_crash, write_case_file({generate(choices)}));
}

}  // namespace

void start_driver(std::span<const Task> tasks) {
  case_file = std::getenv(kCaseFileVariable);
  shrunk_crash = std::getenv(kShrunkCrashVariable);
  finding_file = std::getenv(kFindingFileVariable);
  try {
    if (const char* path = std::getenv(kTallyFileVariable)) tally.emplace(path);
    if (const char* path = std::getenv(kGivenCaseVariable)) {
      given_case = load_case_file(path).the_case;
      given_task = &task_of(tasks, given_case);
    }
    found = findings_in(std::getenv(kFoundFolderVariable));
    avoided = findings_in(std::getenv(kAvoidedFolderVariable));
  } catch (const Error& error) {
    std::fprintf(stderr, "tensorvet: %s\n", error.what());
    std::_Exit(2);
  }
}

void run_tasks(std::span<const Task> tasks, ByteView input, const Judge& judge) {
  const Bytes bytes = with_its_tail(input);
  ByteChoices choices(bytes);
  const Task& task =
      given_task != nullptr ? *given_task : tasks[choices.upto("task", tasks.size() - 1)];
  Recording recording;
  if (finding_file != nullptr || shrunk_crash != nullptr) choices.record_into(recording);
  const Case the_case = given_task != nullptr ? given_case : task.generate(choices);
  if (shrunk_crash != nullptr) return shrink_crash(task, recording, judge);
  if (case_file != nullptr) write_file(case_file, write_case_file({the_case}));
  if (is_avoided(the_case)) {
    if (tally) tally->skip(the_case);
    return;
  }
  const Judged judged = judge(*task.property, the_case);
  if (!judged.broken || was_found(the_case, *judged.broken)) {
    if (tally) tally->count(the_case, judged.verdict);
    return;
  }
  tell_broken_property(formatted("{}: {}\n{}", name_of(judged.broken->kind),
                                 printable(judged.broken->summary), explain_case(the_case)));
  if (finding_file == nullptr || !judged.verdict.failure) std::abort();
  hand_over(task, recording, judged);
  std::_Exit(EXIT_FAILURE);
}

void conclude_input(const std::optional<std::string>& broken_property) {
  if (broken_property) {
    tell_broken_property(*broken_property);
    std::abort();
  }
  if (tally) tally->count({}, {});
}

}  // namespace tensorvet
