#include "state/optimizers/java_stream.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace tensorvet {
namespace {

constexpr uint8_t kShortBlockTag = 0x77;  // Then a u8 length.
constexpr uint8_t kLongBlockTag = 0x7A;   // Then an i32 length.
constexpr uint64_t kFullBlockBytes = 1024;

int32_t byte_swapped(int32_t value) {
  return static_cast<int32_t>(__builtin_bswap32(static_cast<uint32_t>(value)));
}

}  // namespace

// Damage is no error until a field needs what lies beyond it: Java never looks further either.
JavaStreamReader::Blocks JavaStreamReader::find_blocks(ByteReader& outer) {
  if (outer.read_text(kJavaStreamMagic.size(), "the magic") != kJavaStreamMagic) {
    outer.reject("the magic", "is not the AC ED 00 05 of a Java object stream");
  }
  Blocks blocks{.starts = {{0, outer.offset()}}};
  while (outer.remaining() > 0) {
    const uint64_t place = outer.place_of(outer.offset());
    const auto tag = outer.read<uint8_t>("a block's tag");
    blocks.may_be_complete = blocks.surely_complete = false;
    if (tag != kShortBlockTag && tag != kLongBlockTag) {
      blocks.damage = formatted("the tag {:#x} at byte {}", tag, place);
      break;
    }
    if (outer.remaining() < (tag == kShortBlockTag ? 1 : 4)) break;
    const int64_t length = tag == kShortBlockTag
                               ? outer.read<uint8_t>("a block's length")
                               : byte_swapped(outer.read<int32_t>("a block's length"));
    if (length < 0) {
      blocks.damage = formatted("a block of length {} at byte {}", length, place);
      break;
    }
    const uint64_t present = std::min<uint64_t>(length, outer.remaining());
    if (present > 0) blocks.starts.push_back({blocks.payload_size, outer.offset()});
    blocks.payload_size += present;
    blocks.may_be_complete = std::cmp_equal(present, length);
    blocks.surely_complete = blocks.may_be_complete && present < kFullBlockBytes;
    outer.skip(present, "a block");
  }
  return blocks;
}

size_t JavaStreamReader::block_at(uint64_t offset) const {
  const std::vector<Block>& starts = blocks_.starts;
  return std::ranges::upper_bound(starts, offset, {}, &Block::in_payload) - starts.begin() - 1;
}

uint64_t JavaStreamReader::place_of(uint64_t offset) const {
  const Block& block = blocks_.starts[block_at(offset)];
  return outer_.place_of(block.in_outer + offset - block.in_payload);
}

std::string JavaStreamReader::ending() const {
  return blocks_.damage.empty() ? "the stream ends" : blocks_.damage + " ends the stream";
}

void JavaStreamReader::fetch(std::span<uint8_t> destination) {
  const std::vector<Block>& starts = blocks_.starts;
  uint64_t position = offset();
  for (size_t i = block_at(position); !destination.empty(); ++i) {
    const uint64_t end = i + 1 < starts.size() ? starts[i + 1].in_payload : size();
    const size_t count = std::min<uint64_t>(destination.size(), end - position);
    outer_.seek(starts[i].in_outer + position - starts[i].in_payload);
    outer_.read_into(destination.first(count), "a block");
    destination = destination.subspan(count);
    position += count;
  }
}

int32_t JavaStreamReader::read_int(std::string_view field) {
  return byte_swapped(read<int32_t>(field));
}

JavaStreamWriter::JavaStreamWriter(ByteSink& out, uint64_t payload_size)
    : out_(out), payload_left_(payload_size) {
  out.put(bytes_of(kJavaStreamMagic), "the magic");
}

void JavaStreamWriter::put(ByteView bytes, std::string_view field) {
  TV_ASSERT(bytes.size() <= payload_left_);
  ByteWriter framed;
  while (!bytes.empty()) {
    if (block_left_ == 0) {
      block_left_ = std::min(payload_left_, kFullBlockBytes);
      if (block_left_ <= UINT8_MAX) {
        framed.write<uint8_t>(kShortBlockTag);
        framed.write<uint8_t>(block_left_);
      } else {
        framed.write<uint8_t>(kLongBlockTag);
        framed.write<int32_t>(byte_swapped(static_cast<int32_t>(block_left_)));
      }
    }
    const size_t count = std::min<uint64_t>(bytes.size(), block_left_);
    framed.write_raw(bytes.first(count));
    bytes = bytes.subspan(count);
    block_left_ -= count;
    payload_left_ -= count;
  }
  out_.put(framed.take(), field);
}

void JavaStreamWriter::put_int(int32_t value, std::string_view field) {
  ByteWriter number;
  number.write<int32_t>(byte_swapped(value));
  put(number.take(), field);
}

void JavaStreamWriter::put_size(size_t size, std::string_view field) {
  if (size > INT32_MAX) fail("{} is {}, too large for Java's int", field, with_commas(size));
  put_int(static_cast<int32_t>(size), field);
}

}  // namespace tensorvet
