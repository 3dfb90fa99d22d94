#pragma once

#include "state/mxnet/executor/memory_plan.hpp"

namespace tensorvet {

// It is given a host's copy of the array.
using MonitorCallback = std::function<void(const std::string& name, const Tensor& array)>;

struct MonitorSettings {
  MonitorCallback callback;
  bool monitors_all = false;
};

// A program with its memory.
class LoadedProgram {
 public:
  LoadedProgram(BoundGraph& bound, bool is_training, bool plans_memory, Workspace& workspace);

  const Program& program() const { return program_; }
  const MemoryPlan& plan() const { return plan_; }
  const std::vector<std::shared_ptr<Storage>>& blocks() const { return blocks_; }

  // The outputs whose head gradients the backward pass reads.
  std::vector<size_t> needed_heads() const;

  void forward(uint64_t seed, const MonitorSettings& monitor) const;

  // `heads` has those, on the host and of the right types.
  void backward(const std::map<size_t, Tensor>& heads, const MonitorSettings& monitor) const;

 private:
  struct Pass {
    uint64_t seed;
    const std::map<size_t, Tensor>& heads;
    const MonitorSettings& monitor;
  };

  void run(size_t begin, size_t end, const Pass& pass) const;
  void run(const Instruction& step, const Pass& pass) const;
  void call(const Instruction& step) const;
  void work_on_host(const Instruction& step, uint64_t seed) const;

  const ProgramBuffer& buffer_of(size_t value) const;
  Tensor tensor_of(size_t value) const;
  Tensor read(size_t value) const;
  void write(size_t value, const Tensor& host) const;

  std::shared_ptr<const SymbolGraph> graph_;
  Program program_;
  MemoryPlan plan_;
  std::vector<std::shared_ptr<Storage>> blocks_;
  std::vector<std::shared_ptr<Storage>> storages_;  // Of each buffer that is used.
  std::vector<uint64_t> keys_;                      // Of each node's random stream.
};

}  // namespace tensorvet
