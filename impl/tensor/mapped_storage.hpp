#pragma once

#include <memory>

#include "base/bytes.hpp"
#include "tensor/tensor.hpp"

// A model's weights stay in a file, which the harness and its worker each map. They are then never
// sent, and take memory only while they are used.

namespace tensorvet {

struct FilePlace {
  Bytes path;          // It need not be UTF-8.
  int64_t offset = 0;  // A multiple of the page size.
  int64_t size = 0;

  TV_FIELDS(path, offset, size)
};

// Writes to it do not reach the file.
std::shared_ptr<Storage> map_storage(const FilePlace& place);

// Zeroed memory that a worker can map, for an input that is too large to be copied to it.
std::shared_ptr<Storage> shared_storage(int64_t size);

// Null unless it came from one of those two.
const FilePlace* place_of(const std::shared_ptr<Storage>& storage);

// Gives back the memory of a mapped storage, until it is next read.
void release_pages(const std::shared_ptr<Storage>& storage);

}  // namespace tensorvet
