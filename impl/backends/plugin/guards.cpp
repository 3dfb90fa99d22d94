#include "backends/plugin/guards.hpp"

#include <algorithm>

namespace tensorvet {
namespace {

#ifdef __SANITIZE_ADDRESS__
#define TENSORVET_HAS_REDZONES
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define TENSORVET_HAS_REDZONES
#endif
#endif

#ifdef TENSORVET_HAS_REDZONES
constexpr size_t kGuardBytes = 0;  // Ours would keep ASan from seeing a stray read.
#else
constexpr size_t kGuardBytes = 256;  // A multiple of every alignment that a kernel may assume.
#endif

Storage part_of(const Storage& whole, size_t offset, size_t size) {
  return {whole.data() + offset, size, [](void*) {}};
}

}  // namespace

struct Guards::Block {
  std::array<Storage, 2> guards() const {
    return {part_of(*whole, 0, kGuardBytes),
            part_of(*whole, kGuardBytes + inside.size(), kGuardBytes)};
  }

  std::shared_ptr<Storage> whole;
  Storage inside;
};

std::shared_ptr<Storage> Guards::allocate(Device& device, size_t size) {
  const std::shared_ptr<Storage> whole = device.allocate(size + 2 * kGuardBytes);
  const auto block = std::make_shared<Block>(Block{whole, part_of(*whole, kGuardBytes, size)});
  const Bytes poison(kGuardBytes, kPoisonByte);
  for (Storage& guard : block->guards()) device.upload(poison, guard);
  std::erase_if(blocks_, [](const auto& each) { return each.expired(); });
  blocks_.push_back(block);
  return {block, &block->inside};
}

void Guards::require_untouched(Device& device) {
  Bytes now(kGuardBytes);
  for (const std::weak_ptr<Block>& each : blocks_) {
    const std::shared_ptr<Block> block = each.lock();
    if (!block) continue;
    for (const Storage& guard : block->guards()) {
      device.download(guard, now);
      if (std::ranges::count(now, kPoisonByte) != std::ssize(now))
        throw DeviceError(DeviceError::Cause::memory, "wrote outside a tensor");
    }
  }
}

}  // namespace tensorvet
