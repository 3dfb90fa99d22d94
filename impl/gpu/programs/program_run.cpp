#include "gpu/programs/program_run.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "base/installation.hpp"
#include "gpu/build/cuda_build.hpp"
#include "gpu/build/gpu_script.hpp"
#include "gpu/programs/program_log.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kMaxProgramLogBytes = uint64_t{1} << 30;
constexpr size_t kBytesOfAFirstLine = 256;
constexpr auto kWatchInterval = std::chrono::milliseconds(5);

void require_runnable(const BackendChoice& program, const CudaSettings& settings) {
  if (settings.is_for_gpu) fail("run is for cuda-host; on a GPU, use compute-sanitizer");
  if (!is_cuda_file(program.name) && program.settings.contains(std::string(kFlagsSetting)))
    fail("flags are for the compiler of a .cu file, and the program is {}", program.name);
  const char* const path = program.name.c_str();
  if (program.name.ends_with(".py")) {
    const FileReader readable(program.name);
  } else if (!is_cuda_file(program.name) && access(path, F_OK) == 0 && access(path, X_OK) != 0) {
    fail("{} is not executable, and its name ends in neither .cu nor .py", program.name);
  }
}

// A bare name is looked up in PATH, unless it is a file here.
std::string executable_for(const std::string& name) {
  std::error_code absent;
  return std::filesystem::is_regular_file(name, absent) ? (Path(".") / name).string() : name;
}

std::string python_path_with(const Path& first) {
  const char* rest = std::getenv("PYTHONPATH");
  return "PYTHONPATH=" + first.string() + (rest == nullptr ? "" : formatted(":{}", rest));
}

// A script, an interpreter, or a command such as pytest whose first line names one.
bool is_python(const std::string& name) {
  if (name.ends_with(".py") || Path(name).filename().string().starts_with("python")) return true;
  const char* folders = std::getenv("PATH");
  const std::string places = formatted(".:{}", folders == nullptr ? "" : folders);
  for (const std::string_view folder : split(places, ":")) {
    std::ifstream file(Path(folder) / name);
    std::string head(kBytesOfAFirstLine, '\0');
    if (!file.read(head.data(), std::ssize(head)) && file.gcount() == 0) continue;
    return head.starts_with("#!") && head.find("python") != std::string::npos;
  }
  return false;
}

// Python loads the runtime for itself. Preloaded, it would take the place of torch's own too.
std::string loading_of_the_runtime(const ProgramOptions& options, const Path& folder) {
  const FileReader readable(runtime_library());
  if (is_python(options.program.name)) return python_path_with(resource("python/startup"));
  // The user's come first, as a sanitizer's runtime must.
  const char* theirs = std::getenv("LD_PRELOAD");
  return formatted("LD_PRELOAD={} {}", theirs == nullptr ? "" : theirs,
                   link_runtime_library(folder).string());
}

Strings runtime_variables(const ProgramOptions& options, int architecture, const Path& folder) {
  return {loading_of_the_runtime(options, folder),
          "TENSORVET_INSTALLATION=" + installation().string(),
          "TENSORVET_SCRATCH=" + folder.string(),
          "TENSORVET_RUN_LOG=" + (folder / "log").string(),
          formatted("TENSORVET_RUN_ARCH={}", architecture),
          formatted("TENSORVET_RUN_SEED={}", options.seed),
          formatted("TENSORVET_RUN_LAUNCH_SECONDS={}", options.limits.case_seconds)};
}

// Empty if it had to be stopped, and the results then say why.
std::optional<Exit> watch(const Command& command, uint64_t most_megabytes, Results& results) {
  Process process(command, Process::kOwnStreams);
  while (!process.has_exited()) {
    if (interrupted()) return std::nullopt;
    if (process.resident_bytes() >> 20 > most_megabytes) {
      results.error = formatted("the program used more than {} MB; --memory-limit allows it more",
                                most_megabytes);
      return std::nullopt;
    }
    std::this_thread::sleep_for(kWatchInterval);
  }
  return process.end();
}

