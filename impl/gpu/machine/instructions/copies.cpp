// Asynchronous copies: cp.async, the bulk and tensor copies, and st.async.

#include "base/text.hpp"
#include "gpu/arithmetic/format.hpp"
#include "gpu/machine/instructions/flights.hpp"
#include "gpu/ptx/tensor_map.hpp"

namespace tensorvet::gpu {
namespace {

// Positions among the operands.
constexpr int kTarget = 0;
constexpr int kSource = 1;
constexpr int kBytesToRead = 2;
constexpr int kCopysBarrier = 2;
constexpr int kBlocks = 3;
constexpr int kFirstArgument = 4;

constexpr uint32_t kTileAlignment = 128;
constexpr uint32_t kMostCopiedBytes = 1 << 20;  // No block has so much shared memory.

[[noreturn]] void reject_copy(Execution& execution, const Warp& warp, const Strand& strand,
                              int lane, const std::string& problem) {
  execution.machine.reporter.stop(Fault::Kind::memory, "a bad copy",
                                  formatted("{} {}", execution.who(warp, strand, lane), problem));
}

std::shared_ptr<Flight> new_flight(const Code& code, const CopyOp& copy) {
  auto flight = std::make_shared<Flight>();
  flight->reads = {code.site_numbers[copy.read_site], copy.from};
  flight->writes = {code.site_numbers[copy.write_site], copy.to};
  return flight;
}

// What is not read is filled with zeros.
void start_small_copy(Execution& execution, Warp& warp, const Strand& strand, const CopyOp& copy) {
  std::shared_ptr<Flight> flight = new_flight(strand.frame->code(), copy);
  flight->is_of_each_lane = true;
  flight->data.resize(size_t{copy.bytes} * kWarpSize);
  for_each_lane(strand.lanes, [&](int lane) {
    const uint32_t bytes = strand.operand<uint32_t>(kBytesToRead)[lane];
    const uint64_t source = strand.operand<uint64_t>(kSource)[lane];
    if (bytes > copy.bytes)
      reject_copy(execution, warp, strand, lane,
                  formatted("reads {} bytes for a copy of {}", bytes, copy.bytes));
    if (bytes > 0 && bytes < copy.bytes && source % copy.bytes != 0)
      reject_copy(execution, warp, strand, lane,
                  formatted("copies from an address that is no multiple of {}", copy.bytes));
    add_span(flight->reads, source, bytes, lane * copy.bytes, copy.bytes, lane);
    add_span(flight->writes, strand.operand<uint64_t>(kTarget)[lane], copy.bytes, lane * copy.bytes,
             copy.bytes, lane);
  });
  issue_reads(execution, warp, strand.lanes, *flight);
  issue_writes(execution, warp, strand.lanes, *flight);
  join_group(warp, GroupKind::copies, std::move(flight));
}

// One thread's.
class BulkCopy {
 public:
  BulkCopy(Execution& execution, Warp& warp, const Strand& strand, const CopyOp& copy, int lane)
      : execution_(execution),
        warp_(warp),
        strand_(strand),
        copy_(copy),
        lane_(lane),
        type_(copy.type) {}

  void start() {
    if (copy_.form == CopyOp::Form::tensor) read_map();
    const uint64_t target = address(kTarget);
    if (!copy_.is_multicast) return start_to(target, address(kCopysBarrier));
    for_each_lane(word(kBlocks) & UINT16_MAX, [&](uint32_t rank) {
      if (rank >= warp_.block->cluster->size)
        reject(
            formatted("copies to block {} of a cluster of {}", rank, warp_.block->cluster->size));
      start_to(with_rank(target, rank), with_rank(address(kCopysBarrier), rank));
    });
  }

 private:
  uint64_t address(int position) const { return strand_.operand<uint64_t>(position)[lane_]; }
  uint32_t word(int position) const { return strand_.operand<uint32_t>(position)[lane_]; }
  Access control() const { return {.site = strand_.op->site, .actor = lane_}; }

  [[noreturn]] void reject(const std::string& problem) const {
    reject_copy(execution_, warp_, strand_, lane_, problem);
  }

  [[noreturn]] void decline(const std::string& need) const {
    execution_.machine.reporter.decline(
        formatted("needs {} at {}, which cuda-host lacks", need, strand_.place()));
  }

