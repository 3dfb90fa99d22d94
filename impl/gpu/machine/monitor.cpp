#include "gpu/machine/monitor.hpp"

#include <algorithm>

#include "gpu/machine/source_map.hpp"

namespace tensorvet::cuda_host {
namespace {

bool is_atomic(Use use) { return use != Use::read && use != Use::write; }
bool modifies(Use use) { return use != Use::read && use != Use::atomic_read; }
bool overwrites(Use use) { return use == Use::write || use == Use::atomic_write; }

std::string_view verb_of(Use use) {
  if (!modifies(use)) return "reads";
  return is_atomic(use) ? "atomically updates" : "writes";
}

}  // namespace

void Monitor::set_seed(uint64_t seed) {
  shared_filler_ = std::array<uint8_t, 3>{kPoisonByte, kPoisonByte & 0x7f, 0xff}[seed % 3];
}

void Monitor::begin_launch(const machine::Launch& launch) {
  parameters_ = {static_cast<const char*>(launch.parameters), launch.parameter_bytes};
  overwrite_.reset();
  unwritten_global_read_.reset();
  most_static_shared_ = 0;
}

void Monitor::check(const void* address, size_t size, Use use, const void* site) {
  settle();
  if (reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(parameters_.data()) <
      parameters_.size())
    return;
  Region* region = memory_.region_near(address, site);
  const bool is_inside = region != nullptr && region->opens(address, size);
  if (is_inside && region->is_read_only && !modifies(use)) return;

  const Touch touch{ordering_.stamp(use, site), region, static_cast<const char*>(address), size};
  if (region == nullptr) {
    report_memory(touch, "out of bounds",
                  address == nullptr ? "" : ", which is not the device's memory");
  } else if (!is_inside) {
    report_memory(touch, "out of bounds",
                  formatted(", which has {}", counted(region->open_size, "byte")));
  } else if (region->space == Region::Space::image) {
    report_memory(touch, "out of bounds", "");
  } else if (region->is_read_only) {
    report_memory(touch, "a write to an input", ", which is an input");
  } else {
    check_history(touch, *region);
  }
}

bool Monitor::is_shared(const void* address, const void* site) {
  const Region* region = memory_.region_near(address, site);
  return region != nullptr && region->space == Region::Space::shared;
}

bool Monitor::conflicts(const Access& earlier, Use use) const {
  if (!modifies(earlier.use) && !modifies(use)) return false;
  if (is_atomic(earlier.use) && is_atomic(use)) return false;
  if (std::minmax({earlier.use, use}) == std::pair(Use::read, Use::atomic_compare)) return false;
  return !ordering_.precedes(earlier);
}

void Monitor::remember(Cell& cell, const Access& access, uint64_t birth) const {
  // Atomics on one place have an order, so whatever follows this one follows the earlier ones.
  const bool is_atomic_change = is_atomic(access.use) && modifies(access.use);
  for (Access& other : cell.others) {
    if (is_atomic_change && is_atomic(other.use)) other = {};
  }
  if (overwrites(access.use) ||
      (is_atomic_change && is_atomic(cell.write.use) && cell.write.time >= birth)) {
    cell.write = access;
    return;
  }
  // The second place keeps the oldest access that is still concurrent.
  auto& [latest, oldest] = cell.others;
  if (!ordering_.precedes(latest) && ordering_.precedes(oldest)) oldest = latest;
  latest = access;
}

void Monitor::meet_shared(Region& region) {
  std::memset(region.begin, shared_filler_, region.size);
  if (!memory_.is_dynamic_shared(region)) static_shared_ += region.size;
}

void Monitor::check_history(const Touch& touch, Region& region) {
  const Use use = touch.access.use;
  const bool is_shared_memory = region.space == Region::Space::shared;
  // A block's shared memory has no past.
  const uint64_t birth = is_shared_memory ? ordering_.block_start() : 1;
  if (is_shared_memory && std::exchange(region.last_block, birth) != birth) meet_shared(region);
  region.has_a_kernels_writes = region.has_a_kernels_writes || modifies(use);

  // One written byte is enough, since copying a struct also reads its padding.
  bool is_defined = region.is_defined || overwrites(use);
  for (Cell& cell : region.shadow.cells(touch.address - region.begin, touch.size, region.size)) {
    for (const Access& other : cell.others) {
      if (other.time >= birth && conflicts(other, use) && report_race(touch, other)) return;
    }
    if (cell.write.time >= birth) {
      is_defined = true;
      if (conflicts(cell.write, use)) {
        if (overwrites(use) && touch.size <= sizeof(Overwrite::before)) {
          std::memcpy(overwrite_.emplace(touch, cell.write).before.data(), touch.address,
                      touch.size);
        } else if (report_race(touch, cell.write)) {
          return;
        }
      }
    }
    remember(cell, touch.access, birth);
  }
  std::optional<Touch>& first = is_shared_memory ? unwritten_shared_read_ : unwritten_global_read_;
  if (!is_defined && !first) first = touch;
}

void Monitor::settle_overwrite() {
  const auto [touch, earlier, before] =
      std::exchange(overwrite_, std::nullopt).value_or(Overwrite{});
  if (std::memcmp(before.data(), touch.address, touch.size) != 0) report_race(touch, earlier);
}

// Threads past a tile's edge often compute with what is there, and throw the result away.
void Monitor::end_block() {
  most_static_shared_ = std::max(most_static_shared_, std::exchange(static_shared_, 0));
  const std::optional<Touch> read = std::exchange(unwritten_shared_read_, std::nullopt);
  if (read && !reporter_.suspicion())
    reporter_.suspect(DeviceError::Cause::memory, "an unwritten read", unwritten_text(*read));
}

void Monitor::end_launch() { report_unwritten_read(); }

void Monitor::reject_misaligned(const void* address, size_t alignment, const void* site) {
  const Region* region = memory_.region_near(address, site);
  const std::string place =
      region == nullptr
          ? "local memory"
          : formatted("byte {} of {}", static_cast<const char*>(address) - region->open_begin,
                      region->name);
  reporter_.report(
      DeviceError::Cause::memory, "misaligned",
      formatted(
          "at {}, {} accesses {}, which is misaligned: its address is {} past a multiple of {}",
          line_of(site), reporter_.thread_text(ordering_.running()), place,
          reinterpret_cast<uintptr_t>(address) % alignment, alignment));
}

void Monitor::reject_index(int64_t index, std::string_view array_type, const void* site) {
  report_unwritten_read();
  reporter_.report(DeviceError::Cause::memory, "out of bounds",
                   formatted("at {}, {} takes element {} of a {}", line_of(site),
                             reporter_.thread_text(ordering_.running()), index, array_type));
}

std::string Monitor::touch_text(const Touch& touch) const {
  std::string place = touch.address == nullptr ? "a null pointer" : "an address";
  if (touch.region != nullptr) {
    const ptrdiff_t first = touch.address - touch.region->open_begin;
    place = formatted("{} of {}",
                      touch.size == 1 ? formatted("byte {}", first)
                                      : formatted("bytes {} to {}", first,
                                                  first + static_cast<ptrdiff_t>(touch.size) - 1),
                      touch.region->name);
  }
  return formatted("at {}, {} {} {}", line_of(touch.access.site()),
                   reporter_.thread_text(touch.access.id()), verb_of(touch.access.use), place);
}

void Monitor::report_memory(const Touch& touch, std::string_view category,
                            std::string_view problem) {
  report_unwritten_read();  // It came first, and may have given this address.
  // Whoever accepts a stray read has not accepted a stray write.
  reporter_.report(DeviceError::Cause::memory,
                   formatted("{} {}", verb_of(touch.access.use), category),
                   touch_text(touch) + std::string(problem));
}

std::string Monitor::unwritten_text(const Touch& touch) const {
  return touch_text(touch) + ", which nothing has written";
}

void Monitor::report_unwritten_read() {
  const std::optional<Touch>& read =
      unwritten_global_read_ ? unwritten_global_read_ : unwritten_shared_read_;
  if (read)
    reporter_.report(DeviceError::Cause::memory, "an unwritten read", unwritten_text(*read));
}

bool Monitor::report_race(const Touch& touch, const Access& earlier) {
  const bool is_shared_memory = touch.region->space == Region::Space::shared;
  const std::string_view category = is_shared_memory ? "a shared race" : "a global race";
  if (reporter_.tolerates(category)) return false;
  reporter_.report(DeviceError::Cause::race, category,
                   formatted("{}, and at {}, {} {} there; nothing orders the two",
                             touch_text(touch), line_of(earlier.site()),
                             reporter_.thread_text(earlier.id()), verb_of(earlier.use)));
  return true;
}

}  // namespace tensorvet::cuda_host
