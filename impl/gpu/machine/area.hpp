#pragma once

#include "gpu/machine/execution.hpp"

namespace tensorvet::gpu {

// The allocation, variable or part of a frame that an address is in, or has strayed from.
struct Area {
  uint64_t address = 0;
  uint64_t size = 0;  // Zero if the thread may touch none of it.
  std::byte* bytes = nullptr;
  size_t lane_stride = 0;

  Shadow* shadow = nullptr;  // Null where no other thread can write.
  uint64_t shadow_offset = 0;
  Stamp oldest_write;  // An older one has not written it.

  Region* region = nullptr;
  const SharedVariable* variable = nullptr;
  std::string_view name;  // Of any other.

  bool holds(uint64_t first, uint64_t count) const {
    return first - address < size && count <= size - (first - address);
  }
  std::byte* bytes_at(uint64_t offset, int lane) const {
    return bytes + offset + lane_stride * lane;
  }
};

// The address is generic.
Area area_near(Execution& execution, Warp& warp, const Strand& strand, uint64_t address);

// One lane's access.
struct Touch {
  Execution& execution;
  const Warp& warp;
  const Strand& strand;
  const Area& area;
  int lane;
  uint64_t address;
  uint32_t bytes;

  void report_stray() const;  // It is out of bounds, misaligned, or a write to what is only read.
  void report(Race race) const;
  void note_unwritten() const;
};

// "bytes 4 to 7 of x", and of an operand, the element.
std::string bytes_text(const Region& region, uint64_t address, uint64_t count);

// "the copy at main.cu:9 writes there on another stream"
std::string other_task_text(const Machine::State& machine, Stamp access);

}  // namespace tensorvet::gpu
