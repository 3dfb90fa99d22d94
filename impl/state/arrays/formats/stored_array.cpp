#include "state/arrays/formats/stored_array.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <set>

#include "base/error.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

// A multiple of every element's size.
constexpr uint64_t kChunkBytes = uint64_t{1} << 18;

// Goes through a stored tensor in the file's order. Several may share a reader.
class ElementStream {
 public:
  ElementStream(const StoredTensor& stored, ByteReader& in)
      : stored_(stored),
        in_(in),
        size_(size_of(stored.dtype)),
        offset_(stored.offset),
        end_(offset_ + size_in_bytes(stored.dtype, stored.dims)) {}

  // Empty at the end.
  ByteView next_chunk() {
    chunk_.resize(std::min(kChunkBytes, end_ - offset_));
    in_.seek(offset_);
    in_.read_into(chunk_, stored_.field());
    if (stored_.big_endian) swap_byte_order(chunk_, stored_.dtype);
    offset_ += chunk_.size();
    used_ = 0;
    return chunk_;
  }

  uint64_t next() {
    if (used_ == chunk_.size()) next_chunk();
    TV_ASSERT(used_ < chunk_.size());
    uint64_t bits = 0;
    std::memcpy(&bits, chunk_.data() + used_, size_);
    used_ += size_;
    return bits;
  }

 private:
  const StoredTensor& stored_;
  ByteReader& in_;
  size_t size_;
  uint64_t offset_;
  uint64_t end_;
  Bytes chunk_;
  size_t used_ = 0;
};

template <class Stored, class ToReal = std::identity>
double plus_elements(double sum, ByteView elements, ToReal to_real = {}) {
  for (size_t i = 0; i < elements.size(); i += sizeof(Stored)) {
    Stored element{};
    std::memcpy(&element, elements.data() + i, sizeof element);
    sum += static_cast<double>(to_real(element));
  }
  return sum;
}

// real_value would do for all, at a tenth of the speed.
double plus_elements(double sum, ByteView elements, DType dtype) {
  switch (dtype) {
    case DType::float32: return plus_elements<float>(sum, elements);
    case DType::float64: return plus_elements<double>(sum, elements);
    case DType::int32: return plus_elements<int32_t>(sum, elements);
    case DType::int64: return plus_elements<int64_t>(sum, elements);
    case DType::int16: return plus_elements<int16_t>(sum, elements);
    case DType::int8: return plus_elements<int8_t>(sum, elements);
    case DType::uint32: return plus_elements<uint32_t>(sum, elements);
    case DType::uint64: return plus_elements<uint64_t>(sum, elements);
    case DType::uint16: return plus_elements<uint16_t>(sum, elements);
    case DType::uint8: return plus_elements<uint8_t>(sum, elements);
    case DType::boolean:
      return plus_elements<uint8_t>(sum, elements, [](uint8_t x) { return x != 0; });
    case DType::bfloat16:
      return plus_elements<uint16_t>(
          sum, elements, [](uint32_t bits) { return std::bit_cast<float>(bits << 16); });
    case DType::float16:
      return plus_elements<uint16_t>(sum, elements,
                                     [](uint16_t bits) { return kFloat16.decode(bits); });
    default: TV_ASSERT(size_of(dtype) == 1);
  }
  return plus_elements<uint8_t>(sum, elements,
                                [&](uint8_t bits) { return real_value(dtype, bits); });
}

// Compressed input gets more memory only as it makes good its claim.
std::shared_ptr<Storage> read_storage(ByteReader& in, uint64_t size, const std::string& field) {
  auto storage = std::make_shared<Storage>(std::min(size, in.vouched_for()));
  in.read_into(storage->bytes(), field);
  for (uint64_t done = storage->size(); done < size; done = storage->size()) {
    storage->grow(std::min(size, 2 * done + kChunkBytes));
    in.read_into(storage->bytes().subspan(done), field);
  }
  return storage;
}

Tensor load_tensor(const StoredTensor& stored, ByteReader& in) {
  const Dims& dims = stored.dims;
  in.seek(stored.offset);
  const auto storage = read_storage(in, size_in_bytes(stored.dtype, dims), stored.field());
  if (stored.big_endian) swap_byte_order(storage->bytes(), stored.dtype);
  Dims strides = row_major_strides(stored.column_major ? Dims(dims.rbegin(), dims.rend()) : dims);
  if (stored.column_major) std::ranges::reverse(strides);
  return {stored.dtype, dims, strides, 0, storage};
}

