#include "state/datasets/cursor_blob.hpp"

#include <optional>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/error.hpp"

namespace tensorvet {
namespace {

using protozero::pbf_wire_type;

constexpr std::string_view kCursorType = "std::unique_ptr<TreeCursor>";
constexpr std::string_view kWhiteSpace = " \t\n\v\f\r";
constexpr int64_t kFloatTypeCode = 1;
constexpr int64_t kInt64TypeCode = 10;

// The field numbers of caffe2.proto.
enum BlobField : uint8_t { kBlobName = 1, kBlobType = 2, kBlobTensor = 3, kBlobContent = 4 };
enum TensorField : uint8_t {
  kTensorDims = 1,
  kTensorDataType = 2,
  kTensorDevice = 8,
  kTensorInt64Data = 10,
  kTensorSegment = 11,
};
enum SegmentField : uint8_t { kSegmentBegin = 1, kSegmentEnd = 2 };

// protozero's reader, with errors that name the field and its offset in the blob.
class ProtoReader {
 public:
  explicit ProtoReader(std::string_view blob)
      : ProtoReader(blob, std::to_address(blob.begin()), "the blob") {}

  template <class Visit>
  void for_each_field(Visit visit) {
    try {
      while (true) {
        offset_ = reader_.data().data() - origin_;
        field_ = "a tag";
        if (!reader_.next()) return;
        field_ = formatted("field {}", reader_.tag());
        if (!visit(reader_.tag())) reader_.skip();
      }
    } catch (const protozero::end_of_buffer_exception&) {
      reject(formatted("runs past the end of {}", message_));
    } catch (const protozero::exception& error) {
      reject(formatted("is malformed: {}", error.what()));
    }
  }

  std::string_view text(std::string_view field) {
    expect(field, pbf_wire_type::length_delimited);
    const protozero::data_view view = reader_.get_view();
    return {view.data(), view.size()};
  }

  ProtoReader message(std::string_view field) { return {text(field), origin_, field}; }

  int64_t integer(std::string_view field) {
    expect(field, pbf_wire_type::varint);
    return reader_.get_int64();
  }

  // A repeated field may come packed or one at a time, however it was declared.
  void append_integers(std::string_view field, Dims& integers) {
    if (reader_.wire_type() != pbf_wire_type::length_delimited) {
      return integers.push_back(integer(field));
    }
    field_ = field;
    for (const int64_t each : reader_.get_packed_int64()) integers.push_back(each);
  }

  [[noreturn]] void reject(std::string_view problem) const {
    fail("{} at byte {} {}", field_, offset_, problem);
  }

 private:
  ProtoReader(std::string_view bytes, const char* origin, std::string_view message)
      : reader_(bytes.data(), bytes.size()), origin_(origin), message_(message) {}

  void expect(std::string_view field, pbf_wire_type type) {
    field_ = field;
    if (reader_.wire_type() != type) reject("has the wrong wire type");
  }

