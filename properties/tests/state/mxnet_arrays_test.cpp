#include "state/arrays/formats/mxnet_arrays.hpp"

#include "properties/tests/support.hpp"
#include "state/arrays/array_file.hpp"

namespace tensorvet {
namespace {

// A file of one unnamed record.
Bytes file_of(const std::string& record) {
  return from_hex("1201000000000000 0000000000000000 0100000000000000" + record +
                  "0000000000000000");
}

ArrayList arrays_in(const Bytes& bytes) {
  MemoryReader reader(bytes);
  return read_arrays(reader, scan_mxnet_arrays);
}

Bytes mxnet_bytes(const ArrayList& list, MxnetVersion version = MxnetVersion::automatic) {
  return write_to_memory([&](ByteSink& out) { write_mxnet_arrays(out, list, version); });
}

std::string record_read(const std::string& record) {
  const Array array = arrays_in(file_of(record)).arrays.at(0);
  if (const auto* sparse = std::get_if<SparseTensor>(&array)) {
    return formatted("{} {}", name_of(sparse->type()), shown(sparse->to_dense()));
  }
  return std::holds_alternative<Tensor>(array) ? shown(std::get<Tensor>(array)) : "none";
}

const std::string kV1 = "C8FA93F9";
const std::string kV2 = "C9FA93F9 00000000";
const std::string kV3 = "CAFA93F9 00000000";
const std::string kCpuFloat32 = "01000000 00000000 00000000";
const std::string kOneTwo = "01000000 0200000000000000" + kCpuFloat32 + "0000803F 00000040";
const std::string kZeroByOne = "02000000 0000000000000000 0100000000000000" + kCpuFloat32;
const std::string kScalarOne = "00000000" + kCpuFloat32 + "0000803F";

TEST(MxnetArrays, EveryVersionReads) {
  EXPECT_EQ(record_read("01000000 02000000" + kCpuFloat32 + "0000803F 00000040"),
            "float32[2] 1, 2");
  for (const std::string& version : {kV1, kV2, kV3}) {
    EXPECT_EQ(record_read(version + kOneTwo), "float32[2] 1, 2");
    EXPECT_EQ(record_read(version + kZeroByOne), "float32[0, 1]");
    EXPECT_EQ(record_read(version + "01000000 FFFFFFFFFFFFFFFF"), "none");
  }
}

TEST(MxnetArrays, NdimZeroMeansWhatItsWriterMeant) {
  EXPECT_EQ(record_read("00000000"), "none");
  EXPECT_EQ(record_read(kV1 + "00000000"), "none");
  EXPECT_EQ(record_read(kV2 + kScalarOne), "float32[] 1");
  EXPECT_EQ(record_read(kV3 + kScalarOne), "float32[] 1");
}

TEST(MxnetArrays, WritesTheVersionAskedFor) {
  const ArrayList pair{{floats({2}, {1, 2})}};
  const ArrayList scalar{{floats({}, {1})}};
  EXPECT_EQ(mxnet_bytes(pair), file_of(kV2 + kOneTwo));
  EXPECT_EQ(mxnet_bytes(pair, MxnetVersion::v3), file_of(kV3 + kOneTwo));
  EXPECT_EQ(mxnet_bytes({{floats({0, 1}, {})}}), file_of(kV2 + kZeroByOne));
  EXPECT_EQ(mxnet_bytes(scalar), file_of(kV3 + kScalarOne));
  EXPECT_REFUSED(mxnet_bytes(scalar, MxnetVersion::v2), "a scalar, which has no legacy spelling");
}

TEST(MxnetArrays, DTypeFlagsAreMxnets) {
  const Strings names{"float32", "float64", "float16", "uint8",  "int32",  "int8",    "int64",
                      "bool",    "int16",   "uint16",  "uint32", "uint64", "bfloat16"};
  for (size_t flag = 0; flag < names.size(); ++flag) {
    EXPECT_EQ(record_read(formatted("{} 01000000 0000000000000000 02000000 03000000 {:02x}000000",
                                    kV2, flag)),
              names[flag] + "[0]");
  }
}

// Row `index` of a float32[3] holds 2.
std::string row_sparse_record(const std::string& magic, const std::string& index) {
  const std::string one = "01000000 0100000000000000";
  return magic + "01000000" + one + "01000000 0300000000000000" + kCpuFloat32 + "06000000" + one +
         "00000040" + index;
}

TEST(MxnetArrays, SparseRecordsAreV2AndHaveValidIndices) {
  EXPECT_EQ(record_read(row_sparse_record("C9FA93F9", "0100000000000000")),
            "row_sparse float32[3] 0, 2, 0");
  EXPECT_REFUSED(record_read(row_sparse_record("C9FA93F9", "0300000000000000")),
                 "array 0: the index data at byte 88: indices[0] is 3, but the shape has 3 rows");
  EXPECT_REFUSED(record_read(row_sparse_record("CAFA93F9", "0100000000000000")),
                 "a V3 record is always dense");
  const Array sparse = SparseTensor::from_dense(StorageType::row_sparse, floats({3}, {0, 2, 0}));
  EXPECT_EQ(mxnet_bytes({{sparse}}), file_of(row_sparse_record("C9FA93F9", "0100000000000000")));
  EXPECT_REFUSED(mxnet_bytes({{sparse}}, MxnetVersion::v3), "is sparse, and so has no V3 record");
}

TEST(MxnetArrays, NoHeaderSizesAnAllocation) {
  EXPECT_REFUSED(
      record_read(kV2 + "01000000 0000000040000000" + kCpuFloat32),
      "array 0: the data of float32[274877906944] at byte 56 needs 1,099,511,627,776 bytes");
  EXPECT_REFUSED(record_read(kV2 + "FFFFFF7F"), "ndim at byte 32 is 2147483647");
  EXPECT_REFUSED(arrays_in(from_hex("1201000000000000 0000000000000000 FFFFFFFFFFFFFFFF")),
                 "the array count at byte 16 claims");
}

TEST(MxnetArrays, PublicFilesAreRewrittenByteForByte) {
  SKIP_WITHOUT("TENSORVET_PUBLIC_FILES");
  for (const char* name :
       {"mnist_module-0000.params", "lffd_plate_small.params", "sockeye_2.3.params"}) {
    const Bytes bytes = bytes_in(public_file("mxnet") / name);
    EXPECT_TRUE(mxnet_bytes(arrays_in(bytes)) == bytes) << name;
  }
}

}  // namespace
}  // namespace tensorvet
