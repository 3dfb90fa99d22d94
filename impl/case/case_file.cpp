#include "case/case_file.hpp"

#include "ir/json_codec.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kMaxJsonValues = 1 << 25;

// Format 1 kept a fused call under "fused", with its body as the case's own steps and its constants
// among the case's inputs.
void upgrade_fused_call(Json& file) {
  const JsonNode root(file);
  const JsonNode fused = root["fused"];
  fused.allow_only({"dtype", "extents", "free_ties", "call"});
  const std::string dtype = fused["dtype"].text();
  fused["dtype"].here([&] { return parse_dtype(dtype); });
  const JsonNode call = fused["call"];
  const Strings operands = call["inputs"].list(&JsonNode::text, kMaxInputsOrSteps);
  const Strings heads =
      call.has("heads") ? call["heads"].list(&JsonNode::text, kMaxInputsOrSteps) : Strings();

  Json inputs = Json::array();
  Json body{{"inputs", Json::array()},
            {"steps", root["steps"].json()},
            {"outputs", call["outputs"].json()}};
  std::map<std::string, std::string> dtypes;
  root["inputs"].for_each_item(kMaxInputsOrSteps, [&](const JsonNode& input) {
    const std::string name = input["name"].text();
    dtypes[name] = input["dtype"].text();
    const bool is_given = std::ranges::count(operands, name) + std::ranges::count(heads, name) > 0;
    (is_given ? inputs : body["constants"]).push_back(input.json());
  });
  for (const std::string& name : operands) {
    if (!dtypes.contains(name))
      call.reject(formatted("it reads '{}', which is not an input", name));
    body["inputs"].push_back(dtypes[name] == dtype ? Json{{"name", name}}
                                                   : Json{{"name", name}, {"dtype", dtypes[name]}});
  }
  if (fused.has("extents")) {
    fused["extents"].for_each_member([&](const std::string& name, const JsonNode& extent) {
      body["symbols"].push_back({{"name", name}, {"listed", Json::array({extent.json()})}});
    });
  }
  if (fused.has("free_ties")) body["has_free_ties"] = fused["free_ties"].boolean();

  Json step = call.json();
  step["body"] = std::move(body);
  file["inputs"] = std::move(inputs);
  file["steps"] = Json::array({std::move(step)});
  file.erase("fused");
}

bool fits_format_1(const Step& step) {
  return !step.body && step.name.empty() &&
         std::ranges::none_of(step.attributes, [](const Attributes::Entry& entry) {
           return type_of(entry.second) > AttributeType::tensor;
         });
}

}  // namespace

std::string write_case_file(const CaseFile& file) {
  const bool is_plain = !file.the_case.is_giant && !file.the_case.is_a_sequence &&
                        std::ranges::all_of(file.the_case.steps, fits_format_1) &&
                        std::ranges::all_of(file.the_case.inputs, [](const Input& input) {
                          return input.tensor.whole_storage().size() <= kMostSpeltElements;
                        });
  return JsonWriter().document(is_plain ? 1 : kCaseFormat, file);
}

CaseFile parse_case_file(std::string_view text) {
  // Each takes far more memory than its text. A large tensor is one string.
  if (std::ranges::count_if(text, [](char c) { return c == ',' || c == '[' || c == '{'; }) >
      kMaxJsonValues)
    fail("the case has more than {} values", with_commas(kMaxJsonValues));
  Json json = parse_json(text);
  const JsonNode root(json);
  const int64_t format = root["format"].integer();
  if (format < 1 || format > kCaseFormat)
    fail("the case has format {}, and this release reads formats 1 to {}", format, kCaseFormat);
  if (format == 1 && root.has("fused")) upgrade_fused_call(json);
  auto file = JsonReader(kMaxInputsOrSteps).document<CaseFile>(root);
  validate_structure(file.the_case);
  return file;
}

CaseFile load_case_file(const Path& path) {
  const std::string text = read_file(path, kMaxCaseFileBytes);
  return at_place(path.string(), [&] { return parse_case_file(text); });
}

}  // namespace tensorvet
