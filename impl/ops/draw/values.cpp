#include "ops/draw/values.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace tensorvet {
namespace {

constexpr int kMaxPlanted = 3;

// Each is the revealing input of some kind of fault.
enum class Fill : uint8_t {
  counting,
  small,        // Ties, both zeros, and sums that are exact in any order.
  signs,        // ±1: a lost or repeated term.
  sparse,       // Mostly zero: one element lost from a long mean.
  spike,        // The last element stands out: a tail lost from a maximum or a minimum.
  constant,     // A narrow accumulator.
  negative,     // A maximum that starts from zero.
  halves,       // Rounding.
  twelve_bits,  // Odd, so one bit too many for TF32 and a tie in float16.
  ordinary,     // Full mantissas.
  scaled,       // Overflow and underflow of intermediates.
  large_mean,   // Cancellation.
  any_bits,
  edges,
};

constexpr std::array<uint32_t, 14> kFillWeights{6, 10, 7, 4, 8, 5, 5, 4, 4, 18, 12, 5, 5, 6};

// A long sum's bound is loose, and one element among many seldom decides a maximum. So a large
// tensor mostly gets the fills in which each element counts.
constexpr int64_t kManyElements = 128;
constexpr std::array<uint32_t, 14> kFillWeightsOfMany{5, 8, 12, 4, 36, 10, 2, 1, 2, 8, 4, 4, 2, 2};

constexpr std::array kModerateFills{Fill::counting, Fill::small,  Fill::signs,   Fill::sparse,
                                    Fill::negative, Fill::halves, Fill::ordinary};
constexpr std::array<uint32_t, 7> kModerateWeights{2, 10, 3, 1, 7, 6, 20};

std::vector<uint64_t> float_edges(const FloatFormat& format) {
  const double tiny = format.smallest_subnormal();
  const double normal = format.smallest_normal();
  const double largest = format.largest();
  std::vector<uint64_t> edges;
  for (const double value : std::initializer_list<double>{
           0, -1, -0.0, NAN, HUGE_VAL, -HUGE_VAL, largest, -largest, tiny, -tiny, normal,
           normal - tiny, 1 + format.ulp(1), 1 - format.unit_roundoff(), std::log(largest),
           std::log(normal), std::sqrt(largest),
           // Where a cast to some other dtype changes its behaviour.
           127.5, -128, 255, 257, 65504, 65520, 0x1p24, 0x1p31, -0x1p31, 0x1p32, 0x1p53, 0x1p63}) {
    edges.push_back(format.encode(value));
  }
  // A negative NaN with a payload, and a signalling one.
  edges.push_back(format.encode(-NAN) | 1);
  edges.push_back(format.encode(HUGE_VAL) | 1);
  return edges;
}

std::vector<uint64_t> integer_edges(DType dtype) {
  const auto lowest = static_cast<uint64_t>(lowest_integer(dtype));
  const uint64_t highest = highest_integer(dtype);
  std::vector<uint64_t> edges{0, UINT64_MAX, 1, highest, lowest, highest - 1, lowest + 1};
  for (const int exponent : {24, 31, 32, 53}) {
    const uint64_t power = uint64_t{1} << exponent;
    if (power < highest) edges.insert(edges.end(), {power - 1, power, power + 1, 0 - (power + 1)});
  }
  return edges;
}

const std::vector<uint64_t>& edges_of(DType dtype) {
  static const auto kEdges = [] {
    std::vector<std::vector<uint64_t>> edges;
    for (const DType each : kAllDTypes.members()) {
      edges.push_back(is_float(each) ? float_edges(float_format(each)) : integer_edges(each));
    }
    return edges;
  }();
  return kEdges[static_cast<size_t>(dtype)];
}

// 0, -1, 1, -2, 2, ...
int64_t alternating(uint64_t word) {
  return static_cast<int64_t>(word >> 1) ^ -static_cast<int64_t>(word & 1);
}

// In (-4, 4), with every bit of the format's mantissa in use. Zero gives 1.
double full_mantissa(const FloatFormat& format, uint64_t word) {
  constexpr std::array<double, 8> kScales{1, -1, 2, -2, 0.5, -0.5, 0.125, -0.125};
  return kScales[word % 8] * (1 + static_cast<double>(word >> 3) * format.ulp(1));
}

class ValueDrawer {
 public:
  ValueDrawer(Choices& choices, DType dtype, int64_t count)
      : choices_(choices), dtype_(dtype), count_(count) {}

