#pragma once

#include <cmath>
#include <memory>

#include "gpu/machine/fault.hpp"
#include "gpu/machine/launch.hpp"
#include "gpu/machine/memory.hpp"
#include "gpu/machine/module.hpp"

namespace tensorvet::gpu {

// Executes PTX on the CPU, and checks each access. One thread uses it at a time.
class Machine {
 public:
  // How the work that follows is run.
  struct Session {
    FaultListener listener;  // Hears of each defect once in a session.
    uint64_t seed = 0;  // Picks the order of blocks and threads, and what unwritten memory holds.

    // A launch that takes longer is a hang if one block has had most of the time, and otherwise
    // unsupported. A deadlock, or a loop that repeats itself exactly, is a hang at once.
    double launch_seconds = HUGE_VAL;

    // Of a launch with more instructions than this, counted for whole warps, only a sample of the
    // blocks runs. What the others might have written is then unknown.
    uint64_t launch_steps = UINT64_MAX;

    // Its tensors are too large to hold. Every launch is a sample, and large allocations are
    // sparse.
    bool is_giant = false;

    // Without the history of global memory, which takes several times its size, a session gives
    // values and stray accesses. What it says of races and hangs then proves nothing.
    bool keeps_history = true;
  };

  // How much of the session's work has been done.
  struct Share {
    uint64_t blocks = 0;
    uint64_t blocks_run = 0;
    bool is_fair = true;  // No block has been given up halfway, and no write has been forgotten.
  };

  Machine();
  ~Machine();

  void begin(Session session);

  // Ends the launch that is running, if any, as a hang that says where it is. A signal's handler
  // may call it.
  static void interrupt();

  Memory& memory();

  // The module lasts as long as the machine. What it declares .extern is looked for in the device's
  // other modules. Throws Error if the PTX is malformed.
  Module& load(std::string ptx, ResourcesByKernel resources, int device);

  // What the host has waited for. All later work comes after it.
  Clock& host_clock();

  // False if a fault ended it early. A kernel's printf goes to the standard output.
  bool launch(const Launch& launch, Stream& stream);

  // Either side may be the host's own memory, which is not checked. False after a fault, such as a
  // range that leaves its region. A race with another stream counts only if the listener says so.
  bool copy(uint64_t to, uint64_t from, uint64_t size, Stream& stream, const HostPlace& place);
  bool fill(uint64_t to, uint8_t byte, uint64_t size, Stream& stream, const HostPlace& place);

  // For what the runtime finds. It returns what the listener does.
  bool report(const Fault& fault);

  // Where the first unwritten byte of a region's window lies in it, if there is one.
  static std::optional<uint64_t> first_unwritten(Region& region);

  // As in "after negate<<<1, 64>>> at neg.cu:12", or "and launches no kernel", of this session.
  std::string last_launch_text() const;
  const Share& share() const;

  // The place of each that has run in this session, by its opcode.
  const std::map<std::string, std::string>& inexact_instructions() const;

  // Of every module that has been loaded. It has changed only if the count has.
  LineCoverage coverage() const;
  uint64_t covered_blocks() const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace tensorvet::gpu
