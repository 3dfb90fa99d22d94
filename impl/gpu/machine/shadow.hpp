#pragma once

#include <array>
#include <bit>
#include <cstdlib>
#include <memory>
#include <span>

#include "gpu/machine/ordering.hpp"

namespace tensorvet::cuda_host {

// The recent past of a few bytes.
struct Cell {
  Access write;

  // Reads and atomic updates, of which any number may be concurrent. Keeping two can miss a race.
  std::array<Access, 2> others;
};

// The cells of one region. They are as wide as its narrowest access has been.
class Shadow {
 public:
  std::span<Cell> cells(size_t offset, size_t size, size_t region_size) {
    const int shift = std::countr_zero(offset | size | kWidestCell);
    if (shift < shift_) split(shift, region_size);
    return {cells_.get() + (offset >> shift_), size >> shift_};
  }

  // The first byte in [begin, end) that has never been written, or `end`.
  size_t first_unwritten(size_t begin, size_t end) const;

 private:
  static constexpr size_t kWidestCell = 16;

  void split(int shift, size_t region_size);

  int shift_ = std::bit_width(kWidestCell);
  // From calloc, so that the untouched part of a large workspace takes no memory.
  std::unique_ptr<Cell[], void (*)(void*)> cells_{nullptr, std::free};
};

}  // namespace tensorvet::cuda_host
