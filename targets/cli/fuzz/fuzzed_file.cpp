#include "targets/cli/fuzz/fuzzed_file.hpp"

#include <algorithm>

#include "backends/built_in.hpp"
#include "base/installation.hpp"
#include "fuzzing/protocol.hpp"
#include "targets/cli/prepare.hpp"
#include "targets/cli/run.hpp"

namespace tensorvet::cli {
namespace {

// The project's own kernels can be fuzzed as a file is, with no sanitizer.
bool is_a_users_file(const std::string& target) {
  return is_cuda_file(target) || target.ends_with(".py") || target == kCudaHostBackend;
}

// The count of words that a flag of the engine's takes, or 0. Only what is surely the engine's goes
// to it: libFuzzer passes over a flag that it does not know, and nvcc refuses one.
size_t words_of_an_engines_flag(Engine engine, std::string_view flag) {
  const auto is_among = [](std::string_view name, std::string_view names) {
    return std::ranges::count(split(names, " "), name) > 0;
  };
  if (engine == Engine::afl) return is_among(flag, "-E -V -p -s -t") ? 2 : 0;
  const std::string_view name = flag.substr(0, flag.find('='));
  const bool is_its =
      is_among(name, "-runs -seed -timeout -reload -verbosity -entropic") ||
      (name.find('_') != std::string::npos &&
       name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", 1) == std::string::npos);
  return is_its && name != flag ? 1 : 0;
}

Path program_for(Engine engine) {
  if (const auto built = prepare("worker", std::string(name_of(engine)))) return *built;
  Path program = installation() / formatted("lib/tensorvet/worker_{}", name_of(engine));
  if (exists(program)) return program;
  if (engine == Engine::afl)
    fail(
        "this installation has no program for AFL++; leave out --engine, or `apt install "
        "./tensorvet_*.deb`");
  fail(
      "this installation was built without libFuzzer; `apt install clang-19 libclang-rt-19-dev`, "
      "and then install tensorvet again");
}

}  // namespace

bool FileTarget::is_named_in(const FuzzedOptions& options) {
  const auto file = std::ranges::find_if(options.targets, is_a_users_file);
  if (file != options.targets.end() && options.targets.size() > 1)
    fail("{} needs a run of its own, with no other target", *file);
  if (file == options.targets.end() &&
      !(options.against.empty() && options.ops.empty() && options.properties.empty() &&
        options.run.settings.empty() && options.run.python.empty()))
    fail("--against, --op, --property, --set and --python are for a .cu or a .py file");
  return file != options.targets.end();
}

FileTarget::FileTarget(const FuzzedOptions& options, Engine engine) {
  const std::string& file = options.targets.front();
  RunOptions run = options.run;
  for (std::span<const std::string> rest = options.passed_flags; !rest.empty();) {
    const size_t words =
        is_cuda_file(file) ? words_of_an_engines_flag(engine, rest.front()) : rest.size();
    const auto taken = rest.first(std::clamp<size_t>(words, 1, rest.size()));
    std::ranges::copy(taken, std::back_inserter(words == 0 ? run.compiler_flags : engine_flags));
    rest = rest.subspan(taken.size());
  }
  const Path description = *folder / "file";
  program = {.name = Path(file).filename(),
             .binary = program_for(engine),
             .runs = FuzzProgram::Runs::a_worker,
             .backend = choice_of(file, run, options.against),
             .environment = {assignment(kFuzzedFileVariable, description)}};
  worker = worker_for(program.backend, run);
  write_fuzzed_file(description, {program.backend, worker.command, worker.limits, options.ops,
                                  options.properties, run.strict});
}

}  // namespace tensorvet::cli
