// Copies and fills. Which of them the host waits for is as in "API synchronization behavior", in
// the manual of CUDA's runtime.

#include "gpu/runtime/queues.hpp"

namespace tensorvet::gpu::runtime {
namespace {

enum class Side : uint8_t { device, pinned, pageable };

Side side_of(const void* pointer) {
  if (machine().memory().is_for_devices(address_of(pointer))) return Side::device;
  return machine().memory().at(address_of(pointer)) != nullptr ? Side::pinned : Side::pageable;
}

// A copy from pageable memory returns once it is staged, which is after the stream's earlier work.
void copy_now(const cudaMemcpy3DParms& copy) {
  Queues& queues = the<Queues>();
  Queue& queue = queue_at(nullptr);
  const Side from = side_of(checked(copy).srcPtr.ptr);
  const Side to = side_of(copy.dstPtr.ptr);
  if (from == Side::pageable) queues.wait_for(queue);
  queues.submit(queue, copy);
  if (from == Side::pinned || to != Side::device) queues.wait_for(queue);
}

bool is_managed(const void* pointer) {
  const Region* region = machine().memory().at(address_of(pointer));
  return region != nullptr && region->space == Region::Space::managed;
}

void copy_in(cudaStream_t stream, const cudaMemcpy3DParms& copy) {
  Queue& queue = queue_at(stream);
  the<Queues>().submit(queue, checked(copy));
  const auto is_on_host = [](const void* pointer) {
    return side_of(pointer) != Side::device && !is_managed(pointer);
  };
  const bool is_awaited = side_of(copy.dstPtr.ptr) == Side::pageable ||
                          (is_on_host(copy.dstPtr.ptr) && is_on_host(copy.srcPtr.ptr));
  if (is_awaited && !queue.capture) the<Queues>().wait_for(queue);
}

// It is serialized with all work of three devices, earlier and later.
void copy_between(int to, int from, const cudaMemcpy3DParms& copy) {
  for (const int device : {host_thread.device, valid_device(to), valid_device(from)})
    the<Queues>().wait_for_device(device);
  copy_now(copy);
  the<Queues>().wait_for(queue_at(nullptr));
}

cudaMemcpy3DParms rows_copy(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                            size_t width, size_t height, cudaMemcpyKind kind) {
  return {.srcPtr = {const_cast<void*>(from), from_pitch, width, height},
          .dstPtr = {to, to_pitch, width, height},
          .extent = {width, height, 1},
          .kind = kind};
}

cudaMemcpy3DParms peer_copy(const cudaMemcpy3DPeerParms& copy) {
  return {.srcPos = copy.srcPos,
          .srcPtr = copy.srcPtr,
          .dstPos = copy.dstPos,
          .dstPtr = copy.dstPtr,
          .extent = copy.extent,
          .kind = cudaMemcpyDeviceToDevice};
}

void fill_in(cudaStream_t stream, const cudaPitchedPtr& memory, int byte, cudaExtent extent) {
  for (size_t z = 0; z < extent.depth; ++z) {
    const cudaMemsetParams fill{static_cast<char*>(memory.ptr) + z * memory.ysize * memory.pitch,
                                memory.pitch,
                                static_cast<unsigned>(byte),
                                1,
                                extent.width,
                                extent.height};
    the<Queues>().submit(queue_at(stream), checked(fill));
  }
}

}  // namespace

extern "C" {

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return call([&] { copy_now(linear_copy(to, from, size, kind)); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return call([&] { copy_in(stream, linear_copy(to, from, size, kind)); });
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind kind) {
  return call([&] { copy_now(rows_copy(to, to_pitch, from, from_pitch, width, height, kind)); });
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  return call(
      [&] { copy_in(stream, rows_copy(to, to_pitch, from, from_pitch, width, height, kind)); });
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* copy) {
  return call([&] { copy_now(pointee(copy)); });
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream) {
  return call([&] { copy_in(stream, pointee(copy)); });
}

cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device,
                           size_t size) {
  return call([&] {
    copy_between(to_device, from_device, linear_copy(to, from, size, cudaMemcpyDeviceToDevice));
  });
}

cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                                size_t size, cudaStream_t stream) {
  return call([&] {
    valid_device(to_device);
    valid_device(from_device);
    copy_in(stream, linear_copy(to, from, size, cudaMemcpyDeviceToDevice));
  });
}

cudaError_t cudaMemcpy3DPeer(const cudaMemcpy3DPeerParms* copy) {
  return call([&] {
    const cudaMemcpy3DPeerParms& given = pointee(copy);
    copy_between(given.dstDevice, given.srcDevice, peer_copy(given));
  });
}

cudaError_t cudaMemcpy3DPeerAsync(const cudaMemcpy3DPeerParms* copy, cudaStream_t stream) {
  return call([&] { copy_in(stream, peer_copy(pointee(copy))); });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset,
                               cudaMemcpyKind kind) {
  return call(
      [&] { copy_now(linear_copy(part_of_symbol(symbol, offset, size), from, size, kind)); });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return call([&] {
    copy_in(stream, linear_copy(part_of_symbol(symbol, offset, size), from, size, kind));
  });
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset,
                                 cudaMemcpyKind kind) {
  return call([&] { copy_now(linear_copy(to, part_of_symbol(symbol, offset, size), size, kind)); });
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return call(
      [&] { copy_in(stream, linear_copy(to, part_of_symbol(symbol, offset, size), size, kind)); });
}

cudaError_t cudaMemset3D(cudaPitchedPtr memory, int byte, cudaExtent extent) {
  return call([&] {
    fill_in(nullptr, memory, byte, extent);
    if (side_of(memory.ptr) == Side::pinned) the<Queues>().wait_for(queue_at(nullptr));
  });
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr memory, int byte, cudaExtent extent,
                              cudaStream_t stream) {
  return call([&] { fill_in(stream, memory, byte, extent); });
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int byte, size_t width, size_t height) {
  return cudaMemset3D({to, pitch, width, height}, byte, {width, height, 1});
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int byte, size_t width, size_t height,
                              cudaStream_t stream) {
  return cudaMemset3DAsync({to, pitch, width, height}, byte, {width, height, 1}, stream);
}

cudaError_t cudaMemset(void* to, int byte, size_t size) {
  return cudaMemset2D(to, size, byte, size, 1);
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t size, cudaStream_t stream) {
  return cudaMemset2DAsync(to, size, byte, size, 1, stream);
}

}  // extern "C"
}  // namespace tensorvet::gpu::runtime
