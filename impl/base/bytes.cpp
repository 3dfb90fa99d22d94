#include "base/bytes.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace tensorvet {

void ByteReader::require(uint64_t size, std::string_view field) const {
  if (size <= remaining()) return;
  fail("{} at byte {} needs {}, but the input ends after {} more", field, offset_,
       counted(size, "byte"), with_commas(remaining()));
}

void ByteReader::read_into(std::span<uint8_t> destination, std::string_view field) {
  require(destination.size(), field);
  fetch(destination);
  last_field_offset_ = offset_;
  offset_ += destination.size();
}

uint64_t ByteReader::read_count(uint64_t item_size, std::string_view field) {
  const auto count = read<uint64_t>(field);
  if (count > remaining() / item_size) {
    reject(field, formatted("claims {}, but the input ends after {}", with_commas(count),
                            counted(remaining(), "more byte")));
  }
  return count;
}

std::string ByteReader::read_string(std::string_view field) {
  const auto size = read<uint64_t>(field);
  require(size, field);
  std::string text(size, '\0');
  read_into({reinterpret_cast<uint8_t*>(text.data()), text.size()}, field);
  return text;
}

void ByteReader::reject(std::string_view field, std::string_view problem) const {
  fail("{} at byte {} {}", field, last_field_offset_, problem);
}

void MemoryReader::fetch(std::span<uint8_t> destination) {
  std::ranges::copy(bytes_.subspan(offset(), destination.size()), destination.begin());
}

void ByteWriter::write_raw(ByteView bytes) {
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
}

void ByteWriter::write_string(std::string_view text) {
  write<uint64_t>(text.size());
  write_raw(bytes_of(text));
}

}  // namespace tensorvet
