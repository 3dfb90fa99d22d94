#include "reports/shard_file.hpp"

#include "harness/finding_json.hpp"
#include "harness/known.hpp"
#include "harness/shard.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kMaxShardFileBytes = uint64_t{1} << 30;
constexpr size_t kMostNamedShards = 20;

uint64_t read_count(const JsonNode& node) {
  return static_cast<uint64_t>(node.integer_within(0, UINT64_MAX, "a count"));
}

Json whole_tally_json(const Tally& tally) {
  Json json;
  for (const auto& [name, member] : kTallyMembers) json[std::string(name)] = tally.*member;
  return json;
}

Tally read_tally(const JsonNode& node) {
  Tally tally;
  for (const auto& [name, member] : kTallyMembers) tally.*member = read_count(node[name]);
  return tally;
}

Json symptom_json(const Symptom& symptom) {
  return {{"cause", cause_json(symptom.cause)},
          {"dtypes", symptom.dtypes.names()},
          {"property_rank", symptom.property_rank}};
}

Symptom read_symptom(const JsonNode& node) {
  return {read_cause(node["cause"]), read_dtypes(node["dtypes"]),
          read_count(node["property_rank"])};
}

Json ledger_json(const Ledger& ledger) {
  Json json{{"investigated", Json::array()}, {"failed", Json::array()}};
  for (const auto& [symptom, finding] : ledger.investigated) {
    json["investigated"].push_back(
        {{"symptom", symptom_json(symptom)}, {"finding", whole_finding_json(finding)}});
  }
  for (const Ledger::Failed& failed : ledger.failed) {
    json["failed"].push_back({{"symptom", symptom_json(failed.symptom)},
                              {"first_case", failed.first_case},
                              {"cases", failed.cases},
                              {"investigated", failed.investigated}});
  }
  return json;
}

Ledger read_ledger(const JsonNode& node) {
  Ledger ledger;
  ledger.investigated = node["investigated"].list([](const JsonNode& item) {
    return Ledger::Investigated{read_symptom(item["symptom"]), read_whole_finding(item["finding"])};
  });
  ledger.failed = node["failed"].list([&](const JsonNode& item) {
    const uint64_t investigated = read_count(item["investigated"]);
    if (investigated >= ledger.investigated.size()) item.reject("it names no investigation");
    return Ledger::Failed{read_symptom(item["symptom"]), read_count(item["first_case"]),
                          read_count(item["cases"]), investigated};
  });
  return ledger;
}

Json shard_counts_json(const Results& results) {
  Json json{{"total", whole_tally_json(results.total)},
            {"subjects", Json::object()},
            {"unsupported_reasons", results.unsupported_reasons},
            {"wrong_alone", Json::object()}};
  for (const auto& [name, tally] : results.by_subject) {
    Json dtypes = Json::object();
    for (const auto& [dtype, cell] : tally.by_dtype)
      dtypes[std::string(name_of(dtype))] = whole_tally_json(cell);
    json["subjects"][name] = {{"all", whole_tally_json(tally.all)}, {"dtypes", dtypes}};
  }
  for (const auto& [op, graphs] : results.wrong_alone) {
    json["wrong_alone"][op] = {
        {"graphs", graphs.count}, {"example", graphs.example}, {"first_case", graphs.first_case}};
    if (graphs.finding) json["wrong_alone"][op]["finding"] = whole_finding_json(*graphs.finding);
  }
  return json;
}

void read_counts(const JsonNode& node, Results& results) {
  results.total = read_tally(node["total"]);
  node["subjects"].for_each_member([&](const std::string& name, const JsonNode& subject) {
    SubjectTally& tally = results.by_subject[name];
    tally.all = read_tally(subject["all"]);
    subject["dtypes"].for_each_member([&](const std::string& dtype, const JsonNode& cell) {
      tally.by_dtype[parse_dtype(dtype)] = read_tally(cell);
    });
  });
  node["unsupported_reasons"].for_each_member(
      [&](const std::string& reason, const JsonNode& count) {
        results.unsupported_reasons[reason] = read_count(count);
      });
  node["wrong_alone"].for_each_member([&](const std::string& op, const JsonNode& graphs) {
    results.wrong_alone[op] = {read_count(graphs["graphs"]), graphs["example"].text(),
                               read_count(graphs["first_case"])};
    if (!graphs.has("finding")) return;
    SpoiltGraphs& spoilt = results.wrong_alone[op];
    spoilt.finding.emplace(read_whole_finding(graphs["finding"])).first_case = spoilt.first_case;
  });
}

