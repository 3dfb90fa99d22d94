#include <algorithm>
#include <random>
#include <thread>

#include "base/installation.hpp"
#include "base/interrupt.hpp"
#include "fuzzing/examine.hpp"
#include "fuzzing/fuzz_campaign.hpp"
#include "properties/registry.hpp"
#include "search/campaign/campaign.hpp"
#include "search/fuzz_cases.hpp"
#include "search/gaps.hpp"
#include "targets/cli/console.hpp"
#include "targets/cli/fuzz/fuzz_programs.hpp"
#include "targets/cli/fuzz/fuzzed_file.hpp"
#include "targets/cli/run.hpp"

namespace tensorvet::cli {
namespace {

Path seeds_for(const FuzzCommandOptions& options) {
  if (!options.seeds.empty() && !std::filesystem::is_directory(options.seeds))
    fail("--seeds: there is no folder {}", options.seeds);
  Path seeds = options.seeds.empty() ? resource("corpus") : Path(options.seeds);
  const std::string& out = options.fuzzed.run.out;
  const Path inside = std::filesystem::relative(std::filesystem::absolute(out), seeds);
  if (!inside.empty() && *inside.begin() != "..")
    fail("--out {} is inside {}, the checked-in corpus, which fuzzing never writes to", out,
         seeds.string());
  return std::filesystem::absolute(seeds);
}

Results no_results_yet(const Strings& targets, uint32_t seed) {
  if (std::ranges::any_of(targets, is_program_path))
    return {{joined(targets)}, "under ASan and UBSan", seed, true};
  return {{"cuda-host"},
          "the project's kernels, and the reference where they lack a case, under ASan and UBSan",
          seed,
          true};
}

// Starts the file once here, so that a mistake in it is told as `check` tells it. No verdict on a
// solution is worth anything without its task's own shape, which `check` then judges.
Results begin_with(const FileTarget& file, const FuzzedOptions& options, uint32_t seed, Run& run) {
  const BackendChoice& choice = file.program.backend;
  const BackendFactory factory = run.factory_for(choice, file.worker);
  std::unique_ptr<Backend> backend = factory();
  const Capabilities offered = backend->capabilities();
  const Selection selection{options.ops, options.properties};
  run.start(choice, *backend, selection);
  fuzzed_tasks(all_properties(), offered, selection);

  Results results{choice, offered.description, seed, options.run.strict};
  if (!options.against.empty()) {
    const CampaignOptions own_shape{.backend = choice,
                                    .selection = {.ops = {std::string(kTaskShape)}},
                                    .seed = seed,
                                    .strict = options.run.strict,
                                    .known = &run.known(),
                                    .case_seconds = options.run.limits.case_seconds};
    results = run_campaign(all_properties(), [&] { return std::move(backend); }, own_shape,
                           {.on_progress = [&](const Results& it) { run.show_progress(it); }});
    results.default_cases = UINT64_MAX;
  }
  results.asked_ops = options.ops;
  if (options.ops.empty() && options.properties.empty())
    results.unchecked = unchecked_bindings(all_properties(), offered);
  return results;
}

ExitStatus fuzz_in(Run& run, const FuzzCommandOptions& options, FuzzOptions campaign) {
  const FuzzedOptions& fuzzed = options.fuzzed;
  std::optional<FileTarget> file;
  Results results;
  if (FileTarget::is_named_in(fuzzed)) {
    campaign.programs = {file.emplace(fuzzed, campaign.engine).program};
    campaign.engine_flags = file->engine_flags;
    results = begin_with(*file, fuzzed, campaign.seed, run);
  } else {
    campaign.programs = fuzz_programs(fuzzed.targets, campaign.engine);
    results = no_results_yet(fuzzed.targets, campaign.seed);
    catch_interrupts();
    for (const FuzzProgram& program : campaign.programs) recheck(run.known(), program);
  }
  say(formatted("{} on {}, {} at once, for {:g} s in all", options.engine,
                counted(campaign.programs.size(), "target"), campaign.jobs, campaign.seconds));
  run_fuzzers(campaign, std::bind_front(&Run::show_progress, &run), results);
  // A minute's mutations of the seeds say little of how the project's own operators fare.
  if (!file && std::ranges::none_of(fuzzed.targets, is_program_path)) results.evidence.clear();
  return run.finish(std::move(results));
}

}  // namespace

ExitStatus fuzz(const FuzzCommandOptions& options) {
  const FuzzedOptions& fuzzed = options.fuzzed;
  const FuzzOptions campaign{.engine = options.engine == "afl" ? Engine::afl : Engine::libfuzzer,
                             .seconds = options.seconds,
                             .jobs = options.jobs.value_or(static_cast<int>(
                                 std::max(1U, std::thread::hardware_concurrency()))),
                             .seed = 1 + std::random_device()() % 1'000'000'000,
                             .engine_flags = fuzzed.passed_flags,
                             .seeds = seeds_for(options),
                             .out = fuzzed.run.out};
  Run run(fuzzed.run, joined(fuzzed.targets));
  return run.perform([&] { return fuzz_in(run, options, campaign); });
}

ExitStatus reseed(const ReseedOptions& options) {
  const FuzzedOptions& fuzzed = options.fuzzed;
  const bool is_a_file = FileTarget::is_named_in(fuzzed);
  Path seeds = options.seeds;
  if (seeds.empty() && !is_a_file && std::ranges::none_of(fuzzed.targets, is_program_path))
    seeds = checkout_corpus().value_or(Path());
  if (seeds.empty()) fail("--seeds must name the folder that is to hold TARGET/seeds/");
  if (!std::filesystem::is_directory(options.from))
    fail("there is no folder {}; --from names the --out of a run of fuzz", options.from);
  std::optional<FileTarget> file;
  const std::vector<FuzzProgram> programs =
      is_a_file ? std::vector{file.emplace(fuzzed, Engine::libfuzzer).program}
                : fuzz_programs(fuzzed.targets, Engine::libfuzzer);
  catch_interrupts();
  for (const FuzzProgram& program : programs) {
    const Path folder = seeds / program.name / "seeds";
    const Reseeded counts =
        tensorvet::reseed(program, Path(options.from) / program.name / "corpus", folder);
    print(formatted("{}: {} kept, {} added, {} removed\n", printable(folder.string()), counts.kept,
                    counts.added, counts.removed));
  }
  return kNothingFound;
}

}  // namespace tensorvet::cli
