#include "gpu/machine/races/shadow.hpp"

namespace tensorvet::gpu {

void Shadow::split(size_t index, int bits) {
  Page& page = pages_[index];
  const uint64_t bytes = std::min(kPageBytes, size_ - (index << kPageBits));
  const size_t count = ((bytes - 1) >> bits) + 1;
  std::vector<Cell> parts;
  parts.reserve(count);
  for (size_t i = 0; i < count; ++i) parts.push_back(page.cells()[i >> (page.cell_bits - bits)]);
  page.parts = std::move(parts);
  page.cell_bits = bits;
}

}  // namespace tensorvet::gpu
