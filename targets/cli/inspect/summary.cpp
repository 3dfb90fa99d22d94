#include "targets/cli/inspect/summary.hpp"

#include <algorithm>
#include <set>

#include "base/json.hpp"
#include "state/arrays/array_file.hpp"
#include "state/mxnet/formats/symbol_json.hpp"

namespace tensorvet::cli {
namespace {

constexpr uint64_t kMaxIndexBytes = uint64_t{1} << 28;

// For each array, the file that holds it.
using WeightMap = std::map<std::string, std::string>;

std::vector<Path> files_ending_in(const Path& folder, std::string_view ending) {
  std::vector<Path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(ending) && !name.starts_with('.')) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

// A model may have more arrays than parse_json lets an object have.
WeightMap weight_map_in(const std::string& text) {
  try {
    return nlohmann::json::parse(text).at("weight_map").get<WeightMap>();
  } catch (const nlohmann::json::exception& error) {
    fail("it is no index, whose \"weight_map\" names the file of each array: {}",
         std::string_view(error.what()).substr(0, 300));
  }
}

FileSummary joined_shards(const std::vector<Path>& files, WeightMap listed) {
  FileSummary whole{counted(files.size(), "shard")};
  std::map<std::string, const Path*> holders;
  for (const Path& file : files) {
    FileSummary shard = summarize(file);
    if (shard.names.size() != shard.arrays.size())
      fail("{} does not name its arrays", file.string());
    for (const std::string& name : shard.names) {
      if (const auto [holder, is_first] = holders.emplace(name, &file); !is_first)
        fail("'{}' is in both {} and {}", name, holder->second->string(), file.string());
      if (listed.contains(name) && listed.at(name) == file) listed.erase(name);
    }
    std::ranges::move(shard.names, std::back_inserter(whole.names));
    std::ranges::move(shard.arrays, std::back_inserter(whole.arrays));
    whole.metadata.merge(shard.metadata);
  }
  if (!listed.empty())
    fail("the index has '{}' in {}, which lacks it", listed.begin()->first, listed.begin()->second);
  return whole;
}

FileSummary shards_listed_in(const Path& index, const std::string& text) {
  WeightMap listed = at_place(index.string(), [&] { return weight_map_in(text); });
  std::set<Path> files;
  for (auto& [name, file] : listed) {
    const Path relative = Path(file).lexically_normal();
    if (relative.is_absolute() || relative.empty() || *relative.begin() == "..")
      fail("{}: the shard '{}' is not within its folder", index.string(), printable(file));
    file = *files.insert(index.parent_path() / relative).first;
  }
  Strings missing;
  for (const Path& file : files) {
    if (!std::filesystem::exists(file)) missing.push_back(file.string());
  }
  if (!missing.empty())
    fail("{}: of its {}, these are missing: {}", index.string(), counted(files.size(), "shard"),
         joined(missing));
  return joined_shards({files.begin(), files.end()}, std::move(listed));
}

// With no index, only their names say how many there should be: model-00001-of-00003.safetensors.
void require_every_number(const std::vector<Path>& files) {
  for (const Path& file : files) {
    const std::string stem = file.stem();
    const std::vector<std::string_view> words = split(stem, "-");
    if (words.size() < 4 || words[words.size() - 2] != "of") continue;
    const std::string_view own = words[words.size() - 3];
    const int64_t number = parse_integer<int64_t>(own).value_or(0);
    for (const int64_t other : {number - 1, number + 1}) {
      if (other < 1 || other > parse_integer<int64_t>(words.back()).value_or(0)) continue;
      // Some writers count from 0.
      const auto named = [&](int64_t it) {
        return file.parent_path() / formatted("{}{:0{}}-of-{}.safetensors",
                                              stem.substr(0, own.data() - stem.data()), it,
                                              own.size(), words.back());
      };
      const bool is_past_the_end =
          std::filesystem::exists(named(0)) && other == parse_integer<int64_t>(words.back());
      if (!is_past_the_end && !std::filesystem::exists(named(other)))
        fail("the shard {} is missing", named(other).string());
    }
  }
}

}  // namespace

std::string start_of(const Path& file) {
  FileReader reader(file);
  return reader.read_text(std::min<uint64_t>(reader.remaining(), 256), "the start");
}

FileSummary summarize(const Path& file) {
  FileReader in(file);
  return at_place(file.string(), [&] {
    const ArrayFormat format = recognize_format(in);
    FileSummary summary{std::string(format.name)};
    Labels labels =
        format.scan(in, [&](const std::optional<StoredArray>& array, ByteReader& source) {
          summary.arrays.emplace_back();
          if (!array) return;
          summary.arrays.back() = {array->storage, std::string(name_of(array->values.dtype)),
                                   array->dims, element_count(array->values.dims),
                                   sum_of_values(*array, source)};
        });
    for (const auto& [position, type] : labels.opaque)
      summary.arrays[position] = {StorageType::dense, type.dtype, type.dims,
                                  element_count(type.dims)};
    summary.names = std::move(labels.names);
    summary.metadata = std::move(labels.metadata);
    return summary;
  });
}

std::optional<FileSummary> summarize_shards(const Path& path) {
  if (!std::filesystem::is_directory(path)) {
    if (!looks_like_symbol_json(start_of(path))) return std::nullopt;
    const std::string text = read_file(path, kMaxIndexBytes);
    if (text.find("\"weight_map\"") == std::string::npos && !path.string().ends_with(".index.json"))
      return std::nullopt;
    return shards_listed_in(path, text);
  }
  const std::vector<Path> indices = files_ending_in(path, ".safetensors.index.json");
  if (indices.size() > 1) {
    fail("{} has several indices, so name one: {}", path.string(),
         joined(indices, ", ", [](const Path& it) { return it.filename().string(); }));
  }
  if (!indices.empty())
    return shards_listed_in(indices.front(), read_file(indices.front(), kMaxIndexBytes));
  const std::vector<Path> files = files_ending_in(path, ".safetensors");
  if (files.empty())
    fail("{} is a folder with no .safetensors file and no index of such files", path.string());
  require_every_number(files);
  return joined_shards(files, {});
}

}  // namespace tensorvet::cli
