#include <algorithm>
#include <charconv>
#include <cmath>

#include "formats/json_node.hpp"
#include "harness/case_file.hpp"
#include "harness/finding_json.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

uint64_t read_named_float(const JsonNode& node, DType dtype) {
  const FloatFormat format = float_format(dtype);
  const std::string text = node.text();
  if (text == "nan") return format.encode(NAN);
  if ((text == "inf" || text == "-inf") && format.has_infinity)
    return format.encode(text == "inf" ? HUGE_VAL : -HUGE_VAL);
  constexpr std::string_view kPrefix = "nan(0x";
  if (text.starts_with(kPrefix)) {
    uint64_t bits = 0;
    const char* end = text.data() + text.size();
    const char* rest = std::from_chars(text.data() + kPrefix.size(), end, bits, 16).ptr;
    if (std::string_view(rest, end) == ")" && bits == truncate_bits(dtype, bits) &&
        std::isnan(format.decode(bits))) {
      return bits;
    }
  }
  node.expected(R"~(a number, "inf", "-inf", "nan" or "nan(0x...)" with the bits of a NaN)~");
}

uint64_t read_element(const JsonNode& node, DType dtype) {
  const Json& json = node.json();
  if (dtype == DType::boolean && json.is_boolean()) return node.boolean() ? 1 : 0;
  if (!is_float(dtype)) {
    return static_cast<uint64_t>(
        node.integer_within(lowest_integer(dtype), highest_integer(dtype), name_of(dtype)));
  }
  if (json.is_string()) return read_named_float(node, dtype);
  if (!json.is_number()) node.expected("a number");
  // Only "-0" parses as a signed integer that is zero. Some tools write -0.0 that way.
  const bool minus_zero = json.type() == Json::value_t::number_integer && json.get<int64_t>() == 0;
  const double value = minus_zero ? -0.0 : json.get<double>();
  if (std::isinf(float_format(dtype).round(value))) {
    node.expected(formatted("a number within the range of {}", name_of(dtype)));
  }
  return float_format(dtype).encode(value);
}

std::shared_ptr<Storage> read_storage(const JsonNode& input, DType dtype, const Case& so_far) {
  if (input.has("view_of")) {
    if (input.has("values")) input.reject(R"(has both "values" and "view_of")");
    const Input* owner = so_far.find_input(input["view_of"].text());
    if (owner == nullptr || owner->tensor.dtype() != dtype) {
      input["view_of"].expected("the name of an earlier input of the same dtype");
    }
    return owner->tensor.storage();
  }
  const std::vector<uint64_t> values =
      input["values"].list([&](const JsonNode& value) { return read_element(value, dtype); });
  return Tensor::from_bits(dtype, {std::ssize(values)}, values).storage();
}

Shape read_declared_shape(const JsonNode& node) {
  if (node.json().is_null()) return Shape::unknown_rank();
  return Shape(node.list(
      [](const JsonNode& extent) {
        return extent.json().is_null() ? Shape::kUnknown : extent.extent();
      },
      kMaxRank));
}

Tensor read_tensor(const JsonNode& node, const Case& so_far) {
  const std::string dtype_name = node["dtype"].text();
  const DType dtype = node["dtype"].here([&] { return parse_dtype(dtype_name); });
  const Dims dims = node["shape"].list(&JsonNode::extent, kMaxRank);
  const Dims strides =
      node.has("strides") ? node["strides"].list(&JsonNode::integer) : row_major_strides(dims);
  const int64_t offset = node.has("offset") ? node["offset"].integer() : 0;
  const std::shared_ptr<Storage> storage = read_storage(node, dtype, so_far);
  const bool is_view = node.has("strides") || node.has("offset") || node.has("view_of");
  return node.here([&] {
    const auto values = static_cast<int64_t>(storage->size()) / size_of(dtype);
    if (!is_view && values != element_count(dims)) {
      fail("shape {} needs {}, not {}", bracketed(dims), counted(element_count(dims), "value"),
           values);
    }
    return Tensor(dtype, dims, strides, offset, storage);
  });
}

Input read_input(const JsonNode& node, const Case& so_far) {
  node.allow_only(
      {"name", "dtype", "shape", "strides", "offset", "declared", "constant", "values", "view_of"});
  Input input{node["name"].text(), read_tensor(node, so_far)};
  if (node.has("declared")) input.declared = read_declared_shape(node["declared"]);
  if (node.has("constant")) input.constant = node["constant"].boolean();
  return input;
}

