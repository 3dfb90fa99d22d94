#include "properties/tests/state/files.hpp"
#include "state/arrays/formats/mxnet_arrays.hpp"
#include "state/arrays/formats/npz.hpp"
#include "state/arrays/formats/safetensors.hpp"
#include "state/arrays/formats/zip_archive.hpp"

namespace tensorvet {
namespace {

std::string first_of(ByteView bytes) {
  return shown(std::get<Tensor>(recognized(bytes).arrays.at(0)));
}

Bytes npy_of(const std::string& header, const std::string& data_hex = "") {
  ByteWriter out;
  out.write_raw(bytes_of(kNpyMagic));
  out.write<uint16_t>(1);
  out.write<uint16_t>(header.size());
  out.write_raw(bytes_of(header));
  out.write_raw(from_hex(data_hex));
  return out.take();
}

Bytes npy_with(const std::string& descr, const std::string& shape) {
  return npy_of(formatted("{{'descr': {}, 'fortran_order': False, 'shape': {}}}", descr, shape));
}

Bytes safetensors_of(const std::string& header, size_t data_bytes) {
  ByteWriter out;
  out.write_string(header);
  out.write_raw(Bytes(data_bytes, 1));
  return out.take();
}

std::string u8_entry(const std::string& name, int begin, int end) {
  return formatted(R"("{}": {{"dtype": "U8", "shape": [{}], "data_offsets": [{}, {}]}})", name,
                   end - begin, begin, end);
}

Bytes zip_of(const std::vector<ZipMember>& members, bool deflate = false) {
  return write_to_memory([&](ByteSink& out) { write_zip(out, members, deflate); });
}

// Sets a 32-bit field of the first entry of the central directory.
Bytes with_directory_field(Bytes zip, size_t field_offset, uint32_t value) {
  std::memcpy(&zip.at(text_of(zip).find("PK\1\2") + field_offset), &value, sizeof value);
  return zip;
}

TEST(StoredArrays, AStreamedSumIsThatOfTheElements) {
  for (const DType dtype : kCommonDTypes.members()) {
    const Tensor tensor = Tensor::from_bits(
        dtype, {3}, std::vector<uint64_t>{0xC1C1C1C1C1C1C1C1, 0x4040404040404040, 1});
    const std::vector<double> elements = tensor.reals();
    MemoryReader in(tensor.storage()->bytes());
    EXPECT_EQ(sum_of_values(StoredArray::dense({dtype, {3}}), in),
              elements[0] + elements[1] + elements[2])
        << name_of(dtype);
  }
}

TEST(Npy, HeadersReadHoweverTheyAreWritten) {
  const std::string data = "0001 0002 0003 0004";
  EXPECT_EQ(first_of(npy_of("{'descr':'>i2','fortran_order':True,'shape':(2,2)}", data)),
            "int16[2, 2] 1, 3, 2, 4");
  EXPECT_EQ(first_of(npy_of(
                "{ \"shape\": (2L, 1L, ),\r\n\t\"fortran_order\": False, \"descr\": \"=u1\", }  \n",
                data)),
            "uint8[2, 1] 0, 1");
}

TEST(ArrayFiles, OnlySafetensorsTakesFloat8) {
  const Tensor tensor(DType::float8_e5m2, Dims{1});
  EXPECT_REFUSED(write_to_memory([&](ByteSink& out) { write_npy(out, tensor); }), "float8_e5m2");
  const Bytes file =
      write_to_memory([&](ByteSink& out) { write_safetensors(out, {{tensor}, {{"x"}}}); });
  EXPECT_TRUE(same_array(recognized(file).arrays.at(0), tensor));
  EXPECT_REFUSED(write_to_memory([&](ByteSink& out) { write_mxnet_arrays(out, {{tensor}}); }),
                 "float8_e5m2");
}

TEST(Npy, WhatCannotBeReadIsNamed) {
  EXPECT_REFUSED(recognized(npy_with("'|O'", "()")), "the dtype '|O' is pickled objects");
  EXPECT_REFUSED(recognized(npy_with("'<V2'", "()")), "as bfloat16 is saved");
  EXPECT_REFUSED(recognized(npy_with("'<c8'", "()")), "is complex");
  EXPECT_REFUSED(recognized(npy_with("[('a', '<f4')]", "()")), "the dtype is structured");
  EXPECT_REFUSED(recognized(npy_with("'<f4'", "(-1,)")),
                 "the header at byte 61: expected an extent");
  EXPECT_REFUSED(recognized(npy_of("{'descr': '<f4', 'shape': ()}")), "'fortran_order' is missing");
  EXPECT_REFUSED(recognized(npy_with("'<f4'", "(" + joined(Dims(33, 1)) + ")")), "the limit of 32");
  EXPECT_REFUSED(recognized(npy_with("'<f4'", "(1099511627776,)")),
                 "needs 4,398,046,511,104 bytes");
  EXPECT_REFUSED(recognized(npy_with("'<f8'", "(4294967296, 4294967296)")), "overflows 64 bits");
}

TEST(Npz, NoClaimSizesAnAllocation) {
  constexpr size_t kPackedSize = 20;
  constexpr size_t kSize = 24;
  const Bytes header = npy_with("'<u1'", "(4000000000,)");
  const Bytes zip = zip_of({{"a.npy", {header}}}, true);
  EXPECT_REFUSED(recognized(zip), "member 'a.npy': the data of uint8[4000000000] at byte");
  EXPECT_REFUSED(recognized(with_directory_field(zip, kSize, 4'000'000'100)),
                 "packed bytes cannot hold");
  EXPECT_REFUSED(recognized(with_directory_field(zip, kPackedSize, 4'000'000)),
                 "more than the file has left");
  // A claim that could be true is found out by inflating.
  const Bytes modest = zip_of({{"a.npy", {npy_with("'<u1'", "(50000,)")}}}, true);
  EXPECT_REFUSED(recognized(with_directory_field(modest, kSize, 51'000)),
                 "member 'a.npy': the data");
}

TEST(Npz, OnlyTheFilesOwnEndRecordCounts) {
  const Bytes inner = zip_of({{"b.npy", {npy_with("'<u1'", "(0,)")}}});
  Bytes nested;
  for (int i = 0; i < 20; ++i) nested.insert(nested.end(), inner.begin(), inner.end());
  const Bytes header = npy_with("'<u1'", formatted("({},)", nested.size()));
  const Bytes zip = zip_of({{"a.npy", {header, nested}}});
  EXPECT_EQ(recognized(zip).labels.names, Strings{"a"});
  for (size_t size = 10; size < zip.size(); ++size) {
    ASSERT_TRUE(refuses([&] { recognized(ByteView(zip).first(size)); }, "is cut off or damaged"));
  }
}

TEST(Npz, ZerosThatDeflateAThousandfoldLoad) {
  const Tensor zeros(DType::float32, {3, 1 << 20});
  const Bytes zip = write_to_memory([&](ByteSink& out) { write_npz(out, {{zeros}}, true); });
  EXPECT_LT(zip.size(), zeros.storage()->size() / 900);
  EXPECT_TRUE(same_array(recognized(zip).arrays.at(0), zeros));
}

TEST(Npz, DamageAndStrangersAreRefusedByMember) {
  const Bytes npy = write_to_memory([](ByteSink& out) { write_npy(out, list({0x1234})); });
  Bytes flipped = zip_of({{"a.npy", {npy}}});
  flipped.at(text_of(flipped).find("\x34\x12")) ^= 1;
  EXPECT_REFUSED(recognized(flipped), "member 'a.npy': the data at byte 136: CRC error");
  EXPECT_REFUSED(recognized(zip_of({{"a.npy", {npy}}, {"a", {npy}}})),
                 "also holds an array named 'a'");
  EXPECT_REFUSED(recognized(zip_of({{"data.pkl", {bytes_of("a pickle")}}})),
                 "member 'data.pkl': the magic");
  // As a folder is archived on a Mac.
  const Bytes repacked =
      zip_of({{"d/", {}}, {"d/a.npy", {npy}}, {"__MACOSX/d/._a.npy", {bytes_of("fork")}}});
  EXPECT_EQ(recognized(repacked).labels.names, Strings{"d/a"});
}

TEST(Safetensors, EntriesMayComeInAnyOrderAndHaveOtherKeys) {
  const std::string other =
      R"("c": {"note": [{}], "dtype": "U8", "shape": [0], "data_offsets": [2, 2]})";
  const std::string header = formatted(R"( {{{}, "__metadata__": null, {}, {}}})",
                                       u8_entry("b", 2, 3), u8_entry("a", 0, 2), other);
  EXPECT_EQ(recognized(safetensors_of(header, 3)).labels, (Labels{{"b", "a", "c"}}));
}

TEST(Safetensors, AHeaderAsLongAsMxnetsMagicIsStillRecognised) {
  std::string header = "{" + u8_entry("a", 0, 1) + "}";
  header.resize(0x112, ' ');
  EXPECT_EQ(first_of(safetensors_of(header, 1)), "uint8[1] 1");
  // An MXNet file whose reserved word begins as JSON does.
  EXPECT_TRUE(recognized(from_hex("1201000000000000 7B00000000000000" + std::string(32, '0')))
                  .arrays.empty());
}

TEST(Safetensors, ADTypeThatTheReferenceLacksIsWrittenBackAsItWas) {
  const std::string entries =
      R"("a":{"dtype":"F6_E2M3","shape":[2,2],"data_offsets":[8,11]},"b":{"dtype":"C64","shape":[],"data_offsets":[0,8]})";
  const ArrayList list = recognized(safetensors_of("{" + entries + "}", 11));
  const Bytes file = write_to_memory([&](ByteSink& out) { write_safetensors(out, list); });
  EXPECT_TRUE(contains(std::string(text_of(file)), entries));
  EXPECT_TRUE(std::ranges::equal(recognized(file).arrays, list.arrays, same_array));
}

TEST(Safetensors, WhatTheFormatForbidsIsRefused) {
  const auto read = [](const std::string& members, size_t data_bytes) {
    return recognized(safetensors_of("{" + members + "}", data_bytes));
  };
  EXPECT_REFUSED(read(u8_entry("a", 1, 2), 2), "tensor 'a': its data is at byte");
  EXPECT_REFUSED(read(u8_entry("a", 0, 2) + "," + u8_entry("b", 1, 3), 3),
                 "tensor 'b': its data is at");
  EXPECT_REFUSED(read(u8_entry("a", 0, 1), 2), "but 1 more follow");
  EXPECT_REFUSED(read(u8_entry("a", 0, 1) + "," + u8_entry("a", 1, 2), 2), "'a' is given twice");
  EXPECT_REFUSED(read(u8_entry("a", 0, INT32_MAX), 0), "needs 2,147,483,647 bytes");
  EXPECT_REFUSED(read(R"("a": {"dtype": "F7", "shape": [], "data_offsets": [0, 1]})", 1), "is F7");
  EXPECT_REFUSED(read(R"("a": {"dtype": "F4", "shape": [3], "data_offsets": [0, 2]})", 2),
                 "F4[3] does not fill whole bytes");
  EXPECT_REFUSED(read(R"("a": {"dtype": "F32", "shape": [], "data_offsets": [0, 1]})", 1),
                 "has 4 bytes");
  EXPECT_REFUSED(read(R"("__metadata__": {"a": 1})", 0), "is not a string");
  EXPECT_REFUSED(read(R"("a": {"b": )" + std::string(100, '['), 0), "nested more than 32 deep");
  EXPECT_REFUSED(read(R"("__metadata__": {"a": "", "a": ""})", 0), "has the key 'a' twice");
  EXPECT_REFUSED(read(R"("__metadata__": [")", 0), "'__metadata__' is not a JSON object");
  EXPECT_REFUSED(read(std::string("}\0", 2), 0), "it holds a NUL");
  EXPECT_REFUSED(recognized(from_hex("01E1F50500000000 7B7D")), "the limit is 100,000,000");
  EXPECT_REFUSED(
      write_to_memory([](ByteSink& out) { write_safetensors(out, {{list({})}, {{"\xff"}}}); }),
      "only UTF-8");
}

}  // namespace
}  // namespace tensorvet
