#include "gpu/runtime/queues.hpp"

namespace tensorvet::gpu::runtime {
namespace {

constexpr int kLeastPriority = 0;
constexpr int kGreatestPriority = -5;

}  // namespace

extern "C" {

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return call([&] {
    give_if_asked(least, kLeastPriority);
    give_if_asked(greatest, kGreatestPriority);
  });
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return call([&] {
    require(stream != nullptr && (flags & ~cudaStreamNonBlocking) == 0);
    *stream = the<Queues>().create(flags, std::clamp(priority, kGreatestPriority, kLeastPriority));
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, kLeastPriority);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call([&] { the<Queues>().destroy(stream); });
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return call([&] { pointee(priority) = queue_at(stream).priority; });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return call([&] { pointee(flags) = queue_at(stream).flags; });
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return call([&] { pointee(id) = queue_at(stream).serial; });
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device) {
  return call([&] { pointee(device) = queue_at(stream).device; });
}

cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaStreamAttrID id,
                                   const cudaStreamAttrValue* value) {
  return call([&] { queue_at(stream).attributes[id] = pointee(value); });
}

cudaError_t cudaStreamGetAttribute(cudaStream_t stream, cudaStreamAttrID id,
                                   cudaStreamAttrValue* value) {
  return call([&] { pointee(value) = queue_at(stream).attributes[id]; });
}

cudaError_t cudaStreamCopyAttributes(cudaStream_t to, cudaStream_t from) {
  return call([&] { queue_at(to).attributes = queue_at(from).attributes; });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call([&] { the<Queues>().wait_for(queue_at(stream)); });
}

// The work is always done, and the program now knows it.
cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return call([&] {
    require(function != nullptr);
    the<Queues>().submit(queue_at(stream), cudaHostNodeParams{function, data});
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data,
                                  unsigned flags) {
  return call([&] {
    require(callback != nullptr && flags == 0);
    the<Queues>().wait_for(queue_at(stream));
    callback(stream, cudaSuccess, data);
  });
}

}  // extern "C"
}  // namespace tensorvet::gpu::runtime
