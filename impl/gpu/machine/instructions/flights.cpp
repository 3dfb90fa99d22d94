// The issue of asynchronous operations, their groups, and their ends.

#include "gpu/machine/instructions/flights.hpp"

namespace tensorvet::gpu {
namespace {

int actor_of(const Flight& flight, LaneMask lanes) {
  return flight.is_of_each_lane ? -1 : std::countr_zero(lanes);
}

// Visits the rows of those lanes, batch by batch.
template <class Visit>
void for_each_batch(Execution& execution, Warp& warp, const Flight& flight,
                    const Footprint& footprint, LaneMask lanes, int actor, Visit visit) {
  for (const Rows& rows : footprint.rows) {
    Batch batch(execution, warp,
                {footprint.site, footprint.space, rows.bytes, &footprint == &flight.writes, actor},
                rows.addresses);
    batch.for_each(rows.lanes & (flight.is_of_each_lane ? lanes : kAllLanes),
                   [&] { visit(batch, rows); });
  }
}

// A read is not recorded until it lands, since any thread that waits for it may end it.
void check_issued_reads(Execution& execution, const Warp& warp, const Batch& batch) {
  Machine::State& machine = execution.machine;
  const Detector detector = batch.make_detector();
  const Area& area = batch.area();
  const bool needs_a_fence = batch.site().timing == Site::Timing::async_proxy;
  const Stamp first_of_the_launch = Stamp::of(machine.timeline.task_begin());
  Stamp last_checked;
  batch.for_each_history(batch.lanes(), [&](int lane, auto cells) {
    const int thread = batch.thread_lane(lane);
    const Stamp now = detector.stamp_of(thread);
    bool has_a_value = false;
    for (const Cell& cell : cells) {
      const bool is_written = cell.write >= area.oldest_write;
      has_a_value |= is_written;
      if (needs_a_fence && std::exchange(last_checked, cell.write) == cell.write) continue;
      if (const Race race = detector.horizon().precedes(cell.write, now)
                                ? Race{}
                                : detector.judge_read(cell, now)) {
        batch.report(lane, race);
      } else if (needs_a_fence && is_written && cell.write >= first_of_the_launch &&
                 machine.linker.sites()[cell.write.site()].timing != Site::Timing::async_proxy &&
                 !machine.ordering.has_crossed_proxies(cell.write, area.variable != nullptr,
                                                       warp.order, thread)) {
        batch.touch(lane).report_missing_fence(cell.write);
      }
    }
    if (!has_a_value) batch.note_unwritten(lane);
  });
}

void land_reads(const Batch& batch, Stamp issue) {
  const Detector detector = batch.make_detector();
  batch.for_each_history(batch.lanes(), [&](int lane, auto cells) {
    for (Cell& cell : cells) {
      if (cell.write >= issue) batch.touch(lane).report_overtaking(cell.write);
      detector.horizon().record_read(cell, detector.stamp_of(batch.thread_lane(lane)));
    }
  });
}

// The issue has cleared the cells' reads. Two writes of one value do not race.
void land_writes(const Batch& batch, const Flight& flight, const Rows& rows) {
  const Detector detector = batch.make_detector();
  const Stamp later = Stamp::of(flight.issued + 1);
  batch.for_each_history(batch.lanes(), [&](int lane, auto cells) {
    for (Cell& cell : cells) {
      for (const Stamp read : {cell.first_read, cell.second_read}) {
        if (read >= later) batch.touch(lane).report_overtaking(read);
      }
      if (cell.write >= later &&
          !is_same_row(batch.bytes_of(lane), &flight.data[rows.places[lane]], rows.bytes))
        batch.touch(lane).report_overtaking(cell.write);
      cell.write = detector.stamp_of(batch.thread_lane(lane));
    }
  });
}

// The lanes whose part of the flight is in a group that their wait covers.
LaneMask covered_lanes(const Flight& flight, const Groups& groups, LaneMask lanes, int64_t left) {
  LaneMask covered = 0;
  for_each_lane(lanes, [&](int lane) {
    covered |= LaneMask{flight.groups[lane] + left < groups.committed[lane]} << lane;
  });
  return covered;
}

void wait_for_copies(Execution& execution, Warp& warp, const Strand& strand, Groups& groups) {
  Ordering& ordering = execution.machine.ordering;
  const bool writes_too = strand.op->form == static_cast<uint8_t>(GroupForm::wait);
  if (groups.landed != 0) ordering.learn(warp.order, groups.landed);
  std::erase_if(groups.flights, [&](const std::shared_ptr<Flight>& flight) {
    if (!writes_too && flight->reads.pending == 0) return false;
    const LaneMask lanes = covered_lanes(*flight, groups, strand.lanes, strand.op->offset);
    if (lanes == 0) return false;
    land(execution, warp, *flight, lanes, std::nullopt, writes_too);
    if (flight->landed != 0) ordering.learn(warp.order, flight->landed);
    return flight->pending() == 0;
  });
}

// A group of products is the whole warpgroup's: one thread's wait frees a stage for all four warps.
bool wait_for_products(Execution& execution, Warp& warp, const Strand& strand) {
  const auto groups_of = [](Warp& each) -> Groups& { return each.groups_of(GroupKind::products); };
  Groups& own = groups_of(warp);
  const int64_t awaited = own.committed[0] - strand.op->offset;
  const uint32_t first = warp.order.number / kWarpsOfAGroup * kWarpsOfAGroup;
  const std::span<Warp> team = warp.block->warps_in_use().subspan(first);
  if (team.size() < kWarpsOfAGroup) return false;
  for (Warp& each : team.first(kWarpsOfAGroup)) {
    if (groups_of(each).committed[0] < awaited) return false;
  }
  Ordering& ordering = execution.machine.ordering;
  Knowledge landed = 0;
  for (Warp& each : team.first(kWarpsOfAGroup)) {
    std::erase_if(groups_of(each).flights, [&](const std::shared_ptr<Flight>& flight) {
      if (flight->groups[0] >= awaited) return false;
      land(execution, warp, *flight, kAllLanes, 0);
      landed = ordering.join(landed, flight->landed);
      return true;
    });
  }
  std::vector<Knowledge>& by_group = groups_of(team.front()).landed_by_group;
  if (std::ssize(by_group) < awaited) {
    const Knowledge earlier = by_group.empty() ? 0 : by_group.back();
    by_group.resize(awaited, ordering.join(earlier, landed));
  }
  ordering.depart(warp.order, awaited > 0 ? by_group[awaited - 1] : 0);
  own.awaited = std::max<int64_t>(own.awaited, awaited);
  return true;
}

}  // namespace

void add_span(Footprint& footprint, uint64_t address, uint32_t bytes, uint32_t place,
              uint32_t widest, std::optional<int> lane) {
  for (uint32_t done = 0; done < bytes;) {
    const uint32_t width = std::min(std::bit_floor(bytes - done), widest);
    std::vector<Rows>& all = footprint.rows;
    const LaneMask needed = LaneMask{1} << lane.value_or(kWarpSize - 1);
    if (all.empty() || all.back().bytes != width || (all.back().lanes & needed) != 0)
      all.emplace_back().bytes = width;
    Rows& rows = all.back();
    const int row = lane.value_or(std::countr_one(rows.lanes));
    rows.lanes |= LaneMask{1} << row;
    rows.addresses[row] = address + done;
    rows.places[row] = place + done;
    done += width;
  }
}

void issue_reads(Execution& execution, Warp& warp, LaneMask lanes, Flight& flight) {
  flight.issued = execution.machine.timeline.tick();
  flight.reads.pending = lanes;
  for (Rows& rows : flight.reads.rows) {
    Batch batch(execution, warp,
                {flight.reads.site, flight.reads.space, rows.bytes, false, actor_of(flight, lanes)},
                rows.addresses);
    rows.lanes &= ~batch.for_each(rows.lanes, [&] {
      if (batch.area().shadow != nullptr) check_issued_reads(execution, warp, batch);
      for_each_lane(batch.lanes(), [&](int lane) {
        copy_row(&flight.data[rows.places[lane]], batch.bytes_of(lane), rows.bytes);
      });
    });
  }
  execution.steps += flight.reads.rows.size();
}

void issue_writes(Execution& execution, Warp& warp, LaneMask lanes, Flight& flight) {
  Timeline& timeline = execution.machine.timeline;
  flight.issued = timeline.tick();
  flight.writes.pending = lanes;
  const Access access{
      .site = flight.writes.site, .space = flight.writes.space, .actor = actor_of(flight, lanes)};
  for (Rows& rows : flight.writes.rows) {
    write_rows(execution, warp, access, rows, flight.data.data());
    // Another block may be the one to land it.
    if (access.space != Space::shared || warp.block->order.is_alone) continue;
    for_each_lane(rows.lanes, [&](int lane) {
      rows.addresses[lane] = in_the_cluster(rows.addresses[lane], *warp.block);
    });
  }
  if (flight.reads.space == Space::shared && !warp.block->order.is_alone) {
    for (Rows& rows : flight.reads.rows) {
      for (uint64_t& address : rows.addresses) address = in_the_cluster(address, *warp.block);
    }
  }
  timeline.tick();
  execution.steps += flight.writes.rows.size();
}

void land(Execution& execution, Warp& warp, Flight& flight, LaneMask lanes,
          std::optional<int> waiter, bool writes_too) {
  const LaneMask reading = flight.reads.pending & lanes;
  const LaneMask writing = writes_too ? flight.writes.pending & lanes : 0;
  if ((reading | writing) == 0) return;
  flight.reads.pending &= ~reading;
  flight.writes.pending &= ~writing;
  execution.machine.timeline.tick();
  const int actor = waiter.value_or(actor_of(flight, reading | writing));
  if (reading != 0) {
    for_each_batch(execution, warp, flight, flight.reads, reading, actor,
                   [&](const Batch& batch, const Rows&) {
                     if (batch.area().shadow != nullptr)
                       land_reads(batch, Stamp::of(flight.issued));
                   });
  }
  if (writing != 0) {
    for_each_batch(execution, warp, flight, flight.writes, writing, actor,
                   [&](const Batch& batch, const Rows& rows) { land_writes(batch, flight, rows); });
  }
  if (flight.has_other_waiters)
    flight.landed = execution.machine.ordering.end_moment(warp.block->order, flight.landed);
}

void join_group(Warp& warp, GroupKind kind, std::shared_ptr<Flight> flight) {
  Groups& groups = warp.groups_of(kind);
  flight->groups = groups.committed;
  groups.flights.push_back(std::move(flight));
}

bool use_group(Execution& execution, Warp& warp, const Strand& strand) {
  const auto kind = static_cast<GroupKind>(strand.op->target);
  Groups& groups = warp.groups_of(kind);
  if (strand.op->form == static_cast<uint8_t>(GroupForm::commit)) {
    for_each_lane(strand.lanes, [&](int lane) { ++groups.committed[lane]; });
    return true;
  }
  if (kind == GroupKind::products) return wait_for_products(execution, warp, strand);
  wait_for_copies(execution, warp, strand, groups);
  return true;
}

void land_the_rest(Execution& execution, Block& block) {
  for (Warp& warp : block.warps_in_use()) {
    if (!warp.groups) continue;
    for (const Groups& groups : *warp.groups) {
      for (const std::shared_ptr<Flight>& flight : groups.flights)
        land(execution, warp, *flight, kAllLanes, std::nullopt);
    }
    warp.groups.reset();
  }
  for (const auto& [offset, barrier] : block.mbarriers) {
    for (const Mbarrier::Tracked& each : barrier.tracked)
      land(execution, block.warps.front(), *each.flight, each.lanes, 0);
  }
}

}  // namespace tensorvet::gpu
