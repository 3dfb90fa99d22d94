#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "gpu/machine/races/timeline.hpp"

namespace tensorvet::gpu {

class Kernel;

struct Dim3 {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;

  bool operator==(const Dim3&) const = default;
  uint64_t count() const { return uint64_t{x} * y * z; }
};

// Names a line of host code, as in "main.cu:12". It is called only for a fault, perhaps a later
// one.
using HostPlace = std::function<std::string()>;

inline std::string line_of(const HostPlace& place) { return place ? place() : "an unknown line"; }

// A launch that is within CUDA's limits.
struct Launch {
  Kernel* kernel = nullptr;
  Dim3 grid;
  Dim3 block;
  uint32_t dynamic_shared_bytes = 0;
  std::span<const std::byte> parameters;  // Laid out as the kernel says.
  uint32_t peers = 0;                     // A bit for each other device whose memory it may touch.
  uint32_t multiprocessors = 1;           // For %nsmid.
  // That a real GPU would run at once. More cannot wait for each other.
  uint64_t resident_blocks = 1;
  bool is_cooperative = false;
  std::optional<Dim3> cluster;  // Of blocks. It divides the grid.
  bool is_dependent = false;    // It may start when the kernel before it says so.
  int architecture = 80;        // Whose tensor cores it has.
  // Its author wrote a block as one program, as in Triton, and a compiler dealt that out to
  // threads.
  bool is_a_tile_program = false;
  HostPlace place;

  Dim3 cluster_size() const { return cluster.value_or(Dim3()); }
  Dim3 clusters() const {
    const Dim3 size = cluster_size();
    return {grid.x / size.x, grid.y / size.y, grid.z / size.z};
  }
};

}  // namespace tensorvet::gpu
