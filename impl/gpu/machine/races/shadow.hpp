#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <utility>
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

// In place of a write: a block that did not run may have written there.
inline constexpr Stamp kUnknownWrite{2};

// The cells of a stretch of memory. A page has one cell until it is touched in parts, and then one
// for each access of the narrowest width that it has seen. Pages are made a few hundred at a time.
class Shadow {
 public:
  static constexpr int kPageBits = 12;
  static constexpr uint64_t kPageBytes = uint64_t{1} << kPageBits;

  struct Page {
    int cell_bits = kPageBits;
    Cell whole;
    std::vector<Cell> parts;

    std::span<Cell> cells() { return parts.empty() ? std::span(&whole, 1) : parts; }
  };

  Shadow() = default;
  explicit Shadow(uint64_t size)
      : size_(size), chapters_((size + kChapterBytes - 1) / kChapterBytes) {}

  uint64_t held_bytes() const { return held_bytes_; }

  // What the pages that have not been made would hold.
  Cell blank;

  // The page at this offset, with cells of at most 2^bits bytes.
  Page& page(uint64_t offset, int bits) {
    std::vector<Page>& chapter = chapters_[offset / kChapterBytes];
    if (chapter.empty()) [[unlikely]]
      open_chapter(offset);
    Page& found = chapter[offset % kChapterBytes >> kPageBits];
    if (found.cell_bits > bits) split(found, offset, bits);
    return found;
  }

  // Visits the cells of any range, and the offset of each, for as long as `visit` returns true.
  template <class Visit>
  void for_each_cell(uint64_t offset, uint64_t count, Visit visit) {
    for (const uint64_t end = offset + count; offset < end;) {
      const uint64_t stop = std::min(end, (offset | (kPageBytes - 1)) + 1);
      Page& found =
          page(offset, std::countr_zero(offset | (stop == size_ ? 0 : stop) | kPageBytes));
      for (; offset < stop; offset += uint64_t{1} << found.cell_bits) {
        if (!visit(found.cells()[offset % kPageBytes >> found.cell_bits], offset)) return;
      }
    }
  }

  // Visits each cell that has been made, with its offset and its bytes.
  template <class Visit>
  void for_each_made_cell(Visit visit) {
    for (size_t chapter = 0; chapter < chapters_.size(); ++chapter) {
      uint64_t offset = chapter * kChapterBytes;
      for (Page& each : chapters_[chapter]) {
        const uint64_t bytes = uint64_t{1} << each.cell_bits;
        for (Cell& cell : each.cells()) visit(cell, std::exchange(offset, offset + bytes), bytes);
      }
    }
  }

 private:
  static constexpr uint64_t kChapterBytes = 256 * kPageBytes;

  void open_chapter(uint64_t offset);
  void split(Page& page, uint64_t offset, int bits);

  uint64_t size_ = 0;
  uint64_t held_bytes_ = 0;
  std::vector<std::vector<Page>> chapters_;
};

}  // namespace tensorvet::gpu
