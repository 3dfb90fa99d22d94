#include "gpu/machine/memory_map.hpp"

#include <link.h>

#include <algorithm>
#include <cstdlib>

#include "gpu/machine/source_map.hpp"
#include "runner/device.hpp"

namespace tensorvet::cuda_host {
namespace {

constexpr size_t kAllocationAlignment = 256;  // As CUDA promises.
constexpr size_t kGapBytes = 1024;            // On each side of an allocation.

constexpr ptrdiff_t kSharedSpacing = 64 << 10;
constexpr ptrdiff_t kSharedUnderrun = 8 << 10;  // So far before a variable is still blamed on it.

// The last region that begins at or before the address.
Region* last_from(std::map<const char*, Region, std::less<>>& regions, const char* address) {
  const auto after = regions.upper_bound(address);
  return after == regions.begin() ? nullptr : &std::prev(after)->second;
}

// The part of a loaded file that holds the address. Empty if there is none.
std::span<char> segment_at(const char* address) {
  struct Search {
    uintptr_t address;
    std::span<char> segment;
  } search{reinterpret_cast<uintptr_t>(address)};
  const auto look_in = [](dl_phdr_info* file, size_t, void* data) {
    auto& [wanted, segment] = *static_cast<Search*>(data);
    for (const auto& header : std::span(file->dlpi_phdr, file->dlpi_phnum)) {
      const uintptr_t begin = file->dlpi_addr + header.p_vaddr;
      if (header.p_type == PT_LOAD && wanted - begin < header.p_memsz)
        segment = {std::bit_cast<char*>(begin), header.p_memsz};
    }
    return segment.empty() ? 0 : 1;
  };
  dl_iterate_phdr(look_in, &search);
  return search.segment;
}

}  // namespace

void* MemoryMap::allocate(size_t size, Region::Space space) {
  void* block = nullptr;
  if (size > cudaDeviceProp().totalGlobalMem ||
      posix_memalign(&block, kAllocationAlignment, size + 2 * kGapBytes) != 0) {
    return nullptr;
  }
  char* begin = static_cast<char*>(block) + kGapBytes;
  std::memset(begin, kPoisonByte, size);
  allocations_.emplace(static_cast<char*>(block), Region{space, begin, size, "an allocation"});
  return begin;
}

bool MemoryMap::release(void* memory) {
  const Region* region = allocation_near(memory);
  if (region == nullptr || region->begin != memory) return false;
  char* block = region->begin - kGapBytes;
  allocations_.erase(block);
  std::free(block);
  return true;
}

Region* MemoryMap::allocation_near(const void* address) {
  Region* region = last_from(allocations_, static_cast<const char*>(address));
  return region != nullptr && std::less<>()(address, region->begin + region->size + kGapBytes)
             ? region
             : nullptr;
}

void MemoryMap::begin_launch(const machine::Launch& launch) {
  shared_ = launch.shared;
  dynamic_shared_ = {Region::Space::shared, shared_.dynamic, launch.config.dynamicSmemBytes,
                     "dynamic shared memory"};
  last_regions_ = {};
}

Region* MemoryMap::search(const char* address) {
  if (address >= shared_.begin && address < shared_.end) return shared_near(address);
  Region* allocation = allocation_near(address);
  return allocation != nullptr ? allocation : image_at(address);
}

Region* MemoryMap::shared_near(const char* address) {
  const ptrdiff_t distance = address - shared_.variables + kSharedUnderrun;
  if (distance < 0) return &dynamic_shared_;
  char* begin = shared_.variables + distance / kSharedSpacing * kSharedSpacing;
  auto known = shared_variables_.find(begin);
  if (known == shared_variables_.end()) {
    const std::optional<Symbol> symbol = symbol_at(begin);
    if (!symbol) return nullptr;
    known = shared_variables_
                .emplace(begin, Region{Region::Space::shared, begin, symbol->size,
                                       "shared " + symbol->name})
                .first;
  }
  return &known->second;
}

Region* MemoryMap::image_at(const char* address) {
  if (Region* known = last_from(variables_, address); known != nullptr && known->opens(address, 1))
    return known;
  const std::span<char> segment = segment_at(address);
  if (segment.empty()) return nullptr;
  const std::optional<Symbol> symbol = symbol_at(address);
  if (!symbol) {
    // A literal or a table, whose bounds are not known.
    Region constants{Region::Space::image, segment.data(), segment.size(),
                     "the program, outside any variable"};
    constants.is_read_only = true;
    return &constants_.emplace(segment.data(), std::move(constants)).first->second;
  }
  Region variable{Region::Space::managed, symbol->begin, symbol->size, symbol->name};
  variable.is_defined = true;
  return &variables_.emplace(symbol->begin, std::move(variable)).first->second;
}

bool MemoryMap::is_in_an_image(const void* address) {
  return !segment_at(static_cast<const char*>(address)).empty();
}

bool MemoryMap::holds_a_kernels_writes() const {
  const auto has_writes = [](const auto& entry) { return entry.second.has_a_kernels_writes; };
  return std::ranges::any_of(allocations_, has_writes) ||
         std::ranges::any_of(variables_, has_writes);
}

}  // namespace tensorvet::cuda_host