Failure failure_of(const Exit& exit, const ProgramLog& log) {
  const std::string summary = "the program ended with " + exit.text();
  if (!log.suspicion) return {exit.signal == 0 ? Kind::error : Kind::crash, summary, exit.text()};
  Failure failure = *log.suspicion;
  failure.summary = formatted("{}, and the likely cause is {}", summary, failure.summary);
  return failure;
}

std::string command_line_of(const ProgramOptions& options) {
  Strings words{"tensorvet", "run"};
  for (const auto& [key, value] : options.program.settings)
    words.insert(words.end(), {"--set", formatted("{}={}", key, value)});
  if (options.seed != 0) words.insert(words.end(), {"--seed", std::to_string(options.seed)});
  words.push_back(options.program.name);
  std::ranges::copy(options.arguments, std::back_inserter(words));
  return joined(words, " ", shell_word);
}

// The whole run counts as one case.
void judge(const ProgramOptions& options, const std::optional<Exit>& exit, ProgramLog log,
           Results& results) {
  const std::string subject = Path(options.program.name).stem();
  // After either, the runtime ends the program.
  const bool was_ended =
      !log.unsupported.empty() || std::ranges::count(log.faults, Kind::hang, &Failure::kind) > 0;
  if (exit && !exit->is_success() && !was_ended && log.launches > 0)
    log.faults.push_back(failure_of(*exit, log));
  Verdict verdict;
  for (const Failure& fault : log.faults) {
    Finding finding({.property = "run"}, fault, options.program);
    finding.cause.ops = {subject};
    finding.origin = options.program.name;
    finding.remark = log.remark;
    finding.command = command_line_of(options);
    finding.reproducer =
        gpu_script_for_program({executable_for(options.program.name), options.program.settings},
                               options.arguments, fault.kind);
    results.add(std::move(finding));
    if (!verdict.failure || fault.kind < verdict.failure->kind) verdict.failure = fault;
  }
  if (!log.unsupported.empty()) {
    results.error = "cuda-host cannot run it to its end: " + log.unsupported;
  } else if (exit && log.launches == 0) {
    results.error = formatted("no kernel ran, and the program ended with {}", exit->text());
  }
  if (!verdict.failure && !results.error.empty()) verdict.unsupported = results.error;
  if (exit || verdict.failure) results.count(subject, {}, verdict);
  // Every access was checked, so a finding that is accepted takes no evidence away.
  if (results.error.empty()) results.evidence[{subject}].count({});
  results.launches.emplace(log.launches);
  results.coverage = std::move(log.coverage);
  results.complete = exit.has_value();
}

}  // namespace

Results run_program(const ProgramOptions& options, const InstallWheel& install) {
  const BackendChoice& program = options.program;
  const CudaSettings settings(program.settings);
  require_runnable(program, settings);
  std::optional<CudaBuild> build;
  if (is_cuda_file(program.name)) build.emplace(program, CudaBuild::Product::program, install);

  const int architecture = settings.architecture.number();
  const std::shared_ptr<const Path> folder = temporary_folder();
  const Descriptor log = create_log(*folder / "log");
  Command command{.arguments = {build ? build->path().string() : executable_for(program.name)},
                  .overrides = runtime_variables(options, architecture, absolute(*folder))};
  if (program.name.ends_with(".py"))
    command.arguments.insert(command.arguments.begin(), options.python);
  std::ranges::copy(options.arguments, std::back_inserter(command.arguments));

  Results results{program,
                  formatted("a whole program, on the CPU as sm_{}{}", architecture,
                            build ? ", " + build->compiler() : ""),
                  options.seed, options.strict};
  const Clock::time_point start = Clock::now();
  const std::optional<Exit> exit = watch(command, options.limits.memory_megabytes, results);
  results.seconds = seconds_since(start);
  judge(options, exit, parse_program_log(read_file(*folder / "log", kMaxProgramLogBytes)), results);
  return results;
}

}  // namespace tensorvet
