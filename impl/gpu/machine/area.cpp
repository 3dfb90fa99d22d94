#include "gpu/machine/area.hpp"

namespace tensorvet::gpu {
namespace {

uint32_t nearest_stretch(uint64_t address) {
  return (static_cast<uint32_t>(address) + (1U << (kStretchBits - 1))) >> kStretchBits;
}

constexpr uint64_t kRankField = UINT32_MAX >> kRankShift << kRankShift;

const SharedVariable* variable_near(const SharedLayout& layout, uint32_t stretch, int32_t offset) {
  const std::vector<SharedVariable>& all = layout.variables;
  if (!layout.is_flat) return stretch - 1 < all.size() ? &all[stretch - 1] : nullptr;
  if (stretch != 0 || all.empty()) return nullptr;
  return &*std::prev(std::ranges::partition_point(
      all.begin() + 1, all.end(),
      [&](const SharedVariable& each) { return std::cmp_less_equal(each.offset, offset); }));
}

Area shared_area(const Execution& execution, Block& block, uint64_t address) {
  const uint32_t origin = nearest_stretch(address) << kStretchBits;
  const uint32_t named = origin >> kRankShift;
  const SharedVariable* variable =
      variable_near(execution.kernel.shared, (origin & ~kRankField) >> kStretchBits,
                    static_cast<int32_t>(address - origin));
  if (variable == nullptr || named > block.cluster->size) return {.name = "shared memory"};
  Block& owner = named == 0 ? block : block.cluster->blocks[named - 1];
  const uint32_t offset = variable->offset;
  return {.address = kSharedWindow + origin + offset,
          .size = variable->is_dynamic ? execution.launch.dynamic_shared_bytes : variable->bytes,
          .bytes = owner.shared.data() + offset,
          .shadow = &owner.shadow,
          .shadow_offset = offset,
          .oldest_write = Stamp::of(owner.order.birth),
          .variable = variable,
          .owner = &owner,
          .needs_preparing = &owner != &block};
}

Area local_area(const Frame* frame, uint64_t address) {
  const uint32_t stretch = nearest_stretch(address);
  const uint32_t depth = (stretch - 1) / 2;
  if (frame == nullptr || depth > frame->depth) return {.name = "local memory"};
  while (frame->depth > depth) frame = frame->caller;
  const Code& code = frame->code();
  return {.address = kLocalWindow + (stretch << kStretchBits),
          .size = stretch % 2 == 1 ? code.variable_bytes : code.local_bytes,
          .bytes = frame->local,
          .lane_stride = code.local_bytes,
          .name = "its local arrays"};
}

Area global_area(Execution& execution, uint32_t site, uint64_t address) {
  Region*& region = execution.last_regions[site % execution.last_regions.size()];
  if (region == nullptr || !region->holds(address, 1))
    region = execution.machine.memory.near(address);
  if (region == nullptr) return {};
  const bool keeps_history = execution.machine.session.keeps_history;
  if (!keeps_history) region->is_defined = true;
  return {.address = region->window_address,
          .size = is_within_reach(execution, *region) ? region->window_size : 0,
          .bytes = region->is_freed ? nullptr
                                    : region->bytes + (region->window_address - region->address),
          .shadow = !keeps_history || (region->operand && region->operand->is_input)
                        ? nullptr
                        : &region->shadow,
          .shadow_offset = region->shadow_offset(region->window_address),
          .oldest_write = Stamp::of(region->is_defined ? 0 : 1),
          .region = region,
          .needs_preparing = region->sparse || region->is_in_doubt};
}

}  // namespace

uint64_t with_rank(uint64_t address, uint32_t rank) {
  return (address & ~kRankField) | uint64_t{rank + 1} << kRankShift;
}

uint64_t in_the_cluster(uint64_t address, const Block& block) {
  return (address & kRankField) == 0 ? with_rank(address, block.rank) : address;
}

Area area_near(Execution& execution, Block& block, const Access& access, uint64_t address) {
  // An instruction that names the global space would not find the others.
  switch (access.space == Space::global ? 0 : address >> 32 << 32) {
    case kSharedWindow: return shared_area(execution, block, address);
    case kLocalWindow: return local_area(access.frame, address);
    case kParameterWindow:
      return {.address = kParameterWindow,
              .size = execution.launch.parameters.size(),
              .bytes = const_cast<std::byte*>(execution.launch.parameters.data()),
              .name = "the kernel's parameters"};
    default: return global_area(execution, access.site, address);
  }
}

bool is_within_reach(const Execution& execution, const Region& region) {
  return region.device == execution.kernel.device || region.is_seen_by_the_host() ||
         (execution.launch.peers >> region.device & 1) != 0;
}

}  // namespace tensorvet::gpu
