#include "base/text.hpp"
#include "gpu/runtime/queues.hpp"

namespace tensorvet::gpu::runtime {
namespace {

// Between <<<...>>> and the kernel's stub, its arguments are evaluated, and may launch others.
struct PushedLaunches {
  struct Pushed {
    Configuration configuration;
    cudaStream_t stream;
    Backtrace place;
  };

  std::map<std::thread::id, std::vector<Pushed>> stacks;
};

void submit_launch(const void* stub, const Configuration& configuration, void** arguments,
                   cudaStream_t stream) {
  Queue& queue = queue_at(stream);
  const Work work = prepare_launch(stub, configuration, arguments);
  if (queue.device != host_thread.device)
    reject_launch(std::get<KernelCall>(work).function, "another device's stream",
                  formatted("device {} is current, and the stream is device {}'s",
                            host_thread.device, queue.device),
                  cudaErrorInvalidResourceHandle);
  the<Queues>().submit(queue, work);
}

// The other attributes bear on speed.
Configuration configuration_of(const cudaLaunchConfig_t& launch) {
  Configuration configuration{launch.gridDim, launch.blockDim, launch.dynamicSmemBytes};
  for (const auto& [id, padding, value] : std::span(launch.attrs, launch.numAttrs)) {
    if (id == cudaLaunchAttributeCooperative) configuration.is_cooperative = value.cooperative != 0;
    if (id == cudaLaunchAttributeClusterDimension)
      configuration.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    if (id == cudaLaunchAttributeProgrammaticStreamSerialization)
      configuration.is_dependent = value.programmaticStreamSerializationAllowed != 0;
    if (id == cudaLaunchAttributeProgrammaticEvent ||
        id == cudaLaunchAttributeLaunchCompletionEvent)
      decline("it launches a kernel that records an event");
  }
  return configuration;
}

}  // namespace

extern "C" {

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  const std::scoped_lock guard(lock());
  the<PushedLaunches>().stacks[std::this_thread::get_id()].push_back(
      {{grid, block, shared_bytes}, stream, Backtrace::here()});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       void* stream) {
  return query([&] {
    auto& stack = the<PushedLaunches>().stacks[std::this_thread::get_id()];
    require(!stack.empty(), cudaErrorMissingConfiguration);
    const PushedLaunches::Pushed& pushed = stack.back();
    *grid = pushed.configuration.grid;
    *block = pushed.configuration.block;
    *shared_bytes = pushed.configuration.dynamic_shared_bytes;
    *static_cast<cudaStream_t*>(stream) = pushed.stream;
    host_thread.launch_place = pushed.place;
    stack.pop_back();
  });
}

// A kernel's handle is the address of its stub.
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* stub) {
  *kernel = static_cast<cudaKernel_t>(const_cast<void*>(stub));
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

cudaError_t __cudaLaunchKernel_ptsz(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                                    size_t shared_bytes, cudaStream_t stream) {
  const OwnDefaultStream scope;
  return __cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

cudaError_t cudaGetKernel(cudaKernel_t* kernel, const void* stub) {
  return call([&] { __cudaGetKernel(&pointee(kernel), stub); });
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  const cudaError_t error =
      call([&] { submit_launch(stub, {grid, block, shared_bytes}, arguments, stream); });
  host_thread.launch_place.reset();
  return error;
}

cudaError_t cudaLaunchCooperativeKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  return call([&] { submit_launch(stub, {grid, block, shared_bytes, true}, arguments, stream); });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* launch, const void* stub,
                                void** arguments) {
  return call([&] {
    const Configuration configuration = configuration_of(pointee(launch));
    submit_launch(stub, configuration, arguments, launch->stream);
  });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* stub) {
  return call([&] { pointee(attributes) = attributes_of(the<Registry>().function(stub)); });
}

cudaError_t cudaFuncSetAttribute(const void* stub, cudaFuncAttribute attribute, int value) {
  return call([&] {
    Function& function = the<Registry>().function(stub);
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
      require(value >= 0 && value + size_t{function.facts().static_shared_bytes} <=
                                the<Platform>().properties.sharedMemPerBlockOptin);
      function.dynamic_shared_bytes = value;
    } else if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) {
      require(value >= cudaSharedmemCarveoutDefault && value <= cudaSharedmemCarveoutMaxShared);
      function.carveout = value;
    } else if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed) {
      function.allows_large_clusters = value != 0;
    } else if (attribute >= cudaFuncAttributeRequiredClusterWidth &&
               attribute <= cudaFuncAttributeRequiredClusterDepth) {
      Dim3 size = function.cluster.value_or(Dim3());
      *std::array{&size.x, &size.y, &size.z}[attribute - cudaFuncAttributeRequiredClusterWidth] =
          value;
      function.cluster = size;
    } else {
      require(attribute == cudaFuncAttributeClusterSchedulingPolicyPreference);
    }
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* stub, cudaFuncCache /*preference*/) {
  return call([&] { the<Registry>().function(stub); });
}

cudaError_t cudaFuncSetSharedMemConfig(const void* stub, cudaSharedMemConfig /*banks*/) {
  return call([&] { the<Registry>().function(stub); });
}

cudaError_t cudaFuncGetName(const char** name, const void* stub) {
  return call([&] { pointee(name) = the<Registry>().function(stub).symbol; });
}

cudaError_t cudaFuncGetParamInfo(const void* stub, size_t index, size_t* offset, size_t* size) {
  return call([&] {
    const auto& parameters = the<Registry>().function(stub).facts().parameters;
    require(index < parameters.size());
    pointee(offset) = parameters[index].offset;
    give_if_asked(size, parameters[index].size);
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* stub,
                                                          int threads, size_t shared_bytes) {
  return call(
      [&] { pointee(blocks) = occupancy(the<Registry>().function(stub), threads, shared_bytes); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* stub,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, stub, threads, shared_bytes);
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int* size, const void* stub,
                                                 const cudaLaunchConfig_t* /*launch*/) {
  return call([&] {
    const Function& function = the<Registry>().function(stub);
    const std::optional<Dim3>& required = function.facts().required_cluster;
    pointee(size) =
        static_cast<int>(required ? required->count() : most_blocks_in_a_cluster(function));
  });
}

cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* stub,
                                           const cudaLaunchConfig_t* launch) {
  return call([&] {
    const Function& function = the<Registry>().function(stub);
    const Configuration asked = configuration_of(pointee(launch));
    const auto threads = static_cast<int>(asked.block.x * asked.block.y * asked.block.z);
    const uint64_t size =
        asked.cluster.value_or(function.facts().required_cluster.value_or(Dim3())).count();
    require(size > 0, cudaErrorInvalidClusterSize);
    const uint64_t blocks = uint64_t{1} * occupancy(function, threads, asked.dynamic_shared_bytes) *
                            the<Platform>().properties.multiProcessorCount;
    pointee(clusters) = static_cast<int>((blocks + size - 1) / size);
  });
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t* bytes, const void* stub, int blocks,
                                                      int threads) {
  return call([&] {
    pointee(bytes) = available_shared_bytes(the<Registry>().function(stub), blocks, threads);
  });
}

}  // extern "C"
}  // namespace tensorvet::gpu::runtime
