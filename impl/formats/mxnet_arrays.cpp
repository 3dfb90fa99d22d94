#include "formats/mxnet_arrays.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kListMagic = 0x112;

// A V0 record has no magic: its first word is its ndim.
constexpr uint32_t kV1Magic = 0xF993FAC8;
constexpr uint32_t kV2Magic = 0xF993FAC9;
constexpr uint32_t kV3Magic = 0xF993FACA;

constexpr int32_t kDenseStorage = 0;
constexpr int32_t kCpuDevice = 1;

// Indexed by MXNet's dtype flag.
constexpr std::array kMxnetDTypes{DType::float32, DType::float64, DType::float16, DType::uint8,
                                  DType::int32,   DType::int8,    DType::int64,   DType::boolean,
                                  DType::int16,   DType::uint16,  DType::uint32,  DType::uint64,
                                  DType::bfloat16};

void read_storage_type(ByteReader& in) {
  constexpr std::string_view kField = "the storage type";
  const auto type = in.read<int32_t>(kField);
  if (type == 1 || type == 2) {
    in.reject(kField,
              formatted("is {}; only dense arrays can be read", type == 1 ? "row_sparse" : "csr"));
  }
  if (type != kDenseStorage) in.reject(kField, formatted("is {}, which is unknown", type));
}

// Empty if the record is a "none" array, which ends with its shape.
std::optional<Dims> read_record_shape(ByteReader& in) {
  const auto first = in.read<uint32_t>("the record's version");
  const bool has_storage_type = first == kV2Magic || first == kV3Magic;
  const bool is_v0 = !has_storage_type && first != kV1Magic;
  if (is_v0 && first > kMaxRank) {
    in.reject("the record's version",
              formatted("is {:#x}: neither a magic of V1 to V3, nor the ndim of V0", first));
  }
  if (has_storage_type) read_storage_type(in);
  const int64_t ndim = is_v0 ? int64_t{first} : in.read<int32_t>("ndim");
  if (ndim < 0 || ndim > kMaxRank) {
    in.reject("ndim", formatted("is {}, outside 0 to {}", ndim, kMaxRank));
  }
  Dims dims(ndim);
  for (int64_t& extent : dims) {
    extent = is_v0 ? in.read<uint32_t>("an extent") : in.read<int64_t>("an extent");
    if (extent < Shape::kUnknown) in.reject("an extent", formatted("is {}", extent));
  }
  // Writers of V0 and V1 had no scalars, and later ones could not store ndim 0 for "none".
  if ((ndim == 0 && !has_storage_type) || !Shape(dims).is_known()) return std::nullopt;
  return dims;
}

std::optional<Tensor> read_record(ByteReader& in) {
  const std::optional<Dims> dims = read_record_shape(in);
  if (!dims) return std::nullopt;
  in.read<int32_t>("the device type");
  in.read<int32_t>("the device id");
  const auto flag = in.read<int32_t>("the dtype");
  if (flag < 0 || flag >= std::ssize(kMxnetDTypes)) {
    in.reject("the dtype", formatted("is {}, which is unknown", flag));
  }
  const DType dtype = kMxnetDTypes[flag];
  const std::string field = formatted("the data of {}{}", name_of(dtype), bracketed(*dims));
  in.require(size_in_bytes(dtype, *dims), field);
  Tensor tensor(dtype, *dims);
  in.read_into(tensor.storage()->bytes(), field);
  return tensor;
}

void write_dims(ByteWriter& out, const Dims& dims) {
  out.write<int32_t>(static_cast<int32_t>(dims.size()));
  for (const int64_t extent : dims) out.write<int64_t>(extent);
}

void write_record(ByteWriter& out, const std::optional<Tensor>& array, MxnetVersion version) {
  if (version == MxnetVersion::v2 && !array) {
    // The one spelling of "none" that MXNet 1.9 reads as such in legacy mode.
    out.write<uint32_t>(kV1Magic);
  } else {
    out.write<uint32_t>(version == MxnetVersion::v2 ? kV2Magic : kV3Magic);
    out.write<int32_t>(kDenseStorage);
  }
  write_dims(out, array ? array->dims() : Dims{Shape::kUnknown});
  if (!array) return;
  out.write<int32_t>(kCpuDevice);
  out.write<int32_t>(0);
  out.write<int32_t>(
      static_cast<int32_t>(std::ranges::find(kMxnetDTypes, array->dtype()) - kMxnetDTypes.begin()));
  out.write_raw(array->plain().storage()->bytes());
}

}  // namespace

ArrayList read_mxnet_arrays(ByteReader& in) {
  if (const auto magic = in.read<uint64_t>("the magic"); magic != kListMagic) {
    in.reject("the magic", formatted("is {:#x}, not the 0x112 of an MXNet array file", magic));
  }
  in.read<uint64_t>("the reserved word");
  const uint64_t count = in.read_count(sizeof(uint32_t), "the array count");
  if (count > kMaxArraysInFile) {
    in.reject("the array count", formatted("is {}; the limit is {}", with_commas(count),
                                           with_commas(kMaxArraysInFile)));
  }
  ArrayList list;
  for (uint64_t i = 0; i < count; ++i) {
    list.arrays.push_back(at_place(formatted("array {}", i), [&] { return read_record(in); }));
  }
  const auto names = in.read<uint64_t>("the name count");
  if (names != 0 && names != count) {
    in.reject("the name count", formatted("is {}, for {}", names, counted(count, "array")));
  }
  for (uint64_t i = 0; i < names; ++i)
    list.names.push_back(in.read_string(formatted("name {}", i)));
  return list;
}

Bytes write_mxnet_arrays(const ArrayList& list, MxnetVersion version) {
  if (!list.names.empty() && list.names.size() != list.arrays.size()) {
    fail("{} for {}", counted(list.names.size(), "name"), counted(list.arrays.size(), "array"));
  }
  const auto scalar = std::ranges::find_if(
      list.arrays, [](const std::optional<Tensor>& array) { return array && array->rank() == 0; });
  if (scalar != list.arrays.end() && version == MxnetVersion::v2) {
    fail("array {} is a scalar, which has no legacy spelling and so no V2 record; ask for V3",
         scalar - list.arrays.begin());
  }
  if (version == MxnetVersion::automatic) {
    version = scalar == list.arrays.end() ? MxnetVersion::v2 : MxnetVersion::v3;
  }
  ByteWriter out;
  out.write<uint64_t>(kListMagic);
  out.write<uint64_t>(0);
  out.write<uint64_t>(list.arrays.size());
  for (const std::optional<Tensor>& array : list.arrays) write_record(out, array, version);
  out.write<uint64_t>(list.names.size());
  for (const std::string& name : list.names) out.write_string(name);
  return out.take();
}

}  // namespace tensorvet
