#include "targets/cli/fuzz/fuzz_programs.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/installation.hpp"
#include "properties/fuzz_targets.hpp"
#include "targets/cli/prepare.hpp"

namespace tensorvet::cli {
namespace {

Path own_fuzzers(Engine engine) {
  if (const auto built = prepare("fuzzers", engine == Engine::afl ? "afl" : "asan")) return *built;
  const Path folder = installation() / "lib/tensorvet" / name_of(engine);
  if (std::filesystem::exists(folder)) return std::filesystem::canonical(folder);
  fail("there are no fuzz targets in {}; {}", folder.string(),
       checkout_corpus() ? "ci/tensorvet fuzz builds them"
                         : "name a .cu or a .py file to fuzz, or for the project's own targets "
                           "`apt install ./tensorvet_*.deb`");
}

bool is_own_target(std::string_view name) {
  return std::ranges::count(all_fuzz_targets(), name, &FuzzTarget::name) > 0;
}

FuzzProgram program_of(const FuzzTarget& target, const Path& binary) {
  using enum FuzzProgram::Runs;
  return {std::string(target.name), binary, target.property == nullptr ? a_parser : linked_code};
}

}  // namespace

bool is_program_path(const std::string& target) { return target.find('/') != std::string::npos; }

std::vector<FuzzProgram> fuzz_programs(const Strings& targets, Engine engine) {
  std::vector<FuzzProgram> programs;
  for (const std::string& target : targets) {
    if (!is_program_path(target)) {
      if (std::filesystem::is_regular_file(target) && !is_own_target(target))
        fail("unknown target '{0}'; your own fuzzer needs a path with a /, as in ./{0}", target);
      fuzz_target_named(target);
      continue;
    }
    if (target.ends_with(".so"))
      fail("{} is a plugin; tensorvet_add_fuzzer builds a fuzzer from its sources", target);
    if (access(target.c_str(), X_OK) != 0) fail("cannot run {}: {}", target, system_error_text());
    // Both engines' programs of a plugin share one corpus.
    std::string name = Path(target).filename();
    const Engine other = engine == Engine::afl ? Engine::libfuzzer : Engine::afl;
    if (name.ends_with(formatted("_{}", name_of(other))))
      fail("{} is for {}, and the engine is {}", target, name_of(other), name_of(engine));
    if (name.ends_with(formatted("_{}", name_of(engine)))) name.resize(name.rfind('_'));
    if (name.empty() || name == "findings" ||
        std::ranges::count(programs, name, &FuzzProgram::name) > 0)
      fail("{} needs a name of its own, for its folder", target);
    programs.push_back(
        is_own_target(name)
            ? program_of(fuzz_target_named(name), target)
            : FuzzProgram{name, target, FuzzProgram::Runs::linked_code, {kLinkedPlugin}});
  }
  std::optional<Path> folder;
  for (const FuzzTarget& target : all_fuzz_targets()) {
    if (!targets.empty() && std::ranges::count(targets, target.name) == 0) continue;
    if (!folder) folder = own_fuzzers(engine);
    programs.push_back(program_of(target, *folder / target.name));
  }
  return programs;
}

std::optional<Path> checkout_corpus() {
  const Path corpus = resource("corpus");
  if (!std::filesystem::is_symlink(corpus)) return std::nullopt;
  return std::filesystem::canonical(corpus);
}

}  // namespace tensorvet::cli
