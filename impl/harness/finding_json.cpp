#include "harness/finding_json.hpp"

#include "harness/case_file.hpp"

namespace tensorvet {
namespace {

Traits read_traits(const JsonNode& node) {
  Traits traits;
  for (const std::string& name : read_texts(node)) traits.add(name);
  return traits;
}

Kind read_kind(const JsonNode& node) {
  const std::string name = node.text();
  return node.here([&] { return parse_kind(name); });
}

CaseFile read_case(const JsonNode& node) {
  const std::string text = node.text();
  return node.here([&] { return parse_case_file(text); });
}

Json picture_json(const Picture& picture) {
  return {{"name", picture.name},
          {"shape", picture.dims},
          {"block_height", picture.block_height},
          {"block_width", picture.block_width},
          {"rows", picture.rows},
          {"actual", picture.actual},
          {"expected", picture.expected}};
}

std::shared_ptr<const Picture> read_picture(const JsonNode& node) {
  Picture picture{node["name"].text(),           node["shape"].list(&JsonNode::extent),
                  node["block_height"].extent(), node["block_width"].extent(),
                  read_texts(node["rows"]),      read_texts(node["actual"]),
                  read_texts(node["expected"])};
  return std::make_shared<const Picture>(std::move(picture));
}

// A model or an archive is no text, so each is a list of bytes.
Json files_json(const Files& files) {
  Json json = Json::object();
  for (const auto& [name, contents] : files) json[name] = Bytes(contents.begin(), contents.end());
  return json;
}

Files read_files(const JsonNode& node) {
  Files files;
  node.for_each_member([&](const std::string& name, const JsonNode& bytes) {
    std::string& contents = files[name];
    bytes.for_each_item(SIZE_MAX, [&](const JsonNode& byte) {
      contents += static_cast<char>(byte.integer_within(0, UINT8_MAX, "a byte"));
    });
  });
  return files;
}

}  // namespace

Strings read_texts(const JsonNode& node) { return node.list(&JsonNode::text); }

std::map<std::string, std::string> read_named_texts(const JsonNode& node) {
  std::map<std::string, std::string> texts;
  node.for_each_member(
      [&](const std::string& name, const JsonNode& value) { texts[name] = value.text(); });
  return texts;
}

DTypeSet read_dtypes(const JsonNode& node) {
  DTypeSet dtypes;
  for (const std::string& name : read_texts(node))
    dtypes = dtypes | DTypeSet{node.here([&] { return parse_dtype(name); })};
  return dtypes;
}

Json cause_json(const Cause& cause) {
  return {{"kind", name_of(cause.kind)},
          {"signature", cause.signature},
          {"ops", cause.ops},
          {"traits", cause.traits.names()},
          {"details", cause.details.names()}};
}

Cause read_cause(const JsonNode& node) {
  Cause cause{read_kind(node["kind"]), node["signature"].text(), read_texts(node["ops"]),
              read_traits(node["traits"]), read_traits(node["details"])};
  // One of them becomes part of a path.
  for (const std::string& op : cause.ops) {
    if (op.find('/') != std::string::npos) node["ops"].expected("names of steps");
  }
  return cause;
}

Json whole_finding_json(const Finding& finding) {
  const Failure& failure = finding.failure;
  Json json{{"case", write_case_file({finding.the_case, "", finding.backend})},
            {"kind", name_of(failure.kind)},
            {"summary", failure.summary},
            {"signature", failure.signature},
            {"detail", failure.detail},
            {"cause", cause_json(finding.cause)},
            {"needed_details", finding.needed_details.names()},
            {"tails", finding.tails},
            {"subject", finding.subject},
            {"why_no_reproducer", finding.why_no_reproducer},
            {"origin", finding.origin},
            {"circumstances", finding.circumstances},
            {"clue", finding.clue},
            {"tried_dtypes", finding.tried_dtypes},
            {"passes_in", finding.passes_in.names()},
            {"seen_in", finding.seen_in.names()},
            {"remark", finding.remark},
            {"repeats", finding.repeats},
            {"property_rank", finding.property_rank},
            {"accepted", finding.accepted},
            {"reproducer", files_json(finding.reproducer)}};
  if (const std::optional<Relapse>& relapse = finding.relapse)
    json["relapse"] = {{"case", write_case_file({*relapse->the_case})},
                       {"summary", relapse->summary}};
  if (failure.picture) json["picture"] = picture_json(*failure.picture);
  return json;
}

Finding read_whole_finding(const JsonNode& node) {
  CaseFile file = read_case(node["case"]);
  if (file.the_case.property.find('/') != std::string::npos)
    node["case"].reject("its property is no name");
  Failure failure{read_kind(node["kind"]), node["summary"].text(), node["signature"].text(),
                  node["detail"].text()};
  if (node.has("picture")) failure.picture = read_picture(node["picture"]);
  Finding finding(std::move(file.the_case), failure, file.backend.value_or(BackendChoice()));
  finding.cause = read_cause(node["cause"]);
  finding.needed_details = read_traits(node["needed_details"]);
  finding.tails = read_texts(node["tails"]);
  finding.subject = node["subject"].text();
  finding.why_no_reproducer = node["why_no_reproducer"].text();
  finding.origin = node["origin"].text();
  if (node.has("relapse")) {
    const JsonNode relapse = node["relapse"];
    finding.relapse = {0, std::make_shared<Case>(read_case(relapse["case"]).the_case),
                       relapse["summary"].text()};
  }
  finding.circumstances = read_texts(node["circumstances"]);
  finding.clue = node["clue"].text();
  finding.tried_dtypes = node["tried_dtypes"].boolean();
  finding.passes_in = read_dtypes(node["passes_in"]);
  finding.seen_in = read_dtypes(node["seen_in"]);
  finding.remark = node["remark"].text();
  finding.repeats = node["repeats"].boolean();
  finding.property_rank = node["property_rank"].extent();
  finding.accepted = node["accepted"].text();
  finding.reproducer = read_files(node["reproducer"]);
  return finding;
}

}  // namespace tensorvet
