#pragma once

#include "gpu/machine/machine.hpp"
#include "gpu/machine/reporter.hpp"
#include "gpu/machine/warp.hpp"

namespace tensorvet::gpu {

// What outlasts a launch.
struct Machine::State {
  Memory memory;
  Linker linker{memory};
  Timeline timeline;
  Ordering ordering{timeline};
  Reporter reporter;
  Session session;

  Share share;
  InexactInstructions inexact;  // That have run in this session.
  std::unordered_set<const InexactInstructions*> inexact_blocks;
  uint64_t session_steps = 0;

  uint64_t covered_blocks = 0;
  uint64_t nanoseconds = 0;  // What a kernel's clock reads, less the steps of its own launch.
  std::function<std::string()> last_launch_text;

  // Kept so that a small launch allocates nothing.
  std::deque<Frame> frames;
  std::vector<Frame*> spare_frames;
  std::deque<Cluster> clusters;
  std::vector<uint32_t> shared_addresses;  // By number, in the running launch.

  void spare_every_frame() {
    spare_frames.clear();
    for (Frame& frame : frames) spare_frames.push_back(&frame);
  }
};

// One launch, as its threads see it.
struct Execution {
  struct Overwritten {
    Stamp write;
    uint64_t older_value;
  };

  Machine::State& machine;
  const Launch& launch;
  const Kernel& kernel;
  Random random;
  bool interleaves = false;  // Blocks take turns at atomics, and relaxed reads may be stale.
  bool reverses_lanes = false;
  uint64_t workspace = 0;  // Of a cooperative grid.
  std::array<std::vector<uint32_t>, 3> thread_indices;

  uint64_t steps = 0;
  uint64_t changes = 0;      // To memory, or to the threads that are alive.
  uint64_t idle_rounds = 0;  // Of every block, since the last change.
  bool has_polled = false;   // In this round, as is the next.
  bool is_busy = false;      // A thread has done more than wait for its own cluster.
  bool polls_the_host = false;
  bool has_seen_an_overflow = false;  // Of a float16 accumulator.

  std::array<Region*, 64> last_regions{};                 // By site.
  std::unordered_map<uint64_t, Overwritten> overwritten;  // By address, until it is next read.

  // "at sum.cu:7, thread 3 of block 0"
  std::string who(const Warp& warp, const std::string& place, int lane) const;
  std::string who(const Warp& warp, const Strand& strand, int lane) const {
    return who(warp, strand.place(), lane);
  }

  Frame& open_frame(Routine& routine, LaneMask lanes);
};

// Thrown to give up the running blocks, which need what a block that did not run would have
// written.
struct Abandon {};

// Each of these may throw Stop. A strand that is passed has the lanes that execute its operation.

// scheduling/grid.cpp: runs every block, or a sample of them.
void run_grid(Execution& execution);
void interrupt_grid();

// interpreter.cpp: runs the warp until no strand of it is ready.
void run_warp(Execution& execution, Warp& warp);

// The rest are in instructions/.

// access.cpp
void load(Execution& execution, Warp& warp, const Strand& strand);
void store(Execution& execution, Warp& warp, const Strand& strand);
void update(Execution& execution, Warp& warp, const Strand& strand);

// collectives.cpp: true if the strand can go straight on. Otherwise the warp has it, waiting.
bool join_collective(Execution& execution, Warp& warp, const Strand& strand);
void finish_collectives(Execution& execution, Warp& warp);

// barriers.cpp: the warp has the strand afterwards.
void reach_barrier(Execution& execution, Warp& warp, const Strand& strand);
void finish_barriers(Execution& execution, Warp& warp);  // After some of its lanes have exited.

// clusters.cpp: false if the strand must try again.
bool use_cluster_barrier(Execution& execution, Warp& warp, const Strand& strand);
void leave_cluster(Execution& execution, Warp& warp, LaneMask lanes);  // They have exited.
void check_visits(Execution& execution, Block& block);                 // It has finished.

// matrices.cpp: the strand is the whole warp.
void use_matrices(Execution& execution, Warp& warp, const Strand& strand);
void follow_accumulator(Execution& execution, Warp& warp, const Strand& strand);

// copies.cpp
void start_copy(Execution& execution, Warp& warp, const Strand& strand);

// flights.cpp and mbarriers.cpp: false if the strand must try again.
bool use_group(Execution& execution, Warp& warp, const Strand& strand);
bool use_mbarrier(Execution& execution, Warp& warp, const Strand& strand);
void land_the_rest(Execution& execution, Block& block);  // It has finished.

// services.cpp: calls printf, malloc or the like. False if there is none of that name.
bool call_service(Execution& execution, Warp& warp, const Strand& strand, const Call& call);

}  // namespace tensorvet::gpu
