#pragma once

#include <elf.h>

#include <cstring>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace tensorvet::gpu::runtime {

// Both throw Error if the bytes end too soon.
ByteView part_of(ByteView bytes, uint64_t offset, uint64_t size);

template <class Record>
Record record_at(ByteView bytes, uint64_t offset) {
  Record record;
  std::memcpy(&record, part_of(bytes, offset, sizeof record).data(), sizeof record);
  return record;
}

template <class Record>
std::vector<Record> records_of(ByteView bytes) {
  std::vector<Record> records(bytes.size() / sizeof(Record));
  for (size_t i = 0; i < records.size(); ++i)
    records[i] = record_at<Record>(bytes, i * sizeof(Record));
  return records;
}

// The sections and symbols of a 64-bit ELF file: a cubin, or a program. It views the bytes.
class Elf {
 public:
  struct Section : Elf64_Shdr {
    std::string_view name;
  };

  struct Symbol : Elf64_Sym {
    std::string_view name;  // A null follows it.
  };

  explicit Elf(ByteView bytes);

  const std::vector<Section>& sections() const { return sections_; }
  const Section* section(std::string_view name) const;

  // Both are empty if there is no such section.
  ByteView contents(std::string_view name) const;
  std::vector<Symbol> symbols(std::string_view table) const;

 private:
  std::string_view string_at(uint32_t table, uint32_t offset) const;

  ByteView bytes_;
  std::vector<Section> sections_;
};

}  // namespace tensorvet::gpu::runtime
