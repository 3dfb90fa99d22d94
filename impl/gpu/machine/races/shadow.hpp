#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace tensorvet::gpu {

// One access: when it was made, by which thread of its block, and at which site. The time tells the
// block. Stamps are ordered as their times are, and zero is no access.
struct Stamp {
  static constexpr int kThreadBits = 10;
  static constexpr int kSiteBits = 16;
  static constexpr int kTimeShift = kThreadBits + kSiteBits;

  uint64_t bits = 0;

  static Stamp of(uint64_t time, uint32_t site = 0, uint32_t thread = 0) {
    return {time << kTimeShift | uint64_t{site} << kThreadBits | thread};
  }

  auto operator<=>(const Stamp&) const = default;
  uint64_t time() const { return bits >> kTimeShift; }
  uint32_t site() const { return bits >> kThreadBits & ((1U << kSiteBits) - 1); }
  uint32_t thread() const { return bits & ((1U << kThreadBits) - 1); }
};

// The history of a few bytes: the last write, and two reads that may yet race with another.
struct Cell {
  Stamp write;
  Stamp first_read;
  Stamp second_read;
};

// The cells of a stretch of memory. A page has one cell until it is touched in parts, and then one
// for each access of the narrowest width that it has seen.
class Shadow {
 public:
  static constexpr int kPageBits = 12;
  static constexpr uint64_t kPageBytes = uint64_t{1} << kPageBits;

  struct Page {
    int cell_bits = kPageBits;
    Cell whole;
    std::vector<Cell> parts;

    Cell* cells() { return parts.empty() ? &whole : parts.data(); }
  };

  Shadow() = default;
  explicit Shadow(uint64_t size) : size_(size), pages_((size + kPageBytes - 1) >> kPageBits) {}

  uint64_t size() const { return size_; }

  // The page at this offset, with cells of at most 2^bits bytes.
  Page& page(uint64_t offset, int bits) {
    Page& found = pages_[offset >> kPageBits];
    if (found.cell_bits > bits) split(offset >> kPageBits, bits);
    return found;
  }

  // Visits the cells of any range, and the offset of each.
  template <class Visit>
  void for_each_cell(uint64_t offset, uint64_t count, Visit visit) {
    for (const uint64_t end = offset + count; offset < end;) {
      const uint64_t stop = std::min(end, (offset | (kPageBytes - 1)) + 1);
      Page& found =
          page(offset, std::countr_zero(offset | (stop == size_ ? 0 : stop) | kPageBytes));
      for (; offset < stop; offset += uint64_t{1} << found.cell_bits)
        visit(found.cells()[offset % kPageBytes >> found.cell_bits], offset);
    }
  }

 private:
  void split(size_t index, int bits);

  uint64_t size_ = 0;
  std::vector<Page> pages_;
};

}  // namespace tensorvet::gpu
