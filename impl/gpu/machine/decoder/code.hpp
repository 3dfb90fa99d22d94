#pragma once

#include <array>
#include <string>
#include <vector>

#include "gpu/arithmetic/arithmetic.hpp"
#include "gpu/machine/decoder/site.hpp"

// A function, decoded into operations that each act for a whole warp.

namespace tensorvet::gpu {

// Generic addresses of what is not global memory. No process has memory of its own there.
inline constexpr uint64_t kSharedWindow = 0xffff'8001'0000'0000;
inline constexpr uint64_t kLocalWindow = 0xffff'8002'0000'0000;
inline constexpr uint64_t kParameterWindow = 0xffff'8003'0000'0000;
inline constexpr uint64_t kCodeWindow = 0xffff'8004'0000'0000;

// In a window, each shared variable and each part of a frame has a stretch of this many bits to
// itself, so that an access past one never lands in another. The low bits are its true offset.
inline constexpr int kStretchBits = 20;

enum class Space : uint8_t { generic, global, shared, local, parameter };

enum class Special : uint8_t {
  thread_index,  // These four take an axis.
  block_size,
  block_index,
  grid_size,
  lane_number,
  warp_number,
  multiprocessor,
  multiprocessors,
  lanes_equal,
  lanes_below,
  lanes_up_to,
  lanes_from,
  lanes_above,
  active_lanes,
  clock,  // These two take a shift.
  grid_workspace,
  dynamic_shared_bytes,
  total_shared_bytes,
  shared_variable,  // Takes its number.
  local_address,    // Takes an offset in the frame's stretches.
};

enum class AtomicForm : uint8_t { compute, exchange, compare_and_swap, increment, decrement };

enum class Collective : uint8_t {
  shuffle_up,
  shuffle_down,
  shuffle_butterfly,
  shuffle_index,
  vote_all,
  vote_any,
  vote_uniform,
  ballot,
  match_any,
  match_all,
  reduce_add,
  reduce_min,
  reduce_max,
  reduce_and,
  reduce_or,
  reduce_xor,
  elect,
  synchronize,
};

enum class BarrierForm : uint8_t { wait, arrive, count, all, any };

struct Op {
  // The comments give the operands, with the results first.
  enum class Kind : uint8_t {
    compute,     // As Arithmetic has them.
    enter,       // Begins basic block `target`, which has `offset` operations.
    load,        // values... | address
    store,       // | address, values...
    atomic,      // new, old | value, address, other value. `form` is an AtomicForm.
    parameter,   // value |. The kernel's, at `offset`.
    special,     // value |. `form` is a Special, and `offset` its argument.
    fence,       //
    sleep,       //
    barrier,     // result | number, threads, predicate. `form` is a BarrierForm.
    collective,  // value, predicate | members, a, b, c. `form` is a Collective.
    branch,      // To operation `target`.
    select,      // | index. To one of table `target`.
    call,        // | address. Call `target`.
    leave,       // The function.
    exit,        // The thread.
    trap,        //
    refuse,      // For reason `target`.
  };
  enum class Guard : uint8_t { none, when, unless };

  Kind kind = Kind::compute;
  Guard guard = Guard::none;
  uint8_t results = 0;
  uint8_t count = 0;  // Of all operands.
  uint32_t mode = 0;
  Arithmetic::Run run = nullptr;
  std::array<Slot, 10> operands{};
  Slot predicate = 0;

  uint8_t form = 0;
  ptx::Type type;
  Space space = Space::generic;
  Scope scope = Scope::none;
  bool has_a_wide_address = true;
  bool acquires = false;
  bool releases = false;
  bool is_aligned = false;  // Of a barrier: every thread must reach this very one.
  uint32_t site = 0;
  uint32_t target = 0;
  uint32_t location = 0;
  int64_t offset = 0;

  bool ends_a_block() const { return kind >= Kind::branch && kind != Kind::call; }
};

// Bytes of a frame's local memory.
struct Extent {
  uint32_t offset = 0;
  uint32_t bytes = 0;
};

struct Call {
  std::string_view name;  // Empty if the callee is at an address.
  std::vector<Extent> arguments;
  std::vector<Extent> results;
};

struct Code {
  std::vector<Op> ops;
  std::vector<Site> sites;
  std::vector<Call> calls;
  std::vector<std::vector<uint32_t>> tables;
  std::vector<std::string> refusals;
  std::vector<uint32_t> shared_variables;  // The numbers of those that it names.
  std::vector<std::string> places;         // By location.
  std::vector<uint32_t> block_starts;

  std::vector<uint64_t> constants;  // The bank.
  uint32_t register_bytes = 0;
  bool has_unset_registers = false;  // Some path reads one before it writes it.

  // A thread's local memory in a frame: its variables, then parameters of its own and of its calls.
  uint32_t variable_bytes = 0;
  uint32_t local_bytes = 0;
  std::vector<Extent> results;
  std::vector<Extent> parameters;  // Of a kernel, in the launch's bytes.
};

}  // namespace tensorvet::gpu
