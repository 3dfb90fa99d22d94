// The instructions that a whole warp executes on matrices.

#include "base/text.hpp"
#include "gpu/machine/instructions/flights.hpp"
#include "gpu/ptx/tensor_map.hpp"

namespace tensorvet::gpu {
namespace {

using Packed = std::array<std::byte, matrices::kMostMatrixBytes>;

constexpr int kSmallLines = 8;  // Of ldmatrix's matrices, which have as many columns.
constexpr int kSmallBytes = kSmallLines * kRowBytes;
constexpr int kGroupLineBytes = 32;        // Of a wgmma's factors.
constexpr uint64_t kProductsInAStep = 64;  // They take as long as another instruction.

// Where a wgmma's factor lies in shared memory.
class MatrixDescriptor {
 public:
  explicit MatrixDescriptor(uint64_t bits)
      : start_(field(bits, 0)),
        leading_(field(bits, 16)),
        stride_(field(bits, 32)),
        first_line_(bits >> 49 & 7),
        span_(bits >> 62 == 0 ? 0 : 256 >> (bits >> 62)) {}

  // Of the 16 bytes that are that part of a line, if each line lies along memory.
  uint64_t along_k(uint32_t line, uint32_t part) const {
    return address(line / 8 * stride_ + line % 8 * std::max(span_, kRowBytes) +
                   part * (span_ == 0 ? leading_ : kRowBytes));
  }

  // Otherwise, of those that hold element `k` of eight lines, from line 8 `eighth`.
  uint64_t across_k(uint32_t eighth, uint32_t k) const {
    if (span_ == 0) return address(eighth * stride_ + k % 8 * kRowBytes + k / 8 * leading_);
    const uint32_t in_a_span = span_ / kRowBytes;
    return address(eighth / in_a_span * leading_ + eighth % in_a_span * kRowBytes + k % 8 * span_ +
                   k / 8 * stride_);
  }

 private:
  static uint32_t field(uint64_t bits, int position) { return (bits >> position & 0x3fff) << 4; }

  uint64_t address(uint32_t offset) const {
    return kSharedWindow + swizzled(start_ + offset, span_, first_line_);
  }

  uint32_t start_;
  uint32_t leading_;
  uint32_t stride_;
  uint32_t first_line_;
  uint32_t span_;
};

class MatrixInstruction {
 public:
  MatrixInstruction(Execution& execution, Warp& warp, const Strand& strand)
      : execution_(execution),
        warp_(warp),
        strand_(strand),
        op_(strand.frame->code().matrix_ops[strand.op->target]),
        banks_(strand.frame->banks),
        results_(strand.slots()),
        sources_(results_ + strand.op->results) {}

  void execute() {
    using enum MatrixOp::Form;
    if (op_.form == multiply) return multiply_registers();
    if (op_.form == move) {
      op_.d.gather(banks_, sources_, a_.data());
      return op_.d.scatter(transposed_rows(), banks_, results_);
    }
    // Which lane touches which byte is the hardware's affair, so the lanes meet on either side.
    meet();
    switch (op_.form) {
      case group_multiply: return multiply_shared();
      case load_rows:
        read_rows(execution_, warp_, access(), rows_of_the_lanes(), a_.data());
        op_.d.scatter(op_.transposes ? transposed_rows() : a_.data(), banks_, results_);
        break;
      case store_rows:
        op_.d.gather(banks_, sources_ + 1, a_.data());
        write_rows(execution_, warp_, access(), rows_of_the_lanes(),
                   op_.transposes ? transposed_rows() : a_.data());
        break;
      case load_fragment: load_fragments(); break;
      default: store_fragments();
    }
    meet();
  }

 private:
  void meet() const { execution_.machine.ordering.meet(warp_.order, kAllLanes, true); }
  Access access() const { return {.site = strand_.op->site, .space = strand_.op->space}; }

  template <class Word>
  Word uniform(int source, std::string_view noun) const {
    const std::span<const Word, kWarpSize> values(banks_.at<Word>(sources_[source]), kWarpSize);
    const auto other = std::ranges::find_if(values, [&](Word it) { return it != values[0]; });
    if (other == values.end()) return values[0];
    execution_.machine.reporter.stop(
        Fault::Kind::race, "a divergent matrix instruction",
        formatted("{} gives a matrix another {} than the first lane of its warp does",
                  execution_.who(warp_, strand_, other - values.begin()), noun));
  }

