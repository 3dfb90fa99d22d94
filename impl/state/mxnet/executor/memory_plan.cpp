#include "state/mxnet/executor/memory_plan.hpp"

#include <algorithm>

namespace tensorvet {
namespace {

constexpr size_t kForever = SIZE_MAX;

// A block may hold any dtype, and is never empty.
int64_t block_size(int64_t bytes) { return std::max<int64_t>((bytes + 7) / 8, 1) * 8; }

class Planner {
 public:
  Planner(const Program& program, bool reuses)
      : program_(program), last_use_(program.buffers.size(), kForever) {
    plan_.block_of.resize(program.buffers.size(), MemoryPlan::kNoBlock);
    if (reuses) find_last_uses();
  }

  MemoryPlan run() && {
    for (size_t at = 0; at < program_.instructions.size(); ++at) {
      const Instruction& step = program_.instructions[at];
      for (const size_t output : step.outputs) {
        const size_t buffer = buffer_of(output);
        if (!program_.buffers[buffer].is_temporary()) continue;
        const std::optional<size_t> victim = overwritable_input(at, output);
        if (victim) last_use_[*victim] = kForever;  // Its block now goes with the output.
        plan_.block_of[buffer] =
            victim ? plan_.block_of[*victim] : take_block(program_.buffers[buffer]);
      }
      for (const auto* values : {&step.inputs, &step.outputs}) {
        for (const size_t value : *values) release_if_dead(at, value);
      }
    }
    return std::move(plan_);
  }

 private:
  size_t buffer_of(size_t value) const { return program_.values[value].buffer; }

  void find_last_uses() {
    std::vector<size_t> births(last_use_.size());
    for (size_t at = 0; at < program_.instructions.size(); ++at) {
      const Instruction& step = program_.instructions[at];
      for (const size_t output : step.outputs)
        births[buffer_of(output)] = last_use_[buffer_of(output)] = at;
      for (const size_t input : step.inputs) {
        if (input == 0) continue;
        const size_t begin = program_.backward_begin;
        last_use_[buffer_of(input)] =
            births[buffer_of(input)] < begin && at >= begin ? kForever : at;
      }
    }
  }

  bool dies_at(size_t at, size_t value) const {
    return value != 0 && program_.buffers[buffer_of(value)].is_temporary() &&
           last_use_[buffer_of(value)] == at;
  }

  // Every operand in that buffer must be laid out as the output is.
  std::optional<size_t> overwritable_input(size_t at, size_t output) const {
    const Instruction& step = program_.instructions[at];
    if (step.op == nullptr || !step.op->elementwise) return std::nullopt;
    const ProgramValue& result = program_.values[output];
    for (const size_t input : step.inputs) {
      const auto is_safe = [&](size_t other) {
        const ProgramValue& value = program_.values[other];
        return other == 0 || value.buffer != buffer_of(input) ||
               (value.dtype == result.dtype && value.dims == result.dims);
      };
      if (dies_at(at, input) && std::ranges::all_of(step.inputs, is_safe)) return buffer_of(input);
    }
    return std::nullopt;
  }

  // The smallest free one that is large enough, or else the largest, which grows.
  size_t take_block(const ProgramBuffer& buffer) {
    const int64_t bytes = block_size(buffer.bytes);
    std::multimap<int64_t, size_t>& available = free_[buffer.context];
    if (available.empty()) {
      plan_.blocks.push_back({buffer.context, bytes});
      return plan_.blocks.size() - 1;
    }
    auto found = available.lower_bound(bytes);
    if (found == available.end()) --found;
    const size_t block = found->second;
    plan_.blocks[block].bytes = std::max(found->first, bytes);
    available.erase(found);
    return block;
  }

  void release_if_dead(size_t at, size_t value) {
    if (!dies_at(at, value)) return;
    last_use_[buffer_of(value)] = kForever;
    const size_t block = plan_.block_of[buffer_of(value)];
    free_[plan_.blocks[block].context].emplace(plan_.blocks[block].bytes, block);
  }

  const Program& program_;
  std::vector<size_t> last_use_;  // For each buffer, the instruction after which its block is free.
  std::map<Context, std::multimap<int64_t, size_t>> free_;
  MemoryPlan plan_;
};

}  // namespace

int64_t MemoryPlan::total_bytes() const {
  int64_t total = 0;
  for (const Block& block : blocks) total += block.bytes;
  return total;
}

MemoryPlan plan_memory(const Program& program, bool reuses) {
  return Planner(program, reuses).run();
}

std::vector<std::shared_ptr<Storage>> Workspace::lend(const MemoryPlan& plan) {
  std::erase_if(lent_, [](const auto& entry) { return entry.second.expired(); });
  std::map<Context, std::multimap<size_t, std::shared_ptr<Storage>>> available;
  for (const auto& [context, weak] : lent_) {
    const std::shared_ptr<Storage> storage = weak.lock();
    available[context].emplace(storage->size(), storage);
  }
  std::vector<std::shared_ptr<Storage>> storages;
  for (const auto& [context, bytes] : plan.blocks) {
    auto& sizes = available[context];
    if (const auto found = sizes.lower_bound(bytes); found != sizes.end()) {
      storages.push_back(found->second);
      sizes.erase(found);
    } else {
      lent_.emplace_back(context, storages.emplace_back(context.device->allocate(bytes)));
    }
  }
  return storages;
}

}  // namespace tensorvet
