#pragma once

#include <array>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "gpu/arithmetic/arithmetic.hpp"
#include "gpu/arithmetic/matrices/fragment.hpp"
#include "gpu/arithmetic/matrices/product.hpp"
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

// A shared address has zero from this bit up, or else one more than the rank of another block.
inline constexpr int kRankShift = 27;

inline constexpr int kWarpsOfAGroup = 4;  // They execute a wgmma together.

enum class Space : uint8_t { generic, global, shared, local, parameter };

// What makes an address in that space generic.
inline uint64_t window_of(Space space) {
  return space == Space::shared ? kSharedWindow : space == Space::local ? kLocalWindow : 0;
}

enum class Special : uint8_t {
  thread_index,  // These eight take an axis.
  block_size,
  block_index,
  grid_size,
  index_in_cluster,
  cluster_size,
  cluster_index,
  clusters,
  rank_in_cluster,
  blocks_in_cluster,
  is_in_a_cluster,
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

enum class MbarrierForm : uint8_t {
  initialize,
  invalidate,
  expect,
  complete,
  arrive,
  arrive_and_drop,
  track_copies,             // The arrival that they make is added to the count.
  track_copies_and_arrive,  // It was counted from the start.
  test_state,
  test_parity,
};

// Each kind of asynchronous operation has groups of its own.
enum class GroupKind : uint8_t { copies, bulk_copies, products };
enum class GroupForm : uint8_t { commit, wait, wait_for_reads };

// What an instruction does to a register that a wgmma may still be writing.
enum class AccumulatorForm : uint8_t { use, move, replace };

// An instruction that a whole warp executes on matrices. The comments give the operands.
struct MatrixOp {
  enum class Form : uint8_t {
    multiply,        // d... | a..., b..., c...
    group_multiply,  // d... | b's descriptor, whether to add d, a... or its descriptor, d...
    load_fragment,   // d... | address, stride
    store_fragment,  // | address, stride, d...
    load_rows,       // d... | address
    store_rows,      // | address, d...
    move,            // d | a
  };

  Form form = Form::multiply;
  matrices::Product product;
  matrices::Fragment a;
  matrices::Fragment b;
  matrices::Fragment c;
  matrices::Fragment d;
  int element_bits = 16;
  bool transposes = false;  // What is loaded or stored, or of a wgmma, B.
  bool transposes_a = false;
  bool a_is_shared = false;
  std::vector<uint32_t> accumulators;  // Of a wgmma, by their numbers in the PTX.
};

// An asynchronous copy. The comments give the operands that follow its target and its source.
struct CopyOp {
  enum class Form : uint8_t {
    small,      // bytes to read
    bulk,       // mbarrier, blocks, bytes
    tensor,     // mbarrier, blocks, coordinates... The global side is the tensor map's address.
    registers,  // mbarrier, blocks, values... It has no source.
  };

  Form form = Form::small;
  Space from = Space::global;
  Space to = Space::shared;
  uint32_t bytes = 0;  // Of a small copy, or of one value.
  bool is_multicast = false;
  std::string reduction;   // As in "add", if it combines with what is there.
  std::string type;        // Of that, unless a tensor map gives it.
  uint32_t read_site = 0;  // Both are places in `Code::site_numbers`.
  uint32_t write_site = 0;
};

struct Op {
  // The comments give the operands, with the results first.
  enum class Kind : uint8_t {
    compute,     // As Arithmetic has them.
    enter,       // Begins basic block `target`, of `offset` operations and notable ones `mode`.
    load,        // values... | address
    store,       // | address, values...
    atomic,      // new, old | value, address, other value. `form` is an AtomicForm.
    parameter,   // value |. The kernel's, at `offset`.
    special,     // value |. `form` is a Special, and `offset` its argument.
    fence,       //
    sleep,       //
    barrier,     // result | number, threads, predicate. `form` is a BarrierForm.
    collective,  // value, predicate | members, a, b, c. `form` is a Collective.
    matrix,      // Matrix operation `target`.
    copy,        // Copy `target`.
    group,       // `form` is a GroupForm, `target` a GroupKind, and `offset` the groups to leave.
    mbarrier,    // result | address, count or state, bytes. `form` is an MbarrierForm.
    cluster_barrier,  // `form` is a BarrierForm.
    proxy_fence,      //
    dependency,       // It waits for earlier grids if it `acquires`, or else lets later ones start.
    accumulator,      // `form` is an AccumulatorForm, of register `target`, from register `mode`.
    branch,           // To operation `target`.
    select,           // | index. To one of table `target`.
    call,             // | address. Call `target`.
    leave,            // The function.
    exit,             // The thread.
    trap,             //
    refuse,           // For reason `target`.
  };
  enum class Guard : uint8_t { none, when, unless };

  Kind kind = Kind::compute;
  Guard guard = Guard::none;
  uint16_t results = 0;
  uint16_t count = 0;  // Of all operands.
  uint32_t mode = 0;
  Arithmetic::Run run = nullptr;
  std::array<Slot, 10> operands{};  // If there are more, the first says where `Code` has them.
  Slot predicate = 0;

  uint8_t form = 0;
  ptx::Type type;
  Space space = Space::generic;
  Scope scope = Scope::none;
  bool has_a_wide_address = true;
  bool acquires = false;
  bool releases = false;
  bool only_moves = false;       // From one register to another.
  bool compares = false;         // Two integers of `type`.
  bool uses_a_prefetch = false;  // Of a basic block.
  bool is_aligned = false;       // Of a barrier: every thread must reach this very one.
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

// The place of each instruction that is less exact than IEEE 754, by its opcode.
using InexactInstructions = std::map<std::string, std::string>;

struct Code {
  std::vector<Op> ops;
  std::vector<Slot> long_operand_lists;
  std::vector<Site> sites = {Site{}};
  std::vector<uint32_t> site_numbers;                // The linker's, for each of those.
  std::multimap<uint32_t, uint32_t> prefetch_users;  // By site, the basic blocks.
  std::vector<MatrixOp> matrix_ops;
  std::vector<CopyOp> copies;
  std::vector<InexactInstructions> inexact = {{}};  // Of each basic block that has any.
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

  std::span<const Slot> operands_of(const Op& op) const {
    return {
        op.count > op.operands.size() ? &long_operand_lists[op.operands[0]] : op.operands.data(),
        op.count};
  }
  std::span<Slot> operands_of(Op& op) {
    return {const_cast<Slot*>(std::as_const(*this).operands_of(op).data()), op.count};
  }
};

}  // namespace tensorvet::gpu
