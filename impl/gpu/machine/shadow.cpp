#include "gpu/machine/shadow.hpp"

#include "base/error.hpp"

namespace tensorvet::cuda_host {

void Shadow::split(int shift, size_t region_size) {
  const size_t count = (region_size >> shift) + 1;
  decltype(cells_) narrower(static_cast<Cell*>(std::calloc(count, sizeof(Cell))), std::free);
  TV_ASSERT(narrower != nullptr);
  for (size_t i = 0; i < count && cells_ != nullptr; ++i) {
    const Cell& wide = cells_[i >> (shift_ - shift)];
    if (wide.write.time + wide.others[0].time + wide.others[1].time != 0) narrower[i] = wide;
  }
  cells_ = std::move(narrower);
  shift_ = shift;
}

size_t Shadow::first_unwritten(size_t begin, size_t end) const {
  if (cells_ == nullptr) return begin;
  for (size_t at = begin; at < end; at = ((at >> shift_) + 1) << shift_) {
    if (cells_[at >> shift_].write.time == 0) return at;
  }
  return end;
}

}  // namespace tensorvet::cuda_host
