#include <cstring>

#include "base/feedback.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "gpu/machine/execution.hpp"

namespace tensorvet::gpu {
namespace {

constexpr uint32_t kLoopsInATurn = 2048;
constexpr uint32_t kDeepestCall = 1024;

LaneMask lanes_where(const uint32_t* predicate) {
  static constexpr auto kBits = [] {
    std::array<LaneMask, kWarpSize> bits{};
    for (int lane = 0; lane < kWarpSize; ++lane) bits[lane] = LaneMask{1} << lane;
    return bits;
  }();
  LaneMask lanes = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) lanes |= -(predicate[lane] & 1) & kBits[lane];
  return lanes;
}

template <class Value>
void set_lanes(const Strand& strand, Value value_of) {
  const auto fill = [&]<class Word>(Word* result) {
    in_lane_order(strand.lanes, [&](int lane) { result[lane] = value_of(lane); });
  };
  strand.op->type.bytes == 8 ? fill(strand.operand<uint64_t>(0))
                             : fill(strand.operand<uint32_t>(0));
}

void read_parameter(const Execution& execution, const Strand& strand) {
  const ptx::Type type = strand.op->type;
  uint64_t value = 0;
  std::memcpy(&value, &execution.launch.parameters[strand.op->offset], type.bytes);
  const int spare = 64 - 8 * type.bytes;
  if (type.is_signed()) value = static_cast<int64_t>(value << spare) >> spare;
  set_lanes(strand, [=](int) { return value; });
}

void read_special(const Execution& execution, const Warp& warp, const Strand& strand) {
  const Launch& launch = execution.launch;
  const int64_t argument = strand.op->offset;
  const auto all = [&](uint64_t value) { set_lanes(strand, [=](int) { return value; }); };
  const auto along = [&](Dim3 size) { all(std::array{size.x, size.y, size.z}[argument]); };
  const auto shifted = [&](LaneMask flip, LaneMask bits) {
    set_lanes(strand, [=](int lane) { return flip ^ bits << lane; });
  };
  const Dim3 cluster = launch.cluster_size();
  using enum Special;
  switch (static_cast<Special>(strand.op->form)) {
    case thread_index: {
      const uint32_t* indices = &execution.thread_indices[argument][warp.thread_of(0)];
      return set_lanes(strand, [=](int each) { return indices[each]; });
    }
    case block_size: return along(launch.block);
    case block_index: return along(warp.block->index);
    case grid_size: return along(launch.grid);
    case index_in_cluster: return along(coordinates(warp.block->rank, cluster));
    case cluster_size: return along(cluster);
    case cluster_index: return along(coordinates(warp.block->cluster->index, launch.clusters()));
    case clusters: return along(launch.clusters());
    case rank_in_cluster: return all(warp.block->rank);
    case blocks_in_cluster: return all(cluster.count());
    case is_in_a_cluster: return all(launch.cluster.has_value());
    case lane_number: return set_lanes(strand, [](int each) { return each; });
    case warp_number: return all(warp.order.number);
    case multiprocessor: return all(warp.block->order.index % launch.multiprocessors);
    case multiprocessors: return all(launch.multiprocessors);
    case lanes_equal: return shifted(0, 1);
    case lanes_below: return shifted(kAllLanes, kAllLanes);
    case lanes_up_to: return shifted(kAllLanes, kAllLanes - 1);
    case lanes_from: return shifted(0, kAllLanes);
    case lanes_above: return shifted(0, kAllLanes - 1);
    case active_lanes: return all(strand.lanes);
    case clock:
      return all((execution.machine.nanoseconds + execution.steps * kWarpSize) >> argument);
    case grid_workspace: return all(execution.workspace >> argument);
    case dynamic_shared_bytes: return all(launch.dynamic_shared_bytes);
    case total_shared_bytes:
      return all(execution.kernel.facts.static_shared_bytes + launch.dynamic_shared_bytes);
    case shared_variable: return all(execution.machine.shared_addresses[argument]);
    case local_address: return all(((2 * strand.frame->depth + 1) << kStretchBits) + argument);
  }
}

// A short branch becomes a predicate, so a kernel's blocks alone would not show it.
template <class Integer>
void note_comparison(const Warp& warp, const Strand& strand) {
  const Op& op = *strand.op;
  const auto is_constant = [&](int i) { return (op.operands[i] & Banks::kConstant) != 0; };
  const int other = is_constant(op.results) ? op.results : op.results + 1;
  uint32_t site = mix(strand.frame->routine->key, &op - strand.frame->code().ops.data());
  // A loop that goes round after a barrier may race with its own last trip.
  if (warp.has_met_a_barrier && !is_constant(other)) site = scramble(site);
  const Integer* values = strand.operand<Integer>(2 * op.results + 1 - other);
  const Integer* others = strand.operand<Integer>(other);
  const Integer flip = op.type.is_signed() ? 0 : std::numeric_limits<Integer>::min();
  std::array<LaneMask, 3> lanes{};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    lanes[Feedback::kLess] |= LaneMask{(values[lane] ^ flip) < (others[lane] ^ flip)} << lane;
    lanes[Feedback::kGreater] |= LaneMask{(values[lane] ^ flip) > (others[lane] ^ flip)} << lane;
  }
  lanes[Feedback::kEqual] = ~(lanes[Feedback::kLess] | lanes[Feedback::kGreater]);
  for (const auto order : {Feedback::kLess, Feedback::kEqual, Feedback::kGreater}) {
    if ((lanes[order] & strand.lanes) != 0) feedback::note_order(site, order);
  }
  const int lane = strand.first_lane();
  feedback::note_operands(site, values[lane], others[lane], is_constant(other));
}

