#include "gpu/machine/machine.hpp"

#include <cfenv>
#include <cstring>

#include "base/text.hpp"
#include "gpu/machine/area.hpp"

namespace tensorvet::gpu {
namespace {

constexpr uint64_t kGridWorkspaceBytes = 64;
constexpr uint64_t kStepsOfALaunch = 256;  // Starting one takes about as long.

// The program may have set a rounding mode of its own, or flushing.
class DefaultRounding {
 public:
  DefaultRounding() {
    std::fegetenv(&programs_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultRounding(const DefaultRounding&) = delete;
  DefaultRounding& operator=(const DefaultRounding&) = delete;
  ~DefaultRounding() { std::fesetenv(&programs_); }

 private:
  std::fenv_t programs_{};
};

std::string size_text(Dim3 size) {
  return size.y == 1 && size.z == 1 ? std::to_string(size.x)
                                    : formatted("({}, {}, {})", size.x, size.y, size.z);
}

void prepare(Execution& execution) {
  Machine::State& machine = execution.machine;
  const uint64_t seed = machine.session.seed;
  execution.interleaves = seed > 1 && execution.random.upto(1) == 0;
  execution.reverses_lanes = seed == 1 || (seed > 1 && execution.random.upto(1) == 0);

  const Dim3 block = execution.launch.block;
  for (auto& indices : execution.thread_indices) indices.reserve(block.count() + kWarpSize);
  for (Dim3 at{0, 0, 0}; execution.thread_indices[0].size() < block.count() + kWarpSize - 1;) {
    execution.thread_indices[0].push_back(at.x);
    execution.thread_indices[1].push_back(at.y);
    execution.thread_indices[2].push_back(at.z);
    if (++at.x == block.x) at = at.y + 1 < block.y ? Dim3{0, at.y + 1, at.z} : Dim3{0, 0, at.z + 1};
  }

  uint32_t stretch = 0;
  for (const SharedVariable& variable : execution.kernel.shared.variables) {
    if (machine.shared_addresses.size() <= variable.number)
      machine.shared_addresses.resize(variable.number + 1);
    stretch += !execution.kernel.shared.is_flat;
    machine.shared_addresses[variable.number] = stretch << kStretchBits | variable.offset;
  }
  machine.spare_every_frame();
}

}  // namespace

std::string Execution::who(const Warp& warp, const std::string& place, int lane) const {
  return formatted("at {}, {}", place,
                   machine.reporter.thread_text(warp.thread_of(lane), warp.block->order.index));
}

Frame& Execution::open_frame(Routine& routine, LaneMask lanes) {
  if (machine.spare_frames.empty()) machine.spare_frames.push_back(&machine.frames.emplace_back());
  Frame& frame = *machine.spare_frames.back();
  machine.spare_frames.pop_back();
  frame = {.routine = &routine, .lanes = lanes, .storage = std::move(frame.storage)};
  const size_t lines = frame.bytes() / sizeof(Frame::Line) + 1;
  if (frame.storage.size() < lines) frame.storage.resize(lines);
  Code& code = *routine.code;
  auto* const registers = reinterpret_cast<std::byte*>(frame.storage.data());
  frame.banks = {registers, reinterpret_cast<std::byte*>(code.constants.data())};
  frame.local = registers + code.register_bytes;
  // So that no result depends on what ran before.
  if (code.has_unset_registers) std::memset(registers, 0, code.register_bytes);
  std::memset(frame.local, kUnwrittenByte, size_t{code.local_bytes} * kWarpSize);
  return frame;
}

Machine::Machine() : state_(std::make_unique<State>()) {}
Machine::~Machine() = default;

void Machine::begin(Session session) {
  state_->session = std::move(session);
  state_->reporter.begin(state_->session.listener);
  state_->last_launch_text = nullptr;
  state_->memory.allocates_sparsely = state_->session.is_giant;
  state_->share = {};
  state_->session_steps = 0;
  state_->inexact.clear();
  if (!state_->inexact_blocks.empty()) state_->inexact_blocks = {};
}

void Machine::interrupt() { interrupt_grid(); }

Memory& Machine::memory() { return state_->memory; }

Module& Machine::load(std::string ptx, ResourcesByKernel resources, int device) {
  return state_->linker.load(std::move(ptx), std::move(resources), device);
}

Clock& Machine::host_clock() { return state_->timeline.host_clock(); }

bool Machine::launch(const Launch& launch, Stream& stream) {
  State& state = *state_;
  const Kernel& kernel = *launch.kernel;
  const auto text = [&kernel, grid = launch.grid, block = launch.block, place = launch.place] {
    return formatted("{}<<<{}, {}>>> at {}", kernel.facts.name, size_text(grid), size_text(block),
                     line_of(place));
  };
  state.last_launch_text = text;
  const TaskSpan task(state.timeline, stream, text, launch.is_dependent);
  const DefaultRounding rounding;
  state.ordering.begin_launch();
  state.reporter.begin_launch(kernel.facts.name, launch.grid, launch.block);
  Execution execution{state, launch, kernel, Random(state.session.seed)};
  prepare(execution);
  Region* workspace =
      launch.is_cooperative
          ? state.memory.allocate(kGridWorkspaceBytes, Region::Space::managed, kernel.device,
                                  [] { return "the grid's barrier"; })
          : nullptr;
  if (workspace != nullptr) execution.workspace = workspace->address;
  bool has_ended = false;
  try {
    run_grid(execution);
    state.reporter.tell_unwritten_reads(false);
    has_ended = true;
  } catch (const Stop&) {
    has_ended = false;
  }
  if (workspace != nullptr) state.memory.release(*workspace);
  state.nanoseconds += execution.steps * kWarpSize;
  state.session_steps += execution.steps + kStepsOfALaunch;
  if (has_ended && state.session.is_giant && state.session_steps / 2 > state.session.launch_steps) {
    state.reporter.give_up("its launches together have too much work");
    return false;
  }
  return has_ended;
}

bool Machine::report(const Fault& fault) { return state_->reporter.pass_on(fault); }

std::optional<uint64_t> Machine::first_unwritten(Region& region) {
  std::optional<uint64_t> first;
  if (region.is_defined || region.is_in_doubt) return first;
  const uint64_t begin = region.shadow_offset(region.window_address);
  region.shadow.for_each_cell(begin, region.window_size, [&](const Cell& cell, uint64_t offset) {
    if (cell.write.bits == 0) first = offset - begin;
    return !first;
  });
  return first;
}

std::string Machine::last_launch_text() const {
  return state_->last_launch_text ? "after " + state_->last_launch_text()
                                  : "and launches no kernel";
}

const Machine::Share& Machine::share() const { return state_->share; }
const std::map<std::string, std::string>& Machine::inexact_instructions() const {
  return state_->inexact;
}
LineCoverage Machine::coverage() const { return state_->linker.coverage(); }
uint64_t Machine::covered_blocks() const { return state_->covered_blocks; }

}  // namespace tensorvet::gpu
