#include "targets/cli/run.hpp"

#include <algorithm>
#include <random>

#include "backends/built_in.hpp"
#include "base/interrupt.hpp"
#include "gpu/build/cuda_reproducer.hpp"
#include "gpu/build/gpu_script.hpp"
#include "ops/core/registry.hpp"
#include "properties/registry.hpp"
#include "search/replay.hpp"
#include "search/reproducer.hpp"
#include "search/shard.hpp"
#include "targets/cli/conclusion.hpp"
#include "targets/cli/console.hpp"
#include "triage/explain.hpp"

namespace tensorvet::cli {
namespace {

constexpr size_t kAnnouncedBytes = 160;

}  // namespace

Settings settings_of(const RunOptions& options) {
  Settings settings = parse_settings(options.settings);
  if (!options.compiler_flags.empty())
    settings.emplace(kFlagsSetting, joined(options.compiler_flags, " ", shell_word));
  return settings;
}

BackendChoice choice_of(const std::string& backend, const RunOptions& options,
                        const std::string& against) {
  BackendChoice choice{backend, settings_of(options)};
  if (against.empty()) return choice;
  if (!backend.ends_with(".py"))
    fail("--against is for a solution.py, and the backend is {}", backend);
  const FileReader readable(against);
  choice.settings[kAgainstSetting] = against;
  return choice;
}

uint64_t parse_seed(const std::string& text) {
  if (text == "random") return std::random_device()();
  const auto seed = parse_integer<uint64_t>(text);
  if (!seed) fail("--seed takes a whole number or 'random', not '{}'", text);
  return *seed;
}

Run::Run(const RunOptions& options, const std::string& backend)
    : options_(options), folder_(options.out, {backend}) {
  // An earlier run's would be merged as this one's.
  std::filesystem::remove(folder_.path() / kShardFile);
}

ExitStatus Run::perform(const std::function<ExitStatus()>& work) {
  return folder_.record_failure_of([&] {
    known_ = KnownFindings(options_.known, options_.out);
    return work();
  });
}

BackendFactory Run::factory_for(const BackendChoice& choice) {
  return factory_for(choice, worker_for(choice, options_));
}

BackendFactory Run::factory_for(const BackendChoice& choice, const WorkerCommand& worker) {
  declines_by_design_ = declines_by_design_ && !Path(choice.name).has_extension();
  const auto factory = [this, worker] { return start_worker(worker.command, worker.limits, log_); };
  return factories_.emplace_back(choice, factory).second;
}

void Run::start(const BackendChoice& choice, Backend& backend, const Selection& selection) {
  const Capabilities& capabilities = backend.capabilities();
  say(formatted("{}: {}", choice.name, capabilities.description));
  for (const OperatorSupport& support : capabilities.operators) {
    const Operator* op = find_operator(support.op);
    for (const auto& [name, values] : support.limits.attributes) {
      if (op != nullptr && std::ranges::count(op->attributes, name, &AttributeSpec::name) == 0)
        fail("{} limits the attribute '{}', which {} does not have", choice.name, name, op->name);
    }
  }
  offered_.merge(offered_operators(capabilities));
  definitions_.insert(capabilities.definitions.begin(), capabilities.definitions.end());
  recheck(known_, all_properties(), backend, choice, selection);
}

std::vector<Finding> Run::findings_of(const Results& results) const {
  return known_.marked(distinct_findings(results.findings));
}

void Run::show_progress(const Results& results, const std::string& doing) {
  if (stored_findings_ != results.findings.size()) {
    stored_findings_ = results.findings.size();
    const std::vector<Finding> findings = findings_of(results);
    folder_.write({results, findings});
    for (const Finding& finding : findings) {
      if (!finding.accepted.empty() || !announced_.insert(finding.id()).second) continue;
      const std::string& summary = finding.failure.summary;
      say(formatted("{:.1f} s: {}: {}{}", results.seconds, finding.id(),
                    printable(summary.substr(0, kAnnouncedBytes)),
                    summary.size() > kAnnouncedBytes ? "..." : ""));
    }
  }
  cli::show_progress(results.seconds, doing.empty() ? tally_text(results.total) : doing);
}

void Run::add_reproducers(const std::vector<Finding*>& findings) {
  try {
    for (const auto& [choice, make_backend] : factories_) {
      std::unique_ptr<Backend> backend;
      for (Finding* finding : findings) {
        // A fuzz target writes its own.
        if (finding->backend != choice || !finding->has_case() || finding->fuzzed || interrupted())
          continue;
        if (!backend) backend = make_backend();
        add_reproducer(
            *finding,
            {property_named(all_properties(), finding->the_case.property).check, *backend});
      }
    }
  } catch (const Interrupted&) {
    say("The reproducers were not all written.");
  } catch (const Error& error) {
    say(formatted("The reproducers were not all written: {}", error.what()));
  }
  // A worker has only the built file, and not the flags that built it.
  for (Finding* finding : findings) {
    if (finding->reproducer.contains(kCudaReproducer))
      finding->reproducer.merge(gpu_script_for_kernels(finding->backend, finding->failure.kind));
  }
}

void Run::store_log() const {
  const Path path = Path(options_.out) / "backend.log";
  if (const std::string printed = log_.text(); !printed.empty()) {
    write_file(path, printed);
    print(formatted("What the backend printed is in {}\n", printable(path.string())));
  } else {
    std::filesystem::remove(path);  // An earlier run's would mislead.
  }
}

void Run::show_known(const Report& report) const {
  const Results& results = report.results;
  if (options_.known.empty()) {
    if (report.open_gaps() > 0)
      print(
          "\nTo accept a gap, give its id and your reason as a line of a file, and pass that as "
          "--known.\n");
    return;
  }
  std::string lines;
  for (const Finding& finding : report.findings) {
    if (results.fails(finding)) lines += known_line(finding.id(), finding.failure.summary) + "\n";
  }
  for (const Gap& gap : report.gaps) {
    if (gap.accepted.empty()) lines += known_line(gap.id, gap.reason) + "\n";
  }
  const std::string file = printable(options_.known);
  if (!lines.empty()) {
    print(
        formatted("\nTo accept these, add them to {} with your reasons, and copy the findings' "
                  "folders to {}\n{}{}",
                  file, printable((known_.folder() / "").string()),
                  known_.entries().empty() ? formatted("format {}\n", kKnownFormat) : "", lines));
  }
  if (!results.known_now_passing.empty()) {
    print(formatted("\nThe stored cases of these now pass, so they can leave {}\n{}", file,
                    indented(joined(results.known_now_passing, "\n"), "  ")));
  }
}

ExitStatus Run::finish(Results results, const RunIdentity& identity) {
  results.offered = offered_;
  results.definitions = definitions_;
  add_coverage(results.coverage, log_.coverage());
  results.accepted_gaps = known_.gaps();
  results.declines_by_design = declines_by_design_ && !results.fuzzing;
  results.has_ended = true;
  for (const KnownFindings::Entry& entry : known_.entries()) {
    if (entry.now_passes) results.known_now_passing.push_back(entry.id);
  }
  std::vector<Finding> findings = findings_of(results);
  const Report report{results, findings};
  // The cases first: writing a reproducer runs the backend again.
  if (!findings.empty()) failure_to([&] { folder_.write(report); });
  std::vector<Finding*> to_reproduce;
  to_reproduce.reserve(findings.size());
  for (Finding& finding : findings) to_reproduce.push_back(&finding);
  if (results.buckets) {
    for (Buckets::Bucket& each : results.buckets->buckets) {
      known_.mark(each.finding);
      to_reproduce.push_back(&each.finding);
    }
    for (auto& [op, graphs] : results.wrong_alone) {
      if (!graphs.finding) continue;
      known_.mark(*graphs.finding);
      to_reproduce.push_back(&*graphs.finding);
    }
  }
  add_reproducers(to_reproduce);

  std::string unwritten = failure_to([&] {
    folder_.write(report);
    if (results.buckets) write_shard(options_.out, results, identity);
  });
  print_findings(report, options_.out);
  show_known(report);
  print_targets(report);
  print_totals(results);
  if (unwritten.empty()) unwritten = failure_to([&] { store_log(); });
  return conclude(report, options_.out, unwritten);
}

}  // namespace tensorvet::cli
