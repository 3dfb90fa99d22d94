#include "gpu/machine/area.hpp"

#include "base/text.hpp"

namespace tensorvet::gpu {
namespace {

uint32_t nearest_stretch(uint64_t address) {
  return (static_cast<uint32_t>(address) + (1U << (kStretchBits - 1))) >> kStretchBits;
}

Area shared_area(const Execution& execution, Block& block, uint64_t address) {
  const uint32_t stretch = nearest_stretch(address);
  if (stretch - 1 >= execution.kernel.shared.variables.size()) return {.name = "shared memory"};
  const SharedVariable& variable = execution.kernel.shared.variables[stretch - 1];
  const uint32_t offset = variable.offset;
  return {.address = kSharedWindow + (stretch << kStretchBits) + offset,
          .size = variable.is_dynamic ? execution.launch.dynamic_shared_bytes : variable.bytes,
          .bytes = block.shared.data() + offset,
          .shadow = &block.shadow,
          .shadow_offset = offset,
          .oldest_write = Stamp::of(block.order.birth),
          .variable = &variable};
}

Area local_area(const Frame* frame, uint64_t address) {
  const uint32_t stretch = nearest_stretch(address);
  const uint32_t depth = (stretch - 1) / 2;
  if (depth > frame->depth) return {.name = "local memory"};
  while (frame->depth > depth) frame = frame->caller;
  const Code& code = frame->code();
  return {.address = kLocalWindow + (stretch << kStretchBits),
          .size = stretch % 2 == 1 ? code.variable_bytes : code.local_bytes,
          .bytes = frame->local,
          .lane_stride = code.local_bytes,
          .name = "its local arrays"};
}

bool is_within_reach(const Execution& execution, const Region& region) {
  return region.device == execution.kernel.device || region.space > Region::Space::constant ||
         (execution.launch.peers >> region.device & 1) != 0;
}

Area global_area(Execution& execution, const Op& op, uint64_t address) {
  Region*& region = execution.last_regions[op.site % execution.last_regions.size()];
  if (region == nullptr || !region->holds(address, 1))
    region = execution.machine.memory.near(address);
  if (region == nullptr) return {};
  return {.address = region->window_address,
          .size = is_within_reach(execution, *region) ? region->window_size : 0,
          .bytes = region->is_freed ? nullptr
                                    : region->bytes + (region->window_address - region->address),
          .shadow = region->operand && region->operand->is_input ? nullptr : &region->shadow,
          .shadow_offset = region->shadow_offset(region->window_address),
          .oldest_write = Stamp::of(region->is_defined ? 0 : 1),
          .region = region};
}

std::string range_text(int64_t first, uint64_t count) {
  if (count == 1) return formatted("byte {}", first);
  return formatted("bytes {} to {}", first, first + static_cast<int64_t>(count) - 1);
}

std::string_view verb_of(const Site& site) {
  return site.is_atomic() ? "atomically updates" : site.use == Site::Use::read ? "reads" : "writes";
}

std::string target_text(const Touch& touch) {
  const Area& area = touch.area;
  if (area.region != nullptr) return bytes_text(*area.region, touch.address, touch.bytes);
  if (area.address != 0) {
    return formatted("{} of {}", range_text(touch.address - area.address, touch.bytes),
                     area.variable != nullptr ? area.variable->name : area.name);
  }
  if (!area.name.empty()) return formatted("an address in {}", area.name);
  return touch.address < Shadow::kPageBytes ? "a null pointer" : "an address";
}

const Site& site_of(const Touch& touch) {
  return touch.execution.machine.linker.sites()[touch.strand.op->site];
}

std::string text_of(const Touch& touch) {
  return formatted("{} {} {}", touch.execution.who(touch.warp, touch.strand, touch.lane),
                   verb_of(site_of(touch)), target_text(touch));
}

// The category, and the end of the sentence.
std::pair<std::string_view, std::string> problem_of(const Touch& touch) {
  const Area& area = touch.area;
  const Region* region = area.region;
  if (area.holds(touch.address, touch.bytes)) {
    if (touch.address % touch.bytes != 0) {
      return {"misaligned",
              formatted(", which is misaligned: its address is {} past a multiple of {}",
                        touch.address % touch.bytes, touch.bytes)};
    }
    if (region != nullptr && region->operand) return {"a write to an input", ", which is an input"};
    return {"a write to a constant", ", which is constant"};
  }
  if (region != nullptr && region->is_freed) return {"freed memory", ", which has been freed"};
  if (region != nullptr && !is_within_reach(touch.execution, *region)) {
    return {"another device's memory",
            formatted(", which is on device {}; the kernel runs on device {}", region->device,
                      touch.execution.kernel.device)};
  }
  if (area.address != 0) return {"out of bounds", ", which has " + counted(area.size, "byte")};
  if (!area.name.empty()) return {"out of bounds", " that is in no variable"};
  return {"out of bounds",
          touch.address < Shadow::kPageBytes ? "" : ", which is not the device's memory"};
}

}  // namespace

Area area_near(Execution& execution, Warp& warp, const Strand& strand, uint64_t address) {
  // An instruction that names the global space would not find the others.
  switch (strand.op->space == Space::global ? 0 : address >> 32 << 32) {
    case kSharedWindow: return shared_area(execution, *warp.block, address);
    case kLocalWindow: return local_area(strand.frame, address);
    case kParameterWindow:
      return {.address = kParameterWindow,
              .size = execution.launch.parameters.size(),
              .bytes = const_cast<std::byte*>(execution.launch.parameters.data()),
              .name = "the kernel's parameters"};
    default: return global_area(execution, *strand.op, address);
  }
}

std::string bytes_text(const Region& region, uint64_t address, uint64_t count) {
  const int64_t first = address - region.window_address;
  std::string range = formatted("{} of {}", range_text(first, count), region.title());
  if (!region.operand || !region.operand->index_at) return range;
  return formatted("{}, {}", region.operand->index_at(first), range);
}

std::string other_task_text(const Machine::State& machine, Stamp access) {
  const Site& site = machine.linker.sites()[access.site()];
  return formatted("{} {} there{} on another stream{}",
                   machine.timeline.task_at(access.time()).text(), verb_of(site),
                   site.place.empty() ? "" : " at " + site.place,
                   access.site() == Sites::kHostWrite ? ", and may return before it is done" : "");
}

void Touch::report_stray() const {
  Reporter& reporter = execution.machine.reporter;
  if (!reporter.is_new("a stray access", strand.op->site)) return;
  reporter.tell_unwritten_reads(true);  // One may have given this address.
  const auto [category, problem] = problem_of(*this);
  // Whoever accepts a stray read has not accepted a stray write.
  reporter.report(Fault::Kind::memory,
                  category == "misaligned" ? std::string(category)
                                           : formatted("{} {}", verb_of(site_of(*this)), category),
                  text_of(*this) + problem);
}

void Touch::report(Race race) const {
  Machine::State& machine = execution.machine;
  if (!race.is_harmless) machine.reporter.forget_unwritten_reads();
  if (!machine.reporter.is_new("a race", strand.op->site << Stamp::kSiteBits | race.earlier.site()))
    return;
  const Site& other = machine.linker.sites()[race.earlier.site()];
  const bool is_between_streams = race.earlier.time() < machine.timeline.task_begin();
  std::string text = text_of(*this) + ", and ";
  text += is_between_streams
              ? other_task_text(machine, race.earlier)
              : formatted("at {}, {} {} there", other.place,
                          machine.reporter.thread_text(race.earlier.thread(),
                                                       machine.ordering.block_of(race.earlier)),
                          verb_of(other));
  text += "; nothing orders the two";
  if (race.is_harmless) {
    const Site& reader = other.use == Site::Use::read ? other : site_of(*this);
    text += reader.fate == Site::Fate::discarded ? ", but what is read is discarded"
                                                 : ", but the read only guards the atomic";
    return machine.reporter.report(Fault::Kind::convention, "a harmless race", text);
  }
  if (other.is_atomic() && site_of(*this).is_atomic())
    text += ", and one is atomic only in its block";
  if (other.is_volatile && site_of(*this).is_volatile) text += ", and volatile does not";
  machine.reporter.report(Fault::Kind::race,
                          is_between_streams         ? "a race between streams"
                          : area.variable != nullptr ? "a shared race"
                                                     : "a global race",
                          text);
}

void Touch::note_unwritten() const {
  Reporter& reporter = execution.machine.reporter;
  const Site& site = site_of(*this);
  const bool is_shared = area.variable != nullptr;
  if ((site.fate != Site::Fate::discarded || site.is_atomic()) &&
      reporter.awaits_unwritten_read(is_shared))
    reporter.note_unwritten_read(is_shared, text_of(*this) + ", which nothing has written");
}

}  // namespace tensorvet::gpu
