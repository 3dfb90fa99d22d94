#include "gpu/machine/scheduling/doubt.hpp"

#include <cstring>

namespace tensorvet::gpu {
namespace {

// Any eight bytes of the parameters may be a pointer.
std::unordered_set<const Region*> regions_given(Execution& execution) {
  std::unordered_set<const Region*> regions;
  const std::span<const std::byte> bytes = execution.launch.parameters;
  for (size_t i = 0; i + sizeof(uint64_t) <= bytes.size(); i += sizeof(uint64_t)) {
    uint64_t address = 0;
    std::memcpy(&address, &bytes[i], sizeof address);
    regions.insert(execution.machine.memory.near(address));
  }
  return regions;
}

}  // namespace

// A plain write by a block that ran stands, since another's would be a race. An atomic does not,
// and nor does a write that a fence may have handed on to another block.
void cast_doubt(Execution& execution, const std::unordered_set<uint64_t>& abandoned) {
  Machine::State& machine = execution.machine;
  const uint64_t begin = machine.timeline.task_begin();
  Stamp last;
  bool does_last_stand = false;
  const auto stands = [&](Stamp write) {
    if (write.time() < begin) return false;
    if (std::exchange(last.bits, write.bits) >> Stamp::kThreadBits ==
        write.bits >> Stamp::kThreadBits)
      return does_last_stand;
    const uint64_t block = machine.ordering.block_of(write);
    return does_last_stand = !machine.linker.sites()[write.site()].is_strong() &&
                             !abandoned.contains(block) && !machine.ordering.has_fenced(block);
  };

  const std::unordered_set<const Region*> given = regions_given(execution);
  bool is_seen_by_the_host = false;
  machine.memory.for_each_region([&](Region& region) {
    const bool is_reached =
        given.contains(&region) || region.last_writer >= begin || region.is_written_by_name;
    if (!is_reached || region.is_read_only()) return;
    is_seen_by_the_host = is_seen_by_the_host || region.is_seen_by_the_host();
    region.is_in_doubt = true;
    region.shadow.blank = {kUnknownWrite};
    region.shadow.for_each_made_cell([&](Cell& cell, uint64_t, uint64_t) {
      if (!stands(cell.write)) cell.write = kUnknownWrite;
    });
  });
  if (!is_seen_by_the_host) return;
  machine.reporter.give_up("a sample of its blocks wrote memory that the host may read");
  throw Stop{};
}

}  // namespace tensorvet::gpu
