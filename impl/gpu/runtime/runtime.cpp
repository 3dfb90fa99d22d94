// The calls of CUDA's runtime. One that is reported still returns cudaSuccess: many launchers exit
// on an error, and the report would be lost.

#include <algorithm>
#include <map>

#include "gpu/machine/machine.hpp"
#include "gpu/machine/source_map.hpp"

namespace tensorvet::cuda_host {
namespace {

constexpr cudaDeviceProp kDevice;

struct ErrorText {
  cudaError_t error;
  const char* name;
  const char* text;
};

constexpr std::array<ErrorText, 6> kErrorTexts{{
    {cudaSuccess, "cudaSuccess", "no error"},
    {cudaErrorInvalidValue, "cudaErrorInvalidValue", "invalid argument"},
    {cudaErrorMemoryAllocation, "cudaErrorMemoryAllocation", "out of memory"},
    {cudaErrorInvalidConfiguration, "cudaErrorInvalidConfiguration",
     "invalid configuration argument"},
    {cudaErrorInvalidDevice, "cudaErrorInvalidDevice", "invalid device ordinal"},
    {cudaErrorUnknown, "cudaErrorUnknown", "unknown error"},
}};

const ErrorText& text_of_error(cudaError_t error) {
  return *std::ranges::find(kErrorTexts.begin(), kErrorTexts.end() - 1, error, &ErrorText::error);
}

// By kernel, for those that have asked for more than the default.
std::map<const void*, size_t> shared_allowances;

size_t shared_allowance(const void* kernel, size_t static_bytes) {
  size_t allowance = kDevice.sharedMemPerBlock - std::min(static_bytes, kDevice.sharedMemPerBlock);
  for (const auto& [asker, bytes] : shared_allowances) {
    if (kernel == nullptr || kernel == asker) allowance = std::max(allowance, bytes);
  }
  return allowance;
}

// Reports the first of CUDA's limits that the launch breaks.
void check_limits(const machine::Launch& launch, size_t static_shared_bytes, Reporter& reporter,
                  const void* site) {
  const auto refuse = [&](const std::string& category, const std::string& text) {
    reporter.report(DeviceError::Cause::launch, category,
                    formatted("the launch at {} fails: {}", line_of(site), text));
  };
  const cudaLaunchConfig_t& config = launch.config;
  for (const auto& [name, size, limits] :
       {std::tuple("gridDim", config.gridDim, kDevice.maxGridSize),
        std::tuple("blockDim", config.blockDim, kDevice.maxThreadsDim)}) {
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t extent = std::array{size.x, size.y, size.z}[axis];
      if (extent == 0)
        return refuse(formatted("{} of zero", name), formatted("{}.{} is 0", name, "xyz"[axis]));
      if (extent > limits[axis])
        return refuse(formatted("a large {}", name),
                      formatted("{}.{} is {}, above the limit of {}", name, "xyz"[axis], extent,
                                limits[axis]));
    }
  }
  const int64_t threads = int64_t{config.blockDim.x} * config.blockDim.y * config.blockDim.z;
  if (threads > kDevice.maxThreadsPerBlock)
    return refuse("a large blockDim", formatted("a block has {} threads, above the limit of {}",
                                                threads, kDevice.maxThreadsPerBlock));
  const size_t allowance = shared_allowance(launch.kernel, static_shared_bytes);
  if (config.dynamicSmemBytes <= allowance) return;
  refuse("much shared memory",
         formatted("it asks for {} bytes of dynamic shared memory, above the limit of {}",
                   config.dynamicSmemBytes, allowance));
}

cudaError_t allocate_in(Region::Space space, void** memory, size_t size) {
  Machine& machine = Machine::instance();
  const std::scoped_lock lock(machine.mutex);
  *memory = size == 0 ? nullptr : machine.memory.allocate(size, space);
  if (size == 0) return cudaSuccess;
  if (*memory == nullptr) return machine.failed(cudaErrorMemoryAllocation);
  // The host's own writes are not followed.
  machine.memory.allocation_near(*memory)->is_defined = space == Region::Space::managed;
  return cudaSuccess;
}

// One side of a copy or a fill. False if it was reported.
bool admit_transfer(const void* address, size_t size, Use use, bool must_be_on_device,
                    const void* site) {
  Machine& machine = Machine::instance();
  Region* region = machine.memory.allocation_near(address);
  const auto refuse = [&](const std::string& problem) {
    machine.reporter.report_on_host(
        DeviceError::Cause::memory, "a bad transfer",
        formatted("at {}: the runtime is asked to {} {} {}", line_of(site),
                  use == Use::read ? "read" : "write", counted(size, "byte"), problem));
    return false;
  };
  if (region == nullptr)
    return !must_be_on_device || machine.memory.is_in_an_image(address) ||
           refuse("that are not the device's");
  const char* first = static_cast<const char*>(address);
  if (!region->opens(address, size))
    return refuse(formatted("from byte {} of {}, which has {}", first - region->open_begin,
                            region->name, region->open_size));
  if (use == Use::read) return true;
  if (region->is_read_only) return refuse(formatted("of {}, which is an input", region->name));
  if (size == region->open_size) {
    region->is_defined = true;
  } else {
    for (Cell& cell : region->shadow.cells(first - region->begin, size, region->size))
      cell.write = machine.ordering.stamp(use, site);
  }
  return true;
}

}  // namespace
}  // namespace tensorvet::cuda_host

