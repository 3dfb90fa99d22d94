#include "harness/fuzz_campaign.hpp"

#include <algorithm>
#include <csignal>
#include <list>
#include <thread>

#include "harness/interrupt.hpp"

namespace tensorvet {
namespace {

// One defect can leave AFL++ with hundreds. The rest stay where the engine put them.
constexpr size_t kMaxExaminedInputs = 20;

// An engine overstays its time by at most one slow input and the reading of its corpus.
constexpr double kOverstaySeconds = 120;
constexpr double kStopSeconds = 3;

struct ActiveRun {
  ActiveRun(Engine engine, FuzzedTarget& its_target, EngineRun its_run)
      : target(its_target),
        run(std::move(its_run)),
        process(engine_command(engine, run), create_log(run.log).get()) {}

  FuzzedTarget& target;
  EngineRun run;
  Process process;
  Clock::time_point start = Clock::now();
};

EngineRun prepare_run(const FuzzOptions& options, const std::string& target, size_t instance,
                      int seconds) {
  const Path folder = std::filesystem::absolute(options.out) / target;
  const std::string name = formatted("{}-{}", name_of(options.engine), instance + 1);
  EngineRun run{.binary = options.binaries / target,
                .dictionary = options.seeds / target / "dictionary.dict",
                .seeds = folder / "seeds",
                .corpus = folder / "corpus",
                .scratch = folder / name,
                .log = folder / (name + ".log"),
                .seconds = seconds,
                .seed = options.seed + static_cast<uint32_t>(instance),
                .flags = options.engine_flags};
  if (!std::filesystem::exists(run.binary)) fail("{} has not been built", run.binary.string());
  std::filesystem::remove_all(run.scratch);
  make_folder(run.scratch);
  make_folder(run.corpus);
  for (const auto& seed : std::filesystem::directory_iterator(options.seeds / target / "seeds")) {
    store_by_contents(seed.path(), run.seeds);
  }
  return run;
}

// The user's flags may give the engine a limit of their own.
bool is_out_of_time(const FuzzOptions& options, const ActiveRun& active) {
  const double late = seconds_since(active.start) - active.run.seconds;
  return options.engine_flags.empty() && late > 0 &&
         (late > kOverstaySeconds || needs_stopping(options.engine, active.run));
}

void finish_run(const FuzzOptions& options, ActiveRun& active, FuzzResults& results) {
  if (!active.process.has_exited()) active.process.signal(SIGINT);
  const Exit exit = active.process.end(kStopSeconds);
  EngineResult result = collect_result(options.engine, active.run);
  FuzzedTarget& target = active.target;
  target.executions += result.executions;
  target.edges = std::max(target.edges, result.edges);

  const bool engine_failed = exit.signal != 0 || exit.status != 0 || result.executions == 0;
  if (result.failing_inputs.empty() && engine_failed && !interrupted()) {
    target.error = formatted("the engine ended with {} after {}; its log is {}", exit.text(),
                             counted(result.executions, "execution"), active.run.log.string());
  }
  result.failing_inputs.resize(std::min(result.failing_inputs.size(), kMaxExaminedInputs));
  for (const Path& input : result.failing_inputs) {
    FuzzFinding finding =
        examine_input(target.name, active.run.binary, input, active.run.log, options.out);
    if (std::ranges::count(results.findings, finding.id, &FuzzFinding::id) > 0) continue;
    results.findings.push_back(std::move(finding));
    ++target.findings;
  }
}

}  // namespace

FuzzResults run_fuzzers(const FuzzOptions& options, const FuzzListener& listener) {
  FuzzResults results;
  for (const std::string& name : options.targets) results.targets.push_back({name});
  const auto jobs = static_cast<size_t>(options.jobs);
  const size_t count = results.targets.size();
  const size_t runs = std::max(count, jobs);
  const size_t waves = (runs + jobs - 1) / jobs;
  const int seconds = std::max(1, static_cast<int>(options.seconds / static_cast<double>(waves)));

  const Clock::time_point start = Clock::now();
  std::list<ActiveRun> active;
  for (size_t next = 0; !active.empty() || (next < runs && !interrupted());) {
    for (; active.size() < jobs && next < runs && !interrupted(); ++next) {
      FuzzedTarget& target = results.targets[next % count];
      active.emplace_back(options.engine, target,
                          prepare_run(options, target.name, next / count, seconds));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    results.seconds = seconds_since(start);
    Strings running;
    active.remove_if([&](ActiveRun& run) {
      if (!run.process.has_exited() && !interrupted() && !is_out_of_time(options, run)) {
        running.push_back(run.target.name);
        return false;
      }
      finish_run(options, run, results);
      listener.on_run_ended(results);
      return true;
    });
    listener.on_progress(results.seconds, running);
  }
  results.complete =
      !interrupted() && std::ranges::all_of(results.targets, [](const FuzzedTarget& each) {
        return each.error.empty();
      });
  return results;
}

}  // namespace tensorvet
