#include "base/bytes.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace tensorvet {
namespace {

class MemorySink final : public ByteSink {
 public:
  void put_at(uint64_t offset, ByteView bytes, std::string_view /*field*/) override {
    contents.resize(std::max<size_t>(contents.size(), offset + bytes.size()));
    std::ranges::copy(bytes, contents.data() + offset);
  }

  Bytes contents;
};

}  // namespace

void ByteReader::seek(uint64_t offset) {
  TV_ASSERT(offset <= size_);
  offset_ = offset;
}

void ByteReader::require(uint64_t size, std::string_view field) const {
  if (size <= remaining()) return;
  fail("{} at byte {} needs {}, but {} after {} more", field, place_of(offset_),
       counted(size, "byte"), ending(), with_commas(remaining()));
}

void ByteReader::read_into(std::span<uint8_t> destination, std::string_view field) {
  require(destination.size(), field);
  if (!destination.empty()) fetch(destination);
  skip(destination.size(), field);
}

void ByteReader::skip(uint64_t size, std::string_view field) {
  require(size, field);
  last_field_offset_ = offset_;
  offset_ += size;
}

std::string ByteReader::read_text(uint64_t size, std::string_view field) {
  require(size, field);
  std::string text(size, '\0');
  read_into({reinterpret_cast<uint8_t*>(text.data()), text.size()}, field);
  return text;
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
  return read_text(read<uint64_t>(field), field);
}

void ByteReader::reject(std::string_view field, std::string_view problem) const {
  fail("{} at byte {} {}", field, place_of(last_field_offset_), problem);
}

void MemoryReader::fetch(std::span<uint8_t> destination) {
  std::ranges::copy(bytes_.subspan(offset(), destination.size()), destination.begin());
}

PartReader::PartReader(ByteReader& whole, uint64_t size, std::string_view field)
    : ByteReader(size), whole_(whole), start_(whole.offset()) {
  whole.skip(size, field);
}

void PartReader::fetch(std::span<uint8_t> destination) {
  const uint64_t resume = whole_.offset();
  whole_.seek(start_ + offset());
  whole_.read_into(destination, "a part");
  whole_.seek(resume);
}

void ByteWriter::write_raw(ByteView bytes) {
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
}

void ByteWriter::write_string(std::string_view text) {
  write<uint64_t>(text.size());
  write_raw(bytes_of(text));
}

Bytes write_to_memory(const Writing& write) {
  MemorySink sink;
  write(sink);
  return std::move(sink.contents);
}

}  // namespace tensorvet
