#include "backends/cuda_host/shadow.hpp"

namespace tensorvet::cuda_host {

void Shadow::split(int shift, size_t region_size) {
  std::vector<Cell> narrower((region_size >> shift) + 1);
  for (size_t i = 0; i < narrower.size() && !cells_.empty(); ++i)
    narrower[i] = cells_[i >> (shift_ - shift)];
  cells_ = std::move(narrower);
  shift_ = shift;
}

size_t Shadow::first_unwritten(size_t begin, size_t end) const {
  if (cells_.empty()) return begin;
  for (size_t at = begin; at < end; at = ((at >> shift_) + 1) << shift_) {
    if (cells_[at >> shift_].write.time == 0) return at;
  }
  return end;
}

}  // namespace tensorvet::cuda_host
