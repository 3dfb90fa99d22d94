#include "reports/shard_file.hpp"

#include "ir/json_codec.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kMaxShardFileBytes = uint64_t{1} << 30;
constexpr size_t kMostNamedShards = 20;

struct ShardFile {
  RunIdentity run;
  Results results;

  TV_FIELDS(run, results)
};

struct StoredShard {
  Path folder;
  RunIdentity identity;
  Shard shard;
  Results results;
};

StoredShard parse_shard(const Path& folder, std::string_view text) {
  const Json json = parse_json(text);
  const JsonNode root(json);
  if (const int64_t format = root["format"].integer(); format != kShardFormat)
    fail("the shard has format {}, and this release reads format {}", format, kShardFormat);
  auto [run, results] = JsonReader().document<ShardFile>(root);

  const Shard shard = results.shard.value_or(Shard{0});
  if (shard.number == 0 || shard.number > shard.count || shard.count > Shard::kMost ||
      !results.buckets)
    fail("it is not one of a run's shards");
  for (const auto& [hash, failures] : results.buckets->by_symptom) {
    if (failures.bucket >= results.buckets->buckets.size())
      fail("some of its failures are in no bucket");
  }
  for (const Buckets::Bucket& bucket : results.buckets->buckets) validate(bucket.finding);
  for (const auto& [op, graphs] : results.wrong_alone) {
    if (graphs.finding) validate(*graphs.finding);
  }
  for (const auto& [topic, evidence] : EvidenceByTopic(results.evidence))
    results.evidence.try_emplace({topic.subject, topic.part});
  return {folder, std::move(run), shard, std::move(results)};
}

StoredShard load_shard(const Path& folder) {
  const Path path = folder / kShardFile;
  if (!std::filesystem::exists(path))
    fail("there is no {}; `check --shard` writes it as it ends", path.string());
  const std::string text = read_file(path, kMaxShardFileBytes);
  return at_place(path.string(), [&] { return parse_shard(folder, text); });
}

void require_one_run(const StoredShard& first, const StoredShard& other) {
  const auto differ = [&](std::string_view what, const std::string& one, const std::string& two) {
    fail("{} and {} are not shards of one run: {} is '{}' in the first and '{}' in the second",
         first.folder.string(), other.folder.string(), what, one, two);
  };
  if (first.shard.count != other.shard.count) {
    differ("the count of shards", std::to_string(first.shard.count),
           std::to_string(other.shard.count));
  }
  for (const auto& [what, value] : first.identity) {
    const auto theirs = other.identity.find(what);
    if (theirs == other.identity.end())
      differ(what, value, "");
    else if (theirs->second != value)
      differ(what, value, theirs->second);
  }
}

}  // namespace

void write_shard(const Path& folder, const Results& results, const RunIdentity& identity) {
  write_file(folder / kShardFile,
             JsonWriter().document(kShardFormat, ShardFile{identity, results}));
}

std::vector<Results> load_shards(const std::vector<Path>& folders) {
  std::map<uint64_t, StoredShard> by_number;
  for (const Path& folder : folders) {
    StoredShard stored = load_shard(folder);
    if (!by_number.empty()) require_one_run(by_number.begin()->second, stored);
    const Shard shard = stored.shard;
    const auto [earlier, is_new] = by_number.try_emplace(shard.number, std::move(stored));
    if (!is_new) {
      fail("{} and {} are both shard {}/{}", earlier->second.folder.string(), folder.string(),
           shard.number, shard.count);
    }
  }
  const uint64_t count = by_number.begin()->second.shard.count;
  Strings missing;
  std::vector<Results> shards;
  for (uint64_t number = 1; number <= count; ++number) {
    if (const auto found = by_number.find(number); found != by_number.end()) {
      shards.push_back(std::move(found->second.results));
    } else if (missing.size() <= kMostNamedShards) {
      missing.push_back(missing.size() < kMostNamedShards ? formatted("{}/{}", number, count)
                                                          : "...");
    }
  }
  if (!missing.empty())
    fail("missing {}: {}", counted(count - shards.size(), "shard"), joined(missing));
  return shards;
}

}  // namespace tensorvet
