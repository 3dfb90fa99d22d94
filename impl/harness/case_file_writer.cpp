#include <cmath>

#include "formats/json.hpp"
#include "harness/case_file.hpp"

// The layout is made by hand, so that a tensor takes a few lines and not one for each value.

namespace tensorvet {
namespace {

constexpr size_t kValuesOnALine = 16;

std::string in_json(const std::string& text) { return json_text(text); }

std::string in_json(const Strings& texts) {
  return "[" + joined(texts, ", ", [](const std::string& text) { return in_json(text); }) + "]";
}

std::string values_in_json(const Tensor& tensor) {
  const std::vector<uint64_t> values = tensor.whole_storage().bits();
  std::string text = "[";
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string value = element_text(tensor.dtype(), values[i]);
    if (i > 0) text += i % kValuesOnALine == 0 ? ",\n                " : ", ";
    text += std::isfinite(real_value(tensor.dtype(), values[i])) ? value : in_json(value);
  }
  return text + "]";
}

std::string in_json(const Attribute& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return in_json(*text);
  if (const auto* texts = std::get_if<Strings>(&value)) return in_json(*texts);
  if (const auto* real = std::get_if<double>(&value)) return json_text(*real);
  if (const auto* reals = std::get_if<Reals>(&value)) return json_text(*reals);
  if (const auto* literal = std::get_if<Literal>(&value)) {
    const Tensor& tensor = literal->tensor;
    return formatted(R"({{"dtype": "{}", "shape": {}, "values": {}}})", name_of(tensor.dtype()),
                     bracketed(tensor.dims()), values_in_json(tensor));
  }
  return to_string(value);
}

template <class Pairs>
std::string object_in_json(const Pairs& pairs) {
  const auto entry = [](const auto& pair) {
    return in_json(pair.first) + ": " + in_json(pair.second);
  };
  return "{" + joined(pairs, ", ", entry) + "}";
}

std::string input_in_json(const Case& the_case, size_t position) {
  const Input& input = the_case.inputs[position];
  const Tensor& tensor = input.tensor;
  std::string text =
      formatted(R"(    {{"name": {}, "dtype": "{}", "shape": {})", in_json(input.name),
                name_of(tensor.dtype()), bracketed(tensor.dims()));
  if (!tensor.is_plain()) {
    text +=
        formatted(R"(, "strides": {}, "offset": {})", bracketed(tensor.strides()), tensor.offset());
  }
  if (input.declared) {
    const auto extent = [](int64_t e) { return e == Shape::kUnknown ? "null" : std::to_string(e); };
    text += R"(, "declared": )" + (input.declared->has_rank()
                                       ? "[" + joined(input.declared->extents(), ", ", extent) + "]"
                                       : "null");
  }
  if (input.constant) text += R"(, "constant": true)";
  const size_t owner = storage_owner(the_case, position);
  return text + ",\n     " +
         (owner == position ? R"("values": )" + values_in_json(tensor)
                            : R"("view_of": )" + in_json(the_case.inputs[owner].name)) +
         "}";
}

std::string step_in_json(const Step& step) {
  std::string text = formatted(R"(    {{"op": {}, "inputs": {}, "outputs": {})", in_json(step.op),
                               in_json(step.inputs), in_json(step.outputs));
  if (step.attributes.size() > 0)
    text += ",\n     \"attributes\": " + object_in_json(step.attributes);
  if (!step.in_place.empty()) text += ",\n     \"in_place\": " + object_in_json(step.in_place);
  if (step.runs_backward())
    text += formatted(",\n     \"heads\": {}, \"gradients\": {}", in_json(step.heads),
                      in_json(step.gradients));
  return text + "}";
}

}  // namespace

std::string write_case_file(const CaseFile& file) {
  const Case& the_case = file.the_case;
  Strings members{formatted(R"("format": {})", kCaseFormat)};
  const auto add = [&](std::string_view key, const std::string& value) {
    members.push_back(formatted(R"("{}": {})", key, value));
  };
  const auto lines = [](const Strings& items) {
    return items.empty() ? "[]" : "[\n" + joined(items, ",\n") + "\n  ]";
  };
  if (!file.note.empty()) add("note", in_json(file.note));
  if (file.backend) {
    add("backend", formatted(R"({{"name": {}, "settings": {}}})", in_json(file.backend->name),
                             object_in_json(file.backend->settings)));
  }
  if (!file.repeats) add("repeats", "false");
  if (!file.details.empty()) add("details", in_json(file.details));
  if (!file.tails.empty()) add("tails", in_json(file.tails));
  add("property", in_json(the_case.property));
  if (the_case.variant != 0) add("variant", std::to_string(the_case.variant));
  if (the_case.opset != 0) add("opset", std::to_string(the_case.opset));
  Strings inputs;
  for (size_t i = 0; i < the_case.inputs.size(); ++i) inputs.push_back(input_in_json(the_case, i));
  add("inputs", lines(inputs));
  Strings steps;
  for (const Step& step : the_case.steps) steps.push_back(step_in_json(step));
  add("steps", lines(steps));
  if (const std::optional<Fusion>& fused = the_case.fused) {
    add("fused",
        formatted("{{\"dtype\": \"{}\", \"extents\": {}, {}\"call\":\n{}}}", name_of(fused->dtype),
                  object_in_json(fused->extents),
                  fused->has_free_ties ? R"("free_ties": true, )" : "", step_in_json(fused->call)));
  }
  add("observe", in_json(the_case.observe));
  if (!the_case.refusal.empty()) add("refusal", in_json(the_case.refusal));
  return "{\n  " + joined(members, ",\n  ") + "\n}\n";
}

}  // namespace tensorvet
