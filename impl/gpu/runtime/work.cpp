#include "gpu/runtime/work.hpp"

#include "base/error.hpp"
#include "gpu/runtime/graph.hpp"

namespace tensorvet::gpu::runtime {
namespace {

// A launcher may be looping until its kernel says that it is done.
bool is_skipped() {
  constexpr int kMostSkipped = 1000;
  Platform& platform = the<Platform>();
  if (platform.has_stopped && ++platform.skipped_work > kMostSkipped)
    fail("the device has stopped");
  return platform.has_stopped;
}

// The machine has reported why a transfer was not made.
void require_transfer(bool was_made) {
  require(was_made, the<Platform>().has_stopped ? cudaSuccess : cudaErrorInvalidValue);
}

void require_on_device(const void* pointer, size_t size, const char* verb) {
  Memory& memory = machine().memory();
  if (size == 0 || memory.is_for_devices(address_of(pointer)) || memory.near(address_of(pointer)))
    return;
  reject(cudaErrorInvalidValue,
         {Fault::Kind::memory, "a bad transfer",
          formatted("at {}: the runtime is asked to {} {} that are not the device's", caller()(),
                    verb, counted(size, "byte"))});
}

uint64_t row_address(const cudaPitchedPtr& memory, const cudaPos& corner, size_t y, size_t z) {
  return address_of(memory.ptr) + ((corner.z + z) * memory.ysize + corner.y + y) * memory.pitch +
         corner.x;
}

struct Performer {
  Stream& stream;
  const Backtrace& place;

  void operator()(const KernelCall& launch) const {
    if (!is_skipped()) run_kernel(launch, stream, place);
  }

  void operator()(const cudaMemcpy3DParms& copy) const {
    if (is_skipped() || copy.extent.width == 0) return;
    const HostPlace line = place;
    for (size_t z = 0; z < copy.extent.depth; ++z) {
      for (size_t y = 0; y < copy.extent.height; ++y)
        require_transfer(machine().copy(row_address(copy.dstPtr, copy.dstPos, y, z),
                                        row_address(copy.srcPtr, copy.srcPos, y, z),
                                        copy.extent.width, stream, line));
    }
  }

  void operator()(const cudaMemsetParams& fill) const {
    if (is_skipped() || fill.width == 0) return;
    const HostPlace line = place;
    // The machine fills with one byte, so wider elements are copied.
    std::vector<uint8_t> row(fill.elementSize == 1 ? 0 : fill.width * fill.elementSize);
    for (size_t i = 0; i < row.size(); ++i) row[i] = fill.value >> 8 * (i % fill.elementSize);
    for (size_t y = 0; y < fill.height; ++y) {
      const uint64_t to = address_of(fill.dst) + y * fill.pitch;
      require_transfer(row.empty()
                           ? machine().fill(to, fill.value, fill.width, stream, line)
                           : machine().copy(to, address_of(row.data()), row.size(), stream, line));
    }
  }

  // It may tell any thread of the host that the stream has got this far.
  void operator()(const cudaHostNodeParams& function) const {
    machine().host_clock().join(stream.clock);
    function.fn(function.userData);
  }

  void operator()(const Child& child) const { child.graph->run(stream.clock); }
  void operator()(std::monostate) const {}
  void operator()(Wait wait) const { stream.clock.join(the<Events>().at(wait.event)->clock); }

  void operator()(Record record) const {
    Event& event = *the<Events>().at(record.event);
    event = {event.device, event.flags, stream.clock, std::chrono::steady_clock::now()};
  }

  void operator()(const Allocate& allocate) const {
    require(the<Allocations>().at(allocate.allocation->region.address) == nullptr);
    the<Allocations>().open(allocate.allocation);
  }

  // The memory may go to another at once, so this races with all that a write would.
  void operator()(Free free) const {
    const Allocation& allocation =
        the<Allocations>().to_free(std::bit_cast<void*>(free.address), Allocation::Origin::device);
    if (!the<Platform>().has_stopped)
      machine().fill(free.address, kUnwrittenByte, allocation.region.size, stream,
                     [line = place] { return line() + ", where it is freed"; });
    the<Allocations>().close(allocation);
  }
};

}  // namespace

void perform(const Work& work, Stream& stream, const Backtrace& place) {
  std::visit(Performer{stream, place}, work);
}

cudaMemcpy3DParms linear_copy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return {.srcPtr = {const_cast<void*>(from), size, size, 1},
          .dstPtr = {to, size, size, 1},
          .extent = {size, 1, 1},
          .kind = kind};
}

void* part_of_symbol(const void* symbol, size_t offset, size_t size) {
  const Region& region = the<Registry>().variable(symbol);
  if (offset <= region.size && size <= region.size - offset)
    return std::bit_cast<void*>(region.address + offset);
  reject(cudaErrorInvalidValue,
         {Fault::Kind::memory, "a bad transfer",
          formatted("at {}: the runtime is asked to copy {} from byte {} of {}, which has {}",
                    caller()(), counted(size, "byte"), offset, region.title(), region.size)});
}

cudaMemcpy3DParms checked(const cudaMemcpy3DParms& copy) {
  const auto [width, height, depth] = copy.extent;
  const size_t size = width * height * depth;
  require(copy.kind >= cudaMemcpyHostToHost && copy.kind <= cudaMemcpyDefault,
          cudaErrorInvalidMemcpyDirection);
  if (size == 0) return copy;
  if (height > 1 || depth > 1)
    require(width <= copy.srcPtr.pitch && width <= copy.dstPtr.pitch, cudaErrorInvalidPitchValue);
  const bool is_within_device = copy.kind == cudaMemcpyDeviceToDevice;
  if (is_within_device || copy.kind == cudaMemcpyDeviceToHost)
    require_on_device(copy.srcPtr.ptr, size, "read");
  if (is_within_device || copy.kind == cudaMemcpyHostToDevice)
    require_on_device(copy.dstPtr.ptr, size, "write");
  require(copy.srcPtr.ptr != nullptr && copy.dstPtr.ptr != nullptr);
  return copy;
}

cudaMemsetParams checked(const cudaMemsetParams& fill) {
  require(fill.elementSize == 1 || fill.elementSize == 2 || fill.elementSize == 4);
  require(fill.height <= 1 || fill.width * fill.elementSize <= fill.pitch);
  require_on_device(fill.dst, fill.width * fill.elementSize * fill.height, "write");
  return fill;
}

}  // namespace tensorvet::gpu::runtime
