#include "state/arrays/formats/mxnet_record.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "tensor/rows.hpp"

namespace tensorvet {
namespace {

// A V0 record has no magic: its first word is its ndim.
constexpr uint32_t kV1Magic = 0xF993FAC8;
constexpr uint32_t kV2Magic = 0xF993FAC9;
constexpr uint32_t kV3Magic = 0xF993FACA;

constexpr int32_t kCpuDevice = 1;

StorageType read_storage_type(ByteReader& in, uint32_t magic) {
  constexpr std::string_view kField = "the storage type";
  const auto flag = in.read<int32_t>(kField);
  if (flag < 0 || flag > static_cast<int32_t>(StorageType::csr)) {
    in.reject(kField, formatted("is {}, which is unknown", flag));
  }
  const auto type = static_cast<StorageType>(flag);
  if (type != StorageType::dense && magic == kV3Magic) {
    in.reject(kField, formatted("is {}, but a V3 record is always dense", name_of(type)));
  }
  return type;
}

DType read_dtype_flag(ByteReader& in, std::string_view field) {
  const auto flag = in.read<int32_t>(field);
  const std::optional<DType> dtype = find_dtype(&DTypeRow::mxnet_flag, flag);
  if (flag < 0 || !dtype) {
    in.reject(field, formatted("is {}, which is unknown", flag));
  }
  return *dtype;
}

template <class Extent>
Dims read_extents(ByteReader& in, int64_t ndim, int64_t lowest) {
  Dims dims(ndim);
  for (int64_t& extent : dims) {
    extent = in.read<Extent>("an extent");
    if (extent < lowest) in.reject("an extent", formatted("is {}", extent));
  }
  return dims;
}

Dims read_record_dims(ByteReader& in, int64_t lowest_extent = 0) {
  const auto ndim = in.read<int32_t>("ndim");
  if (ndim < 0 || ndim > kMaxRank) {
    in.reject("ndim", formatted("is {}, outside 0 to {}", ndim, kMaxRank));
  }
  return read_extents<int64_t>(in, ndim, lowest_extent);
}

DType read_device_and_dtype(ByteReader& in) {
  in.read<int32_t>("the device type");
  in.read<int32_t>("the device id");
  return read_dtype_flag(in, "the dtype");
}

StoredArray scan_sparse_record(ByteReader& in, StorageType type) {
  const Dims value_dims = read_record_dims(in);
  StoredArray array{type, read_record_dims(in), {read_device_and_dtype(in), value_dims}};
  for (int left = type == StorageType::csr ? 2 : 1; left > 0; --left) {
    array.index_arrays.push_back({read_dtype_flag(in, "an index dtype"), read_record_dims(in)});
  }
  // MXNet writes the storage shape before it waits for the array, so one that is still being
  // computed has an empty one. Its reader then goes by the indices, and so must this.
  const Dims& stored = array.index_arrays.back().dims;
  if (std::ranges::count(value_dims, 0) > 0 && stored.size() == 1 && !array.dims.empty()) {
    array.values.dims = type == StorageType::csr ? stored : with_rows(array.dims, stored.front());
  }
  array.values.claim(in);
  for (StoredTensor& each : array.index_arrays) each.claim(in, "index data");
  return array;
}

void write_dims(ByteWriter& out, const Dims& dims) {
  out.write<int32_t>(static_cast<int32_t>(dims.size()));
  for (const int64_t extent : dims) out.write<int64_t>(extent);
}

void write_dtype_flag(ByteWriter& out, DType dtype) {
  if (row_of(dtype).mxnet_flag < 0) fail("MXNet has no {}", name_of(dtype));
  out.write<int32_t>(row_of(dtype).mxnet_flag);
}

Bytes header_of_no_array(MxnetVersion version) {
  ByteWriter header;
  // V1 is the one spelling of "none" that MXNet 1.9 reads as such in legacy mode.
  header.write<uint32_t>(version == MxnetVersion::v2 ? kV1Magic : kV3Magic);
  if (version == MxnetVersion::v3) header.write<int32_t>(static_cast<int32_t>(StorageType::dense));
  write_dims(header, {Shape::kUnknown});
  return header.take();
}

}  // namespace

MxnetVersion version_for(std::span<const Array> arrays, MxnetVersion asked) {
  const auto scalar = std::ranges::find_if(arrays, [](const Array& array) {
    return std::holds_alternative<Tensor>(array) && std::get<Tensor>(array).rank() == 0;
  });
  const auto sparse = std::ranges::find_if(
      arrays, [](const Array& array) { return std::holds_alternative<SparseTensor>(array); });
  if (scalar != arrays.end() && asked == MxnetVersion::v2) {
    fail("array {} is a scalar, which has no legacy spelling and so no V2 record; ask for V3",
         scalar - arrays.begin());
  }
  if (sparse != arrays.end() && asked == MxnetVersion::v3) {
    fail("array {} is sparse, and so has no V3 record; ask for V2", sparse - arrays.begin());
  }
  if (asked != MxnetVersion::automatic) return asked;
  return scalar == arrays.end() ? MxnetVersion::v2 : MxnetVersion::v3;
}

std::optional<StoredArray> scan_mxnet_record(ByteReader& in) {
  const auto first = in.read<uint32_t>("the record's version");
  const bool has_storage_type = first == kV2Magic || first == kV3Magic;
  const bool is_v0 = !has_storage_type && first != kV1Magic;
  if (is_v0 && first > kMaxRank) {
    in.reject("the record's version",
              formatted("is {:#x}: neither a magic of V1 to V3, nor the ndim of V0", first));
  }
  const StorageType type = has_storage_type ? read_storage_type(in, first) : StorageType::dense;
  if (type != StorageType::dense) return scan_sparse_record(in, type);

  const Dims dims =
      is_v0 ? read_extents<uint32_t>(in, first, 0) : read_record_dims(in, Shape::kUnknown);
  // "None" ends with its shape. Writers of V0 and V1 had no scalars, and later ones could not store
  // ndim 0 for it.
  if ((dims.empty() && !has_storage_type) || !Shape(dims).is_known()) return std::nullopt;
  StoredTensor values{read_device_and_dtype(in), dims};
  values.claim(in);
  return StoredArray::dense(values);
}

void write_mxnet_record(ByteSink& out, const Array& array, MxnetVersion version,
                        std::string_view name) {
  const std::string header_field = formatted("the header of {}", name);
  if (std::holds_alternative<NoArray>(array)) {
    return out.put(header_of_no_array(version), header_field);
  }
  const auto* sparse = std::get_if<SparseTensor>(&array);
  const Tensor& values = sparse != nullptr ? sparse->values() : std::get<Tensor>(array);
  const auto index_arrays =
      sparse != nullptr ? std::span(sparse->index_arrays()) : std::span<const Tensor>();

  ByteWriter header;
  header.write<uint32_t>(version == MxnetVersion::v2 || sparse != nullptr ? kV2Magic : kV3Magic);
  header.write<int32_t>(
      static_cast<int32_t>(sparse != nullptr ? sparse->type() : StorageType::dense));
  write_dims(header, values.dims());
  if (sparse != nullptr) write_dims(header, sparse->dims());
  header.write<int32_t>(kCpuDevice);
  header.write<int32_t>(0);
  write_dtype_flag(header, values.dtype());
  for (const Tensor& each : index_arrays) {
    write_dtype_flag(header, each.dtype());
    write_dims(header, each.dims());
  }
  out.put(header.take(), header_field);
  out.put(values.plain().storage()->bytes(), formatted("the data of {}", name));
  for (const Tensor& each : index_arrays) {
    out.put(each.plain().storage()->bytes(), formatted("the index data of {}", name));
  }
}

}  // namespace tensorvet
