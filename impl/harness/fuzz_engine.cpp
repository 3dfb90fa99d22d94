#include "harness/fuzz_engine.hpp"

#include <algorithm>
#include <charconv>
#include <fstream>

#include "base/random.hpp"

namespace tensorvet {
namespace {

// The limits that OSS-Fuzz sets on one input.
constexpr int kInputSeconds = 25;
constexpr int kInputMegabytes = 2560;

constexpr int kMaxInputBytes = 4096;
constexpr uint64_t kMaxCorpusFileBytes = uint64_t{64} << 20;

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

std::vector<Path> files_in(const Path& folder, std::string_view prefix) {
  std::vector<Path> files;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
    if (entry.path().filename().string().starts_with(prefix)) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

Command libfuzzer_command(const EngineRun& run) {
  Strings arguments{run.binary.string(),
                    // It stops once a whole second more than this has passed.
                    formatted("-max_total_time={}", std::max(run.seconds - 1, 1)),
                    formatted("-seed={}", run.seed), formatted("-timeout={}", kInputSeconds),
                    formatted("-rss_limit_mb={}", kInputMegabytes),
                    formatted("-max_len={}", kMaxInputBytes),
                    formatted("-artifact_prefix={}/", run.scratch.string()),
                    // A few bytes can ask for a large tensor, so inputs differ greatly in cost.
                    "-entropic_scale_per_exec_time=1", "-print_final_stats=1", "-print_funcs=0",
                    run.corpus.string(), run.seeds.string()};
  if (std::filesystem::exists(run.dictionary))
    arguments.push_back("-dict=" + run.dictionary.string());
  arguments.insert(arguments.end(), run.flags.begin(), run.flags.end());
  return {arguments, {}};
}

EngineResult libfuzzer_result(const EngineRun& run) {
  EngineResult result;
  for_each_line(run.log, [&](std::string_view line) {
    if (line.starts_with('#') && line.find(" cov: ") != std::string_view::npos) {
      read_number_after("#", line, result.executions);
      read_number_after(" cov: ", line, result.edges);
    }
    read_number_after("stat::number_of_executed_units:", line, result.executions);
  });
  for (const std::string_view kind : {"crash-", "leak-", "oom-", "timeout-"}) {
    for (const Path& file : files_in(run.scratch, kind)) result.failing_inputs.push_back(file);
  }
  return result;
}

Command afl_command(const EngineRun& run) {
  // From the seeds alone: calibrating a grown corpus would take more than a short run's time.
  Strings arguments{"afl-fuzz", "-i", run.seeds.string(), "-o", run.scratch.string()};
  // afl-fuzz refuses some options twice, so the user's take the place of ours.
  const auto add_default = [&](const std::string& option, const std::string& value) {
    if (std::ranges::count(run.flags, option) == 0)
      arguments.insert(arguments.end(), {option, value});
  };
  add_default("-V", std::to_string(run.seconds));
  add_default("-s", std::to_string(run.seed));
  add_default("-t", std::to_string(kInputSeconds * 1000));
  add_default("-G", std::to_string(kMaxInputBytes));
  if (std::filesystem::exists(run.dictionary)) add_default("-x", run.dictionary.string());
  arguments.insert(arguments.end(), run.flags.begin(), run.flags.end());
  arguments.insert(arguments.end(), {"--", run.binary.string()});
  // None of the machine's settings is changed for AFL++, so it must not insist on them.
  return {arguments,
          {"AFL_NO_UI=1", "AFL_NO_COLOR=1", "AFL_SKIP_CPUFREQ=1", "AFL_NO_AFFINITY=1",
           "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1", "AFL_FAST_CAL=1"}};
}

Path afl_state(const EngineRun& run) { return run.scratch / "default"; }

EngineResult afl_result(const EngineRun& run) {
  EngineResult result;
  const Path state = afl_state(run);
  for_each_line(state / "fuzzer_stats", [&](std::string_view line) {
    read_number_after("execs_done ", line, result.executions);
    read_number_after("edges_found ", line, result.edges);
  });
  for (const Path& file : files_in(state / "queue", "id:")) store_by_contents(file, run.corpus);
  result.failing_inputs = files_in(state / "crashes", "id:");
  for (const Path& file : files_in(state / "hangs", "id:")) result.failing_inputs.push_back(file);
  // AFL++ passes over a seed that fails, with only this warning.
  for_each_line(run.log, [&](std::string_view line) {
    const size_t name = line.find("orig:");
    const size_t end = line.find("' results in a ");
    if (name < end && end != std::string_view::npos) {
      const size_t start = name + std::string_view("orig:").size();
      result.failing_inputs.push_back(run.seeds / line.substr(start, end - start));
    }
  });
  return result;
}

}  // namespace

Command engine_command(Engine engine, const EngineRun& run) {
  return engine == Engine::afl ? afl_command(run) : libfuzzer_command(run);
}

bool needs_stopping(Engine engine, const EngineRun& run) {
  return engine == Engine::afl && std::filesystem::exists(afl_state(run) / "fuzzer_stats");
}

EngineResult collect_result(Engine engine, const EngineRun& run) {
  return engine == Engine::afl ? afl_result(run) : libfuzzer_result(run);
}

Path store_by_contents(const Path& file, const Path& folder) {
  const std::string contents = read_file(file, kMaxCorpusFileBytes);
  Path stored = folder / formatted("{:016x}", stable_hash(contents));
  if (!std::filesystem::exists(stored)) write_file(stored, contents);
  return stored;
}

}  // namespace tensorvet