Json evidence_json(const Results& results) {
  Json json{{"topics", Json::array()},
            {"unchecked", Json::array()},
            {"passing", Json::object()},
            {"accepted_gaps", results.accepted_gaps},
            {"declines_by_design", results.declines_by_design},
            {"default_cases", results.default_cases}};
  for (const auto& [topic, evidence] : results.evidence) {
    Json entry{{"subject", topic.subject},
               {"part", topic.part},
               {"dtype", topic.dtype},
               {"is_declared", evidence.is_declared},
               {"reasons", evidence.reasons}};
    for (const auto& [name, member] : kEvidenceCounts) entry[std::string(name)] = evidence.*member;
    json["topics"].push_back(std::move(entry));
  }
  for (const auto& [subject, fingerprints] : results.passing)
    json["passing"][subject] = write_fingerprints(fingerprints);
  for (const Gap& gap : results.unchecked)
    json["unchecked"].push_back(
        {{"id", gap.id}, {"topic", gap.topic}, {"reason", gap.reason}, {"remedy", gap.remedy}});
  return json;
}

void read_evidence(const JsonNode& node, Results& results) {
  node["topics"].for_each_item(SIZE_MAX, [&](const JsonNode& item) {
    const Topic topic{item["subject"].text(), item["part"].text(), item["dtype"].text()};
    results.evidence.try_emplace({topic.subject, topic.part});
    Evidence& evidence = results.evidence[topic];
    for (const auto& [name, member] : kEvidenceCounts) evidence.*member = read_count(item[name]);
    evidence.is_declared = item["is_declared"].boolean();
    item["reasons"].for_each_member([&](const std::string& reason, const JsonNode& count) {
      evidence.reasons[reason] = read_count(count);
    });
  });
  node["passing"].for_each_member([&](const std::string& subject, const JsonNode& file) {
    const std::string text = file.text();
    results.passing[subject] = file.here([&] { return parse_fingerprints(text); });
  });
  results.unchecked = node["unchecked"].list([](const JsonNode& item) {
    return Gap{item["id"].text(), item["topic"].text(), item["reason"].text(),
               item["remedy"].text()};
  });
  results.accepted_gaps = read_named_texts(node["accepted_gaps"]);
  results.declines_by_design = node["declines_by_design"].boolean();
  results.default_cases = read_count(node["default_cases"]);
}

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
  const Shard shard{read_count(root["number"]), read_count(root["count"])};
  if (shard.number == 0 || shard.number > shard.count || shard.count > Shard::kMost)
    root["number"].expected("a shard's number");
  Results results{{root["backend"].text(), read_named_texts(root["settings"])},
                  root["description"].text(),
                  read_count(root["seed"]),
                  root["strict"].boolean(),
                  read_texts(root["asked_ops"])};
  root["offered"].for_each_member([&](const std::string& op, const JsonNode& dtypes) {
    results.offered[op] = read_dtypes(dtypes);
  });
  read_counts(root["counts"], results);
  read_evidence(root["evidence"], results);
  results.has_ended = true;
  results.known_now_passing = read_texts(root["known_now_passing"]);
  results.shard = shard;
  results.ledger = std::make_shared<Ledger>(read_ledger(root["ledger"]));
  results.seconds = static_cast<double>(read_count(root["milliseconds"])) / 1000;
  results.complete = root["complete"].boolean();
  results.error = root["error"].text();
  return {folder, read_named_texts(root["run"]), shard, std::move(results)};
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
  TV_ASSERT(results.shard.has_value() && results.ledger != nullptr);
  Json offered = Json::object();
  for (const auto& [op, dtypes] : results.offered) offered[op] = dtypes.names();
  const Json json{{"format", kShardFormat},
                  {"number", results.shard->number},
                  {"count", results.shard->count},
                  {"run", identity},
                  {"backend", results.backend.name},
                  {"settings", results.backend.settings},
                  {"description", results.description},
                  {"seed", results.seed},
                  {"strict", results.strict},
                  {"asked_ops", results.asked_ops},
                  {"offered", offered},
                  {"known_now_passing", results.known_now_passing},
                  {"milliseconds", static_cast<uint64_t>(results.seconds * 1000)},
                  {"complete", results.complete},
                  {"error", results.error},
                  {"counts", shard_counts_json(results)},
                  {"evidence", evidence_json(results)},
                  {"ledger", ledger_json(*results.ledger)}};
  write_file(folder / kShardFile, json_text(json) + "\n");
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
