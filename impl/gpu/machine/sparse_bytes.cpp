#include "gpu/machine/sparse_bytes.hpp"

#include <sys/mman.h>

#include <cstring>

#include "base/files.hpp"

namespace tensorvet::gpu {

SparseBytes::SparseBytes(uint64_t size, ByteView pattern)
    : pattern_(pattern.begin(), pattern.end()), is_made_(size / kPageBytes + 1) {
  void* const mapped = mmap(nullptr, is_made_.size() * kPageBytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED)
    fail("cannot reserve {}: {}", counted(size, "byte"), system_error_text());
  madvise(mapped, is_made_.size() * kPageBytes, MADV_NOHUGEPAGE);
  data_ = static_cast<std::byte*>(mapped);
  while (pattern_.size() < kPageBytes)
    pattern_.insert(pattern_.end(), pattern.begin(), pattern.end());
}

SparseBytes::~SparseBytes() { munmap(data_, is_made_.size() * kPageBytes); }

uint64_t SparseBytes::make(uint64_t offset, uint64_t count) {
  const uint64_t before = made_pages_;
  reach_ = std::max(reach_, offset + count);
  for (uint64_t page = offset / kPageBytes; page * kPageBytes < offset + count; ++page) {
    if (is_made_[page]) continue;
    is_made_[page] = true;
    ++made_pages_;
    const uint64_t phase = page * kPageBytes % pattern_.size();
    const uint64_t first = std::min(kPageBytes, pattern_.size() - phase);
    std::memcpy(data_ + page * kPageBytes, &pattern_[phase], first);
    std::memcpy(data_ + page * kPageBytes + first, pattern_.data(), kPageBytes - first);
  }
  return made_pages_ - before;
}

void SparseBytes::drop() {
  madvise(data_, is_made_.size() * kPageBytes, MADV_DONTNEED);
  is_made_.assign(is_made_.size(), false);
  made_pages_ = 0;
}

}  // namespace tensorvet::gpu