Attribute read_attribute(const JsonNode& node) {
  const Json& json = node.json();
  if (json.is_string()) return node.text();
  if (json.is_number_float()) return json.get<double>();
  if (json.is_number()) return node.integer();
  if (json.is_object()) {
    node.allow_only({"dtype", "shape", "values"});
    return Literal{read_tensor(node, {})};
  }
  if (!json.is_array()) node.expected("a number, a string, a list or a tensor");
  if (std::ranges::any_of(json, &Json::is_number_float)) {
    return node.list([](const JsonNode& item) {
      if (!item.json().is_number()) item.expected("a number");
      return item.json().get<double>();
    });
  }
  if (!json.empty() && json.front().is_string()) return node.list(&JsonNode::text);
  return node.list(&JsonNode::integer);
}

Attributes read_attributes(const JsonNode& node) {
  Attributes attributes;
  node.for_each_member([&](const std::string& name, const JsonNode& value) {
    attributes.set(name, read_attribute(value));
  });
  return attributes;
}

Step read_step(const JsonNode& node) {
  node.allow_only({"op", "inputs", "outputs", "attributes", "in_place", "heads", "gradients"});
  Step step{.op = node["op"].text(),
            .inputs = node["inputs"].list(&JsonNode::text, kMaxInputsOrSteps),
            .outputs = node["outputs"].list(&JsonNode::text, kMaxInputsOrSteps)};
  if (node.has("attributes")) step.attributes = read_attributes(node["attributes"]);
  if (node.has("in_place")) {
    node["in_place"].for_each_member([&](const std::string& output, const JsonNode& input) {
      step.in_place[output] = input.text();
    });
  }
  if (node.has("heads") || node.has("gradients")) {
    step.heads = node["heads"].list(&JsonNode::text, kMaxInputsOrSteps);
    step.gradients = node["gradients"].list(&JsonNode::text, kMaxInputsOrSteps);
  }
  return step;
}

Fusion read_fusion(const JsonNode& node) {
  node.allow_only({"dtype", "extents", "free_ties", "call"});
  const std::string dtype = node["dtype"].text();
  return {read_step(node["call"]), node["dtype"].here([&] { return parse_dtype(dtype); }),
          node.has("extents") ? read_attributes(node["extents"]) : Attributes(),
          node.has("free_ties") && node["free_ties"].boolean()};
}

BackendChoice read_backend(const JsonNode& node) {
  node.allow_only({"name", "settings"});
  BackendChoice backend{node["name"].text(), {}};
  if (node.has("settings")) backend.settings = read_named_texts(node["settings"]);
  return backend;
}

}  // namespace

CaseFile parse_case_file(std::string_view text) {
  const Json json = parse_json(text);
  const JsonNode root(json);
  if (const int64_t format = root["format"].integer(); format != kCaseFormat) {
    fail("the case has format {}, and this release reads format {}", format, kCaseFormat);
  }
  root.allow_only({"format", "note", "backend", "repeats", "property", "variant", "inputs", "steps",
                   "observe", "refusal", "details", "tails", "fused", "opset"});
  CaseFile file;
  if (root.has("note")) file.note = root["note"].text();
  if (root.has("backend")) file.backend = read_backend(root["backend"]);
  if (root.has("repeats")) file.repeats = root["repeats"].boolean();
  if (root.has("details")) file.details = root["details"].list(&JsonNode::text, kMaxInputsOrSteps);
  if (root.has("tails")) file.tails = root["tails"].list(&JsonNode::text, kMaxInputsOrSteps);
  Case& the_case = file.the_case;
  the_case.property = root["property"].text();
  if (root.has("variant")) {
    the_case.variant = static_cast<uint64_t>(
        root["variant"].integer_within(0, INT64_MAX, "an integer of 0 or more"));
  }
  root["inputs"].for_each_item(kMaxInputsOrSteps, [&](const JsonNode& node) {
    the_case.inputs.push_back(read_input(node, the_case));
  });
  the_case.steps = root["steps"].list(read_step, kMaxInputsOrSteps);
  the_case.observe = root["observe"].list(&JsonNode::text);
  if (root.has("refusal")) the_case.refusal = root["refusal"].list(&JsonNode::text);
  if (root.has("fused")) the_case.fused = read_fusion(root["fused"]);
  if (root.has("opset"))
    the_case.opset = static_cast<int64_t>(root["opset"].integer_within(0, INT32_MAX, "an opset"));
  validate_structure(the_case);
  return file;
}

CaseFile load_case_file(const Path& path) {
  const std::string text = read_file(path, kMaxCaseFileBytes);
  return at_place(path.string(), [&] { return parse_case_file(text); });
}

}  // namespace tensorvet
