#include "state/arrays/formats/mxnet_arrays.hpp"

#include "base/error.hpp"

namespace tensorvet {

Labels scan_mxnet_arrays(ByteReader& in, const ArrayVisitor& visit) {
  if (const auto magic = in.read<uint64_t>("the magic"); magic != kMxnetListMagic) {
    in.reject("the magic", formatted("is {:#x}, not the 0x112 of an MXNet array file", magic));
  }
  in.read<uint64_t>("the reserved word");
  const uint64_t count = in.read_count(sizeof(uint32_t), "the array count");
  if (count > kMaxArraysInFile) {
    in.reject("the array count", formatted("is {}; the limit is {}", with_commas(count),
                                           with_commas(kMaxArraysInFile)));
  }
  for (uint64_t i = 0; i < count; ++i) {
    at_place(formatted("array {}", i), [&] { visit(scan_mxnet_record(in), in); });
  }
  const auto names = in.read<uint64_t>("the name count");
  if (names != 0 && names != count) {
    in.reject("the name count", formatted("is {}, for {}", names, counted(count, "array")));
  }
  Labels labels;
  for (uint64_t i = 0; i < names; ++i) {
    labels.names.push_back(in.read_string(formatted("name {}", i)));
  }
  return labels;
}

void write_mxnet_arrays(ByteSink& out, const ArrayList& list, MxnetVersion version) {
  require_writable(list);
  if (!list.labels.metadata.empty()) fail("an MXNet array file holds no metadata");
  version = version_for(list.arrays, version);
  ByteWriter header;
  header.write<uint64_t>(kMxnetListMagic);
  header.write<uint64_t>(0);
  header.write<uint64_t>(list.arrays.size());
  out.put(header.take(), "the file's header");
  for (size_t i = 0; i < list.arrays.size(); ++i) {
    write_mxnet_record(out, list.arrays[i], version, formatted("array {}", i));
  }
  ByteWriter names;
  names.write<uint64_t>(list.labels.names.size());
  for (const std::string& name : list.labels.names) names.write_string(name);
  out.put(names.take(), "the names");
}

}  // namespace tensorvet
