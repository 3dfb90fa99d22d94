// What a Python process needs to use cuda-host beside torch: memory that both can touch, kernels
// that Triton has compiled, and a session for each case. tensorvet/_cuda_host/runtime.py calls it.

#include "base/error.hpp"
#include "base/feedback.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "gpu/runtime/preload/coverage.hpp"
#include "gpu/runtime/queues.hpp"
#include "gpu/runtime/registry.hpp"

namespace tensorvet::gpu::runtime {
namespace {

constexpr size_t kMostStretches = 1 << 14;
constexpr size_t kPooledStreams = 32;

// It lasts until the next.
const char* as_text(const Json& value) { return (the<std::string>() = json_text(value)).c_str(); }

Region& region_at(uint64_t address) { return *machine().memory().near(address); }

}  // namespace

extern "C" {

// Null, or else why there is no such GPU.
const char* tensorvet_imitate(int architecture) {
  try {
    set_architecture(architecture);
    return nullptr;
  } catch (const Error& error) {
    return (the<std::string>() = error.what()).c_str();
  }
}

const char* tensorvet_properties() {
  const std::scoped_lock guard(lock());
  const cudaDeviceProp& it = the<Platform>().properties;
  return as_text({{"name", it.name},
                  {"major", it.major},
                  {"minor", it.minor},
                  {"total_memory", it.totalGlobalMem},
                  {"multi_processor_count", it.multiProcessorCount},
                  {"max_threads_per_block", it.maxThreadsPerBlock},
                  {"max_threads_per_multi_processor", it.maxThreadsPerMultiProcessor},
                  {"regs_per_multiprocessor", it.regsPerMultiprocessor},
                  {"shared_memory_per_block", it.sharedMemPerBlock},
                  {"shared_memory_per_block_optin", it.sharedMemPerBlockOptin},
                  {"shared_memory_per_multiprocessor", it.sharedMemPerMultiprocessor},
                  {"L2_cache_size", it.l2CacheSize},
                  {"warp_size", it.warpSize}});
}

// Gives a storage's bytes an address on the device, until it is taken back. Zero if there is none.
uint64_t tensorvet_lend(void* bytes, uint64_t size, const char* name, bool is_written) {
  const std::scoped_lock guard(lock());
  Region* region =
      machine().memory().lend(bytes, size, [text = std::string(name)] { return text; });
  if (region == nullptr) return 0;
  region->is_defined = is_written;
  return region->address;
}

void tensorvet_take_back(uint64_t address) {
  const std::scoped_lock guard(lock());
  machine().memory().release(region_at(address));
}

// From now on, kernels may touch only these bytes of it, which hold elements of that width.
void tensorvet_mark_operand(uint64_t address, uint64_t begin, uint64_t end, const char* name,
                            int64_t width, bool is_a_vector, bool is_input) {
  const std::scoped_lock guard(lock());
  Region& region = region_at(address);
  region.window_address = address + begin;
  region.window_size = end - begin;
  const auto index_at = [stem = formatted("{}{}", name, is_a_vector ? "" : ".flat"),
                         width](int64_t offset) {
    return formatted("{}[{}]", stem, (offset < 0 ? offset - width + 1 : offset) / width);
  };
  region.operand = std::make_unique<Region::Operand>(Region::Operand{name, is_input, index_at});
}

void tensorvet_mark_written(uint64_t address) {
  const std::scoped_lock guard(lock());
  region_at(address).is_defined = true;
}

// Null unless a sample of some launch's blocks has left parts of it unknown. Then the begin and
// the end of each stretch that is known, or of some from all over it.
const char* tensorvet_known_bytes(uint64_t address) {
  const std::scoped_lock guard(lock());
  Region& region = region_at(address);
  if (!region.is_in_doubt) return nullptr;
  const auto stretches = region.known_stretches();
  const size_t count = std::min(stretches.size(), kMostStretches);
  Json chosen = Json::array();
  for (size_t i = 0; i < count; ++i)
    chosen.push_back(stretches[i * (stretches.size() - 1) / std::max<size_t>(count - 1, 1)]);
  return as_text(chosen);
}

void tensorvet_begin(bool (*listener)(const char* kind, const char* signature, const char* text),
                     uint64_t seed, uint64_t launch_steps, double launch_seconds,
                     bool keeps_history) {
  const auto tell = [listener](const Fault& fault) {
    return listener(name_of(fault.kind), fault.signature.c_str(), fault.text.c_str());
  };
  begin({tell, seed, launch_seconds, launch_steps, false, keeps_history});
}

cudaStream_t* tensorvet_current_stream() { return &host_thread.current_stream; }

// As torch does, it hands out a few in turn.
cudaStream_t tensorvet_pooled_stream() {
  static std::array<cudaStream_t, kPooledStreams> pool{};
  static size_t turn = 0;
  const std::scoped_lock guard(lock());
  cudaStream_t& stream = pool[turn++ % pool.size()];
  if (stream == nullptr) stream = the<Queues>().create(cudaStreamNonBlocking, 0);
  return stream;
}

bool tensorvet_has_streams() { return the<Queues>().has_created_any(); }

// One of torch's operators has read or written these bytes, on the current stream. The host has the
// same bytes at another address, so a copy between the two changes only their history.
void tensorvet_touch(uint64_t address, uint64_t size, bool writes, const char* place) {
  host_thread.launch_place = Backtrace::named(place);
  call([&] {
    const Region& region = region_at(address);
    void* own = region.bytes + (address - region.address);
    void* lent = std::bit_cast<void*>(address);
    the<Queues>().submit(
        queue_at(host_thread.current_stream),
        linear_copy(writes ? lent : own, writes ? own : lent, size, cudaMemcpyDefault));
  });
  host_thread.launch_place.reset();
}

bool tensorvet_has_sampled() { return machine().share().blocks_run < machine().share().blocks; }

bool tensorvet_holds_a_kernels_writes() { return machine().memory().holds_a_kernels_writes(); }

// What the session has done. It has the coverage only if that has changed.
const char* tensorvet_finish() {
  static uint64_t told_blocks = UINT64_MAX;
  const std::scoped_lock guard(lock());
  finish();
  const Machine& it = machine();
  const bool has_changed = std::exchange(told_blocks, it.covered_blocks()) != it.covered_blocks();
  const Json coverage = has_changed ? coverage_as_json() : Json::object();
  return as_text({{"blocks", it.share().blocks},
                  {"blocks_run", it.share().blocks_run},
                  {"inexact", it.inexact_instructions()},
                  {"coverage", coverage}});
}

void tensorvet_begin_feedback() { feedback::begin(); }

const char* tensorvet_end_feedback() {
  const Feedback feedback = feedback::end();
  Json visits = Json::array();
  for (const auto& [place, count] : feedback.visits)
    visits.push_back({{"place", place}, {"count", count}});
  Json comparisons = Json::array();
  for (const auto& [site, value, other] : feedback.comparisons)
    comparisons.push_back({{"site", site}, {"value", value}, {"other", other}});
  return as_text({{"visits", visits}, {"comparisons", comparisons}});
}

// It stands for the kernel in CUDA's calls, as a stub of nvcc's does.
const void* tensorvet_add_kernel(const char* name, const char* ptx, const char* cubin,
                                 uint64_t cubin_size, bool is_a_tile_program) {
  const std::scoped_lock guard(lock());
  return the<Registry>().add_kernel({name, ptx, std::string(cubin, cubin_size), is_a_tile_program});
}

// `sizes` has those of the grid, and then of a block, of a cluster and of the shared memory.
cudaError_t tensorvet_launch(const void* kernel, const uint32_t* sizes, bool is_cooperative,
                             bool is_dependent, void** arguments, const char* place) {
  const auto [x, y, z, threads, cluster, shared] =
      std::array<uint32_t, 6>{sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5]};
  std::array<cudaLaunchAttribute, 3> attributes{
      {{.id = cudaLaunchAttributeCooperative},
       {.id = cudaLaunchAttributeProgrammaticStreamSerialization},
       {.id = cudaLaunchAttributeClusterDimension}}};
  attributes[0].val.cooperative = is_cooperative ? 1 : 0;
  attributes[1].val.programmaticStreamSerializationAllowed = is_dependent ? 1 : 0;
  attributes[2].val.clusterDim = {cluster, 1, 1};
  const cudaLaunchConfig_t launch{
      {x * cluster, y, z},        {threads},         shared,
      host_thread.current_stream, attributes.data(), cluster > 1 ? 3U : 2U};
  host_thread.launch_place = Backtrace::named(place);
  cudaError_t error = cudaErrorNotSupported;
  try {
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                         static_cast<int>(shared));
    error = cudaLaunchKernelExC(&launch, kernel, arguments);
  } catch (const Error&) {
    host_thread.last_error = error;  // The listener has heard why.
  }
  host_thread.launch_place.reset();
  return error;
}

}  // extern "C"
}  // namespace tensorvet::gpu::runtime
