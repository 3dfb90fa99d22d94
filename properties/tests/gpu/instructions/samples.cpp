#include "properties/tests/gpu/instructions/samples.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "base/random.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

constexpr size_t kEdgeCount = 26;
constexpr size_t kExhaustiveFrom = 4096;
using Edges = std::array<uint64_t, kEdgeCount>;

Edges edges_of(const NamedType& type) {
  if (!type.is_real()) {
    const uint64_t least = type.mask() / 2 + 1;
    return {0,   1,   2,   ~0ULL,  ~1ULL,  least,     least - 1, least + 1, 7,
            8,   15,  16,  31,     32,     33,        63,        64,        127,
            128, 255, 256, 0x7fff, 0x8000, 0x1000001, 0x800000,  1U << 31};
  }
  const Format f = type.format;
  const uint64_t minus = f.sign();
  const uint64_t normal = f.least_normal();
  return {0,
          minus,
          1,
          minus | 1,
          normal - 1,
          minus | (normal - 1),
          normal,
          minus | normal,
          normal + 1,
          2 * normal - 1,
          f.one() - normal,
          f.one() - 2,
          f.one() - 1,
          f.one(),
          minus | f.one(),
          f.one() + 1,
          f.one() + normal,
          minus | f.one() | f.quiet_bit(),
          f.greatest(),
          minus | f.greatest(),
          f.infinity(),
          minus | f.infinity(),
          f.nan(),
          f.infinity() | 1,
          minus | f.infinity() | f.quiet_bit() | 2,
          minus | f.infinity() | f.quiet_bit() / 2};
}

// Often ends in a run of zeros or ones, to give ties and carries.
uint64_t random_bits(Random& random, int count) {
  const uint64_t bits = random.next();
  const uint64_t run = ~uint64_t{0} >> (64 - count) >> random.upto(count - 1);
  const std::array shapes = {bits, bits & ~run, bits | run, ~run, (bits & ~run) + 1, run};
  return shapes[random.upto(shapes.size() - 1)] & (~uint64_t{0} >> (64 - count));
}

uint64_t random_integer(Random& random, int bits) {
  if (random.upto(3) == 0) return random.upto(70);
  const uint64_t magnitude =
      random_bits(random, random.upto(1) == 0 ? bits : 1 + random.upto(bits - 1));
  return random.upto(2) == 0 ? -magnitude : magnitude;
}

uint64_t random_real(Random& random, Format format) {
  // Where some format or integer type begins or ends.
  constexpr std::array kExponents = {-1022, -149, -133, -126, -63, -24, -14, -7, 0,   0,   0,
                                     0,     3,    7,    15,   23,  31,  52,  63, 127, 1023};
  const int near = kExponents[random.upto(kExponents.size() - 1)] + format.bias();
  const int64_t field = near + static_cast<int64_t>(random.upto(4)) - 2;
  const int64_t last = (1 << format.exponent_bits) - 1;
  const bool is_anywhere = field < 0 || field >= last || random.upto(3) == 0;
  const uint64_t exponent = is_anywhere ? random.upto(last) : field;
  const uint64_t sign = random.upto(1) * format.sign();
  return sign | exponent << format.fraction_bits | random_bits(random, format.fraction_bits);
}

// Sometimes lies beside the source before it, to give equality and cancellation.
uint64_t random_element(Random& random, const NamedType& type, const Edges& edges,
                        std::optional<uint64_t> before) {
  const uint64_t kind = random.upto(7);
  if (kind == 0) return edges[random.upto(kEdgeCount - 1)];
  if (kind == 1 && before) {
    const uint64_t sign = random.upto(1) << (type.bits - 1);
    return (*before ^ sign) + random.upto(2) - 1;
  }
  return type.is_real() ? random_real(random, type.format) : random_integer(random, type.bits);
}

Columns draw_samples(const std::vector<NamedType>& types, size_t count) {
  Columns columns(types.size(), std::vector<uint64_t>(count));
  const size_t grid = types.size() == 1 ? kEdgeCount : kEdgeCount * kEdgeCount;
  for (size_t source = 0; source < types.size(); ++source) {
    const NamedType& type = types[source];
    const Edges edges = edges_of(type);
    Random random(source);
    for (size_t i = 0; i < count; ++i) {
      const auto element = [&](int index) {
        if (index == 0 && source < 2 && i < grid)
          return edges[(source == 0 ? i : i / kEdgeCount) % kEdgeCount];
        if (types.size() == 1 && type.bits * type.count == 16 && i >= kExhaustiveFrom)
          return type.element(i, index);
        return random_element(random, type, edges,
                              source == 0
                                  ? std::nullopt
                                  : std::optional(type.element(columns[source - 1][i], index)));
      };
      for (int index = 0; index < type.count; ++index)
        columns[source][i] |= (element(index) & type.mask()) << (index * type.bits);
    }
  }
  return columns;
}