// Runs one strand for as long as it is the one to run. It then gives the warp back what is left.
class Interpreter {
 public:
  Interpreter(Execution& execution, Warp& warp) : execution_(execution), warp_(warp) {}

  // `rival` is where another strand of the frame waits to be joined.
  template <bool kGivesFeedback>
  void run(const Strand strand, const Op* rival) {
    Frame& frame = *strand.frame;
    const Banks banks = frame.banks;
    const Op* const first = frame.code().ops.data();
    for (const Op* op = strand.op;; ++op) {
      LaneMask lanes = strand.lanes;
      if (op->guard != Op::Guard::none) {
        const LaneMask holds = lanes_where(banks.at<uint32_t>(op->predicate));
        lanes &= op->guard == Op::Guard::when ? holds : ~holds;
        if (lanes == 0) continue;
      }
      if (op->kind == Op::Kind::compute) {
        if (kGivesFeedback && op->compares) {
          op->type.bytes == 8 ? note_comparison<int64_t>(warp_, {op, &frame, lanes})
                              : note_comparison<int32_t>(warp_, {op, &frame, lanes});
        }
        op->run(banks, op->operands.data(), lanes, op->mode);
        continue;
      }
      const Strand here{op, &frame, lanes};
      const Strand others{op + 1, &frame, strand.lanes & ~lanes};
      if (op->kind == Op::Kind::enter) {
        if (op >= rival) return keep(here);
        count(*frame.routine, *op);
        if (kGivesFeedback) feedback::visit(frame.routine->key + op->target);
      } else if (op->kind == Op::Kind::branch) {
        const bool rests = first + op->target <= op && should_rest();
        if (rests || others.lanes != 0) {
          keep({first + op->target, &frame, lanes,
                rests ? Strand::State::resting : Strand::State::ready});
          return keep(others);
        }
        op = first + op->target - 1;
      } else if (op->scope != Scope::none && (op != strand.op || !strand.has_paused) &&
                 should_pause(*op)) {
        return keep({op, &frame, strand.lanes, Strand::State::resting, true});
      } else if (!perform(here)) {
        return keep(others);
      }
    }
  }

 private:
  void keep(const Strand& strand) {
    if (strand.lanes != 0) warp_.strands.push_back(strand);
  }

  void count(Routine& routine, const Op& enter) {
    execution_.steps += enter.offset;
    if (std::exchange(routine.has_run[enter.target], 1) == 0) ++execution_.machine.covered_blocks;
    if (enter.uses_a_prefetch) warp_.entries[enter.target] = execution_.machine.timeline.now();
    if (enter.mode == 0) return;
    const InexactInstructions& inexact = routine.code->inexact[enter.mode];
    if (execution_.machine.inexact_blocks.insert(&inexact).second)
      execution_.machine.inexact.insert(inexact.begin(), inexact.end());
  }

  // At the end of a loop. One that polls, and has seen nothing change, waits for another thread.
  bool should_rest() {
    if (std::exchange(warp_.has_just_waited, false)) {
      warp_.has_polled = false;
      return true;
    }
    execution_.is_busy = true;
    const bool is_quiet =
        std::exchange(warp_.changes_at_last_loop, execution_.changes) == execution_.changes;
    if (std::exchange(warp_.has_polled, false) && is_quiet) return execution_.has_polled = true;
    if (++warp_.loops < kLoopsInATurn) return false;
    warp_.loops = 0;
    return true;
  }

  bool should_pause(const Op& op) {
    return execution_.interleaves && op.space != Space::shared && execution_.idle_rounds < 4 &&
           execution_.random.upto(1) == 0;
  }

