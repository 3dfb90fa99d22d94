#pragma once

#include "state/mxnet/executor/program.hpp"

namespace tensorvet {

// Which block of memory each temporary buffer of a program lies in.
struct MemoryPlan {
  static constexpr size_t kNoBlock = SIZE_MAX;

  struct Block {
    Context context;
    int64_t bytes;
  };

  std::vector<Block> blocks;
  std::vector<size_t> block_of;  // For each buffer.

  int64_t total_bytes() const;
};

// With `reuses`, a block is used again once nothing will read it, and an elementwise operator
// writes over an input that dies with it. What the backward pass reads of the forward pass stays,
// so that it can run twice. Without, each buffer has a block of its own.
MemoryPlan plan_memory(const Program& program, bool reuses);

// The blocks of an executor's programs, and of those that were reshaped from it. Only one program
// may run at a time, and each spoils what the others left.
class Workspace {
 public:
  // One storage for each block. Those that other programs hold are taken first.
  std::vector<std::shared_ptr<Storage>> lend(const MemoryPlan& plan);

  bool is_running = false;
  uint64_t forward_passes = 0;

 private:
  std::vector<std::pair<Context, std::weak_ptr<Storage>>> lent_;
};

}  // namespace tensorvet