std::vector<NamedType> source_types(const Form& form) {
  const Arithmetic arithmetic = arithmetic_of(form);
  const NamedType last = types_named_by(form).back();
  std::vector<NamedType> types;
  for (const ptx::Type type : std::span(arithmetic.types).subspan(form.results)) {
    const int bits = type.kind == ptx::Type::Kind::predicate ? 1 : 8 * type.bytes;
    const bool is_last = bits == last.bits * last.count && (last.is_real() || last.count > 1);
    types.push_back(is_last ? last : NamedType{.bits = bits});
  }
  if (arithmetic.has_carry) types.push_back({.bits = 1});
  return types;
}

}  // namespace

Arithmetic arithmetic_of(const Form& form) {
  std::optional<Arithmetic> found = find_arithmetic(form.opcode, form.results, form.sources);
  if (!found)
    fail("there is no {} with {} results and {} sources", form.opcode, form.results, form.sources);
  return *std::move(found);
}

std::string_view mnemonic_of(const Form& form) { return split(form.opcode, ".").front(); }

bool has_word(const Form& form, std::string_view word) {
  return ("." + form.opcode + ".").find("." + std::string(word) + ".") != std::string::npos;
}

std::vector<NamedType> types_named_by(const Form& form) {
  std::vector<NamedType> types;
  for (const std::string_view word : split(form.opcode, ".")) {
    for (const NamedType& type : kTypes) {
      if (type.name == word) types.push_back(type);
    }
  }
  return types;
}

bool is_approximate(const Form& form) { return has_word(form, "approx") || has_word(form, "full"); }

const Columns& samples_for(const Form& form, size_t count) {
  static std::mutex mutex;
  static std::map<std::string, Columns> drawn;
  const std::vector<NamedType> types = source_types(form);
  const bool is_lop3 = mnemonic_of(form) == "lop3";
  const auto key_of = [](const NamedType& type) {
    return formatted("{}/{}", type.name, type.bits);
  };

  const std::scoped_lock lock(mutex);
  Columns& columns = drawn[formatted("{} {} {}", count, is_lop3, joined(types, " ", key_of))];
  if (!columns.empty()) return columns;
  columns = draw_samples(types, count);
  if (is_lop3) columns[3].assign(count, kSampledTable);
  return columns;
}

Columns evaluate(const Form& form, const Columns& sources, const std::vector<LaneMask>& masks) {
  constexpr Slot kSlotBytes = kWarpSize * sizeof(uint64_t);
  Arithmetic arithmetic = arithmetic_of(form);
  if (arithmetic.has_carry) arithmetic.types.push_back({ptx::Type::Kind::predicate, 1});
  std::vector<Slot> slots(arithmetic.types.size());
  for (Slot i = 0; i < slots.size(); ++i) slots[i] = i * kSlotBytes;
  std::vector<std::byte> registers(slots.size() * kSlotBytes);
  const Banks banks{{registers.data()}};

  const auto put = [&](size_t operand, const uint64_t* from) {
    if (arithmetic.types[operand].bytes == 8) {
      std::copy_n(from, kWarpSize, banks.at<uint64_t>(slots[operand]));
    } else {
      std::copy_n(from, kWarpSize, banks.at<uint32_t>(slots[operand]));
    }
  };
  const auto get = [&](size_t operand, uint64_t* to) {
    const int bytes = arithmetic.types[operand].bytes;
    if (bytes == 8) return void(std::copy_n(banks.at<uint64_t>(slots[operand]), kWarpSize, to));
    const uint32_t* const from = banks.at<uint32_t>(slots[operand]);
    for (int lane = 0; lane < kWarpSize; ++lane) to[lane] = from[lane] & ~0U >> (32 - 8 * bytes);
  };

  const size_t count = sources.front().size();
  Columns results(form.results + (arithmetic.has_carry ? 1 : 0), std::vector<uint64_t>(count));
  for (size_t first = 0; first < count; first += kWarpSize) {
    for (size_t i = 0; i < sources.size(); ++i) put(form.results + i, &sources[i][first]);
    for (const LaneMask lanes : masks) arithmetic.run(banks, slots.data(), lanes, arithmetic.mode);
    for (int i = 0; i < form.results; ++i) get(i, &results[i][first]);
    if (arithmetic.has_carry) get(slots.size() - 1, &results.back()[first]);
  }
  return results;
}

std::string describe(const Form& form, const Columns& sources, size_t sample) {
  const auto hexadecimal = [&](const auto& column) { return formatted("{:x}", column[sample]); };
  return form.opcode + " " + joined(sources, " ", hexadecimal);
}

}  // namespace tensorvet::gpu::arithmetic
