#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/bytes.hpp"

namespace tensorvet::gpu {

// Memory that is made a page at a time, when it is touched. It starts as a pattern, repeated.
class SparseBytes {
 public:
  static constexpr uint64_t kPageBytes = 4096;

  // Throws Error if there are not so many addresses.
  SparseBytes(uint64_t size, ByteView pattern);
  SparseBytes(const SparseBytes&) = delete;
  SparseBytes& operator=(const SparseBytes&) = delete;
  ~SparseBytes();

  std::byte* data() const { return data_; }
  uint64_t held_bytes() const { return made_pages_ * kPageBytes; }
  uint64_t reach() const { return reach_; }  // The end of the last byte that was ever touched.

  // Gives the number of pages that are new.
  uint64_t make(uint64_t offset, uint64_t count);

  // Every page goes back to the pattern.
  void drop();

 private:
  std::byte* data_;
  Bytes pattern_;
  std::vector<bool> is_made_;
  uint64_t made_pages_ = 0;
  uint64_t reach_ = 0;
};

}  // namespace tensorvet::gpu
