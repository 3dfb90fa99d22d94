#include "gpu/machine/memory.hpp"

#include <sys/mman.h>

#include <cstring>
#include <new>

#include "base/files.hpp"

namespace tensorvet::gpu {
namespace {

constexpr uint64_t kAlignment = 512;
constexpr uint64_t kLeastGap = uint64_t{1} << 20;
constexpr uint64_t kMostAllocatedBytes = uint64_t{1} << 36;
constexpr uint64_t kLeastSparseBytes = uint64_t{16} << 20;
constexpr uint64_t kMostHeldBytes = uint64_t{256} << 20;  // Of one sparse region.
constexpr size_t kRememberedFrees = 256;

// The host's heap has other things in it, so only this much beside a region there is its own.
constexpr uint64_t kHostMargin = kAlignment;

uint64_t gap_beside(uint64_t size) { return (size / kLeastGap + 1) * kLeastGap; }

}  // namespace

void Region::forget_writes() {
  is_defined = is_in_doubt = false;
  shadow = Shadow(shadow_offset(address + size));
}

void Region::doubt_all() {
  forget_writes();
  is_in_doubt = true;
  shadow.blank = {kUnknownWrite};
}

std::vector<std::pair<int64_t, int64_t>> Region::known_stretches() {
  if (!is_in_doubt && sparse == nullptr) return {{0, size}};
  std::vector<std::pair<int64_t, int64_t>> stretches;
  shadow.for_each_made_cell([&](const Cell& cell, int64_t offset, int64_t count) {
    if (cell.write <= kUnknownWrite) return;
    if (stretches.empty() || stretches.back().second != offset) stretches.emplace_back(offset, 0);
    stretches.back().second = offset + count;
  });
  return stretches;
}

bool Region::make_room() {
  if (held_bytes() <= kMostHeldBytes) return false;
  sparse->drop();
  if (is_read_only()) return false;
  doubt_all();
  return true;
}

Memory::Memory() {
  void* const reserved =
      mmap(nullptr, kAddressBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (reserved == MAP_FAILED)
    fail("cannot reserve addresses for the imitated device: {}", system_error_text());
  next_ = base_ = reinterpret_cast<uintptr_t>(reserved);
}

Memory::~Memory() { munmap(std::bit_cast<void*>(base_), kAddressBytes); }

uint64_t Memory::free_address(uint64_t size) {
  const uint64_t gap = gap_beside(size);
  for (int laps = 0; laps < 2;) {
    if (next_ + 3 * gap > base_ + kAddressBytes) {
      next_ = base_;
      ++laps;
    }
    const auto other = regions_.lower_bound(next_);
    if (other == regions_.end() || other->first >= next_ + 3 * gap)
      return std::exchange(next_, next_ + 3 * gap) + gap;
    next_ = other->first + 2 * gap_beside(other->second.size);
  }
  return 0;
}

Region* Memory::allocate(uint64_t size, Region::Space space, int device,
                         std::function<std::string()> name) {
  if (allocates_sparsely && space == Region::Space::global && size >= kLeastSparseBytes)
    return allocate_sparse(size, {&kUnwrittenByte, 1}, device, std::move(name));
  if (size > kMostAllocatedBytes - allocated_bytes_) return nullptr;
  const bool is_on_the_host = space == Region::Space::managed || space == Region::Space::pinned;
  const uint64_t margin = is_on_the_host ? 2 * kHostMargin : 0;
  std::shared_ptr<void> owner(std::calloc(size + 2 * margin + 1, 1), std::free);
  if (!owner) return nullptr;
  const uint64_t first = reinterpret_cast<uintptr_t>(owner.get());
  const uint64_t address =
      is_on_the_host ? (first + margin) / kAlignment * kAlignment : free_address(size);
  if (address == 0) return nullptr;
  Region& region =
      regions_[address] = {.space = space,
                           .device = device,
                           .address = address,
                           .size = size,
                           .bytes = std::bit_cast<std::byte*>(is_on_the_host ? address : first),
                           .name = std::move(name),
                           .owner = std::move(owner)};
  region.forget_writes();
  region.is_defined = is_on_the_host;
  if (space == Region::Space::global) std::memset(region.bytes, kUnwrittenByte, size);
  allocated_bytes_ += size;
  return &region;
}

Region* Memory::allocate_sparse(uint64_t size, ByteView pattern, int device,
                                std::function<std::string()> name) {
  const uint64_t address = size < kAddressBytes / 8 ? free_address(size) : 0;
  if (address == 0) return nullptr;
  const auto bytes = std::make_shared<SparseBytes>(size, pattern);
  Region& region = regions_[address] = {.device = device,
                                        .address = address,
                                        .size = size,
                                        .bytes = bytes->data(),
                                        .name = std::move(name),
                                        .owner = bytes,
                                        .sparse = bytes.get()};
  region.forget_writes();
  sparse_.push_back(&region);
  return &region;
}

Region* Memory::adopt(void* bytes, uint64_t size, std::function<std::string()> name) {
  const uint64_t address = reinterpret_cast<uintptr_t>(bytes);
  const auto after = regions_.lower_bound(address);
  if (at(address) != nullptr || (after != regions_.end() && after->first < address + size))
    return nullptr;
  Region& region = regions_[address] = {.space = Region::Space::pinned,
                                        .address = address,
                                        .size = size,
                                        .bytes = static_cast<std::byte*>(bytes),
                                        .name = std::move(name)};
  region.forget_writes();
  region.is_defined = true;
  return &region;
}

Region* Memory::lend(void* bytes, uint64_t size, std::function<std::string()> name) {
  const uint64_t address = size < kAddressBytes / 8 ? free_address(size) : 0;
  if (address == 0) return nullptr;
  Region& region = regions_[address] = {.address = address,
                                        .size = size,
                                        .bytes = static_cast<std::byte*>(bytes),
                                        .name = std::move(name)};
  region.forget_writes();
  return &region;
}

void Memory::release(Region& region) {
  if (std::erase(sparse_, &region) == 0 && region.owner) allocated_bytes_ -= region.size;
  if (!is_for_devices(region.address)) {
    regions_.erase(region.address);  // The host will use the address again.
    return;
  }
  region = {.address = region.address,
            .size = region.size,
            .name = std::move(region.name),
            .window_size = 0,
            .is_freed = true};
  freed_.push_back(region.address);
  if (freed_.size() <= kRememberedFrees) return;
  regions_.erase(freed_.front());
  freed_.pop_front();
}

Region* Memory::at(uint64_t address) {
  Region* region = near(address);
  const bool has_it = region != nullptr && !region->is_freed &&
                      address - region->address < std::max<uint64_t>(region->size, 1);
  return has_it ? region : nullptr;
}

Region* Memory::near(uint64_t address) {
  const auto reach = [&](const Region& region) {
    return is_for_devices(region.address) ? gap_beside(region.size)
           : region.owner                 ? kHostMargin
                                          : 0;
  };
  const auto after = regions_.upper_bound(address);
  if (after != regions_.begin()) {
    Region& before = std::prev(after)->second;
    if (address - before.address < before.size + reach(before)) return &before;
  }
  if (after == regions_.end() || after->first - address > reach(after->second)) return nullptr;
  return &after->second;
}

uint64_t Memory::sparse_bytes() const {
  uint64_t bytes = 0;
  for (const Region* region : sparse_) bytes += region->held_bytes();
  return bytes;
}

bool Memory::holds_a_kernels_writes() const {
  return std::ranges::any_of(regions_, [](const auto& each) {
    return each.second.last_writer != 0 || each.second.is_in_doubt;
  });
}

}  // namespace tensorvet::gpu