  // False if the lanes have gone elsewhere, or must wait.
  bool perform(const Strand& strand) {
    const Op& op = *strand.op;
    switch (op.kind) {
      case Op::Kind::load: load(execution_, warp_, strand); return true;
      case Op::Kind::store: store(execution_, warp_, strand); return true;
      case Op::Kind::atomic: update(execution_, warp_, strand); return true;
      case Op::Kind::parameter: read_parameter(execution_, strand); return true;
      case Op::Kind::special: read_special(execution_, warp_, strand); return true;
      case Op::Kind::fence:
        if (op.acquires) Ordering::acquire(warp_.order);
        if (op.releases) execution_.machine.ordering.release(warp_.order, strand.lanes, op.scope);
        return true;
      case Op::Kind::sleep:
        execution_.machine.nanoseconds += strand.operand<uint32_t>(0)[strand.first_lane()];
        warp_.has_polled = true;
        return true;
      case Op::Kind::collective: return join_collective(execution_, warp_, strand);
      case Op::Kind::barrier: reach_barrier(execution_, warp_, strand); return false;
      case Op::Kind::matrix:
        if (strand.lanes != kAllLanes) return converge(strand);
        use_matrices(execution_, warp_, strand);
        return true;
      case Op::Kind::accumulator: follow_accumulator(execution_, warp_, strand); return true;
      case Op::Kind::copy: start_copy(execution_, warp_, strand); return true;
      case Op::Kind::group:
        if (op.target == static_cast<uint32_t>(GroupKind::products) && strand.lanes != kAllLanes)
          return converge(strand);
        return use_group(execution_, warp_, strand) || block(strand);
      case Op::Kind::mbarrier: return use_mbarrier(execution_, warp_, strand) || block(strand);
      case Op::Kind::cluster_barrier:
        return use_cluster_barrier(execution_, warp_, strand) || block(strand);
      case Op::Kind::proxy_fence:
        execution_.machine.ordering.fence_proxy(
            warp_.order, strand.lanes, op.space != Space::global, op.space != Space::shared);
        return true;
      case Op::Kind::dependency:
        op.acquires ? execution_.machine.ordering.wait_for_grids(warp_.order)
                    : execution_.machine.ordering.start_dependents(warp_.order);
        return true;
      case Op::Kind::select: select(strand); return false;
      case Op::Kind::call: return call(strand);
      case Op::Kind::leave:
        strand.frame->caller != nullptr ? leave(strand) : exit(strand);
        return false;
      case Op::Kind::exit: exit(strand); return false;
      case Op::Kind::trap: crash(strand, strand.first_lane(), "traps");
      default:
        execution_.machine.reporter.decline(formatted("needs {} at {}, which cuda-host lacks",
                                                      strand.frame->code().refusals[op.target],
                                                      strand.place()));
    }
  }

  bool block(const Strand& strand) {
    keep({strand.op, strand.frame, strand.lanes, Strand::State::blocked});
    return false;
  }

  // The lanes wait for the rest of their warp, and the last to come makes them all ready.
  bool converge(Strand strand) {
    std::erase_if(warp_.strands, [&](const Strand& other) {
      const bool is_here = other.state == Strand::State::converging && other.op == strand.op &&
                           other.frame == strand.frame;
      if (is_here) strand.lanes |= other.lanes;
      return is_here;
    });
    if (strand.lanes != kAllLanes) strand.state = Strand::State::converging;
    keep(strand);
    return false;
  }

  [[noreturn]] void crash(const Strand& strand, int lane, std::string_view deed) {
    execution_.machine.reporter.stop(Fault::Kind::crash, "a trap",
                                     formatted("{} {}", execution_.who(warp_, strand, lane), deed));
  }

  // Visits the lanes that have each value of an operand.
  template <class Word, class Visit>
  static void for_each_value(const Strand& strand, Visit visit) {
    const Word* values = strand.operand<Word>(0);
    for (LaneMask rest = strand.lanes; rest != 0;) {
      const Word value = values[std::countr_zero(rest)];
      LaneMask lanes = 0;
      for_each_lane(rest, [&](int lane) { lanes |= LaneMask{values[lane] == value} << lane; });
      rest &= ~lanes;
      visit(value, Strand{strand.op, strand.frame, lanes});
    }
  }

  void select(const Strand& strand) {
    const Code& code = strand.frame->code();
    const std::vector<uint32_t>& table = code.tables[strand.op->target];
    for_each_value<uint32_t>(strand, [&](uint32_t index, const Strand& part) {
      if (index >= table.size()) crash(part, part.first_lane(), "branches past the end of a table");
      const Op* target = &code.ops[table[index]];
      const bool rests = target <= strand.op && should_rest();
      keep({target, part.frame, part.lanes, rests ? Strand::State::resting : Strand::State::ready});
    });
  }