  std::vector<uint64_t> filled(Fill fill, int64_t first) {
    switch (fill) {
      case Fill::counting: {
        int64_t position = first - 1;
        return whole(0, [&](uint64_t) { return position++ % kCountingPeriod + 1; });
      }
      case Fill::small:
        if (!is_float(dtype_)) return whole(16, alternating);
        return real(17, [](uint64_t word) {
          return word == 17 ? -0.0 : static_cast<double>(alternating(word));
        });
      case Fill::signs: return whole(1, [](uint64_t word) { return word == 0 ? 1 : -1; });
      case Fill::sparse: return whole(31, [](uint64_t word) { return word == 31 ? 1 : 0; });
      case Fill::spike: {
        int64_t left = count_;
        const bool is_dip = choices_.chance("dip", 50);
        return whole(0, [&](uint64_t) { return (--left == 0) == is_dip ? 0 : 100; });
      }
      case Fill::constant: {
        const auto inner = static_cast<Fill>(
            choices_.pick("constant from",
                          std::array{Fill::counting, Fill::ordinary, Fill::scaled, Fill::edges}));
        std::vector<uint64_t> values(count_, ValueDrawer(choices_, dtype_, 1).filled(inner, 1)[0]);
        return values;
      }
      case Fill::negative:
        return whole(99, [](uint64_t word) { return -1 - static_cast<int64_t>(word); });
      case Fill::twelve_bits:
        return whole(2047, [](uint64_t word) {
          return (2049 + 2 * static_cast<int64_t>(word / 2)) * (word % 2 == 0 ? 1 : -1);
        });
      case Fill::any_bits:
        return choices_.many("element", count_, truncate_bits(dtype_, UINT64_MAX));
      case Fill::edges: {
        const std::vector<uint64_t>& edges = edges_of(dtype_);
        return each(edges.size() - 1, [&](uint64_t word) { return edges[word]; });
      }
      default: return is_float(dtype_) ? filled_reals(fill) : filled_integers(fill);
    }
  }

 private:
  template <class ToBits>
  std::vector<uint64_t> each(uint64_t max, ToBits to_bits) {
    std::vector<uint64_t> values = choices_.many("element", count_, max);
    for (uint64_t& value : values) value = to_bits(value);
    return values;
  }

  template <class ToReal>
  std::vector<uint64_t> real(uint64_t max, ToReal to_real) {
    const FloatFormat format = float_format(dtype_);
    return each(max, [&](uint64_t word) { return format.encode(to_real(word)); });
  }

  template <class ToInteger>
  std::vector<uint64_t> whole(uint64_t max, ToInteger to_integer) {
    if (is_float(dtype_)) {
      return real(max, [&](uint64_t word) { return static_cast<double>(to_integer(word)); });
    }
    return each(max, [&](uint64_t word) { return static_cast<uint64_t>(to_integer(word)); });
  }

  std::vector<uint64_t> filled_reals(Fill fill) {
    const FloatFormat format = float_format(dtype_);
    if (fill == Fill::halves) {
      return real(32, [](uint64_t word) { return static_cast<double>(alternating(word)) / 2; });
    }
    double mean = 0;
    double scale = 1;
    if (fill == Fill::large_mean) {
      mean = std::ldexp(1, static_cast<int>(choices_.between(
                               "mean", std::min(4, format.precision - 1), format.precision - 1)));
      if (choices_.chance("negative mean", 40)) mean = -mean;
    } else if (fill == Fill::scaled) {
      constexpr std::array<Band, 2> kExponents{{{0, 10, 1}, {11, 1100, 1}}};
      const bool tiny = choices_.chance("tiny", 35);
      const int limit = tiny ? format.precision - format.min_exponent() : format.max_exponent() - 1;
      auto exponent = static_cast<int>(
          fold_into(choices_.banded("scale", kExponents, kExponents.back().high), limit));
      // There, the sum of two overflows and their mean does not.
      if (!tiny && choices_.chance("at the end of the range", 30)) exponent = limit;
      scale = std::ldexp(1, tiny ? -exponent : exponent);
    }
    return real((uint64_t{8} << (format.precision - 1)) - 1,
                [&](uint64_t word) { return mean + scale * full_mantissa(format, word); });
  }

