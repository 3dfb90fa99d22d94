#include "fuzzing/engine.hpp"

#include <algorithm>
#include <charconv>
#include <fstream>

#include "base/installation.hpp"
#include "choices/fuzz_input.hpp"

namespace tensorvet {
namespace {

// Leaves `number` alone if the line has no such key.
void read_number_after(std::string_view key, std::string_view line, uint64_t& number) {
  const size_t at = line.find(key);
  if (at == std::string_view::npos) return;
  const size_t digits = std::min(line.find_first_of("0123456789", at + key.size()), line.size());
  std::from_chars(line.data() + digits, line.data() + line.size(), number);
}

template <class Visit>
void for_each_line(const Path& path, Visit visit) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) visit(line);
}

Path found_by_libfuzzer(const Path& scratch) { return scratch / "found"; }

Command libfuzzer_command(const EngineRun& run) {
  Strings arguments{
      run.program.binary.string(),
      // It stops once a whole second more than this has passed.
      formatted("-max_total_time={}", std::max(run.seconds - 1, 1)),
      formatted("-seed={}", run.seed), formatted("-timeout={}", run.program.input_seconds()),
      formatted("-rss_limit_mb={}", kInputMegabytes), formatted("-max_len={}", kMaxFuzzInputBytes),
      formatted("-artifact_prefix={}/", run.scratch.string()),
      // A few bytes can ask for a large tensor, so inputs differ greatly in cost.
      "-entropic_scale_per_exec_time=1", "-print_final_stats=1", "-print_funcs=0",
      found_by_libfuzzer(run.scratch).string(), run.corpus.string()};
  make_folder(found_by_libfuzzer(run.scratch));
  if (std::filesystem::exists(run.dictionary))
    arguments.push_back("-dict=" + run.dictionary.string());
  arguments.insert(arguments.end(), run.flags.begin(), run.flags.end());
  return {arguments, run.program.environment};
}

EngineFigures libfuzzer_figures(const EngineRun& run) {
  EngineFigures result;
  for_each_line(run.log, [&](std::string_view line) {
    if (line.starts_with('#') && line.find(" cov: ") != std::string_view::npos) {
      read_number_after("#", line, result.executions);
      read_number_after(" cov: ", line, result.edges);
      if (line.find("INITED") != std::string_view::npos) result.got_past_corpus = true;
    }
    read_number_after("stat::number_of_executed_units:", line, result.executions);
  });
  return result;
}

Command afl_command(const EngineRun& run) {
  if (!find_program("afl-fuzz"))
    fail("there is no afl-fuzz on PATH; `apt install afl++` installs it");
  Strings arguments{"afl-fuzz", "-i", run.corpus.string(), "-o", run.scratch.string()};
  // afl-fuzz refuses some options twice, so the user's take the place of ours.
  const auto add_default = [&](const std::string& option, const std::string& value) {
    if (std::ranges::count(run.flags, option) == 0)
      arguments.insert(arguments.end(), {option, value});
  };
  add_default("-V", std::to_string(run.seconds));
  // It is given no seed, since it would then take every input to be as slow as any other.
  add_default("-t", std::to_string(run.program.input_seconds() * 1000));
  add_default("-G", std::to_string(kMaxFuzzInputBytes));
  if (std::filesystem::exists(run.dictionary)) add_default("-x", run.dictionary.string());
  arguments.insert(arguments.end(), run.flags.begin(), run.flags.end());
  arguments.insert(arguments.end(), {"--", run.program.binary.string()});
  Command command{arguments, run.program.environment};
  const auto set = [&](const Strings& variables) {
    command.environment.insert(command.environment.end(), variables.begin(), variables.end());
  };
  // None of the machine's settings is changed for AFL++, so it must not insist on them.
  set({"AFL_NO_UI=1", "AFL_NO_COLOR=1", "AFL_SKIP_CPUFREQ=1", "AFL_NO_AFFINITY=1",
       "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1", "AFL_FAST_CAL=1"});
  if (run.program.runs == FuzzProgram::Runs::a_parser) return command;
  set({"AFL_CUSTOM_MUTATOR_LIBRARY=" + (installation() / "lib/tensorvet/afl_mutator.so").string(),
       "AFL_CUSTOM_MUTATOR_ONLY=1", "AFL_DISABLE_TRIM=1"});
  // It would otherwise have a worker bind every symbol of torch as it starts.
  if (stops_at_a_failure(Engine::afl, run)) set({"AFL_BENCH_UNTIL_CRASH=1", "LD_BIND_LAZY=1"});
  return command;
}

Path afl_state(const Path& scratch) { return scratch / "default"; }

EngineFigures afl_figures(const EngineRun& run) {
  EngineFigures result;
  for_each_line(afl_state(run.scratch) / "fuzzer_stats", [&](std::string_view line) {
    result.got_past_corpus = true;
    read_number_after("execs_done ", line, result.executions);
    read_number_after("edges_found ", line, result.edges);
  });
  return result;
}

}  // namespace

Command engine_command(Engine engine, const EngineRun& run) {
  return engine == Engine::afl ? afl_command(run) : libfuzzer_command(run);
}

bool stops_at_a_failure(Engine engine, const EngineRun& run) {
  return engine == Engine::libfuzzer || run.program.runs == FuzzProgram::Runs::a_worker;
}

bool needs_stopping(Engine engine, const EngineRun& run) {
  return engine == Engine::afl && std::filesystem::exists(afl_state(run.scratch) / "fuzzer_stats");
}

EngineFigures figures_of(Engine engine, const EngineRun& run) {
  return engine == Engine::afl ? afl_figures(run) : libfuzzer_figures(run);
}

Harvest harvest_of(const Path& scratch) {
  Harvest harvest{files_in(found_by_libfuzzer(scratch))};
  const auto add = [](std::vector<Path>& to, const Path& folder, std::string_view prefix) {
    for (const Path& file : files_in(folder)) {
      if (file.filename().string().starts_with(prefix)) to.push_back(file);
    }
  };
  for (const std::string_view kind : {"crash-", "leak-", "oom-", "timeout-"})
    add(harvest.failing, scratch, kind);
  add(harvest.covering, afl_state(scratch) / "queue", "id:");
  add(harvest.failing, afl_state(scratch) / "crashes", "id:");
  add(harvest.failing, afl_state(scratch) / "hangs", "id:");
  return harvest;
}

std::vector<Path> failing_corpus_inputs(const EngineRun& run) {
  std::vector<Path> inputs;
  for_each_line(run.log, [&](std::string_view line) {
    const size_t name = line.find("orig:");
    const size_t end = line.find("' results in a ");
    if (name < end && end != std::string_view::npos) {
      const size_t start = name + std::string_view("orig:").size();
      inputs.push_back(run.corpus / line.substr(start, end - start));
    }
  });
  return inputs;
}

Command pruning_command(const FuzzProgram& program, const Path& kept,
                        const std::vector<Path>& others, const Path& scratch) {
  // Counting how often an edge is taken would keep several times as many.
  Strings arguments{program.binary.string(),
                    "-set_cover_merge=1",
                    "-use_counters=0",
                    formatted("-timeout={}", program.input_seconds()),
                    formatted("-rss_limit_mb={}", kInputMegabytes),
                    formatted("-artifact_prefix={}/", scratch.string()),
                    formatted("-merge_control_file={}", (scratch / "control").string()),
                    kept.string()};
  arguments.insert(arguments.end(), others.begin(), others.end());
  return {arguments, program.environment};
}

}  // namespace tensorvet