  void multiply_packed(const std::byte* a, const std::byte* b) {
    const matrices::Product& product = op_.product;
    matrices::multiply_add(product, execution_.launch.architecture, {a, b, c_.data(), d_.data()});
    op_.d.scatter(d_.data(), banks_, results_);
    execution_.steps += uint64_t{1} * product.m * product.n * product.k / kProductsInAStep;
    if (product.d->bits == 16 && !execution_.has_seen_an_overflow) note_overflow();
  }

  void note_overflow() {
    bool is_infinite = false;
    for (int i = 1; i < op_.d.lines() * op_.d.line_bytes(); i += 2)
      is_infinite |= (d_[i] & std::byte{0x7f}) == std::byte{0x7c};
    if (!is_infinite) return;
    execution_.has_seen_an_overflow = true;
    Reporter& reporter = execution_.machine.reporter;
    if (!reporter.is_new("an infinite accumulator", 0)) return;
    reporter.pass_on({Fault::Kind::remark, "an infinite accumulator",
                      formatted("at {} a float16 accumulator became infinite", strand_.place())});
  }

  void multiply_registers() {
    op_.a.gather(banks_, sources_, a_.data());
    op_.b.gather(banks_, sources_ + op_.a.registers(), b_.data());
    op_.c.gather(banks_, sources_ + op_.a.registers() + op_.b.registers(), c_.data());
    multiply_packed(a_.data(), b_.data());
  }

  // Of each small matrix in a_.
  const std::byte* transposed_rows() {
    for (int first = 0; first < op_.d.lines() * op_.d.line_bytes(); first += kSmallBytes)
      matrices::transpose(&a_[first], kSmallLines, kSmallLines, 2, &b_[first]);
    return b_.data();
  }

  Rows rows_of_the_lanes() const {
    Rows rows{kRowBytes, kAllLanes >> (kWarpSize - op_.d.lines())};
    std::memcpy(rows.addresses.data(), banks_.at<uint64_t>(sources_[0]), sizeof rows.addresses);
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) rows.places[lane] = lane * kRowBytes;
    return rows;
  }

  int element_bytes() const { return op_.element_bits / 8; }
  int line_length() const { return op_.d.line_bytes() * 8 / op_.element_bits; }

  // Visits the rows of a wmma's matrix, as it lies in memory.
  template <class Visit>
  void for_each_rows(Visit visit) const {
    const auto address = uniform<uint64_t>(0, "address");
    const uint64_t stride = uint64_t{uniform<uint32_t>(1, "stride")} * op_.element_bits / 8;
    const uint32_t line_bytes =
        op_.transposes ? op_.d.lines() * element_bytes() : op_.d.line_bytes();
    const uint32_t total = op_.d.lines() * op_.d.line_bytes();
    Rows rows{std::min(line_bytes, kRowBytes)};
    for (uint32_t place = 0; place < total; visit(rows)) {
      rows.lanes = 0;
      for (int lane = 0; lane < kWarpSize && place < total; ++lane, place += rows.bytes) {
        rows.lanes |= LaneMask{1} << lane;
        rows.addresses[lane] = address + place / line_bytes * stride + place % line_bytes;
        rows.places[lane] = place;
      }
    }
  }

  void load_fragments() {
    for_each_rows(
        [&](const Rows& rows) { read_rows(execution_, warp_, access(), rows, a_.data()); });
    if (op_.transposes)
      matrices::transpose(a_.data(), line_length(), op_.d.lines(), element_bytes(), b_.data());
    for (int first = 0; first < strand_.op->results; first += op_.d.registers())
      op_.d.scatter((op_.transposes ? b_ : a_).data(), banks_, results_ + first);
  }

  void store_fragments() {
    op_.d.gather(banks_, sources_ + 2, a_.data());
    if (op_.transposes)
      matrices::transpose(a_.data(), op_.d.lines(), line_length(), element_bytes(), b_.data());
    for_each_rows([&](const Rows& rows) {
      write_rows(execution_, warp_, access(), rows, (op_.transposes ? b_ : a_).data());
    });
  }

