#include "state/arrays/formats/safetensors.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.hpp"

namespace tensorvet {
namespace {

using HeaderJson = nlohmann::json;

constexpr std::string_view kMetadataKey = "__metadata__";
constexpr int kMaxHeaderNesting = 32;
constexpr int kMaxValuesInEntry = 1024;
constexpr size_t kHeaderAlignment = 8;

// The library's message without its "[json.exception.parse_error.101]", or a huge quoted token.
std::string_view cause_of(const HeaderJson::exception& error) {
  const std::string_view message = error.what();
  return message.substr(message.find("] ") + 2, 300);
}

const HeaderJson& member_of(const HeaderJson& entry, const char* key) {
  if (!entry.contains(key)) fail("\"{}\" is missing", key);
  return entry[key];
}

Dims naturals_of(const HeaderJson& entry, const char* key) {
  const HeaderJson& list = member_of(entry, key);
  const auto is_natural = [](const HeaderJson& item) {
    return item.is_number_unsigned() && item.get<uint64_t>() <= INT64_MAX;
  };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_natural)) {
    fail("\"{}\" is not a list of integers from 0 to 2^63 - 1", key);
  }
  return list.get<Dims>();
}

// The format's dtypes that the reference lacks, with their bits.
constexpr std::array<std::pair<std::string_view, int64_t>, 7> kOpaqueDTypes{{{"F4", 4},
                                                                             {"F6_E2M3", 6},
                                                                             {"F6_E3M2", 6},
                                                                             {"F8_E8M0", 8},
                                                                             {"F8_E4M3FNUZ", 8},
                                                                             {"F8_E5M2FNUZ", 8},
                                                                             {"C64", 64}}};

int64_t bits_of_opaque(const std::string& name) {
  const auto* found =
      std::ranges::find(kOpaqueDTypes, name, [](const auto& it) { return it.first; });
  if (found != kOpaqueDTypes.end()) return found->second;
  std::vector<std::string_view> names;
  names.reserve(std::size(kDTypeRows) + kOpaqueDTypes.size());
  for (const DTypeRow& row : kDTypeRows) names.push_back(row.safetensors_name);
  std::erase(names, "");
  for (const auto& [opaque, bits] : kOpaqueDTypes) names.push_back(opaque);
  fail("the dtype is {}, and not one of {}", name, joined(names));
}

int64_t bytes_in(const OpaqueType& type) {
  const int64_t bits = size_in_bytes(
      DType::uint8, {size_in_bytes(DType::uint8, type.dims), bits_of_opaque(type.dtype)});
  if (bits % 8 != 0) fail("{}{} does not fill whole bytes", type.dtype, bracketed(type.dims));
  return bits / 8;
}

// Its offset counts from the end of the header.
std::pair<StoredTensor, std::optional<OpaqueType>> tensor_of_entry(const HeaderJson& entry) {
  if (!entry.is_object()) fail("the entry is not an object");
  const HeaderJson& dtype = member_of(entry, "dtype");
  if (!dtype.is_string()) fail("\"dtype\" is not a string");
  const OpaqueType type{dtype.get<std::string>(), naturals_of(entry, "shape")};
  const std::optional<DType> known =
      type.dtype.empty() ? std::nullopt : find_dtype(&DTypeRow::safetensors_name, type.dtype);
  StoredTensor stored{known.value_or(DType::uint8), known ? type.dims : Dims{bytes_in(type)}};
  const Dims range = naturals_of(entry, "data_offsets");
  const int64_t size = size_in_bytes(stored.dtype, stored.dims);
  if (range.size() != 2 || range[1] - range[0] != size) {
    fail("\"data_offsets\" is {}, but {} has {}", bracketed(range),
         known ? stored.field() : type.dtype + bracketed(type.dims), counted(size, "byte"));
  }
  stored.offset = range[0];
  return {stored, known ? std::nullopt : std::optional(type)};
}

// Each entry is dropped from the JSON as soon as it is parsed: as a tree, the header would take
// many times its size.
class SafetensorsHeader {
 public:
  explicit SafetensorsHeader(const std::string& text) {
    const auto on_event = [this](int depth, HeaderJson::parse_event_t event, HeaderJson& value) {
      return keeps(depth, event, value);
    };
    // The JSON library would take it for the end.
    if (text.find('\0') != std::string::npos) fail("it holds a NUL");
    try {
      if (!HeaderJson::parse(text, on_event).is_object()) fail("it is not a JSON object");
    } catch (const HeaderJson::exception& error) {
      fail("it is not JSON: {}", cause_of(error));
    }
  }

  Labels labels;
  std::vector<StoredTensor> tensors;

 private:
  bool keeps(int depth, HeaderJson::parse_event_t event, const HeaderJson& value) {
    using Event = HeaderJson::parse_event_t;
    if (depth > kMaxHeaderNesting) fail("it is nested more than {} deep", kMaxHeaderNesting);
    if (depth <= 1 && event == Event::array_start) {
      fail("{} is not a JSON object", depth == 0 ? "it" : formatted("'{}'", name_));
    }
    if (depth > 1) check_inner_value(depth, event, value);
    if (depth != 1 || event == Event::object_start) return true;
    if (event == Event::key) {
      name_ = value.get<std::string>();
      values_in_entry_ = 0;
      inner_keys_.clear();
      if (!seen_.insert(name_).second) fail("the key '{}' is given twice", name_);
      return true;
    }
    if (name_ != kMetadataKey) {
      auto [stored, opaque] =
          at_place(formatted("tensor '{}'", name_), [&] { return tensor_of_entry(value); });
      if (opaque) labels.opaque[tensors.size()] = std::move(*opaque);
      tensors.push_back(std::move(stored));
      labels.names.push_back(name_);
    } else if (!value.is_null()) {
      if (!value.is_object()) fail("{} is not an object", name_);
      labels.metadata = value.get<Metadata>();
    }
    return false;
  }

