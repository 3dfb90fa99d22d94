// Memory that is allocated and freed in a stream's order.

#include "gpu/runtime/queues.hpp"

namespace tensorvet::gpu::runtime {
namespace {

struct Pools {
  Handles<cudaMemPool_t, Pool> handles;
  std::array<cudaMemPool_t, kDeviceCount> defaults;
  std::array<cudaMemPool_t, kDeviceCount> current;

  Pools() {
    for (int device = 0; device < kDeviceCount; ++device)
      current[device] = defaults[device] = handles.add(std::make_shared<Pool>(Pool{device}));
  }
};

const std::shared_ptr<Pool>& pool_at(cudaMemPool_t handle) {
  return the<Pools>().handles.at(handle);
}

void allocate_from(const std::shared_ptr<Pool>& pool, void** pointer, size_t size, Queue& queue) {
  pointee(pointer) = nullptr;
  if (size == 0) return;
  const auto allocation = the<Allocations>().reserve(size, Region::Space::global, pool->device);
  allocation->pool = queue.capture ? the<Allocations>().graph_pool(pool->device) : pool;
  the<Queues>().submit(queue, Allocate{allocation});
  *pointer = std::bit_cast<void*>(allocation->region.address);
}

bool is_a_switch(cudaMemPoolAttr attribute) { return attribute < cudaMemPoolAttrReleaseThreshold; }

bool is_a_high_mark(cudaMemPoolAttr attribute) {
  return attribute == cudaMemPoolAttrReservedMemHigh || attribute == cudaMemPoolAttrUsedMemHigh;
}

}  // namespace

extern "C" {

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t size, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  return call([&] { allocate_from(pool_at(pool), pointer, size, queue_at(stream)); });
}

cudaError_t cudaMallocAsync(void** pointer, size_t size, cudaStream_t stream) {
  return call([&] {
    Queue& queue = queue_at(stream);
    allocate_from(pool_at(the<Pools>().current[queue.device]), pointer, size, queue);
  });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return call([&] {
    if (pointer != nullptr) the<Queues>().submit(queue_at(stream), Free{address_of(pointer)});
  });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return call([&] { pointee(pool) = the<Pools>().defaults[valid_device(device)]; });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return call([&] { pointee(pool) = the<Pools>().current[valid_device(device)]; });
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) {
  return call([&] {
    require(pool_at(pool)->device == device);
    the<Pools>().current[device] = pool;
  });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return call([&] {
    const cudaMemLocation location = pointee(properties).location;
    if (location.type != cudaMemLocationTypeDevice) decline("it makes a pool of the host's memory");
    pointee(pool) =
        the<Pools>().handles.add(std::make_shared<Pool>(Pool{valid_device(location.id)}));
  });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  return call([&] {
    auto& [handles, defaults, current] = the<Pools>();
    const int device = handles.at(pool)->device;
    require(pool != defaults[device]);
    if (pool == current[device]) current[device] = defaults[device];
    handles.remove(pool);
  });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t /*bytes_to_keep*/) {
  return call([&] { pool_at(pool); });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  return call([&] {
    Pool& pool = *pool_at(handle);
    if (is_a_switch(attribute)) {
      pool.settings[attribute] = pointee(static_cast<int*>(value));
    } else if (attribute == cudaMemPoolAttrReleaseThreshold) {
      pool.settings[attribute] = pointee(static_cast<uint64_t*>(value));
    } else {
      require(is_a_high_mark(attribute));
      pool.usage.highest = pool.usage.current;
    }
  });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  return call([&] {
    Pool& pool = *pool_at(handle);
    if (is_a_switch(attribute)) {
      pointee(static_cast<int*>(value)) = pool.settings.try_emplace(attribute, 1).first->second;
    } else if (attribute == cudaMemPoolAttrReleaseThreshold) {
      pointee(static_cast<uint64_t*>(value)) = pool.settings[attribute];
    } else {
      pointee(static_cast<uint64_t*>(value)) =
          is_a_high_mark(attribute) ? pool.usage.highest : pool.usage.current;
    }
  });
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc* accesses,
                                 size_t count) {
  return call([&] { pool_at(pool)->grant({accesses, count}); });
}

cudaError_t cudaMemPoolGetAccess(cudaMemAccessFlags* flags, cudaMemPool_t pool,
                                 cudaMemLocation* location) {
  return call([&] {
    const bool is_open = (pool_at(pool)->open_to >> valid_device(pointee(location).id) & 1) != 0;
    pointee(flags) = is_open ? cudaMemAccessFlagsProtReadWrite : cudaMemAccessFlagsProtNone;
  });
}

cudaError_t cudaDeviceGraphMemTrim(int device) {
  return call([&] { valid_device(device); });
}

cudaError_t cudaDeviceGetGraphMemAttribute(int device, cudaGraphMemAttributeType attribute,
                                           void* value) {
  return call([&] {
    const Usage& usage = the<Allocations>().graph_pool(device)->usage;
    const bool is_highest =
        attribute == cudaGraphMemAttrUsedMemHigh || attribute == cudaGraphMemAttrReservedMemHigh;
    pointee(static_cast<uint64_t*>(value)) = is_highest ? usage.highest : usage.current;
  });
}

cudaError_t cudaDeviceSetGraphMemAttribute(int device, cudaGraphMemAttributeType /*attribute*/,
                                           void* /*zero*/) {
  return call([&] {
    Usage& usage = the<Allocations>().graph_pool(device)->usage;
    usage.highest = usage.current;
  });
}

}  // extern "C"
}  // namespace tensorvet::gpu::runtime