  // A reduction writes element by element.
  uint32_t widest_write() const {
    const std::optional<ptx::Type> type = ptx::type_named(type_);
    return copy_.reduction.empty() || !type ? kRowBytes : type->bytes;
  }

  void start_to(uint64_t target, uint64_t barrier) {
    std::shared_ptr<Flight> flight = new_flight(strand_.frame->code(), copy_);
    switch (copy_.form) {
      case CopyOp::Form::tensor: describe_box(*flight, target); break;
      case CopyOp::Form::bulk: describe_range(*flight, target); break;
      default: describe_values(*flight, target);
    }
    const LaneMask own = LaneMask{1} << lane_;
    flight->has_other_waiters = copy_.to == Space::shared;
    issue_reads(execution_, warp_, own, *flight);
    if (type_ == "tf32" && copy_.to == Space::shared) round_to_tf32(flight->data);
    if (!copy_.reduction.empty()) reduce(*flight);
    issue_writes(execution_, warp_, own, *flight);
    if (copy_.to == Space::global) return join_group(warp_, GroupKind::bulk_copies, flight);
    complete_on(execution_, warp_, control(), barrier, flight, flight->data.size());
  }

  void describe_values(Flight& flight, uint64_t target) const {
    for (int i = kFirstArgument; i < strand_.op->count; ++i) {
      const uint64_t value = copy_.bytes == 8 ? address(i) : word(i);
      const auto bytes = std::as_bytes(std::span(&value, 1)).first(copy_.bytes);
      flight.data.insert(flight.data.end(), bytes.begin(), bytes.end());
    }
    add_span(flight.writes, target, flight.data.size(), 0, widest_write());
  }

  void describe_range(Flight& flight, uint64_t target) const {
    const uint32_t bytes = word(kFirstArgument);
    if (bytes % kRowBytes != 0)
      reject(formatted("copies {} bytes, which is no multiple of 16", bytes));
    if (bytes > kMostCopiedBytes) reject(formatted("copies {} bytes, which no block has", bytes));
    flight.data.resize(bytes);
    add_span(flight.reads, address(kSource), bytes, 0);
    add_span(flight.writes, target, bytes, 0, widest_write());
  }

  void read_map() {
    Footprint footprint;
    add_span(footprint, address(copy_.to == Space::global ? kTarget : kSource), sizeof map_, 0);
    read_rows(execution_, warp_, control(), footprint.rows.front(),
              reinterpret_cast<std::byte*>(&map_));
    if (map_.seal != TensorMap::kSeal || map_.type >= TensorMap::kTypes.size() ||
        map_.last_axis >= TensorMap::kMostAxes ||
        std::ranges::count(std::span(map_.steps).first(map_.rank()), 0) > 0)
      reject("copies by what is no tensor map");
    if (map_.rank() != strand_.op->count - kFirstArgument)
      reject(formatted("gives {} to a tensor map of rank {}",
                       counted(strand_.op->count - kFirstArgument, "coordinate"), map_.rank()));
    type_ = TensorMap::kTypes[map_.type].name;
    map_.strides[0] = TensorMap::kTypes[map_.type].bytes;
    if (map_.swizzle_bytes != 0 && map_.swizzle_bytes != map_.box[0] * map_.strides[0])
      decline("a box that is narrower than its swizzle");
  }

