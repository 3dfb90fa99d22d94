#pragma once

#include "case/state_step.hpp"
#include "state/optimizers/checkpoint.hpp"

// Objects that are held to their own uninterrupted run. A backend brings its own, and these are the
// reference's. docs/resuming.md has their steps.

namespace tensorvet {

// Stands among a loader's batches, each of which is a line of text.
inline constexpr std::string_view kEndOfAnEpoch = "the end of an epoch";

struct Trainer {
  Updater updater;
  Weights weights;  // Their keys count from 0.
};

// Gives the records 0, 1, ... in another order in each epoch.
struct Loader {
  struct Position {
    uint64_t epoch = 0;
    int64_t record = 0;
  };

  int64_t records;
  int64_t batch_size;
  Position position;

  std::string next_batch();
};

using Resumable = std::variant<Trainer, Loader>;

std::span<const StateStep> object_steps();

}  // namespace tensorvet