  // Appends those lines of a factor to what the flight reads.
  static void add_factor(Flight& flight, const MatrixDescriptor& descriptor, uint32_t first_line,
                         uint32_t lines, bool is_across_k) {
    const uint32_t begin = flight.data.size();
    flight.data.resize(begin + size_t{lines} * kGroupLineBytes);
    for (uint32_t row = 0; row < 2 * lines; ++row) {
      const uint32_t eighths = lines / 8;
      add_span(flight.reads,
               is_across_k ? descriptor.across_k(first_line / 8 + row % eighths, row / eighths)
                           : descriptor.along_k(first_line + row / 2, row % 2),
               kRowBytes, begin + row * kRowBytes);
    }
  }

  // Each warp of the four computes 16 rows.
  void multiply_shared() {
    const auto [m, n, k] = std::tuple(op_.product.m, op_.product.n, op_.product.k);
    auto flight = std::make_shared<Flight>();
    flight->reads = {strand_.op->site, Space::shared};
    flight->has_other_waiters = true;
    add_factor(*flight, MatrixDescriptor(uniform<uint64_t>(0, "descriptor")), 0, n, op_.transposes);
    if (op_.a_is_shared) {
      add_factor(*flight, MatrixDescriptor(uniform<uint64_t>(2, "descriptor")),
                 warp_.order.number % kWarpsOfAGroup * m, m, op_.transposes_a);
    }
    issue_reads(execution_, warp_, 1, *flight);
    const auto packed = [&](const std::byte* factor, int lines, bool is_across_k, Packed& spare) {
      if (!is_across_k) return factor;
      matrices::transpose(factor, k, lines, 2, spare.data());
      return std::as_const(spare).data();
    };
    if (!op_.a_is_shared) op_.a.gather(banks_, sources_ + 2, a_.data());
    if (uniform<uint32_t>(1, "scale") != 0) {
      op_.c.gather(banks_, sources_ + 2 + (op_.a_is_shared ? 1 : op_.a.registers()), c_.data());
    } else {
      std::fill_n(c_.begin(), op_.c.lines() * op_.c.line_bytes(), std::byte{0});
    }
    const std::byte* b = flight->data.data();
    multiply_packed(op_.a_is_shared
                        ? packed(b + ptrdiff_t{n} * kGroupLineBytes, m, op_.transposes_a, a_)
                        : a_.data(),
                    packed(b, n, op_.transposes, b_));

    flight->data = {};
    const Accumulator written{warp_.groups_of(GroupKind::products).committed[0] + 1,
                              strand_.op->site};
    join_group(warp_, GroupKind::products, std::move(flight));
    for (const uint32_t number : op_.accumulators) {
      if (warp_.accumulators.size() <= number) warp_.accumulators.resize(number + 1);
      warp_.accumulators[number] = written;
    }
  }

  Execution& execution_;
  Warp& warp_;
  const Strand& strand_;
  const MatrixOp& op_;
  const Banks& banks_;
  const Slot* results_;
  const Slot* sources_;
  alignas(64) Packed a_;
  Packed b_;
  Packed c_;
  Packed d_;
};

}  // namespace

void use_matrices(Execution& execution, Warp& warp, const Strand& strand) {
  MatrixInstruction(execution, warp, strand).execute();
}

void follow_accumulator(Execution& execution, Warp& warp, const Strand& strand) {
  const Op& op = *strand.op;
  std::vector<Accumulator>& all = warp.accumulators;
  if (const size_t needed = std::max(op.target, op.mode) + 1; all.size() < needed)
    all.resize(needed);
  Accumulator& accumulator = all[op.target];
  const auto form = static_cast<AccumulatorForm>(op.form);
  if (form != AccumulatorForm::use) {
    accumulator = form == AccumulatorForm::move ? all[op.mode] : Accumulator{};
    return;
  }
  Reporter& reporter = execution.machine.reporter;
  constexpr std::string_view kCategory = "an early use of an accumulator";
  if (accumulator.groups <= warp.groups_of(GroupKind::products).awaited ||
      !reporter.is_new(kCategory, accumulator.site))
    return;
  reporter.report(Fault::Kind::race, kCategory,
                  formatted("{} uses a register that the wgmma at {} may still be writing; no wait "
                            "for it comes first",
                            execution.who(warp, strand, strand.first_lane()),
                            execution.machine.linker.sites()[accumulator.site].place));
}

}  // namespace tensorvet::gpu
