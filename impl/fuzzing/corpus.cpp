#include "fuzzing/corpus.hpp"

#include <algorithm>
#include <set>

#include "base/random.hpp"
#include "fuzzing/engine.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kMaxInputFileBytes = uint64_t{64} << 20;
constexpr size_t kShortestHashName = 12;
constexpr size_t kShownLogBytes = 1000;

Path place_for(std::string_view contents, const Path& folder) {
  return folder / formatted("{:016x}", stable_hash(contents));
}

std::set<std::string> covering_inputs(const FuzzProgram& program, const Path& found,
                                      const Path& seeds) {
  const std::shared_ptr<const Path> scratch = temporary_folder();
  const Path kept = *scratch / "kept";
  make_folder(kept);
  for (const Path& seed : files_in(seeds)) {
    if (!is_named_by_hash(seed) && !std::filesystem::is_empty(seed))
      store_input(read_input(seed), kept);
  }
  std::vector<Path> others;
  for (const Path& folder : {seeds, found}) {
    if (!files_in(folder).empty()) others.push_back(std::filesystem::absolute(folder));
  }
  if (others.empty())
    fail(
        "there are no inputs in {} or {}; name the targets that were fuzzed, as in "
        "build/mine_libfuzzer",
        seeds.string(), found.string());
  const Path log = *scratch / "log";
  const Exit exit =
      Process(pruning_command(program, kept, others, *scratch), create_log(log).get()).wait();
  std::set<std::string> inputs;
  for (const Path& file : files_in(kept)) inputs.insert(read_input(file));
  // libFuzzer ignores a write that fails, and seeds would then be removed for nothing.
  if (exit.is_success() && !inputs.empty() && !inputs.contains("")) return inputs;
  const std::string printed = read_input(log);
  fail("{} could not prune the inputs ({}):\n{}", program.binary.string(), exit.text(),
       printed.substr(printed.size() - std::min(printed.size(), kShownLogBytes)));
}

}  // namespace

std::vector<Path> files_in(const Path& folder) {
  std::vector<Path> files;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
    const Path& file = entry.path();
    if (entry.is_regular_file() && !file.filename().string().starts_with('.') &&
        file.extension() != ".part")
      files.push_back(file);
  }
  std::ranges::sort(files);
  return files;
}

bool is_named_by_hash(const Path& file) {
  const std::string name = file.filename();
  return name.size() >= kShortestHashName &&
         name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::string read_input(const Path& file) { return read_file(file, kMaxInputFileBytes); }

Path store_input(std::string_view contents, const Path& folder) {
  Path stored = place_for(contents, folder);
  if (!std::filesystem::exists(stored)) write_file(stored, contents);
  return stored;
}

Path move_input(const Path& file, const Path& folder) {
  Path stored = place_for(read_input(file), folder);
  make_folder(folder);
  if (!std::filesystem::exists(stored)) std::filesystem::rename(file, stored);
  return stored;
}

Reseeded reseed(const FuzzProgram& program, const Path& found, const Path& seeds) {
  std::set<std::string> wanted = covering_inputs(program, found, seeds);
  Reseeded counts;
  std::vector<Path> spare;
  for (const Path& seed : files_in(seeds)) {
    if (wanted.erase(read_input(seed)) > 0 || !is_named_by_hash(seed)) {
      ++counts.kept;
    } else {
      spare.push_back(seed);
    }
  }
  // Added first, so that no edge is lost if this is cut short.
  for (const std::string& input : wanted) store_input(input, seeds);
  for (const Path& seed : spare) std::filesystem::remove(seed);
  counts.added = wanted.size();
  counts.removed = spare.size();
  return counts;
}

}  // namespace tensorvet