  std::vector<uint64_t> filled_integers(Fill fill) {
    const int bits = 8 * size_of(dtype_);
    if (fill == Fill::scaled) {
      return whole(UINT64_MAX >> (64 - choices_.between("scale", 1, bits)), alternating);
    }
    const uint64_t mean =
        fill == Fill::large_mean ? uint64_t{1} << choices_.between("mean", 4, bits - 2) : 0;
    // Nothing negative, so that unsigned types get ordinary values too.
    return each(fill == Fill::ordinary ? 100 : 8, [&](uint64_t word) { return mean + word; });
  }

  Choices& choices_;
  DType dtype_;
  int64_t count_;
};

std::vector<uint64_t> draw_moderate(Choices& choices, DType dtype, int64_t count, int64_t first,
                                    Values range) {
  const Fill fill = kModerateFills[choices.weighted("moderate fill", kModerateWeights)];
  std::vector<uint64_t> values = ValueDrawer(choices, dtype, count).filled(fill, first);
  for (uint64_t& value : values) value = truncate_bits(dtype, value);
  if (range == Values::moderate || !is_float(dtype)) return values;
  double largest = 0;
  for (const uint64_t value : values)
    largest = std::max(largest, std::abs(real_value(dtype, value)));
  const double shrink = std::exp2(std::ceil(std::log2(std::max(largest / 4, 1.0))));
  for (uint64_t& value : values)
    value = float_format(dtype).encode(real_value(dtype, value) / shrink);
  return values;
}

}  // namespace

std::vector<uint64_t> draw_values(Choices& choices, DType dtype, int64_t count, int64_t first,
                                  Values range) {
  if (count == 0) return {};
  if (dtype == DType::boolean) {
    if (choices.chance("all alike", 25)) {
      std::vector<uint64_t> values(count, choices.upto("all true", 1));
      return values;
    }
    return choices.many("element", count, 1);
  }
  if (range != Values::any) return draw_moderate(choices, dtype, count, first, range);
  const auto fill = static_cast<Fill>(
      choices.weighted(kFillQuestion, count < kManyElements ? kFillWeights : kFillWeightsOfMany));
  std::vector<uint64_t> values = ValueDrawer(choices, dtype, count).filled(fill, first);
  for (int planted = 0; planted < kMaxPlanted && choices.chance("plant", 22); ++planted) {
    const auto last = static_cast<uint64_t>(count - 1);
    // The two ends are where a first block and a tail go wrong.
    const std::array<Band, 3> places{{{0, 0, 1}, {0, last, 2}, {last, last, 1}}};
    const uint64_t edge = draw_edge(choices, dtype);
    values[choices.banded("planted at", places, last)] = edge;
  }
  for (uint64_t& value : values) value = truncate_bits(dtype, value);
  return values;
}

uint64_t draw_edge(Choices& choices, DType dtype) {
  return unsigned_value(dtype, choices.pick("planted value", edges_of(dtype)));
}

DType draw_dtype(Choices& choices, Prompt question, DTypeSet dtypes) {
  const std::vector<DType> members = dtypes.members();
  std::vector<uint32_t> weights(members.size());
  std::ranges::transform(members, weights.begin(), [](DType dtype) {
    return dtype == DType::float32 ? 8 : dtype <= DType::int64 ? 3 : 1;
  });
  return members[choices.weighted(question, weights)];
}

}  // namespace tensorvet
