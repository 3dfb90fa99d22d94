#include <algorithm>
#include <random>
#include <thread>

#include "harness/explain.hpp"
#include "harness/interrupt.hpp"
#include "harness/report.hpp"
#include "properties/fuzz_targets.hpp"
#include "targets/cli/commands.hpp"
#include "targets/cli/console.hpp"
#include "targets/cli/prepare.hpp"

namespace tensorvet::cli {
namespace {

Strings targets_of(const FuzzCommandOptions& options) {
  for (const std::string& name : options.targets) fuzz_target_named(name);
  Strings names;
  for (const FuzzTarget& target : all_fuzz_targets()) {
    if (options.targets.empty() || std::ranges::count(options.targets, target.name) > 0) {
      names.emplace_back(target.name);
    }
  }
  return names;
}

// Each engine's targets are in the build tree of its preset, beside this program's.
Path fuzzers_folder(Engine engine) {
  const std::string preset = engine == Engine::afl ? "afl" : "asan";
  if (const auto built = prepare("fuzzers", preset)) return *built;
  const Path builds =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path().parent_path();
  Path folder = builds / preset / "fuzz";
  if (!std::filesystem::exists(folder)) {
    fail("there are no fuzz targets in {}; ci/tensorvet fuzz builds them", folder.string());
  }
  return folder;
}

void print_fuzz_results(const FuzzOptions& options, const FuzzResults& results) {
  for (const FuzzFinding& finding : results.findings) {
    const std::string input = (options.out / finding.input).string();
    print(formatted("\n{}\n{}{}{}  {} {}\n", finding.id, finding.explanation,
                    indented(finding.failure.summary, "  "),
                    finding.repeats ? "" : "  does not always repeat\n",
                    printable(shell_word((options.binaries / finding.target).string())),
                    printable(shell_word(input))));
  }
  std::vector<Strings> rows{{"target", "executions", "edges", "findings"}};
  for (const FuzzedTarget& target : results.targets) {
    rows.push_back({target.name, with_commas(target.executions), with_commas(target.edges),
                    with_commas(target.findings)});
  }
  print(formatted("\n{}\n{} in {:.0f} s. The report is {}\n", table(rows, "lrrr"),
                  counted(results.findings.size(), "finding"), results.seconds,
                  printable((options.out / "report.json").string())));
}

}  // namespace

ExitStatus fuzz(const FuzzCommandOptions& options) {
  FuzzOptions campaign{.engine = options.engine == "afl" ? Engine::afl : Engine::libfuzzer,
                       .targets = targets_of(options),
                       .seconds = options.seconds,
                       .jobs = options.jobs.value_or(
                           static_cast<int>(std::max(1U, std::thread::hardware_concurrency()))),
                       .seed = 1 + std::random_device()() % 1'000'000'000,
                       .engine_flags = options.engine_flags,
                       .seeds = TENSORVET_CORPUS_DIR,
                       .out = options.out};
  const Path inside =
      std::filesystem::relative(std::filesystem::absolute(campaign.out), campaign.seeds);
  if (!inside.empty() && *inside.begin() != "..") {
    fail("--out is inside the checked-in corpus, which fuzzing never writes to");
  }
  make_folder(campaign.out);
  campaign.binaries = fuzzers_folder(campaign.engine);

  catch_interrupts();
  say(formatted("{} on {}, {} at once, for {:g} s in all", options.engine,
                counted(campaign.targets.size(), "target"), campaign.jobs, campaign.seconds));
  const FuzzResults results = run_fuzzers(
      campaign,
      {.on_progress = [](double seconds,
                         const Strings& running) { show_progress(seconds, joined(running)); },
       .on_run_ended = [&](const FuzzResults& so_far) { write_fuzz_report(campaign, so_far); }});
  write_fuzz_report(campaign, results);
  print_fuzz_results(campaign, results);
  for (const FuzzedTarget& target : results.targets) {
    if (!target.error.empty()) say(formatted("tensorvet: {}: {}", target.name, target.error));
  }
  if (interrupted()) say("tensorvet: interrupted");
  if (!results.findings.empty()) return kFindings;
  return results.complete ? kNothingFound : kCouldNotRun;
}

}  // namespace tensorvet::cli
