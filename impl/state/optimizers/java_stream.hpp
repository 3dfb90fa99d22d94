#pragma once

#include <string>
#include <vector>

#include "base/bytes.hpp"

// What Java's ObjectOutputStream makes of primitives alone: a header, and then the payload cut into
// blocks, with no regard for its fields.

namespace tensorvet {

inline constexpr std::string_view kJavaStreamMagic{"\xAC\xED\x00\x05", 4};

// Reads the payload, whatever the sizes of the blocks. Errors give offsets in the outer input.
class JavaStreamReader final : public ByteReader {
 public:
  // Takes the rest of `outer`, which must outlive this.
  explicit JavaStreamReader(ByteReader& outer) : JavaStreamReader(outer, find_blocks(outer)) {}

  // Big-endian.
  int32_t read_int(std::string_view field);

  // Whether the writer must have flushed here: the input ends with a whole block that is not full.
  bool is_surely_complete() const { return blocks_.surely_complete; }

  // Whether it may have: the input ends with a whole block.
  bool may_be_complete() const { return blocks_.may_be_complete; }

  uint64_t place_of(uint64_t offset) const override;

 private:
  struct Block {
    uint64_t in_payload;
    uint64_t in_outer;
  };

  struct Blocks {
    std::vector<Block> starts;
    uint64_t payload_size = 0;
    bool may_be_complete = true;
    bool surely_complete = false;
    std::string damage;  // What stands where the next block should.
  };

  JavaStreamReader(ByteReader& outer, Blocks blocks)
      : ByteReader(blocks.payload_size), outer_(outer), blocks_(std::move(blocks)) {}

  static Blocks find_blocks(ByteReader& outer);
  size_t block_at(uint64_t offset) const;
  std::string ending() const override;
  void fetch(std::span<uint8_t> destination) override;

  ByteReader& outer_;
  Blocks blocks_;
};

// Writes a payload whose size is known. That lets each field go out at once, under its own name.
class JavaStreamWriter {
 public:
  JavaStreamWriter(ByteSink& out, uint64_t payload_size);

  void put(ByteView bytes, std::string_view field);
  void put_int(int32_t value, std::string_view field);

  // Throws if it is too large for Java's int.
  void put_size(size_t size, std::string_view field);

 private:
  ByteSink& out_;
  uint64_t payload_left_;
  uint64_t block_left_ = 0;
};

}  // namespace tensorvet
