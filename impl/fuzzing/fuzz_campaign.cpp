#include "fuzzing/fuzz_campaign.hpp"

#include <algorithm>
#include <csignal>
#include <list>
#include <set>
#include <thread>

#include "base/interrupt.hpp"
#include "fuzzing/examine.hpp"
#include "fuzzing/protocol.hpp"

namespace tensorvet {
namespace {

// One defect can leave AFL++ with hundreds. The rest wait for the next run.
constexpr size_t kMaxExaminedInputs = 20;

// An engine overstays its time by at most one slow input and the reading of its corpus.
constexpr double kOverstaySeconds = 120;
constexpr double kStopSeconds = 3;
constexpr int kShortestRestartSeconds = 2;

// All that is kept of one target between runs.
class TargetFolder {
 public:
  TargetFolder(const FuzzOptions& options, const FuzzProgram& program)
      : path_(std::filesystem::absolute(options.out) / program.name) {}

  const Path& path() const { return path_; }
  Path corpus() const { return path_ / "corpus"; }
  Path failing() const { return path_ / "failing"; }

  // Returns the failing inputs, where they now are.
  std::vector<Path> take_in(const Path& scratch) const {
    Harvest harvest = harvest_of(scratch);
    for (const Path& file : harvest.covering) move_input(file, corpus());
    for (Path& file : harvest.failing) file = move_input(file, failing());
    return harvest.failing;
  }

  // A run that was killed has left its finds where the engine put them.
  void prepare(const Path& seeds) const {
    make_folder(corpus());
    for (const auto& entry : std::filesystem::directory_iterator(path_)) {
      const std::string name = entry.path().filename();
      if (!entry.is_directory() || !(name.starts_with("afl-") || name.starts_with("libfuzzer-")))
        continue;
      take_in(entry.path());
      std::filesystem::remove_all(entry.path());
    }
    for (const Path& seed : files_in(seeds)) store_input(read_input(seed), corpus());
    // AFL++ cannot start from nothing.
    if (files_in(corpus()).empty()) store_input(std::string(1, '\0'), corpus());
  }

 private:
  Path path_;
};

struct ActiveRun {
  ActiveRun(Engine engine, size_t its_target, EngineRun its_run)
      : target(its_target),
        run(std::move(its_run)),
        process(command(engine), create_log(run.log).get()) {}

  Path tally() const { return run.log.string() + ".tally"; }
  Path lines() const { return run.log.string() + ".lines"; }

  Command command(Engine engine) const {
    SharedTally::create(tally());
    Command command = engine_command(engine, run);
    command.environment.push_back(assignment(kTallyFileVariable, tally()));
    std::filesystem::remove(lines());
    command.environment.push_back(assignment(kLinesFileVariable, lines()));
    for (const char* variable : {kFoundFolderVariable, kAvoidedFolderVariable}) {
      if (const Path folder = run.scratch / variable; std::filesystem::exists(folder))
        command.environment.push_back(assignment(variable, folder));
    }
    return command;
  }

  size_t target;
  EngineRun run;
  Process process;
  Clock::time_point deadline = Clock::now() + std::chrono::seconds(run.seconds);
};

class FuzzCampaign {
 public:
  FuzzCampaign(const FuzzOptions& options, const FuzzListener& listener, Results& results)
      : options_(options),
        listener_(listener),
        results_(results),
        targets_(results.fuzzing.emplace(Fuzzing{std::string(name_of(options.engine))}).targets) {
    for (const FuzzProgram& program : options.programs) targets_.push_back({program.name});
  }

  void run() {
    const auto jobs = static_cast<size_t>(options_.jobs);
    const size_t count = targets_.size();
    const size_t runs = std::max(count, jobs);
    const size_t waves = (runs + jobs - 1) / jobs;
    const int seconds =
        std::max(1, static_cast<int>(options_.seconds / static_cast<double>(waves)));

    std::list<ActiveRun> active;
    for (size_t next = 0; !active.empty() || (next < runs && !interrupted());) {
      for (; active.size() < jobs && next < runs && !interrupted(); ++next)
        active.emplace_back(options_.engine, next % count,
                            prepare(next % count, next / count, seconds));
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      std::list<ActiveRun> restarted;
      active.remove_if([&](ActiveRun& each) {
        if (!each.process.has_exited() && !interrupted() && !is_out_of_time(each)) return false;
        if (finish(each)) restart(each, restarted);
        return true;
      });
      active.splice(active.end(), restarted);
      const auto name = [&](const ActiveRun& each) { return targets_[each.target].name; };
      if (!active.empty()) report_progress(joined(active, ", ", name));
    }
    results_.seconds = seconds_since(start_);
  }

 private:
  void report_progress(const std::string& doing) {
    results_.seconds = seconds_since(start_);
    listener_(results_, doing);
  }

  EngineRun prepare(size_t target, size_t instance, int seconds) const {
    const FuzzProgram& program = options_.programs[target];
    const TargetFolder folder(options_, program);
    const Path seeds = options_.seeds / program.name;
    if (instance == 0) folder.prepare(options_.seeds.empty() ? Path() : seeds / "seeds");
    const std::string name = formatted("{}-{}", name_of(options_.engine), instance + 1);
    make_folder(folder.path() / name);
    return {.program = program,
            .dictionary = options_.seeds.empty() ? Path() : seeds / "dictionary.dict",
            .corpus = folder.corpus(),
            .scratch = folder.path() / name,
            .log = folder.path() / (name + ".log"),
            .seconds = seconds,
            .seed = options_.seed + static_cast<uint32_t>(instance),
            .flags = options_.engine_flags};
  }