  void check_inner_value(int depth, HeaderJson::parse_event_t event, const HeaderJson& value) {
    const bool is_key = event == HeaderJson::parse_event_t::key;
    if (depth == 2 && is_key && !inner_keys_.insert(value.get<std::string>()).second) {
      fail("'{}' has the key '{}' twice", name_, value.get<std::string>());
    }
    if (name_ == kMetadataKey) {
      if (!value.is_string()) fail("a value in {} is not a string", name_);
    } else if (++values_in_entry_ > kMaxValuesInEntry) {
      fail("tensor '{}': the entry has more than {} values", name_, kMaxValuesInEntry);
    }
  }

  std::string name_;
  std::set<std::string> seen_;
  std::set<std::string> inner_keys_;
  int values_in_entry_ = 0;
};

// Ties keep their order.
template <class SortKey>
std::vector<size_t> positions_sorted_by(size_t count, SortKey key_of) {
  std::vector<std::pair<decltype(key_of(0)), size_t>> keyed(count);
  for (size_t i = 0; i < count; ++i) keyed[i] = {key_of(i), i};
  std::ranges::sort(keyed);
  std::vector<size_t> positions(count);
  for (size_t i = 0; i < count; ++i) positions[i] = keyed[i].second;
  return positions;
}

std::string json_string(const std::string& text) {
  try {
    return HeaderJson(text).dump();
  } catch (const HeaderJson::exception&) {
    fail("safetensors holds only UTF-8 text, unlike '{}'", text);
  }
}

}  // namespace

Labels scan_safetensors(ByteReader& in, const ArrayVisitor& visit) {
  const auto length = in.read<uint64_t>("the header's length");
  if (length > kMaxSafetensorsHeaderBytes) {
    in.reject("the header's length", formatted("is {}; the limit is {}", with_commas(length),
                                               with_commas(kMaxSafetensorsHeaderBytes)));
  }
  SafetensorsHeader header = [&] {
    const std::string text = in.read_text(length, "the header");
    return at_place("the header at byte 8", [&] { return SafetensorsHeader(text); });
  }();
  std::vector<StoredTensor>& tensors = header.tensors;

  // The format allows no gap and no overlap, so that nothing can hide in a file.
  const uint64_t start = in.offset();
  const auto range_of = [&](size_t i) {
    return std::pair(tensors[i].offset, element_count(tensors[i].dims));
  };
  for (const size_t i : positions_sorted_by(tensors.size(), range_of)) {
    at_place(formatted("tensor '{}'", header.labels.names[i]), [&] {
      if (tensors[i].offset != in.offset() - start) {
        fail("its data is at byte {}, but what comes before it ends at byte {}",
             start + tensors[i].offset, in.offset());
      }
      tensors[i].claim(in);
    });
  }
  if (in.remaining() > 0) {
    fail("the data ends at byte {}, but {} more follow", in.offset(), with_commas(in.remaining()));
  }
  for (const StoredTensor& tensor : tensors) visit(StoredArray::dense(tensor), in);
  return std::move(header.labels);
}

void write_safetensors(ByteSink& out, const ArrayList& list) {
  const Strings names = distinct_names_of_dense_arrays(list, "safetensors");
  const auto tensor = [&](size_t i) -> const Tensor& { return std::get<Tensor>(list.arrays[i]); };
  const std::map<size_t, OpaqueType>& opaque = list.labels.opaque;
  const std::vector<size_t> data_order = positions_sorted_by(names.size(), [&](size_t i) {
    return opaque.contains(i) ? -bits_of_opaque(opaque.at(i).dtype)
                              : -8 * int64_t{size_of(tensor(i).dtype())};
  });

  Strings entries(names.size());
  int64_t offset = 0;
  for (const size_t i : data_order) {
    if (names[i] == kMetadataKey) fail("safetensors keeps the name '{}' for itself", names[i]);
    const DType dtype = tensor(i).dtype();
    const OpaqueType type =
        opaque.contains(i)
            ? opaque.at(i)
            : OpaqueType{std::string(row_of(dtype).safetensors_name), tensor(i).dims()};
    const int64_t end = offset + size_in_bytes(dtype, tensor(i).dims());
    entries[i] = formatted(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                           json_string(names[i]), type.dtype, joined(type.dims, ","), offset, end);
    offset = end;
  }
  if (const Metadata& metadata = list.labels.metadata; !metadata.empty()) {
    const auto pair_text = [](const auto& pair) {
      return json_string(pair.first) + ":" + json_string(pair.second);
    };
    entries.insert(entries.begin(),
                   formatted(R"("{}":{{{}}})", kMetadataKey, joined(metadata, ",", pair_text)));
  }
  std::string text = "{" + joined(entries, ",") + "}";
  text.append((kHeaderAlignment - text.size() % kHeaderAlignment) % kHeaderAlignment, ' ');
  if (text.size() > kMaxSafetensorsHeaderBytes) {
    fail("the header would have {}; the limit is {}", counted(text.size(), "byte"),
         with_commas(kMaxSafetensorsHeaderBytes));
  }
  ByteWriter header;
  header.write_string(text);
  out.put(header.take(), "the header");
  for (const size_t i : data_order) {
    out.put(tensor(i).plain().storage()->bytes(), formatted("the data of '{}'", names[i]));
  }
}

}  // namespace tensorvet
