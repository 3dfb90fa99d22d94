#include <algorithm>
#include <csignal>

#include "gpu/bindings/cuda_device.hpp"
#include "gpu/bindings/operand_regions.hpp"
#include "gpu/runtime/runtime.hpp"

namespace tensorvet::cuda_host {
namespace {

using gpu::Fault;

// Instructions of whole warps, for each second that a case may take. The machine is about twice as
// fast, so a large call is sampled before its time is up, and alike on every computer.
constexpr double kStepsASecond = 1e7;

constexpr uint64_t kStepsOfAGiant = 60'000'000;

// A launch on fewer elements has no such limit: if it takes that long, it is a hang.
constexpr int64_t kElementsOfALargeCall = 1 << 12;

int multiprocessors() {
  int count = 0;
  cuda::check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0), "cuda-host");
  return count;
}

DeviceError error_of(const Fault& fault) {
  using Cause = DeviceError::Cause;
  const Cause cause = [&] {
    switch (fault.kind) {
      case Fault::Kind::race: return Cause::race;
      case Fault::Kind::hang: return Cause::hang;
      case Fault::Kind::error: return Cause::launch;
      case Fault::Kind::crash: return Cause::crash;
      case Fault::Kind::convention: return Cause::convention;
      default: return Cause::memory;
    }
  }();
  return {cause, fault.text, fault.signature};
}

// While it lasts the machine is in one call. Transfers between calls have a session of their own,
// since one that was stopped would skip them.
class CallSession {
 public:
  explicit CallSession(gpu::Machine::Session session) { gpu::runtime::begin(std::move(session)); }
  CallSession(const CallSession&) = delete;
  CallSession& operator=(const CallSession&) = delete;
  ~CallSession() {
    gpu::runtime::begin({.listener = [](const Fault&) { return true; }});
  }
};

class HostDevice : public cuda::CudaDevice {
 public:
  explicit HostDevice(std::string hardware) : CudaDevice(std::move(hardware), multiprocessors()) {}

  bool watches_accesses() const override { return true; }

  void schedule(uint64_t seed) override {
    seed_ = seed;
    notes_ = {};
  }

  void tolerate(const Strings& races) override { tolerated_ = races; }
  void allow_seconds(double seconds) override { seconds_ = seconds; }
  const DeviceNotes& notes() const override { return notes_; }

  std::shared_ptr<Storage> allocate_repeating(size_t size, ByteView pattern) override {
    const gpu::Region* region = gpu::runtime::machine().memory().allocate_sparse(
        size, pattern, 0, [] { return "an operand"; });
    if (region == nullptr) throw Unsupported("its tensors are too large even to have addresses");
    return std::make_shared<Storage>(std::bit_cast<void*>(region->address), size, [](void* data) {
      gpu::Memory& memory = gpu::runtime::machine().memory();
      memory.release(*memory.at(reinterpret_cast<uintptr_t>(data)));
    });
  }

  void supervise(std::span<const KernelOperand> operands,
                 const std::function<void()>& work) override {
    stop_.reset();
    const std::exception_ptr launchers_error = watch(operands, work);
    // A counter that a kernel resets at its end, say.
    notes_.is_spoilt =
        (stop_ || notes_.sample) && gpu::runtime::machine().memory().holds_a_kernels_writes();
    if (stop_ && stop_->kind == Fault::Kind::undetermined) return;
    // What the machine saw is the cause of what the launcher saw.
    if (stop_ && stop_->kind == Fault::Kind::unsupported) throw Unsupported(stop_->text);
    if (stop_) throw error_of(*stop_);
    if (launchers_error) std::rethrow_exception(launchers_error);
  }

 private:
  std::exception_ptr watch(std::span<const KernelOperand> operands,
                           const std::function<void()>& work) {
    gpu::Machine& machine = gpu::runtime::machine();
    const OperandRegions regions(machine, operands);
    const CallSession session(
        {.listener = [this](const Fault& fault) { return hear(fault); },
         .seed = seed_,
         .launch_steps = regions.are_sparse() ? kStepsOfAGiant : steps_for(operands),
         .is_giant = regions.are_sparse()});
    std::exception_ptr launchers_error;
    try {
      work();
    } catch (const Error&) {
      launchers_error = std::current_exception();
    }
    gpu::runtime::finish();
    if (!stop_ && !launchers_error) stop_ = regions.unwritten_output();
    notes_.inexact.insert(machine.inexact_instructions().begin(),
                          machine.inexact_instructions().end());
    const gpu::Machine::Share& share = machine.share();
    const bool has_given_up = stop_ && stop_->kind == Fault::Kind::undetermined;
    if (has_given_up || (!stop_ && (regions.are_sparse() || share.blocks_run < share.blocks))) {
      notes_.sample = {share.blocks, share.blocks_run, {}, regions.reach_of_giants()};
      if (!has_given_up) notes_.sample->results = regions.known_results();
    }
    return launchers_error;
  }

  uint64_t steps_for(std::span<const KernelOperand> operands) const {
    int64_t elements = 0;
    for (const KernelOperand& operand : operands) elements += operand.tensor.size();
    if (elements < kElementsOfALargeCall) return UINT64_MAX;
    return static_cast<uint64_t>(std::min(kStepsASecond * seconds_, 0x1p63));
  }

  // Whether the kernel is to go on.
  bool hear(const Fault& fault) {
    if (fault.kind == Fault::Kind::remark) {
      if (notes_.remark.empty()) notes_.remark = fault.text;
    } else if (fault.kind == Fault::Kind::suspicion) {
      if (!notes_.suspicion) notes_.suspicion = error_of(fault);
    } else if (fault.kind == Fault::Kind::convention) {
      if (!notes_.convention) notes_.convention = error_of(fault);
    } else if (fault.kind != Fault::Kind::race ||
               std::ranges::count(tolerated_, fault.signature) == 0) {
      if (!stop_) stop_ = fault;
    }
    return !stop_;
  }

  uint64_t seed_ = 0;
  Strings tolerated_;
  double seconds_ = kUsualCaseSeconds;
  DeviceNotes notes_;
  std::optional<Fault> stop_;  // Of the call.
};

class HostDeviceForAFile final : public HostDevice {
 public:
  using HostDevice::HostDevice;

  void follow_lines_of(const void* library) override { gpu::runtime::load_all_modules(library); }

  LineCoverage new_coverage() override {
    const gpu::Machine& machine = gpu::runtime::machine();
    const uint64_t blocks = machine.covered_blocks();
    return std::exchange(told_blocks_, blocks) == blocks ? LineCoverage() : machine.coverage();
  }

 private:
  uint64_t told_blocks_ = UINT64_MAX;
};

}  // namespace

std::unique_ptr<KernelDevice> make_device() { return std::make_unique<HostDevice>("the CPU"); }

std::unique_ptr<KernelDevice> make_device_for_a_file(int architecture) {
  gpu::runtime::set_architecture(architecture);
  gpu::runtime::watch_host();
  return std::make_unique<HostDeviceForAFile>(formatted("the CPU as sm_{}", architecture));
}

void end_launches_on(int signal) {
  struct sigaction action{};
  action.sa_handler = [](int) { gpu::Machine::interrupt(); };
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

}  // namespace tensorvet::cuda_host
