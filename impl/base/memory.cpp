#include "base/memory.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace tensorvet {

void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
}

void prefer_huge_pages(void* data, size_t size) {
  constexpr size_t kLeastWorthwhile = size_t{4} << 20;
  if (size < kLeastWorthwhile) return;
  const size_t into_page = reinterpret_cast<uintptr_t>(data) % getpagesize();
  madvise(static_cast<char*>(data) - into_page, size + into_page, MADV_HUGEPAGE);
}

}  // namespace tensorvet
