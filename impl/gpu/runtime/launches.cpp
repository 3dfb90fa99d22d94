#include "gpu/runtime/launches.hpp"

#include <cuda_occupancy.h>

#include <cstring>

#include "base/text.hpp"

namespace tensorvet::gpu::runtime {
namespace {

Dim3 extents_of(dim3 size) { return {size.x, size.y, size.z}; }

std::string triple_text(Dim3 size) { return formatted("({}, {}, {})", size.x, size.y, size.z); }

// A multiprocessor has four partitions, and each gives a warp its registers in units of 256.
int threads_that_registers_allow(uint32_t registers) {
  constexpr int kPartitions = 4;
  constexpr int kUnit = 256;
  const cudaDeviceProp& device = the<Platform>().properties;
  const int per_warp = (std::max<int>(registers, 1) * device.warpSize + kUnit - 1) / kUnit * kUnit;
  return device.regsPerBlock / kPartitions / per_warp * kPartitions * device.warpSize;
}

// Calls a function of CUDA's occupancy calculator.
template <class Calculator, class Result, class... Rest>
void calculate(Calculator calculator, Result* result, const Function& function, Rest... rest) {
  const cudaOccDeviceProp device(the<Platform>().properties);
  const cudaOccFuncAttributes attributes(attributes_of(function));
  cudaOccDeviceState state;
  state.carveoutConfig = function.carveout;
  require(calculator(result, &device, &attributes, &state, rest...) == CUDA_OCC_SUCCESS);
}

// Of the real card, so that a grid that fits it raises no alarm.
uint64_t resident_blocks(const Function& function, const Configuration& configuration) {
  const uint64_t each = occupancy(function, extents_of(configuration.block).count(),
                                  configuration.dynamic_shared_bytes);
  return std::max<uint64_t>(each, 1) * the<Platform>().card->multiprocessors;
}

void check_extents(const Function& function, const char* name, dim3 size,
                   std::span<const int, 3> limits) {
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t extent = std::array{size.x, size.y, size.z}[axis];
    if (extent == 0)
      reject_launch(function, formatted("{} of zero", name),
                    formatted("{}.{} is 0", name, "xyz"[axis]));
    if (extent > limits[axis])
      reject_launch(
          function, formatted("a large {}", name),
          formatted("{}.{} is {}, above the limit of {}", name, "xyz"[axis], extent, limits[axis]));
  }
}

void check_threads(const Function& function, Dim3 block) {
  const KernelFacts& facts = function.facts();
  const uint64_t threads = block.count();
  if (const uint64_t most = the<Platform>().properties.maxThreadsPerBlock; threads > most)
    reject_launch(function, "a large blockDim",
                  formatted("a block has {} threads, above the limit of {}", threads, most));
  if (facts.most_threads && threads > *facts.most_threads)
    reject_launch(function, "a block past its launch bounds",
                  formatted("a block has {} threads, above the {} of its __launch_bounds__",
                            threads, *facts.most_threads));
  if (const auto& required = facts.required_block; required && block != *required)
    reject_launch(function, "a block past its launch bounds",
                  formatted("blockDim is {}, and the kernel requires {}", triple_text(block),
                            triple_text(*required)));
  if (const uint64_t most = threads_that_registers_allow(facts.registers); threads > most)
    reject_launch(function, "many registers",
                  formatted("a block has {} threads, and at {} registers each there is room for {}",
                            threads, facts.registers, most),
                  cudaErrorLaunchOutOfResources);
}

void check_shared_memory(const Function& function, size_t bytes) {
  if (const size_t most = attributes_of(function).maxDynamicSharedSizeBytes; bytes > most)
    reject_launch(function, "much shared memory",
                  formatted("it asks for {} bytes of dynamic shared memory, above the limit of {}",
                            bytes, most));
}

void check_residency(const Function& function, const Configuration& configuration) {
  const uint64_t blocks = extents_of(configuration.grid).count();
  if (const uint64_t most = resident_blocks(function, configuration); blocks > most)
    reject_launch(
        function, "a large cooperative grid",
        formatted("it is cooperative and has {} blocks, of which {} can run at once", blocks, most),
        cudaErrorCooperativeLaunchTooLarge);
}

// As the launch or the kernel asks for it.
std::optional<Dim3> checked_cluster(const Function& function, const Configuration& configuration) {
  const auto reject_cluster = [&](const std::string& problem) {
    reject_launch(function, "a bad cluster", problem, cudaErrorInvalidClusterSize);
  };
  const auto required = function.cluster ? function.cluster : function.facts().required_cluster;
  const auto cluster = configuration.cluster ? configuration.cluster : required;
  if (!cluster) {
    if (function.facts().needs_a_cluster) reject_cluster("the kernel needs a cluster's size");
    return cluster;
  }
  if (required && required != cluster)
    reject_cluster(formatted("a cluster is {}, and the kernel requires {}", triple_text(*cluster),
                             triple_text(*required)));
  if (const uint64_t most = most_blocks_in_a_cluster(function);
      cluster->count() == 0 || cluster->count() > most)
    reject_cluster(
        formatted("a cluster has {} blocks, where it may have 1 to {}", cluster->count(), most));
  const Dim3 grid = extents_of(configuration.grid);
  if (grid.x % cluster->x != 0 || grid.y % cluster->y != 0 || grid.z % cluster->z != 0)
    reject_cluster(formatted("gridDim is {}, which clusters of {} do not divide", triple_text(grid),
                             triple_text(*cluster)));
  return cluster;
}

void check_limits(const Function& function, const Configuration& configuration) {
  const cudaDeviceProp& device = the<Platform>().properties;
  check_extents(function, "gridDim", configuration.grid, device.maxGridSize);
  check_extents(function, "blockDim", configuration.block, device.maxThreadsDim);
  check_threads(function, extents_of(configuration.block));
  check_shared_memory(function, configuration.dynamic_shared_bytes);
  if (configuration.is_cooperative) check_residency(function, configuration);
}

}  // namespace