  // The box lies packed in shared memory. What is outside the tensor is filled, or is not stored.
  void describe_box(Flight& flight, uint64_t target) const {
    const bool stores = copy_.to == Space::global;
    const uint64_t tile = stores ? address(kSource) : target;
    if (tile % kTileAlignment != 0)
      reject(formatted("copies a box whose shared address is {} past a multiple of {}",
                       tile % kTileAlignment, kTileAlignment));
    const auto width = static_cast<int64_t>(map_.strides[0]);
    const auto corner = [&](int axis) -> int64_t {
      return static_cast<int32_t>(word(kFirstArgument + axis));
    };
    if (corner(0) * width % kRowBytes != 0)
      reject(formatted("copies a box that begins at byte {} of a row, which is no multiple of 16",
                       corner(0) * width));
    const auto count_along = [&](int axis) { return (map_.box[axis] - 1U) / map_.steps[axis] + 1; };
    const uint32_t line_bytes = map_.box[0] * width;
    uint64_t lines = 1;
    for (int axis = 1; axis < map_.rank(); ++axis) lines *= count_along(axis);
    if (lines * line_bytes > kMostCopiedBytes) reject("copies a box that no block has room for");
    flight.data.resize(lines * line_bytes);
    if (map_.fills_with_nan != 0) fill_with_nan(flight.data);

    for (uint32_t place = 0; place < flight.data.size(); place += kRowBytes)
      add_span(stores ? flight.reads : flight.writes, swizzled(tile + place, map_.swizzle_bytes),
               kRowBytes, place);
    const int64_t begin = std::max<int64_t>(corner(0), 0);
    const int64_t end = std::min<int64_t>(corner(0) + map_.box[0], map_.extents[0]);
    for (uint64_t line = 0; line < lines && begin < end; ++line) {
      uint64_t first = map_.address + begin * width;
      bool is_inside = true;
      uint64_t rest = line;
      for (int axis = 1; axis < map_.rank(); rest /= count_along(axis++)) {
        const uint64_t index = corner(axis) + rest % count_along(axis) * map_.steps[axis];
        is_inside = is_inside && index < map_.extents[axis];
        first += index * map_.strides[axis];
      }
      if (is_inside) {
        add_span(stores ? flight.writes : flight.reads, first, (end - begin) * width,
                 line * line_bytes + (begin - corner(0)) * width, widest_write());
      }
    }
  }

  // The same two bytes are a NaN of every width.
  static void fill_with_nan(std::span<std::byte> data) {
    for (size_t i = 0; i < data.size(); ++i) data[i] = std::byte(i % 2 == 0 ? 0xf7 : 0x7f);
  }

  static void round_to_tf32(std::span<std::byte> data) {
    for (size_t i = 0; i < data.size(); i += sizeof(float)) {
      float value = 0;
      std::memcpy(&value, &data[i], sizeof value);
      const uint32_t bits = arithmetic::narrow<arithmetic::kTf32>(value) << 13;
      std::memcpy(&data[i], &bits, sizeof bits);
    }
  }

  // Atomics commute, so they are made at once and leave the flight with nothing to write.
  void reduce(Flight& flight) const {
    const bool is_single = type_ == "f32" || type_ == "tf32";
    const bool is_bitwise = copy_.reduction == "and" || copy_.reduction.ends_with("or");
    const std::string opcode = formatted("{}.{}", copy_.reduction,
                                         is_bitwise  ? formatted("b{}", 8 * widest_write())
                                         : is_single ? "ftz.f32"
                                                     : std::string(type_));
    const std::optional<Arithmetic> meaning = find_arithmetic(opcode, 1, 2);
    if (!meaning) decline("the reduction " + opcode);
    alignas(64) std::array<std::array<uint64_t, kWarpSize>, 2> registers{};
    const Banks banks{{reinterpret_cast<std::byte*>(registers.data())}};
    const std::array<Slot, 3> slots{0, 0, sizeof registers[0]};
    execution_.machine.timeline.tick();
    for (const Rows& rows : std::exchange(flight.writes.rows, {})) {
      Batch batch(execution_, warp_, {flight.writes.site, copy_.to, rows.bytes, true, lane_},
                  rows.addresses);
      const auto combine = [&](int row, std::byte* bytes) {
        registers[0][0] = registers[1][0] = 0;
        std::memcpy(registers[0].data(), bytes, rows.bytes);
        std::memcpy(registers[1].data(), &flight.data[rows.places[row]], rows.bytes);
        meaning->run(banks, slots.data(), 1, meaning->mode);
        std::memcpy(bytes, registers[0].data(), rows.bytes);
        return true;
      };
      batch.for_each(rows.lanes, [&] { batch.write_strongly(combine, true); });
    }
    flight.landed = execution_.machine.ordering.end_moment(warp_.block->order, 0);
  }

  Execution& execution_;
  Warp& warp_;
  const Strand& strand_;
  const CopyOp& copy_;
  int lane_;
  std::string_view type_;
  TensorMap map_;
};

}  // namespace

void start_copy(Execution& execution, Warp& warp, const Strand& strand) {
  const CopyOp& copy = strand.frame->code().copies[strand.op->target];
  if (copy.form == CopyOp::Form::small) return start_small_copy(execution, warp, strand, copy);
  for_each_lane(strand.lanes,
                [&](int lane) { BulkCopy(execution, warp, strand, copy, lane).start(); });
}

}  // namespace tensorvet::gpu