std::string place_of_indices(const StoredArray& stored, const ByteReader& in) {
  return formatted("the index data at byte {}", in.place_of(stored.index_arrays.front().offset));
}

SparseTensor load_sparse(const StoredArray& stored, ByteReader& in) {
  const Tensor values = load_tensor(stored.values, in);
  std::vector<Tensor> index_arrays;
  index_arrays.reserve(stored.index_arrays.size());
  for (const StoredTensor& each : stored.index_arrays)
    index_arrays.push_back(load_tensor(each, in));
  return at_place(place_of_indices(stored, in),
                  [&] { return SparseTensor(stored.storage, stored.dims, values, index_arrays); });
}

void validate_stored_indices(const StoredArray& stored, ByteReader& in) {
  std::vector<IndexStream> streams;
  for (const StoredTensor& each : stored.index_arrays) {
    const auto next = [&each, stream = ElementStream(each, in)]() mutable {
      return signed_value(each.dtype, stream.next());
    };
    streams.push_back({each.dtype, each.dims, next});
  }
  at_place(place_of_indices(stored, in),
           [&] { validate_sparse(stored.storage, stored.dims, stored.values.dims, streams); });
}

}  // namespace

std::string StoredTensor::field(std::string_view part) const {
  return formatted("the {} of {}{}", part, name_of(dtype), bracketed(dims));
}

void StoredTensor::claim(ByteReader& in, std::string_view part) {
  offset = in.offset();
  in.skip(at_place(formatted("the {} at byte {}", part, in.place_of(offset)),
                   [&] { return size_in_bytes(dtype, dims); }),
          field(part));
}

Array load_array(const std::optional<StoredArray>& stored, ByteReader& in) {
  if (!stored) return NoArray{};
  const uint64_t resume = in.offset();
  Array array = stored->storage == StorageType::dense ? Array(load_tensor(stored->values, in))
                                                      : Array(load_sparse(*stored, in));
  in.seek(resume);
  return array;
}

double sum_of_values(const StoredArray& stored, ByteReader& in) {
  const uint64_t resume = in.offset();
  if (stored.storage != StorageType::dense) validate_stored_indices(stored, in);
  ElementStream values(stored.values, in);
  double sum = 0;
  for (ByteView chunk = values.next_chunk(); !chunk.empty(); chunk = values.next_chunk()) {
    sum = plus_elements(sum, chunk, stored.values.dtype);
  }
  in.seek(resume);
  return sum;
}

void swap_byte_order(std::span<uint8_t> elements, DType dtype) {
  const size_t size = size_of(dtype);
  for (size_t i = 0; i < elements.size(); i += size)
    std::ranges::reverse(elements.subspan(i, size));
}

void require_writable(const ArrayList& list) {
  if (list.arrays.size() > kMaxArraysInFile) {
    fail("there are {}; the limit is {}", counted(list.arrays.size(), "array"),
         with_commas(kMaxArraysInFile));
  }
  const Strings& names = list.labels.names;
  if (!names.empty() && names.size() != list.arrays.size()) {
    fail("{} for {}", counted(names.size(), "name"), counted(list.arrays.size(), "array"));
  }
}

Strings distinct_names_of_dense_arrays(const ArrayList& list, std::string_view format) {
  require_writable(list);
  Strings names = list.labels.names;
  while (names.size() < list.arrays.size()) names.push_back(formatted("arr_{}", names.size()));
  std::set<std::string_view> seen;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!std::holds_alternative<Tensor>(list.arrays[i])) {
      fail("'{}' is not a dense array, and {} holds no other kind", names[i], format);
    }
    if (!seen.insert(names[i]).second) {
      fail("two arrays are named '{}', and {} would keep only one", names[i], format);
    }
  }
  return names;
}

ArrayList read_arrays(ByteReader& in, ArrayScanner scan) {
  ArrayList list;
  list.labels = scan(in, [&](const std::optional<StoredArray>& stored, ByteReader& source) {
    list.arrays.push_back(load_array(stored, source));
  });
  return list;
}

}  // namespace tensorvet
