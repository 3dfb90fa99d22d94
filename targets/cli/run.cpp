#include "targets/cli/run.hpp"

#include <algorithm>

#include "backends/built_in.hpp"
#include "backends/python/python_worker.hpp"
#include "harness/explain.hpp"
#include "harness/interrupt.hpp"
#include "ops/registry.hpp"
#include "targets/cli/console.hpp"
#include "targets/cli/prepare.hpp"

namespace tensorvet::cli {
namespace {

constexpr size_t kShownReasons = 3;
constexpr size_t kAnnouncedBytes = 160;

Command own_worker(Strings arguments) {
  arguments.insert(arguments.begin(),
                   {std::filesystem::read_symlink("/proc/self/exe").string(), "worker"});
  return {arguments, {}};
}

Command worker_command(const BackendChoice& choice, const std::string& python) {
  const std::string& name = choice.name;
  if (find_built_in_backend(name) != nullptr) {
    if (!choice.settings.empty())
      fail("{} has no setting '{}'", name, choice.settings.begin()->first);
    return own_worker({name});
  }
  const bool is_file = name.ends_with(".py");
  if (is_file) {
    const FileReader readable(name);
  } else if (std::ranges::count(shipped_adapters(), name) == 0) {
    fail(
        "unknown backend '{}'; give an adapter that ends in .py, kernels that end in .cu, or one "
        "of {}, {}",
        name,
        joined(built_in_backends(), ", ", [](const BuiltInBackend& each) { return each.name; }),
        joined(shipped_adapters()));
  }
  const std::string interpreter =
      python.empty() ? prepare("python", is_file ? "adapter" : name).value_or("python3") : python;
  return python_worker_command(interpreter, name, choice.settings);
}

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
  return [this, command] { return start_worker(command, options_.limits, log_); };
}

void Run::show_start(const BackendChoice& choice, const Capabilities& capabilities) {
  say(formatted("{}: {}", choice.name, capabilities.description));
  for (const OperatorSupport& support : capabilities.gradients) {
    const Operator* op = find_operator(support.op);
    if (support.op != OperatorSupport::kEveryOperator && (op == nullptr || op->gradient == nullptr))
      say(formatted("  not checked: the reference has no gradient of '{}'", support.op));
  }
  for (const OperatorSupport& support : capabilities.operators) {
    if (support.op == OperatorSupport::kEveryOperator) continue;
    const Operator* op = find_operator(support.op);
    if (op == nullptr) {
      say(formatted("  not checked: the reference has no operator '{}'", support.op));
    } else if ((op->dtypes & support.dtypes).empty()) {
      say(formatted("  not checked: ONNX has no {} for {}", op->name,
                    joined(support.dtypes.names())));
    }
  }
}

std::vector<Finding> Run::store(const Results& results) {
  std::vector<Finding> findings = distinct_findings(results.findings);
  if (!writer_) writer_.emplace(options_.out);
  writer_->write(results, findings);
  stored_findings_ = results.findings.size();
  return findings;
}

void Run::show_progress(const Results& results) {
  if (stored_findings_ != results.findings.size()) {
    for (const Finding& finding : store(results)) {
      if (!announced_.insert(finding.id()).second) continue;
      const std::string& summary = finding.failure.summary;
      say(formatted("{:.1f} s: {}: {}{}", results.seconds, finding.id(),
                    printable(summary.substr(0, kAnnouncedBytes)),
                    summary.size() > kAnnouncedBytes ? "..." : ""));
    }
  }
  cli::show_progress(results.seconds, tally_text(results.total));
}

ExitStatus Run::finish(const Results& results, const Strings& required_ops) {
  const Path out = options_.out;
  const std::vector<Finding> findings = store(results);
  uint64_t failing = 0;
  for (const Finding& finding : findings) {
    if (results.fails(finding)) ++failing;
    print(formatted("\n{}  tensorvet replay {}\n", explain_finding(finding),
                    printable(shell_word((out / case_path(finding)).string()))));
  }
  print(formatted("\n{}, in {:.1f} s\n{}", tally_text(results.total), results.seconds,
                  commonest_reasons(results)));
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
  const uint64_t conventions = findings.size() - failing;
  print(formatted("{}{}. The report is {}\n", counted(failing, "finding"),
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