  bool call(const Strand& strand) {
    const Call& site = strand.frame->code().calls[strand.op->target];
    if (Routine* callee = strand.frame->routine->callees[strand.op->target]) {
      enter(strand, site, *callee);
      return false;
    }
    if (!site.name.empty()) {
      if (call_service(execution_, warp_, strand, site)) return true;
      execution_.machine.reporter.decline(
          formatted("calls {} at {}, which cuda-host lacks", bare_name(site.name), strand.place()));
    }
    for_each_value<uint64_t>(strand, [&](uint64_t address, const Strand& part) {
      Routine* callee = execution_.machine.linker.routine_at(address);
      if (callee == nullptr) crash(part, part.first_lane(), "calls what is no device function");
      enter(part, site, *callee);
    });
    return false;
  }

  static void pass(std::span<const Extent> sources, const Frame& from,
                   std::span<const Extent> targets, const Frame& to, LaneMask lanes) {
    for (size_t i = 0; i < std::min(sources.size(), targets.size()); ++i) {
      for_each_lane(lanes, [&](int lane) {
        std::memcpy(to.local_of(lane) + targets[i].offset, from.local_of(lane) + sources[i].offset,
                    std::min(sources[i].bytes, targets[i].bytes));
      });
    }
  }

  void enter(const Strand& strand, const Call& site, Routine& callee) {
    if (strand.frame->depth == kDeepestCall)
      crash(strand, strand.first_lane(), "overflows its stack");
    if (callee.syntax->is_kernel) crash(strand, strand.first_lane(), "calls a kernel");
    Frame& frame = execution_.open_frame(callee, strand.lanes);
    frame.caller = strand.frame;
    frame.call = strand.op;
    frame.depth = strand.frame->depth + 1;
    pass(site.arguments, *strand.frame, frame.code().parameters, frame, strand.lanes);
    keep({frame.code().ops.data(), &frame, strand.lanes,
          should_rest() ? Strand::State::resting : Strand::State::ready});
  }

  void close(Frame& frame, LaneMask lanes) {
    frame.lanes &= ~lanes;
    if (frame.lanes == 0) execution_.machine.spare_frames.push_back(&frame);
  }

  void leave(const Strand& strand) {
    Frame& frame = *strand.frame;
    pass(frame.code().results, frame, frame.caller->code().calls[frame.call->target].results,
         *frame.caller, strand.lanes);
    keep({frame.call + 1, frame.caller, strand.lanes});
    close(frame, strand.lanes);
  }

  void exit(const Strand& strand) {
    for (Frame* frame = strand.frame; frame != nullptr; frame = frame->caller)
      close(*frame, strand.lanes);
    warp_.alive &= ~strand.lanes;
    warp_.block->live_warps -= warp_.alive == 0;
    ++execution_.changes;
    if (warp_.in_collective != 0) finish_collectives(execution_, warp_);
    finish_barriers(execution_, warp_);
    leave_cluster(execution_, warp_, strand.lanes);
  }

  Execution& execution_;
  Warp& warp_;
};

// The deepest, and then the earliest, so that lanes that have parted meet again where a GPU's
// would.
bool runs_before(const Strand& a, const Strand& b) {
  if (a.frame->depth != b.frame->depth) return a.frame->depth > b.frame->depth;
  return a.frame == b.frame && a.op < b.op;
}

}  // namespace

void run_warp(Execution& execution, Warp& warp) {
  const auto is_ready = [](const Strand& strand) { return strand.state == Strand::State::ready; };
  const auto run = feedback::is_on() ? &Interpreter::run<true> : &Interpreter::run<false>;
  while (true) {
    const Strand* best = nullptr;
    for (const Strand& strand : warp.strands) {
      if (is_ready(strand) && (best == nullptr || runs_before(strand, *best))) best = &strand;
    }
    if (best == nullptr) return;
    Strand next = *best;
    const Op* rival = std::to_address(next.frame->code().ops.end());
    std::erase_if(warp.strands, [&](const Strand& strand) {
      if (!is_ready(strand) || strand.frame != next.frame) return false;
      if (strand.op == next.op) next.lanes |= strand.lanes;
      if (strand.op > next.op) rival = std::min(rival, strand.op);
      return strand.op == next.op;
    });
    (Interpreter(execution, warp).*run)(next, rival);
  }
}

}  // namespace tensorvet::gpu
