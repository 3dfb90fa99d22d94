#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace tensorvet {

static_assert(std::endian::native == std::endian::little, "numbers are copied as they lie");

using Bytes = std::vector<uint8_t>;
using ByteView = std::span<const uint8_t>;

inline ByteView bytes_of(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline std::string_view text_of(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Reads little-endian fields from input of a known size. Errors name the field and its offset.
class ByteReader {
 public:
  ByteReader(const ByteReader&) = delete;
  ByteReader& operator=(const ByteReader&) = delete;
  virtual ~ByteReader() = default;

  uint64_t offset() const { return offset_; }
  uint64_t size() const { return size_; }
  uint64_t remaining() const { return size_ - offset_; }
  void seek(uint64_t offset);

  // The byte of the user's file that an offset stands for, when this reads a part of that file.
  virtual uint64_t place_of(uint64_t offset) const { return offset; }

  // How many of the remaining bytes are known to be there. Compressed input only claims the rest.
  virtual uint64_t vouched_for() const { return remaining(); }

  // Call this before any allocation that the input sizes.
  void require(uint64_t size, std::string_view field) const;

  void read_into(std::span<uint8_t> destination, std::string_view field);
  void skip(uint64_t size, std::string_view field);
  std::string read_text(uint64_t size, std::string_view field);

  template <class Number>
    requires std::is_arithmetic_v<Number>
  Number read(std::string_view field) {
    Number number{};
    read_into({reinterpret_cast<uint8_t*>(&number), sizeof number}, field);
    return number;
  }

  // A u64 count of items that each take at least `item_size` of the bytes that remain.
  uint64_t read_count(uint64_t item_size, std::string_view field);

  // A u64 length, then that many bytes.
  std::string read_string(std::string_view field);

  // Refuses the field that was read last.
  [[noreturn]] void reject(std::string_view field, std::string_view problem) const;

 protected:
  explicit ByteReader(uint64_t size) : size_(size) {}

  // Why there are no more bytes.
  virtual std::string ending() const { return "the input ends"; }

 private:
  // The bytes from offset() on.
  virtual void fetch(std::span<uint8_t> destination) = 0;

  uint64_t size_;
  uint64_t offset_ = 0;
  uint64_t last_field_offset_ = 0;
};

class MemoryReader final : public ByteReader {
 public:
  explicit MemoryReader(ByteView bytes) : ByteReader(bytes.size()), bytes_(bytes) {}

 private:
  void fetch(std::span<uint8_t> destination) override;

  ByteView bytes_;
};

// The next `size` bytes of another reader, which moves past them and must outlive this.
class PartReader final : public ByteReader {
 public:
  PartReader(ByteReader& whole, uint64_t size, std::string_view field);

  uint64_t place_of(uint64_t offset) const override { return whole_.place_of(start_ + offset); }

 private:
  std::string ending() const override { return "its stated length ends"; }
  void fetch(std::span<uint8_t> destination) override;

  ByteReader& whole_;
  uint64_t start_;
};

// Assembles little-endian fields in memory.
class ByteWriter {
 public:
  void reserve(size_t size) { bytes_.reserve(size); }
  void write_raw(ByteView bytes);

  // The type is spelled at each call, since it is the format.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  void write(std::type_identity_t<Number> number) {
    write_raw({reinterpret_cast<const uint8_t*>(&number), sizeof number});
  }

  void write_string(std::string_view text);

  Bytes take() { return std::move(bytes_); }

 private:
  Bytes bytes_;
};

// Where a format's writer puts its output. An error names the field and its offset.
class ByteSink {
 public:
  ByteSink() = default;
  ByteSink(const ByteSink&) = delete;
  ByteSink& operator=(const ByteSink&) = delete;
  virtual ~ByteSink() = default;

  virtual void put_at(uint64_t offset, ByteView bytes, std::string_view field) = 0;

  // After the last such call's bytes.
  void put(ByteView bytes, std::string_view field) {
    put_at(offset_, bytes, field);
    offset_ += bytes.size();
  }

 private:
  uint64_t offset_ = 0;
};

using Writing = std::function<void(ByteSink&)>;

Bytes write_to_memory(const Writing& write);

}  // namespace tensorvet
