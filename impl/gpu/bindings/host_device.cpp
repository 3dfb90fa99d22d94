#include <algorithm>

#include "gpu/bindings/cuda_device.hpp"
#include "gpu/machine/machine.hpp"
#include "tensor/strides.hpp"

namespace tensorvet::cuda_host {
namespace {

// While it lasts, the machine knows what each operand is called and what may be done to it.
class Supervision {
 public:
  explicit Supervision(std::span<const KernelOperand> operands) {
    for (const KernelOperand& operand : operands) {
      Region* region = machine_.memory.allocation_near(operand.tensor.storage()->data());
      if (region == nullptr) continue;  // It has no bytes.
      const bool is_alias = std::ranges::count(regions_, region) > 0;
      regions_.push_back(region);
      if (!is_alias) region->name = operand.name;
      region->is_read_only =
          operand.use == KernelOperand::Use::read && (!is_alias || region->is_read_only);
      if (operand.use == KernelOperand::Use::write) open_as_output(*region, operand.tensor);
    }
    running = Running::launcher;
  }

  Supervision(const Supervision&) = delete;
  Supervision& operator=(const Supervision&) = delete;

  ~Supervision() {
    running = Running::other_code;
    for (Region* region : regions_)
      *region = {.space = region->space,
                 .begin = region->begin,
                 .size = region->size,
                 .name = "an earlier operand",
                 .is_defined = true};
  }

  void require_written(const KernelOperand& output) {
    const Tensor& tensor = output.tensor;
    const Region* region = machine_.memory.allocation_near(tensor.storage()->data());
    if (output.use != KernelOperand::Use::write || region == nullptr || region->is_defined) return;
    const size_t begin = region->open_begin - region->begin;
    const size_t missing = region->shadow.first_unwritten(begin, begin + region->open_size) - begin;
    if (missing == region->open_size) return;
    const Dims index =
        unravel(static_cast<int64_t>(missing) / size_of(tensor.dtype()), tensor.dims());
    machine_.reporter.report_on_host(
        DeviceError::Cause::memory, "an unwritten output",
        formatted("never writes {}{}, {}", output.name, index.empty() ? "" : bracketed(index),
                  machine_.reporter.launches_text()));
  }

 private:
  static void open_as_output(Region& region, const Tensor& tensor) {
    region.open_begin = reinterpret_cast<char*>(tensor.data());
    region.open_size = size_in_bytes(tensor.dtype(), tensor.dims());
    region.is_defined = false;
  }

  Machine& machine_ = Machine::instance();
  std::vector<Region*> regions_;
};

class HostDevice final : public CudaDevice {
 public:
  HostDevice() : CudaDevice("the CPU", cudaDeviceProp().multiProcessorCount) {}

  void schedule(uint64_t seed) override {
    seed_ = seed;
    remark_.clear();
    suspicion_.reset();
  }

  void tolerate(const Strings& races) override { tolerated_ = races; }
  std::string remark() const override { return remark_; }
  std::optional<DeviceError> suspicion() const override { return suspicion_; }
  bool is_spoilt() const override { return is_spoilt_; }

  void supervise(std::span<const KernelOperand> operands,
                 const std::function<void()>& work) override {
    Machine& machine = Machine::instance();
    const std::scoped_lock lock(machine.mutex);
    machine.scheduler.set_seed(seed_);
    machine.monitor.set_seed(seed_);
    machine.reporter.begin_call(tolerated_);
    std::exception_ptr launchers_error;
    {
      Supervision supervision(operands);
      try {
        CudaDevice::supervise(operands, work);
        for (const KernelOperand& operand : operands) supervision.require_written(operand);
      } catch (const Error&) {
        launchers_error = std::current_exception();
      }
    }
    if (remark_.empty()) remark_ = machine.scheduler.remark();
    if (!suspicion_) suspicion_ = machine.reporter.suspicion();
    // A counter that a kernel resets at its end, say.
    is_spoilt_ = machine.reporter.has_stopped() && machine.memory.holds_a_kernels_writes();
    machine.reporter.rethrow();  // What the machine saw is the cause of what the launcher saw.
    if (launchers_error) std::rethrow_exception(launchers_error);
  }

 private:
  uint64_t seed_ = 0;
  Strings tolerated_;
  std::string remark_;
  std::optional<DeviceError> suspicion_;
  bool is_spoilt_ = false;
};

}  // namespace

std::unique_ptr<KernelDevice> make_device() { return std::make_unique<HostDevice>(); }

}  // namespace tensorvet::cuda_host
