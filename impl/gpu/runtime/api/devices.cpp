#include "base/text.hpp"
#include "gpu/runtime/queues.hpp"

namespace tensorvet::gpu::runtime {
namespace {

size_t default_limit(cudaLimit limit) {
  switch (limit) {
    case cudaLimitStackSize: return 1024;
    case cudaLimitPrintfFifoSize: return 1 << 20;
    case cudaLimitMallocHeapSize: return 8 << 20;
    case cudaLimitDevRuntimeSyncDepth: return 2;
    case cudaLimitDevRuntimePendingLaunchCount: return 2048;
    case cudaLimitMaxL2FetchGranularity: return 64;
    case cudaLimitPersistingL2CacheSize: return 0;
  }
  throw Failure{cudaErrorUnsupportedLimit};
}

size_t& limit_of(cudaLimit limit) {
  return current_device().limits.try_emplace(limit, default_limit(limit)).first->second;
}

uint32_t bit_of_peer(int peer) {
  require(valid_device(peer) != host_thread.device, cudaErrorInvalidDevice);
  return 1U << peer;
}

}  // namespace

extern "C" {

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaRuntimeGetVersion(int* version) {
  return query([&] { pointee(version) = CUDART_VERSION; });
}

cudaError_t cudaGetDeviceCount(int* count) {
  return query([&] { pointee(count) = kDeviceCount; });
}

cudaError_t cudaGetDevice(int* device) {
  return query([&] { pointee(device) = host_thread.device; });
}

cudaError_t cudaSetDevice(int device) {
  return query([&] { host_thread.device = valid_device(device); });
}

cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp* /*wishes*/) {
  return query([&] { pointee(device) = 0; });
}

cudaError_t cudaInitDevice(int device, unsigned device_flags, unsigned flags) {
  return query([&] {
    Device& chosen = the<Platform>().devices[valid_device(device)];
    if ((flags & cudaInitDeviceFlagsAreValid) != 0) chosen.flags = device_flags | cudaDeviceMapHost;
  });
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return cudaInitDevice(host_thread.device, flags, cudaInitDeviceFlagsAreValid);
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return query([&] { pointee(flags) = current_device().flags; });
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int size, int device) {
  return query([&] {
    require(text != nullptr && size > 0);
    const int bus = the<Platform>().card->properties(valid_device(device)).pciBusID;
    text[formatted("0000:{:02X}:00.0", bus).copy(text, size - 1)] = '\0';
  });
}

cudaError_t cudaDeviceSynchronize() {
  return call([] {
    the<Queues>().require_no_capture(host_thread.device);
    the<Queues>().wait_for_device(host_thread.device);
  });
}

cudaError_t cudaDeviceReset() {
  return query([] {
    const int device = host_thread.device;
    the<Queues>().reset(device);
    the<Events>().remove_those_of(device);
    the<Allocations>().close_those_of(device);
    the<Registry>().unload(device);
    current_device() = {};
    host_thread.last_error = cudaSuccess;
  });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return call([&] { limit_of(limit) = value; });
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return call([&] { pointee(value) = limit_of(limit); });
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache preference) {
  return call([&] { current_device().cache = preference; });
}

cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* preference) {
  return call([&] { pointee(preference) = current_device().cache; });
}

cudaError_t cudaDeviceGetSharedMemConfig(cudaSharedMemConfig* banks) {
  return call([&] { pointee(banks) = cudaSharedMemBankSizeFourByte; });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return query([&] { pointee(can) = valid_device(device) != valid_device(peer) ? 1 : 0; });
}

cudaError_t cudaDeviceGetP2PAttribute(int* value, cudaDeviceP2PAttr attribute, int from, int to) {
  return query([&] {
    require(valid_device(from) != valid_device(to), cudaErrorInvalidDevice);
    const bool holds = attribute == cudaDevP2PAttrAccessSupported ||
                       attribute == cudaDevP2PAttrNativeAtomicSupported;
    pointee(value) = holds ? 1 : 0;
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return call([&] {
    require(flags == 0);
    require((current_device().peers & bit_of_peer(peer)) == 0, cudaErrorPeerAccessAlreadyEnabled);
    current_device().peers |= bit_of_peer(peer);
  });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return call([&] {
    require((current_device().peers & bit_of_peer(peer)) != 0, cudaErrorPeerAccessNotEnabled);
    current_device().peers &= ~bit_of_peer(peer);
  });
}

// These bear only on speed, or on measuring it.
cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig /*banks*/) { return cudaSuccess; }
cudaError_t cudaCtxResetPersistingL2Cache() { return cudaSuccess; }
// NOLINTBEGIN(readability-identifier-naming): their header is in a wheel of its own.
cudaError_t cudaProfilerStart() { return cudaSuccess; }
cudaError_t cudaProfilerStop() { return cudaSuccess; }
// NOLINTEND(readability-identifier-naming)

}  // extern "C"
}  // namespace tensorvet::gpu::runtime