void reject_launch(const Function& function, const std::string& category,
                   const std::string& problem, cudaError_t error) {
  const std::string& name = function.facts().name;
  reject(error, {Fault::Kind::error, formatted("{} in {}", category, name),
                 formatted("in kernel {}: the launch at {} fails: {}", name, caller()(), problem)});
}

KernelCall prepare_launch(const void* stub, const Configuration& configuration, void** arguments) {
  const Function& function = the<Registry>().function(stub);
  const KernelFacts& facts = function.facts();
  check_limits(function, configuration);
  require(arguments != nullptr || facts.parameters.empty());
  KernelCall launch{stub, function, configuration, std::vector<std::byte>(facts.parameter_bytes)};
  launch.configuration.cluster = checked_cluster(function, configuration);
  for (const KernelFacts::Parameter& parameter : facts.parameters)
    std::memcpy(launch.parameters.data() + parameter.offset, *arguments++, parameter.size);
  return launch;
}

void run_kernel(const KernelCall& launch, Stream& stream, const Backtrace& place) {
  Platform& platform = the<Platform>();
  Device& device = platform.devices[launch.function.device];
  if (device.sticky_error != cudaSuccess) return;
  if (platform.before_launch) platform.before_launch();
  const Configuration& configuration = launch.configuration;
  const bool has_ended = machine().launch(
      {.kernel = launch.function.kernel,
       .grid = extents_of(configuration.grid),
       .block = extents_of(configuration.block),
       .dynamic_shared_bytes = static_cast<uint32_t>(configuration.dynamic_shared_bytes),
       .parameters = launch.parameters,
       .peers = device.peers | device.pool_peers,
       .multiprocessors = static_cast<uint32_t>(platform.properties.multiProcessorCount),
       .resident_blocks = resident_blocks(launch.function, configuration),
       .is_cooperative = configuration.is_cooperative,
       .cluster = configuration.cluster,
       .is_dependent = configuration.is_dependent,
       .architecture = platform.card->architecture,
       .is_a_tile_program = launch.function.is_a_tile_program,
       .place = place},
      stream);
  if (!has_ended && !platform.has_stopped) device.sticky_error = platform.error_of_last_crash;
}

cudaFuncAttributes attributes_of(const Function& function) {
  const Platform& platform = the<Platform>();
  const KernelFacts& facts = function.facts();
  const int unasked = static_cast<int>(platform.properties.sharedMemPerBlock) -
                      static_cast<int>(facts.static_shared_bytes);
  const int most = std::min(platform.properties.maxThreadsPerBlock,
                            threads_that_registers_allow(facts.registers));
  return {.sharedSizeBytes = facts.static_shared_bytes,
          .localSizeBytes = facts.local_bytes,
          .maxThreadsPerBlock =
              static_cast<int>(std::min<uint64_t>(most, facts.most_threads.value_or(most))),
          .numRegs = static_cast<int>(facts.registers),
          .ptxVersion = function.architecture,
          .binaryVersion = platform.card->architecture,
          .maxDynamicSharedSizeBytes = function.dynamic_shared_bytes.value_or(std::max(unasked, 0)),
          .preferredShmemCarveout = function.carveout};
}

int occupancy(const Function& function, int threads, size_t dynamic_shared_bytes) {
  cudaOccResult result{};
  calculate(cudaOccMaxActiveBlocksPerMultiprocessor, &result, function, threads,
            dynamic_shared_bytes);
  return result.activeBlocksPerMultiprocessor;
}

uint64_t most_blocks_in_a_cluster(const Function& function) {
  constexpr uint64_t kPortable = 8;
  const int architecture = the<Platform>().card->architecture;
  if (architecture < 90) return 1;
  const uint64_t most =
      function.allows_large_clusters && architecture < 120 ? 2 * kPortable : kPortable;
  return std::min(most, function.facts().most_blocks_in_a_cluster.value_or(most));
}

size_t available_shared_bytes(const Function& function, int blocks, int threads) {
  size_t bytes = 0;
  calculate(cudaOccAvailableDynamicSMemPerBlock, &bytes, function, blocks, threads);
  return bytes;
}

}  // namespace tensorvet::gpu::runtime
