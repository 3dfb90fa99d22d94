#include <algorithm>
#include <random>
#include <thread>

#include "base/installation.hpp"
#include "base/interrupt.hpp"
#include "fuzzing/fuzz_campaign.hpp"
#include "reports/report_folder.hpp"
#include "targets/cli/conclusion.hpp"
#include "targets/cli/console.hpp"
#include "targets/cli/fuzz_programs.hpp"
#include "triage/known.hpp"

namespace tensorvet::cli {
namespace {

Path seeds_for(const FuzzCommandOptions& options) {
  if (!options.seeds.empty() && !std::filesystem::is_directory(options.seeds))
    fail("--seeds: there is no folder {}", options.seeds);
  Path seeds = options.seeds.empty() ? resource("corpus") : Path(options.seeds);
  const Path inside = std::filesystem::relative(std::filesystem::absolute(options.out), seeds);
  if (!inside.empty() && *inside.begin() != "..")
    fail("--out {} is inside {}, the checked-in corpus, which fuzzing never writes to", options.out,
         seeds.string());
  return std::filesystem::absolute(seeds);
}

Results no_results_yet(const FuzzCommandOptions& options, uint32_t seed) {
  if (std::ranges::any_of(options.targets, is_program_path))
    return {{joined(options.targets)}, "under ASan and UBSan", seed, true};
  return {{"cuda-host"},
          "the project's kernels, and the reference where they lack a case, under ASan and UBSan",
          seed,
          true};
}

void print_targets(const Report& report) {
  std::vector<Strings> rows{{"target", "executions", "edges", "findings"}};
  for (const FuzzedTarget& target : report.results.fuzzing.value_or(Fuzzing()).targets) {
    rows.push_back({target.name, with_commas(target.executions), with_commas(target.edges),
                    with_commas(count_from(target.name, report.findings))});
  }
  print("\n" + table(rows, "lrrr"));
}

}  // namespace

ExitStatus fuzz(const FuzzCommandOptions& options) {
  FuzzOptions campaign{.engine = options.engine == "afl" ? Engine::afl : Engine::libfuzzer,
                       .seconds = options.seconds,
                       .jobs = options.jobs.value_or(
                           static_cast<int>(std::max(1U, std::thread::hardware_concurrency()))),
                       .seed = 1 + std::random_device()() % 1'000'000'000,
                       .engine_flags = options.engine_flags,
                       .seeds = seeds_for(options),
                       .out = options.out};
  Results results = no_results_yet(options, campaign.seed);
  ReportFolder folder(campaign.out, results.backend);
  const KnownFindings known = folder.record_failure_of([&] {
    KnownFindings read(options.known, options.out);
    campaign.programs = fuzz_programs(options.targets, campaign.engine);
    return read;
  });
  results.accepted_gaps = known.gaps();
  const auto store = [&](const Results& so_far) {
    folder.write({so_far, known.marked(distinct_findings(so_far.findings))});
  };

  catch_interrupts();
  say(formatted("{} on {}, {} at once, for {:g} s in all", options.engine,
                counted(campaign.programs.size(), "target"), campaign.jobs, campaign.seconds));
  const auto on_finding = [&](const Results& so_far) {
    say(formatted("{:.0f} s: {}", so_far.seconds, so_far.findings.back().id()));
    store(so_far);
  };
  run_fuzzers(campaign, {show_progress, on_finding}, results);
  results.has_ended = true;
  // A minute's mutations of the seeds say little of how the project's own operators fare.
  if (std::ranges::none_of(options.targets, is_program_path)) results.evidence.clear();
  const std::vector<Finding> findings = known.marked(distinct_findings(results.findings));
  const Report report{results, findings};
  const std::string unwritten = failure_to([&] { folder.write(report); });
  print_findings(report, campaign.out);
  print_targets(report);
  print_totals(results);
  return conclude(report, campaign.out, unwritten);
}

ExitStatus reseed(const ReseedOptions& options) {
  const bool is_own = std::ranges::none_of(options.targets, is_program_path);
  Path seeds = options.seeds;
  if (seeds.empty() && is_own) seeds = checkout_corpus().value_or(Path());
  if (seeds.empty()) fail("--seeds must name the folder that is to hold TARGET/seeds/");
  if (!std::filesystem::is_directory(options.from))
    fail("there is no folder {}; --from names the --out of a run of fuzz", options.from);
  const std::vector<FuzzProgram> programs = fuzz_programs(options.targets, Engine::libfuzzer);
  catch_interrupts();
  for (const FuzzProgram& program : programs) {
    const Path folder = seeds / program.name / "seeds";
    const Reseeded counts =
        tensorvet::reseed(program.binary, Path(options.from) / program.name / "corpus", folder);
    print(formatted("{}: {} kept, {} added, {} removed\n", printable(folder.string()), counts.kept,
                    counts.added, counts.removed));
  }
  return kNothingFound;
}

}  // namespace tensorvet::cli