// NOLINTBEGIN(readability-identifier-naming)
inline namespace tensorvet_cuda_host {

using namespace tensorvet::cuda_host;

cudaError_t machine::run(const Launch& launch) {
  Machine& self = Machine::instance();
  const std::scoped_lock lock(self.mutex);
  if (running == Running::kernel) {
    self.reporter.decline("launches another, and dynamic parallelism does not run here");
    self.scheduler.halt_if_stopped();
  }
  if (self.reporter.has_stopped()) {
    self.reporter.skip_launch();
    return cudaSuccess;
  }
  self.reporter.begin_launch(launch, __builtin_return_address(0));
  check_limits(launch, 0, self.reporter, __builtin_return_address(0));
  if (self.reporter.has_stopped()) return cudaSuccess;

  self.memory.begin_launch(launch);
  self.ordering.begin_launch();
  self.monitor.begin_launch(launch);
  const Running before = std::exchange(running, Running::kernel);
  self.scheduler.run(launch);
  running = before;
  self.monitor.end_launch();
  // Only running it shows which shared variables are its own.
  check_limits(launch, self.monitor.static_shared_bytes(), self.reporter,
               __builtin_return_address(0));
  return cudaSuccess;
}

const char* cudaGetErrorName(cudaError_t error) { return text_of_error(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return text_of_error(error).text; }
cudaError_t cudaGetLastError() {
  return std::exchange(Machine::instance().last_error, cudaSuccess);
}
cudaError_t cudaPeekAtLastError() { return Machine::instance().last_error; }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = reinterpret_cast<cudaStream_t>(&Machine::instance());
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = reinterpret_cast<cudaEvent_t>(&Machine::instance());
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t /*start*/, cudaEvent_t /*end*/) {
  *milliseconds = 0;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t size) {
  return allocate_in(Region::Space::global, memory, size);
}

cudaError_t cudaMallocManaged(void** memory, size_t size, unsigned /*flags*/) {
  return allocate_in(Region::Space::managed, memory, size);
}

cudaError_t cudaFree(void* memory) {
  Machine& self = Machine::instance();
  const std::scoped_lock lock(self.mutex);
  return memory == nullptr || self.memory.release(memory) ? cudaSuccess
                                                          : self.failed(cudaErrorInvalidValue);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  const std::scoped_lock lock(Machine::instance().mutex);
  const bool within_device = kind == cudaMemcpyDeviceToDevice;
  const void* site = __builtin_return_address(0);
  if (size > 0 &&
      admit_transfer(from, size, Use::read, within_device || kind == cudaMemcpyDeviceToHost,
                     site) &&
      admit_transfer(to, size, Use::write, within_device || kind == cudaMemcpyHostToDevice, site)) {
    std::memmove(to, from, size);
  }
  return cudaSuccess;
}

cudaError_t cudaMemset(void* to, int byte, size_t size) {
  const std::scoped_lock lock(Machine::instance().mutex);
  if (size > 0 && admit_transfer(to, size, Use::write, true, __builtin_return_address(0)))
    std::memset(to, byte, size);
  return cudaSuccess;
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind kind) {
  if (width > to_pitch || width > from_pitch)
    return Machine::instance().failed(cudaErrorInvalidValue);
  for (size_t row = 0; row < height; ++row)
    cudaMemcpy(static_cast<char*>(to) + row * to_pitch,
               static_cast<const char*>(from) + row * from_pitch, width, kind);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  return device == 0 ? cudaSuccess : Machine::instance().failed(cudaErrorInvalidDevice);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = kDevice;
  return cudaSetDevice(device);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const auto give = [&](auto number) {
    *value = static_cast<int>(number);
    return cudaSetDevice(device);
  };
  switch (attribute) {
    case cudaDevAttrMaxThreadsPerBlock: return give(kDevice.maxThreadsPerBlock);
    case cudaDevAttrMaxGridDimX: return give(kDevice.maxGridSize[0]);
    case cudaDevAttrMaxGridDimY: return give(kDevice.maxGridSize[1]);
    case cudaDevAttrMaxGridDimZ: return give(kDevice.maxGridSize[2]);
    case cudaDevAttrMaxSharedMemoryPerBlock: return give(kDevice.sharedMemPerBlock);
    case cudaDevAttrWarpSize: return give(kDevice.warpSize);
    case cudaDevAttrMultiProcessorCount: return give(kDevice.multiProcessorCount);
    case cudaDevAttrMaxThreadsPerMultiProcessor: return give(kDevice.maxThreadsPerMultiProcessor);
    case cudaDevAttrComputeCapabilityMajor: return give(kDevice.major);
    case cudaDevAttrComputeCapabilityMinor: return give(kDevice.minor);
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return give(kDevice.sharedMemPerBlockOptin);
  }
  return Machine::instance().failed(cudaErrorInvalidValue);
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (value < 0 || static_cast<size_t>(value) > kDevice.sharedMemPerBlockOptin)
    return Machine::instance().failed(cudaErrorInvalidValue);
  shared_allowances[kernel] = value;
  return cudaSuccess;
}

}  // namespace tensorvet_cuda_host
// NOLINTEND(readability-identifier-naming)