  protozero::pbf_reader reader_;
  const char* origin_;
  std::string_view message_;
  std::string field_;
  ptrdiff_t offset_ = 0;
};

Dims read_segment(ProtoReader segment) {
  Dims range(2);
  segment.for_each_field([&](uint32_t tag) {
    if (tag != kSegmentBegin && tag != kSegmentEnd) return false;
    range[tag - kSegmentBegin] = segment.integer("an end of the segment");
    return true;
  });
  return range;
}

Dims read_offsets(ProtoReader& blob) {
  ProtoReader tensor = blob.message("the tensor");
  Dims dims;
  Dims offsets;
  int64_t type = kFloatTypeCode;
  std::optional<Dims> segment;
  tensor.for_each_field([&](uint32_t tag) {
    switch (tag) {
      case kTensorDims: tensor.append_integers("the dims", dims); return true;
      case kTensorDataType: type = tensor.integer("the data type"); return true;
      case kTensorInt64Data: tensor.append_integers("the offsets", offsets); return true;
      case kTensorSegment: segment = read_segment(tensor.message("the segment")); return true;
      default: return false;
    }
  });
  const int64_t count = std::ssize(offsets);
  // A tensor that claims elements and has none would rewind the cursor in silence.
  if (count == 0 && (dims.empty() || dims == Dims{0})) return {};
  if (type != kInt64TypeCode) blob.reject(formatted("has data type {}, not 10 for int64", type));
  if (dims != Dims{count}) {
    blob.reject(formatted("has {}, which its dims do not state", counted(count, "offset")));
  }
  if (segment && *segment != Dims{0, count}) {
    blob.reject(formatted("has the segment {}, not all of its offsets", bracketed(*segment)));
  }
  return offsets;
}

Strings field_names_in(std::string_view content) {
  Strings names;
  while (!content.empty() && names.size() <= kMaxDatasetFields) {
    const size_t length = std::min(content.find_first_of(kWhiteSpace), content.size());
    if (length > 0) names.emplace_back(content.substr(0, length));
    content.remove_prefix(std::max<size_t>(length, 1));
  }
  return names;
}

std::string tensor_message(const Dims& offsets) {
  std::string bytes;
  protozero::pbf_writer tensor(bytes);
  tensor.add_int64(kTensorDims, std::ssize(offsets));
  tensor.add_int64(kTensorDataType, kInt64TypeCode);
  protozero::pbf_writer(tensor, kTensorDevice).add_int32(1, 0);  // device_type is CPU.
  tensor.add_packed_int64(kTensorInt64Data, offsets.begin(), offsets.end());
  {
    protozero::pbf_writer segment(tensor, kTensorSegment);
    segment.add_int64(kSegmentBegin, 0);
    segment.add_int64(kSegmentEnd, std::ssize(offsets));
  }
  return bytes;
}

}  // namespace

void write_cursor_blob(ByteSink& out, std::string_view name, const TreeCursor& cursor) {
  std::string content;
  for (const std::string& field : cursor.tree().names()) {
    if (field.empty() || field.find_first_of(kWhiteSpace) != std::string::npos) {
      fail("a blob parts the fields' names by white space, and so cannot keep '{}'", field);
    }
    content += field + ' ';
  }
  const auto put = [&](BlobField tag, std::string_view value, std::string_view field) {
    std::string bytes;
    protozero::pbf_writer(bytes).add_bytes(tag, value.data(), value.size());
    out.put(bytes_of(bytes), field);
  };
  put(kBlobName, name, "the name");
  put(kBlobType, kCursorType, "the type");
  if (const Dims offsets = cursor.offsets(); !offsets.empty()) {
    put(kBlobTensor, tensor_message(offsets), "the tensor");
  }
  put(kBlobContent, content, "the content");
}

CursorBlob read_cursor_blob(ByteView bytes) {
  ProtoReader blob(text_of(bytes));
  std::string_view name;
  std::optional<std::string_view> type;
  std::optional<std::string_view> content;
  Dims offsets;
  blob.for_each_field([&](uint32_t tag) {
    switch (tag) {
      case kBlobName: name = blob.text("the name"); return true;
      case kBlobType:
        type = blob.text("the type");
        if (type != kCursorType) blob.reject(formatted("is '{}', not a cursor", *type));
        return true;
      case kBlobTensor: offsets = read_offsets(blob); return true;
      case kBlobContent: content = blob.text("the content"); return true;
      default: return false;
    }
  });
  // The content comes last and is always written, so this catches a cut between two fields.
  if (!type || !content) {
    fail("the {} is missing: the blob ends at byte {}", type ? "content" : "type", bytes.size());
  }
  FieldTree tree =
      at_place(formatted("the content at byte {}", content->data() - text_of(bytes).data()),
               [&] { return FieldTree(field_names_in(*content)); });
  return {std::string(name),
          at_place("the tensor", [&] { return TreeCursor(std::move(tree), offsets); })};
}

}  // namespace tensorvet
