#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <mutex>
#include <optional>
#include <utility>

#include "gpu/runtime/backtrace.hpp"
#include "gpu/runtime/card.hpp"
#include "gpu/runtime/runtime.hpp"

// What all of CUDA's calls share, and how each of them begins and fails.

namespace tensorvet::gpu::runtime {

// The one object of its type. It is made when it is first needed and never destroyed, since
// programs call CUDA from static constructors and destructors.
template <class Object>
Object& the() {
  static Object* const kObject = new Object();
  return *kObject;
}

struct Device {
  uint32_t peers = 0;       // A bit for each device whose memory it has asked to reach.
  uint32_t pool_peers = 0;  // And for each that has opened a pool to it.
  unsigned flags = cudaDeviceMapHost;
  cudaFuncCache cache = cudaFuncCachePreferNone;
  std::map<cudaLimit, size_t> limits;      // Those that were set.
  cudaError_t sticky_error = cudaSuccess;  // After a crash, until it is reset.
};

struct Platform {
  const Card* card = &Card::of(80);
  cudaDeviceProp properties = card->properties(0);
  std::array<Device, kDeviceCount> devices;

  bool has_stopped = false;  // The listener has heard enough of this session.
  int skipped_work = 0;
  cudaError_t error_of_last_crash = cudaErrorLaunchFailure;
  std::function<void()> before_launch;
};

struct HostThread {
  int device = 0;
  cudaError_t last_error = cudaSuccess;
  bool has_own_default_stream = false;
  cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
  cudaStream_t current_stream = nullptr;  // As torch has one.
  std::optional<Backtrace> launch_place;  // Of the <<<...>>> whose stub is running.
};

inline thread_local HostThread host_thread;

inline Backtrace caller() {
  return host_thread.launch_place ? *host_thread.launch_place : Backtrace::here();
}

// Held through a call whose name ends in _ptsz or _ptds.
struct OwnDefaultStream {
  bool before = std::exchange(host_thread.has_own_default_stream, true);

  ~OwnDefaultStream() { host_thread.has_own_default_stream = before; }
};

inline Device& current_device() { return the<Platform>().devices[host_thread.device]; }

// Ends a call of CUDA's, which returns the error.
struct Failure {
  cudaError_t error;
};

inline void require(bool condition, cudaError_t error = cudaErrorInvalidValue) {
  if (!condition) throw Failure{error};
}

// Where a call is to put a result, or finds a structure.
template <class Value>
Value& pointee(Value* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

// For a result that the program may do without.
template <class Value>
void give_if_asked(Value* result, std::type_identity_t<Value> value) {
  if (result != nullptr) *result = value;
}

inline int valid_device(int device) {
  require(device >= 0 && device < kDeviceCount, cudaErrorInvalidDevice);
  return device;
}

// For a mistake that a program may well not check for. The call then fails, unless the listener
// stops.
[[noreturn]] void reject(cudaError_t error, const Fault& fault);

// Likewise, with the caller's line before the text.
[[noreturn]] void reject_call(cudaError_t error, const char* signature, const std::string& text);

// Reports what cannot run here, and throws Error.
[[noreturn]] void decline(const std::string& text);

// Reports what the host has done to device memory since the last call.
void report_host_accesses();

// Runs the body of one of CUDA's functions that works even after a crash.
template <class Body>
cudaError_t query(Body body) {
  const std::scoped_lock guard(lock());
  try {
    report_host_accesses();
    body();
    return cudaSuccess;
  } catch (const Failure& failure) {
    if (failure.error != cudaSuccess) host_thread.last_error = failure.error;
    return failure.error;
  }
}

// And of any other.
template <class Body>
cudaError_t call(Body body) {
  return query([&] {
    require(current_device().sticky_error == cudaSuccess, current_device().sticky_error);
    body();
  });
}

// CUDA's handles are numbers here. None is used twice, so a stale one is always known.
template <class Handle, class Object>
class Handles {
 public:
  Handle add(std::shared_ptr<Object> object) {
    const auto handle = std::bit_cast<Handle>(++last_);
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  bool has(Handle handle) const { return objects_.contains(handle); }

  const std::shared_ptr<Object>& at(Handle handle) const {
    const auto found = objects_.find(handle);
    if (found != objects_.end()) return found->second;
    reject_call(Object::kErrorOfBadHandle, "a bad handle",
                std::string(Object::kNoun) + " is used that was destroyed, or never made");
  }

  void remove(Handle handle) {
    at(handle);
    objects_.erase(handle);
  }

  void remove_those_of(int device) {
    std::erase_if(objects_, [&](const auto& entry) { return entry.second->device == device; });
  }

 private:
  uintptr_t last_ = 0xFF;  // Lower ones name the default streams.
  std::map<Handle, std::shared_ptr<Object>> objects_;
};

}  // namespace tensorvet::gpu::runtime
