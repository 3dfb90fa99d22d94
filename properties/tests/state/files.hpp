#pragma once

#include "properties/tests/support.hpp"
#include "state/arrays/array_file.hpp"
#include "state/optimizers/checkpoint.hpp"
#include "state/optimizers/scala_states.hpp"

// Files of state, in memory.

namespace tensorvet {

// In whichever format they have.
inline ArrayList recognized(ByteView bytes) {
  MemoryReader reader(bytes);
  return read_arrays(reader);
}

inline Bytes checkpoint_of(const Updater& updater, const Weights& weights = {}) {
  return write_to_memory([&](ByteSink& out) { write_checkpoint(out, updater, weights); });
}

inline Bytes scala_stream_of(const Updater& updater) {
  return write_to_memory([&](ByteSink& out) { write_scala_states(out, updater); });
}

}  // namespace tensorvet