  // The user's flags may give the engine a limit of their own.
  bool is_out_of_time(const ActiveRun& active) const {
    const double late = seconds_since(active.deadline);
    return options_.engine_flags.empty() && late > 0 &&
           (late > kOverstaySeconds || needs_stopping(options_.engine, active.run));
  }

  // Returns whether it ended on a failure that another start could get past.
  bool finish(ActiveRun& active) {
    if (!active.process.has_exited()) active.process.signal(SIGINT);
    const Exit exit = active.process.end(kStopSeconds);
    const EngineFigures figures = figures_of(options_.engine, active.run);
    FuzzedTarget& target = targets_[active.target];
    target.executions += figures.executions;
    target.edges = std::max(target.edges, figures.edges);
    take_counts(active, figures);

    const TargetFolder folder(options_, options_.programs[active.target]);
    std::vector<Path> failing = folder.take_in(active.run.scratch);
    for (const Path& input : failing_corpus_inputs(active.run))
      failing.push_back(store_input(read_input(input), folder.failing()));
    bool was_in_the_corpus = false;
    for (const Path& input : failing) {
      engine_logs_[input] = active.run.log;
      // A parser cannot be told what to pass.
      if (active.run.program.runs != FuzzProgram::Runs::a_parser) continue;
      if (std::filesystem::remove(folder.corpus() / input.filename())) set_aside_.insert(input);
      was_in_the_corpus = was_in_the_corpus || set_aside_.contains(input);
    }
    if (failing.empty() && (!exit.is_success() || figures.executions == 0) && !interrupted()) {
      target.error = formatted("the engine ended with {} after {}; its log is {}", exit.text(),
                               counted(figures.executions, "execution"), active.run.log.string());
      if (results_.error.empty()) results_.error = formatted("{}: {}", target.name, target.error);
    }
    const size_t examined = examined_.size();
    if (!interrupted()) examine_failures(active.target);
    if (!stops_at_a_failure(options_.engine, active.run) || failing.empty()) return false;
    if (was_in_the_corpus && !figures.got_past_corpus) return true;
    // The user's flags may give the engine a limit of their own, which it would begin anew.
    return options_.engine_flags.empty() &&
           (figures.got_past_corpus || examined_.size() > examined);
  }

  void take_counts(const ActiveRun& active, const EngineFigures& figures) {
    const std::string& name = targets_[active.target].name;
    if (active.run.program.runs == FuzzProgram::Runs::a_parser) {
      const uint64_t failures = harvest_of(active.run.scratch).failing.size();
      const uint64_t passed = figures.executions - std::min(failures, figures.executions);
      results_.total.passed += passed;
      results_.by_subject[name].all.passed += passed;
    }
    SharedTally(active.tally()).add_to(results_, name);
    add_coverage(results_.coverage, load_lines(active.lines()));
    std::filesystem::remove(active.tally());
    std::filesystem::remove(active.lines());
  }

  // It gets the rest of its time, and is told what to pass.
  void restart(const ActiveRun& ended, std::list<ActiveRun>& runs) const {
    EngineRun run = ended.run;
    run.seconds = static_cast<int>(-seconds_since(ended.deadline));
    if (run.seconds < kShortestRestartSeconds || interrupted()) return;
    run.seed += static_cast<uint32_t>(options_.jobs);
    std::filesystem::remove_all(run.scratch);
    make_folder(run.scratch);
    size_t written = 0;
    const auto tell = [&](const char* variable, const std::vector<Finding>& findings) {
      for (const Finding& finding : findings) {
        if (!finding.cause.ops.empty() && finding.is_from(targets_[ended.target].name))
          write_finding(run.scratch / variable / std::to_string(++written), finding);
      }
    };
    tell(kFoundFolderVariable, results_.findings);
    tell(kFoundFolderVariable, obstacles_.broken_properties);
    tell(kAvoidedFolderVariable, obstacles_.crashes);
    runs.emplace_back(options_.engine, ended.target, std::move(run)).deadline = ended.deadline;
  }

  // Those of earlier runs too, so that a defect is reported until it is fixed.
  void examine_failures(size_t target) {
    const FuzzProgram& program = options_.programs[target];
    std::vector<Path> inputs = files_in(TargetFolder(options_, program).failing());
    std::erase_if(inputs, [&](const Path& input) { return examined_.contains(input); });
    std::ranges::sort(inputs, {}, [&](const Path& input) {
      return std::tuple(!engine_logs_.contains(input), std::filesystem::file_size(input), input);
    });
    inputs.resize(std::min(inputs.size(), kMaxExaminedInputs));
    for (const Path& path : inputs) {
      report_progress(formatted("shrinking a failure of {}", program.name));
      const std::string input = read_input(path);
      examined_.insert(path);
      const Examined examined = examine_input(program, input, results_, obstacles_);
      if (const auto log = engine_logs_.find(path);
          examined == Examined::passes && log != engine_logs_.end())
        add_unrepeated(program, input, log->second, results_);
      if (examined != Examined::is_new) std::filesystem::remove(path);
    }
  }

  const FuzzOptions& options_;
  const FuzzListener& listener_;
  Results& results_;
  std::vector<FuzzedTarget>& targets_;
  std::map<Path, Path> engine_logs_;  // Of the inputs that failed in this run.
  std::set<Path> examined_;
  std::set<Path> set_aside_;  // Taken out of a parser's corpus.
  Obstacles obstacles_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace

void run_fuzzers(const FuzzOptions& options, const FuzzListener& listener, Results& results) {
  try {
    FuzzCampaign(options, listener, results).run();
    results.complete = !interrupted() && results.error.empty();
  } catch (const Interrupted&) {
    results.complete = false;
  } catch (const std::exception& error) {
    results.error = error.what();
  }
}

}  // namespace tensorvet
