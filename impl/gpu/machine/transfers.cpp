// The runtime's copies and fills.

#include <cstring>

#include "base/text.hpp"
#include "gpu/machine/area.hpp"

namespace tensorvet::gpu {
namespace {

// One of more bytes of sparse memory is not made, and leaves its target unknown.
constexpr uint64_t kLargestSparseTransfer = uint64_t{64} << 20;

// One side of a copy or a fill.
class TransferSide {
 public:
  TransferSide(Machine::State& machine, uint64_t address, uint64_t size, uint32_t site,
               const HostPlace& place)
      : machine_(machine),
        region_(machine.memory.near(address)),
        address_(address),
        size_(size),
        site_(site),
        place_(place) {}

  bool is_giant() const {
    return region_ != nullptr && region_->sparse && size_ > kLargestSparseTransfer;
  }
  bool is_seen_by_the_host() const { return region_ == nullptr || region_->is_seen_by_the_host(); }

  // False after a fault.
  bool is_valid() const {
    if (region_ == nullptr) {
      return (address_ != 0 && !machine_.memory.is_for_devices(address_)) ||
             refuse("that are in no allocation");
    }
    if (region_->is_freed)
      return refuse(formatted("of {}, which has been freed", region_->title()));
    if (!region_->holds(address_, size_)) {
      return refuse(formatted("from byte {} of {}, which has {}",
                              static_cast<int64_t>(address_ - region_->window_address),
                              region_->title(), region_->window_size));
    }
    if (writes() && region_->operand && region_->operand->is_input)
      return refuse(formatted("of {}, which is an input", region_->title()));
    return true;
  }

  // Records the access. Null if it races, and the listener stops at that.
  std::byte* touch() const {
    if (region_ == nullptr) return std::bit_cast<std::byte*>(address_);
    if (region_->sparse) {
      if (region_->make_room()) machine_.share.is_fair = false;
      region_->sparse->make(address_ - region_->address, size_);
    }
    const Timeline& timeline = machine_.timeline;
    const Stamp settled = Stamp::of(timeline.settled());
    const Stamp now = Stamp::of(timeline.now(), site_);
    const auto is_unordered = [&](Stamp earlier) {
      return earlier >= settled && earlier.time() < now.time() &&
             !timeline.precedes_task(earlier.time());
    };
    Stamp rival;
    for_each_cell(0, size_, [&](Cell& cell, uint64_t) {
      if (is_unordered(cell.write)) rival = cell.write;
      if (!writes()) {
        (is_unordered(cell.first_read) ? cell.second_read : cell.first_read) = now;
        return;
      }
      for (const Stamp read : {cell.first_read, cell.second_read}) {
        if (is_unordered(read)) rival = read;
      }
      cell = {now};
    });
    const bool goes_on =
        rival.bits == 0 || fault(Fault::Kind::race, "a race between streams",
                                 formatted("of {}, and {}; nothing orders the two",
                                           region_->title(), other_task_text(machine_, rival)));
    return goes_on ? region_->bytes + (address_ - region_->address) : nullptr;
  }

  // Where each stretch that is not known begins and ends.
  std::vector<std::pair<uint64_t, uint64_t>> unknown_stretches() const {
    std::vector<std::pair<uint64_t, uint64_t>> stretches;
    if (region_ == nullptr || !region_->is_in_doubt) return stretches;
    for_each_cell(0, size_, [&](const Cell& cell, uint64_t offset) {
      const bool is_open = !stretches.empty() && stretches.back().second == size_;
      if (cell.write == kUnknownWrite && !is_open) stretches.emplace_back(offset, size_);
      if (cell.write != kUnknownWrite && is_open) stretches.back().second = offset;
    });
    return stretches;
  }

  void mark_unknown(uint64_t begin, uint64_t end) const {
    region_->is_in_doubt = true;
    for_each_cell(begin, end - begin, [](Cell& cell, uint64_t) { cell.write = kUnknownWrite; });
  }

  // In place of a write. False if the host would see it.
  bool skip() const {
    machine_.share.is_fair = false;
    if (is_seen_by_the_host()) return give_up();
    region_->doubt_all();
    return true;
  }

  bool give_up() const {
    machine_.reporter.give_up("the host reads what a sample of the blocks leaves unknown");
    return false;
  }

 private:
  bool writes() const { return site_ == Sites::kHostWrite; }

  template <class Visit>
  void for_each_cell(uint64_t begin, uint64_t count, Visit visit) const {
    const uint64_t origin = region_->shadow_offset(address_);
    region_->shadow.for_each_cell(origin + begin, count, [&](Cell& cell, uint64_t offset) {
      visit(cell, offset - origin);
      return true;
    });
  }

  bool fault(Fault::Kind kind, const char* signature, const std::string& problem) const {
    return machine_.reporter.pass_on(
        {kind, signature,
         formatted("at {}: the runtime is asked to {} {} {}", line_of(place_),
                   writes() ? "write" : "read", counted(size_, "byte"), problem)});
  }

  bool refuse(const std::string& problem) const {
    fault(Fault::Kind::memory, "a bad transfer", problem);
    return false;
  }

  Machine::State& machine_;
  Region* region_;
  uint64_t address_;
  uint64_t size_;
  uint32_t site_;
  const HostPlace& place_;
};

}  // namespace

bool Machine::copy(uint64_t to, uint64_t from, uint64_t size, Stream& stream,
                   const HostPlace& place) {
  const TaskSpan task(state_->timeline, stream,
                      [place] { return "the copy at " + line_of(place); });
  if (size == 0) return true;
  const TransferSide source(*state_, from, size, Sites::kHostRead, place);
  const TransferSide target(*state_, to, size, Sites::kHostWrite, place);
  if (!source.is_valid() || !target.is_valid()) return false;
  if (source.is_giant() || target.is_giant()) return target.skip();
  const std::byte* read = source.touch();
  if (read == nullptr) return false;
  const auto unknown = source.unknown_stretches();
  if (!unknown.empty() && target.is_seen_by_the_host()) return target.give_up();
  std::byte* written = target.touch();
  if (written == nullptr) return false;
  std::memmove(written, read, size);
  for (const auto& [begin, end] : unknown) target.mark_unknown(begin, end);
  return true;
}

bool Machine::fill(uint64_t to, uint8_t byte, uint64_t size, Stream& stream,
                   const HostPlace& place) {
  const TaskSpan task(state_->timeline, stream,
                      [place] { return "the fill at " + line_of(place); });
  if (size == 0) return true;
  const TransferSide target(*state_, to, size, Sites::kHostWrite, place);
  if (!target.is_valid()) return false;
  if (target.is_giant()) return target.skip();
  std::byte* written = target.touch();
  if (written != nullptr) std::memset(written, byte, size);
  return written != nullptr;
}

}  // namespace tensorvet::gpu
