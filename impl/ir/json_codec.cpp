#include "ir/json_codec.hpp"

#include <boost/algorithm/hex.hpp>
#include <charconv>
#include <cmath>

#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

uint64_t read_named_float(const JsonNode& node, DType dtype) {
  const FloatFormat format = float_format(dtype);
  const std::string text = node.text();
  if (text == "nan" && format.has_nan()) return format.encode(NAN);
  if ((text == "inf" || text == "-inf") && format.has_infinity())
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

std::shared_ptr<Storage> read_hexadecimal(const JsonNode& node) {
  const std::string digits = node.text();
  auto storage = std::make_shared<Storage>(digits.size() / 2);
  try {
    boost::algorithm::unhex(digits.begin(), digits.end(), storage->data());
  } catch (const boost::algorithm::hex_decode_error&) {
    node.reject("must have two hexadecimal digits for each byte");
  }
  return storage;
}

}  // namespace

void JsonWriter::add_members(const Tensor& tensor, Strings& members, const std::string& name) {
  members.push_back(R"("dtype": )" + text(tensor.dtype()));
  members.push_back(R"("shape": )" + bracketed(tensor.dims()));
  if (!tensor.is_plain())
    members.push_back(
        formatted(R"("strides": {}, "offset": {})", bracketed(tensor.strides()), tensor.offset()));
  if (!name.empty()) {
    const auto [owner, is_new] = owners_.try_emplace(tensor.storage().get(), name);
    if (!is_new) return members.push_back(R"("view_of": )" + text(owner->second));
  }
  if (tensor.whole_storage().size() > kMostSpeltElements) {
    const std::span<uint8_t> bytes = tensor.storage()->bytes();
    std::string& member = members.emplace_back(R"("bytes": ")");
    boost::algorithm::hex_lower(bytes.begin(), bytes.end(), std::back_inserter(member));
    member += '"';
    return;
  }
  Strings values;
  for (const uint64_t bits : tensor.whole_storage().bits()) {
    const std::string value = element_text(tensor.dtype(), bits);
    values.push_back(std::isfinite(real_value(tensor.dtype(), bits)) ? value : text(value));
  }
  members.push_back(R"("values": )" + filled("[", values, "]"));
}

std::string JsonWriter::filled(std::string_view open, const Strings& items,
                               std::string_view close) const {
  const std::string indent(2 * depth_ + 1, ' ');
  std::string all(open);
  size_t column = indent.size();
  for (const std::string& item : items) {
    const bool fits = column + item.size() < kColumns;
    if (&item != items.data()) all += fits ? ", " : ",\n" + indent;
    all += item;
    column = (fits ? column : indent.size()) + item.size() + 2;
  }
  return all += close;
}

std::string JsonWriter::one_to_a_line(const Strings& items) const {
  const std::string newline = "\n" + std::string(2 * depth_, ' ');
  return items.empty() ? "[]"
                       : formatted("[{0}  {1}{0}]", newline, joined(items, "," + newline + "  "));
}

void JsonReader::add_keys(const Tensor& /*tensor*/, Keys& keys) {
  keys.insert(keys.end(), {"dtype", "shape", "strides", "offset", "values", "bytes", "view_of"});
}

void JsonReader::read_members(const JsonNode& node, Tensor& tensor) {
  const auto dtype = read<DType>(node["dtype"]);
  const Dims dims = node["shape"].list(&JsonNode::extent, kMaxRank);
  const Dims strides = node.has("strides") ? read<Dims>(node["strides"]) : row_major_strides(dims);
  const int64_t offset = node.has("offset") ? node["offset"].integer() : 0;
  std::shared_ptr<Storage> storage;
  if (node.has("view_of")) {
    if (node.has("values")) node.reject(R"(has both "values" and "view_of")");
    const auto owner = owners_.find(node["view_of"].text());
    if (owner == owners_.end() || owner->second.dtype() != dtype)
      node["view_of"].expected("the name of an earlier input of the same dtype");
    storage = owner->second.storage();
  } else if (node.has("bytes")) {
    if (node.has("values")) node.reject(R"(has both "values" and "bytes")");
    storage = read_hexadecimal(node["bytes"]);
  } else {
    const std::vector<uint64_t> values =
        node["values"].list([&](const JsonNode& value) { return read_element(value, dtype); });
    storage = Tensor::from_bits(dtype, {std::ssize(values)}, values).storage();
  }
  const bool is_view = node.has("strides") || node.has("offset") || node.has("view_of");
  tensor = node.here([&] {
    const auto values = static_cast<int64_t>(storage->size()) / size_of(dtype);
    if (!is_view && values != element_count(dims))
      fail("shape {} needs {}, not {}", bracketed(dims), counted(element_count(dims), "value"),
           values);
    return Tensor(dtype, dims, strides, offset, storage);
  });
}

Quantity JsonReader::quantity(const JsonNode& node) {
  if (node.json().is_string()) return node.text();
  return node.json().is_number_float() ? Quantity(read<double>(node)) : Quantity(node.integer());
}

// The file does not name an attribute's type, which its value shows.
Attribute JsonReader::attribute(const JsonNode& node) {
  const Json& json = node.json();
  if (json.is_string() || json.is_number())
    return std::visit([](const auto& held) { return Attribute(held); }, quantity(node));
  if (json.is_object()) {
    if (node.has("steps")) return read<Subgraph>(node);
    if (node.has("terms")) return read<Symbolic>(node);
    node.allow_only({"dtype", "shape", "values"});
    return read<Literal>(node);
  }
  if (!json.is_array()) node.expected("a number, a string, a list, a tensor or a graph");
  if (std::ranges::any_of(json, &Json::is_number_float)) return read<Reals>(node);
  if (!json.empty() && json.front().is_string()) return read<Strings>(node);
  return read<Dims>(node);
}

}  // namespace tensorvet
