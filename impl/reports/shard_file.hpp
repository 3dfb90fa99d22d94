#pragma once

#include "base/files.hpp"
#include "search/results.hpp"

namespace tensorvet {

inline constexpr int kShardFormat = 3;

// In a shard's folder. It is no .json file, since `replay` takes those for cases.
inline constexpr std::string_view kShardFile = "shard.ledger";

// All that the shards of one run must agree in, as in {"--seed", "7"}.
using RunIdentity = std::map<std::string, std::string>;

void write_shard(const Path& folder, const Results& results, const RunIdentity& identity);

// In their order. Throws unless the folders hold every shard of one run, once.
std::vector<Results> load_shards(const std::vector<Path>& folders);

}  // namespace tensorvet
