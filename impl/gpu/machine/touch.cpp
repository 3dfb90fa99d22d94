// What is said of an access that strays or races.

#include "base/text.hpp"
#include "gpu/machine/area.hpp"

namespace tensorvet::gpu {
namespace {

std::string range_text(int64_t first, uint64_t count) {
  if (count == 1) return formatted("byte {}", first);
  return formatted("bytes {} to {}", first, first + static_cast<int64_t>(count) - 1);
}

std::string verb_of(const Site& site) {
  if (site.is_atomic()) return "atomically updates";
  if (site.is_an_mbarriers) return "signals or polls";
  return formatted("{}{}", site.is_asynchronous() ? "asynchronously " : "",
                   site.use == Site::Use::read ? "reads" : "writes");
}

std::string target_text(const Touch& touch) {
  const Area& area = touch.area;
  if (area.region != nullptr) return bytes_text(*area.region, touch.address, touch.access.bytes);
  if (area.address != 0) {
    const bool is_remote = area.owner != nullptr && area.owner != touch.warp.block;
    return formatted(
        "{} of {}{}", range_text(touch.address - area.address, touch.access.bytes),
        area.variable != nullptr ? area.variable->name : area.name,
        is_remote ? " in " + touch.execution.machine.reporter.block_text(area.owner->order.index)
                  : "");
  }
  if (!area.name.empty()) return formatted("an address in {}", area.name);
  return touch.address < Shadow::kPageBytes ? "a null pointer" : "an address";
}

const Site& site_of(const Touch& touch) {
  return touch.execution.machine.linker.sites()[touch.access.site];
}

std::string text_of(const Touch& touch) {
  return formatted("{} {} {}", touch.execution.who(touch.warp, site_of(touch).place, touch.lane),
                   verb_of(site_of(touch)), target_text(touch));
}

std::string_view race_in(const Area& area) {
  return area.variable != nullptr ? "a shared race" : "a global race";
}

// True if the read is a prefetch of the block's own, whose race then waits for the block's end.
template <class Text>
bool leave_open(const Touch& touch, Stamp read, uint32_t writers_site, Text text) {
  const Machine::State& machine = touch.execution.machine;
  Block& block = *touch.warp.block;
  if (machine.linker.sites()[read.site()].fate != Site::Fate::prefetches ||
      touch.area.owner != &block || machine.ordering.block_of(read) != block.order.index)
    return false;
  OpenRace& race =
      block.open_races[{read.site() << Stamp::kSiteBits | writers_site, read.thread() / kWarpSize}];
  if (race.text.empty() || read.time() < race.read.time()) race = {read, text()};
  return true;
}

// The category, and the end of the sentence.
std::pair<std::string_view, std::string> problem_of(const Touch& touch) {
  const Area& area = touch.area;
  const Region* region = area.region;
  if (area.holds(touch.address, touch.access.bytes)) {
    if (touch.address % touch.access.bytes != 0) {
      return {"misaligned",
              formatted(", which is misaligned: its address is {} past a multiple of {}",
                        touch.address % touch.access.bytes, touch.access.bytes)};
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

std::string bytes_text(const Region& region, uint64_t address, uint64_t count) {
  const int64_t first = address - region.window_address;
  std::string range = formatted("{} of {}", range_text(first, count), region.title());
  if (!region.operand || !region.operand->index_at) return range;
  return formatted("{}, {}", region.operand->index_at(first), range);
}

std::string access_text(const Machine::State& machine, Stamp access) {
  const Site& site = machine.linker.sites()[access.site()];
  return formatted("at {}, {} {}", site.place,
                   machine.reporter.thread_text(access.thread(), machine.ordering.block_of(access)),
                   verb_of(site));
}

std::string other_task_text(const Machine::State& machine, Stamp access) {
  const Site& site = machine.linker.sites()[access.site()];
  return formatted("{} {} there{}{}{}", machine.timeline.task_at(access.time()).text(),
                   verb_of(site), site.place.empty() ? "" : " at " + site.place,
                   machine.timeline.overlaps_until_its_wait(access.time())
                       ? ", and has let this kernel start early"
                       : " on another stream",
                   access.site() == Sites::kHostWrite ? ", and may return before it is done" : "");
}

void Touch::report_stray() const {
  Reporter& reporter = execution.machine.reporter;
  if (!reporter.is_new("a stray access", access.site)) return;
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
  const auto both = [&] {
    return formatted("{}, and {} there; nothing orders the two", text_of(*this),
                     access_text(machine, race.earlier));
  };
  // Such a compiler has several threads hold one element, and uses the value of only one. A race
  // that matters shows in the values, since the seed picks the order of the warps.
  if (execution.launch.is_a_tile_program && race.earlier.time() >= machine.timeline.task_begin() &&
      machine.ordering.block_of(race.earlier) == warp.block->order.index)
    return;
  const Stamp own = Stamp::of(machine.timeline.now(), access.site, warp.thread_of(lane));
  if (access.writes ? leave_open(*this, race.earlier, access.site, both)
                    : leave_open(*this, own, race.earlier.site(), both))
    return;
  if (!race.is_harmless) machine.reporter.forget_unwritten_reads();
  if (!machine.reporter.is_new("a race", access.site << Stamp::kSiteBits | race.earlier.site()))
    return;
  const Site& other = machine.linker.sites()[race.earlier.site()];
  const bool is_between_streams = race.earlier.time() < machine.timeline.task_begin();
  const auto with_a_task = [&](std::string_view missing) {
    return formatted("{}, and {}; {}", text_of(*this), other_task_text(machine, race.earlier),
                     missing);
  };
  if (is_between_streams && machine.timeline.overlaps_until_its_wait(race.earlier.time())) {
    return machine.reporter.report(Fault::Kind::race, "a race with the kernel before",
                                   with_a_task("no cudaGridDependencySynchronize() comes first"));
  }
  std::string text = is_between_streams ? with_a_task("nothing orders the two") : both();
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
                          is_between_streams ? "a race between streams" : race_in(area), text);
}

void Touch::report_overtaking(Stamp other) const {
  Machine::State& machine = execution.machine;
  const Site& own = site_of(*this);
  const auto text = [&] {
    return formatted(
        "{} {}, which the asynchronous {} at {} may still be {}; no wait for it comes first",
        access_text(machine, other), target_text(*this),
        own.use == Site::Use::read ? "read" : "copy", own.place,
        own.use == Site::Use::read ? "reading" : "writing");
  };
  if (leave_open(*this, other, access.site, text) ||
      !machine.reporter.is_new("a race", other.site() << Stamp::kSiteBits | access.site))
    return;
  const Site& rival = machine.linker.sites()[other.site()];
  if (rival.use == Site::Use::read && rival.fate == Site::Fate::discarded) {
    return machine.reporter.report(Fault::Kind::convention, "a harmless race",
                                   text() + ", but what is read is discarded");
  }
  machine.reporter.forget_unwritten_reads();
  machine.reporter.report(Fault::Kind::race, race_in(area), text());
}

void close_races(Execution& execution, Block& block) {
  Reporter& reporter = execution.machine.reporter;
  for (const auto& [key, race] : block.open_races) {
    const std::vector<uint64_t>& entries = block.warps[key.second].entries;
    const auto [first, last] =
        execution.kernel.routine->code->prefetch_users.equal_range(race.read.site());
    const bool is_used = std::any_of(
        first, last, [&](const auto& user) { return entries[user.second] >= race.read.time(); });
    if (is_used && reporter.is_new("a race", key.first)) {
      reporter.forget_unwritten_reads();
      reporter.report(Fault::Kind::race, "a shared race", race.text);
    } else if (!is_used && reporter.is_new("a harmless race", key.first)) {
      reporter.report(Fault::Kind::convention, "a harmless race",
                      race.text + ", but what is read is never used");
    }
  }
}

// NVIDIA's own examples give a wgmma what cp.async has written, with no fence.
void Touch::report_missing_fence(Stamp write) const {
  Machine::State& machine = execution.machine;
  constexpr std::string_view kCategory = "a missing proxy fence";
  if (!machine.reporter.is_new(kCategory, access.site << Stamp::kSiteBits | write.site())) return;
  const bool is_usual = machine.linker.sites()[write.site()].is_asynchronous();
  machine.reporter.report(is_usual ? Fault::Kind::convention : Fault::Kind::race, kCategory,
                          formatted("{}, and {} there; no fence.proxy.async comes between",
                                    text_of(*this), access_text(machine, write)));
}

// What is asynchronous is known to have come by its wait, and not by its issue.
void Touch::visit_another_block() const {
  Machine::State& machine = execution.machine;
  const Site& site = site_of(*this);
  if (!site.is_asynchronous() && access.actor < 0) {
    area.owner->visits[{warp.block->rank, warp.order.number}] =
        Stamp::of(machine.timeline.now(), access.site, warp.thread_of(lane));
  }
  const bool is_early = !warp.block->has_met_its_cluster;
  const bool is_late = area.owner->has_finished && (!site.is_asynchronous() || access.writes);
  constexpr std::string_view kCategory = "an absent block";
  if ((!is_early && !is_late) || !machine.reporter.is_new(kCategory, access.site)) return;
  machine.reporter.report(
      Fault::Kind::race, kCategory,
      text_of(*this) + (is_early
                            ? ", which may not have started; no barrier of the cluster comes first"
                            : ", which may have exited; nothing keeps it until then"));
}

void Touch::note_unwritten() const {
  Reporter& reporter = execution.machine.reporter;
  const Site& site = site_of(*this);
  const bool is_shared = area.variable != nullptr;
  if (is_shared && execution.launch.is_a_tile_program) return;  // That is its compiler's padding.
  if ((site.fate != Site::Fate::discarded || site.is_atomic()) &&
      reporter.awaits_unwritten_read(is_shared))
    reporter.note_unwritten_read(is_shared, text_of(*this) + ", which nothing has written");
}

}  // namespace tensorvet::gpu
