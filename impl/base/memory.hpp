#pragma once

#include <cstddef>
#include <vector>

// Filling fresh memory is mostly page faults. These make fewer of them.

namespace tensorvet {

// Left to itself, glibc gives each large case fresh pages, and those take a fifth of a run's time.
void keep_freed_memory();

// For memory that has not been touched yet. Small blocks are left as they are.
void prefer_huge_pages(void* data, size_t size);

// As resize, for a vector that may be large. What it held may be lost.
template <class T>
void make_room(std::vector<T>& items, size_t size) {
  if (size > items.capacity()) {
    items = std::vector<T>();
    items.reserve(size);
    prefer_huge_pages(items.data(), size * sizeof(T));
  }
  items.resize(size);
}

}  // namespace tensorvet
