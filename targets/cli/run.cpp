#include "targets/cli/run.hpp"

#include <algorithm>

#include "backends/built_in.hpp"
#include "harness/explain.hpp"
#include "harness/handover.hpp"
#include "harness/interrupt.hpp"
#include "harness/state_steps.hpp"
#include "ops/registry.hpp"
#include "properties/registry.hpp"
#include "targets/cli/console.hpp"
#include "targets/cli/workers.hpp"

namespace tensorvet::cli {
namespace {

constexpr size_t kShownReasons = 3;
constexpr size_t kAnnouncedBytes = 160;

std::string tally_text(const Tally& tally) {
  std::string text = formatted("{}: {} passed, {} failed, {} unsupported, {} undetermined",
                               counted(tally.total(), "case"), with_commas(tally.passed),
                               with_commas(tally.failed), with_commas(tally.unsupported),
                               with_commas(tally.undetermined));
  if (tally.skipped > 0) text += formatted(", {} skipped", with_commas(tally.skipped));
  return text;
}

std::string commonest_reasons(const Results& results) {
  std::vector<std::pair<uint64_t, std::string>> reasons;
  reasons.reserve(results.unsupported_reasons.size());
  for (const auto& [reason, count] : results.unsupported_reasons)
    reasons.emplace_back(count, reason);
  std::ranges::sort(reasons, std::greater());
  reasons.resize(std::min(reasons.size(), kShownReasons));
  return joined(reasons, "", [](const auto& reason) {
    return formatted("  {} unsupported: {}\n", with_commas(reason.first), printable(reason.second));
  });
}

std::string coverage_text(const ModelCoverage& model) {
  // Rounded down, so that 100% means all.
  std::string text = formatted("{} of {} judged ({}%), on {}\n", with_commas(model.judged_nodes),
                               counted(model.nodes, "node"), 100 * model.judged_nodes / model.nodes,
                               counted(model.inputs.size(), "input"));
  for (const auto& [reason, count] : model.unjudged_reasons)
    text += formatted("  {} unjudged: {}\n", with_commas(count), printable(reason));
  for (const std::string& note : model.notes) text += indented(note, "  ");
  if (!model.first_wrong_node.empty())
    text += formatted("The first wrong node is {}\n", printable(model.first_wrong_node));
  return text;
}

// Why this run cannot be called clean, if it cannot.
std::string shortfall(const Results& results, const Strings& required_ops) {
  if (!results.error.empty()) return results.error;
  if (!results.complete) return "interrupted";
  if (results.total.judged() == 0) return "no case was judged";
  for (const std::string& op : required_ops) {
    const auto tally = results.by_subject.find(op);
    if (tally != results.by_subject.end() && tally->second.judged() == 0)
      return formatted("no case of {} was judged", op);
  }
  return "";
}

}  // namespace

Settings settings_of(const RunOptions& options) {
  Settings settings;
  if (!options.compiler_flags.empty())
    settings.emplace(kFlagsSetting, joined(options.compiler_flags, " ", shell_word));
  for (const std::string& pair : options.settings) {
    const size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string::npos) fail("--set takes KEY=VALUE, not '{}'", pair);
    settings[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  return settings;
}

Run::Run(const RunOptions& options)
    : options_(options),
      known_(options.known.empty() ? KnownFindings() : KnownFindings(options.known, options.out)) {}

BackendFactory Run::factory_for(const BackendChoice& choice) {
  Command command;
  if (is_cuda_file(choice.name)) {
    catch_interrupts();
    const KernelLibrary& library = libraries_.emplace_back(choice);
    command = own_worker(
        {std::string(library.is_for_gpu() ? kCudaBackend : kCudaHostBackend), library.path()});
  } else if (!options_.compiler_flags.empty()) {
    fail("what follows -- is for the compiler of a .cu file, and the backend is {}", choice.name);
  } else {
    command = worker_command(choice, options_.python);
  }
  // Until now there was nothing to clean up, and Ctrl-C could simply end an installation.
  catch_interrupts();
  const auto factory = [this, command] { return start_worker(command, options_.limits, log_); };
  return factories_.emplace_back(choice, factory).second;
}

void Run::start(const BackendChoice& choice, Backend& backend, const Selection& selection) {
  const Capabilities& capabilities = backend.capabilities();
  say(formatted("{}: {}", choice.name, capabilities.description));
  for (const StepSupport& step : capabilities.steps) {
    if (!is_state_step(step.name))
      say(formatted("  not checked: there is no step '{}'", step.name));
  }
  for (const OperatorSupport& support : capabilities.gradients) {
    if (!support.spec.empty()) continue;
    const Operator* op = find_operator(support.op);
    if (support.op != OperatorSupport::kEveryOperator && (op == nullptr || op->gradient == nullptr))
      say(formatted("  not checked: the reference has no gradient of '{}'", support.op));
  }
  for (const OperatorSupport& support : capabilities.operators) {
    if (support.op == OperatorSupport::kEveryOperator || !support.spec.empty()) continue;
    const Operator* op = find_operator(support.op);
    if (op == nullptr) {
      say(formatted("  not checked: the reference has no operator '{}'", support.op));
    } else if ((op->dtypes & support.dtypes).empty()) {
      say(formatted("  not checked: ONNX has no {} for {}", op->name,
                    joined(support.dtypes.names())));
    }
    for (const auto& [name, values] : support.limits.attributes) {
      if (op != nullptr && std::ranges::count(op->attributes, name, &AttributeSpec::name) == 0)
        fail("{} limits the attribute '{}', which {} does not have", choice.name, name, op->name);
    }
  }
  known_.recheck(all_properties(), backend, choice, selection);
}

std::vector<Finding> Run::store(const Results& results) {
  std::vector<Finding> findings = distinct_findings(results.findings);
  for (Finding& finding : findings) {
    if (const KnownFindings::Entry* entry = known_.entry_for(finding))
      finding.accepted = entry->reason;
  }
  if (!writer_) writer_.emplace(options_.out);
  writer_->write(results, findings);
  stored_findings_ = results.findings.size();
  return findings;
}

void Run::show_progress(const Results& results) {
  if (stored_findings_ != results.findings.size()) {
    for (const Finding& finding : store(results)) {
      if (!finding.accepted.empty() || !announced_.insert(finding.id()).second) continue;
      const std::string& summary = finding.failure.summary;
      say(formatted("{:.1f} s: {}: {}{}", results.seconds, finding.id(),
                    printable(summary.substr(0, kAnnouncedBytes)),
                    summary.size() > kAnnouncedBytes ? "..." : ""));
    }
  }
  cli::show_progress(results.seconds, tally_text(results.total));
}

void Run::hand_over_all(std::vector<Finding>& findings) {
  for (const auto& [choice, make_backend] : factories_) {
    std::unique_ptr<Backend> backend;
    for (Finding& finding : findings) {
      if (finding.backend != choice) continue;
      if (!backend) backend = make_backend();
      finding.reproducer =
          hand_over(finding, property_named(all_properties(), finding.the_case.property), *backend,
                    options_.out / case_path(finding).parent_path());
    }
  }
}

void Run::show_known(const Results& results, const std::vector<Finding>& findings) const {
  if (options_.known.empty()) return;
  std::string lines;
  for (const Finding& finding : findings) {
    if (results.fails(finding)) lines += known_line(finding) + "\n";
  }
  const std::string file = printable(options_.known);
  if (!lines.empty()) {
    print(formatted(
        "\nTo accept these, add them to {} with your reasons, and copy their folders to {}\n{}{}",
        file, printable((known_.folder() / "").string()),
        known_.entries().empty() ? formatted("format {}\n", kKnownFormat) : "", lines));
  }
  if (!results.known_now_passing.empty()) {
    print(formatted("\nThe stored cases of these now pass, so they can leave {}\n{}", file,
                    indented(joined(results.known_now_passing, "\n"), "  ")));
  }
}

ExitStatus Run::finish(Results results, const Strings& required_ops) {
  const Path out = options_.out;
  for (const KnownFindings::Entry& entry : known_.entries()) {
    if (entry.now_passes) results.known_now_passing.push_back(entry.id);
  }
  std::vector<Finding> findings = store(results);
  try {
    if (!interrupted()) hand_over_all(findings);
  } catch (const Interrupted&) {
    say("The reproducers were not all written.");
  } catch (const Error& error) {
    say(formatted("The reproducers were not all written: {}", error.what()));
  }
  writer_->write(results, findings);  // NOLINT(bugprone-unchecked-optional-access): store made it.
  uint64_t failing = 0;
  uint64_t accepted = 0;
  for (const Finding& finding : findings) {
    if (results.fails(finding)) ++failing;
    if (!finding.accepted.empty()) {
      ++accepted;
      continue;
    }
    const Path path = out / case_path(finding);
    print(formatted("\n{}  tensorvet replay {}\n", explain_finding(finding),
                    printable(shell_word(path.string()))));
    for (const std::string& name : finding.reproducer) {
      if (name.starts_with("reproduce."))
        print(formatted("  without tensorvet: {}\n",
                        printable((path.parent_path() / name).string())));
    }
  }
  show_known(results, findings);
  print(formatted("\n{}, in {:.1f} s\n{}", tally_text(results.total), results.seconds,
                  results.model ? coverage_text(*results.model) : commonest_reasons(results)));
  if (!results.wrong_alone.empty()) {
    print(formatted(
        "  Graphs were undetermined where a step is wrong alone; operator_values shows why: {}\n",
        joined(results.wrong_alone, ", ", [](const auto& each) { return each.first; })));
  }
  if (results.total.skipped > 0) print("  Cases like a known crash or hang were skipped.\n");
  if (const std::string printed = log_.text(); !printed.empty()) {
    write_file(out / "backend.log", printed);
    print(formatted("What the backend printed is in {}\n",
                    printable((out / "backend.log").string())));
  } else {
    std::filesystem::remove(out / "backend.log");  // An earlier run's would mislead.
  }
  const uint64_t conventions = findings.size() - failing - accepted;
  print(formatted("{}{}{}. The report is {}\n",
                  counted(failing, options_.known.empty() ? "finding" : "new finding"),
                  accepted == 0 ? "" : formatted(", {} known", with_commas(accepted)),
                  conventions == 0 ? ""
                                   : formatted(", and {} that only --strict fails",
                                               counted(conventions, "convention")),
                  printable((out / "report.json").string())));

  const std::string problem = shortfall(results, required_ops);
  if (!problem.empty()) say("tensorvet: " + problem);
  if (failing > 0) return kFindings;
  return problem.empty() ? kNothingFound : kCouldNotRun;
}

}  // namespace tensorvet::cli
