#include "gpu/runtime/queues.hpp"

namespace tensorvet::gpu::runtime {
namespace {

using Origin = Allocation::Origin;

constexpr size_t kPitchAlignment = 512;

void allocate(void** pointer, size_t size, Region::Space space, unsigned flags = 0) {
  pointee(pointer) = nullptr;
  the<Queues>().require_no_strict_capture();
  if (size == 0) return;
  const auto allocation = the<Allocations>().reserve(size, space, host_thread.device);
  allocation->flags = flags;
  *pointer = the<Allocations>().open(allocation);
}

// It waits for every device that could be using the memory, unless that came from a pool.
void release(void* pointer, Origin origin) {
  if (pointer == nullptr) return;
  the<Queues>().require_no_strict_capture();
  const Allocation& allocation = the<Allocations>().to_free(pointer, origin);
  const Region& region = allocation.region;
  for (int device = 0; device < kDeviceCount && !allocation.pool; ++device) {
    if (region.space != Region::Space::global || device == region.device ||
        (the<Platform>().devices[device].peers >> region.device & 1) != 0)
      the<Queues>().wait_for_device(device);
  }
  the<Allocations>().close(allocation);
}

const Region& region_in(Region::Space space, const void* pointer, size_t size) {
  const Region* region = machine().memory().at(address_of(pointer));
  require(region != nullptr && region->space == space && region->holds(address_of(pointer), size));
  return *region;
}

void check_location(cudaMemLocation location) {
  if (location.type == cudaMemLocationTypeDevice) valid_device(location.id);
}

cudaMemoryType type_of(Region::Space space) {
  if (space == Region::Space::managed) return cudaMemoryTypeManaged;
  return space == Region::Space::pinned ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t size) {
  return call([&] { allocate(pointer, size, Region::Space::global); });
}

cudaError_t cudaMallocManaged(void** pointer, size_t size, unsigned flags) {
  return call([&] {
    require(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost);
    allocate(pointer, size, Region::Space::managed);
  });
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return call([&] {
    pointee(pitch) = (width + kPitchAlignment - 1) / kPitchAlignment * kPitchAlignment;
    size_t size = 0;
    require(*pitch >= width && !__builtin_mul_overflow(*pitch, height, &size),
            cudaErrorMemoryAllocation);
    allocate(pointer, size, Region::Space::global);
  });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* memory, cudaExtent extent) {
  *memory = {.xsize = extent.width, .ysize = extent.height};
  return cudaMallocPitch(&memory->ptr, &memory->pitch, extent.width, extent.height * extent.depth);
}

cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned flags) {
  return call([&] { allocate(pointer, size, Region::Space::pinned, flags); });
}

cudaError_t cudaMallocHost(void** pointer, size_t size) {
  return cudaHostAlloc(pointer, size, cudaHostAllocDefault);
}

cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned /*flags*/) {
  return call([&] {
    require(pointer != nullptr && size > 0 &&
            !machine().memory().is_for_devices(address_of(pointer)));
    the<Allocations>().open(the<Allocations>().adopt(pointer, size));
  });
}

cudaError_t cudaFree(void* pointer) {
  return call([&] { release(pointer, Origin::device); });
}

cudaError_t cudaFreeHost(void* pointer) {
  return call([&] { release(pointer, Origin::host); });
}

cudaError_t cudaHostUnregister(void* pointer) {
  return call([&] {
    require(the<Allocations>().at(address_of(pointer)) != nullptr,
            cudaErrorHostMemoryNotRegistered);
    release(pointer, Origin::registered);
  });
}

cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned /*flags*/) {
  return call([&] {
    const Region* region = machine().memory().at(address_of(on_host));
    require(region != nullptr && region->is_seen_by_the_host());
    pointee(on_device) = on_host;
  });
}

cudaError_t cudaHostGetFlags(unsigned* flags, void* pointer) {
  return call([&] {
    const Region& region = region_in(Region::Space::pinned, pointer, 1);
    pointee(flags) = pointee(the<Allocations>().at(region.address)).flags | cudaHostAllocMapped;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return call([&] {
    // Only these fields, since CUDA 12's structure ends after them.
    auto& [type, device, on_device, on_host, reserved] = pointee(attributes);
    const Region* region = machine().memory().at(address_of(pointer));
    type = region != nullptr ? type_of(region->space) : cudaMemoryTypeUnregistered;
    device = region != nullptr ? region->device : cudaInvalidDeviceId;
    on_device = region != nullptr ? const_cast<void*>(pointer) : nullptr;
    on_host = type != cudaMemoryTypeDevice ? const_cast<void*>(pointer) : nullptr;
  });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return call([&] {
    give_if_asked(free, the<Allocations>().free_bytes(host_thread.device));
    give_if_asked(total, the<Platform>().properties.totalGlobalMem);
  });
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return call([&] { pointee(pointer) = part_of_symbol(symbol, 0, 0); });
}

cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) {
  return call([&] { pointee(size) = the<Registry>().variable(symbol).size; });
}

// Nothing here takes one, but programs make them in static constructors.
cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                            cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

// Managed memory never moves here, so these three only check their arguments.

cudaError_t cudaMemAdvise(const void* pointer, size_t size, cudaMemoryAdvise advice,
                          cudaMemLocation location) {
  return call([&] {
    the<Registry>().require_cuda_13("cudaMemAdvise");
    region_in(Region::Space::managed, pointer, size);
    if (advice == cudaMemAdviseSetPreferredLocation || advice == cudaMemAdviseSetAccessedBy)
      check_location(location);
  });
}

cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t size, cudaMemLocation location,
                                 unsigned /*flags*/, cudaStream_t stream) {
  return call([&] {
    the<Registry>().require_cuda_13("cudaMemPrefetchAsync");
    region_in(Region::Space::managed, pointer, size);
    check_location(location);
    the<Queues>().submit(queue_at(stream), std::monostate());
  });
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, size_t size,
                                     unsigned /*flags*/) {
  return call([&] {
    region_in(Region::Space::managed, pointer, size);
    the<Queues>().submit(queue_at(stream), std::monostate());
  });
}

}  // extern "C"
}  // namespace tensorvet::gpu::runtime
