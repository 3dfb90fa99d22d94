#pragma once

#include "base/files.hpp"

namespace tensorvet {

// Objects that nvcc has built, in the user's cache folder. Any number of runs may use it at once.
// Where it cannot be written, nothing is kept.

// False if there is no such object.
bool fetch_cached_object(uint64_t key, const Path& to);

// Those that have gone unused for longest make room.
void cache_object(uint64_t key, const Path& object);

}  // namespace tensorvet
