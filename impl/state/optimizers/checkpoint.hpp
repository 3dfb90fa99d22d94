#pragma once

#include <map>

#include "base/bytes.hpp"
#include "state/optimizers/updater.hpp"

// All that training needs to resume exactly, as a safetensors file. docs/optimizers.md describes
// it.

namespace tensorvet {

inline constexpr int kCheckpointFormat = 1;

using Weights = std::map<Key, Tensor>;

struct Checkpoint {
  Updater updater;
  Weights weights;
};

void write_checkpoint(ByteSink& out, const Updater& updater, const Weights& weights);
Checkpoint read_checkpoint(ByteReader& in);

}  // namespace tensorvet
