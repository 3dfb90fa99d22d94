#include "ops/draw/large_values.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "ops/core/axes.hpp"
#include "tensor/mapped_storage.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

// Elements are taken from a table, since encoding each would take most of a case's time.
constexpr int64_t kLargestTable = 1 << 16;
constexpr uint64_t kSparseness = 64;

constexpr int64_t kMostCopiedElements = 1 << 26;

// The sum of four uniform numbers, so fixed arithmetic, with a variance of 1. It stays below 3.5.
double about_normal(Random& random) {
  double sum = 0;
  for (int i = 0; i < 4; ++i) sum += static_cast<double>(random.next() >> 11) * 0x1p-53;
  return (sum - 2) * std::numbers::sqrt3;
}

// The two ends, then each side of the last border and of the first, for tiles of every size.
Dims tile_borders(int64_t extent) {
  Dims borders{extent - 1, 0};
  for (int64_t tile = 8; tile < extent; tile *= 2) {
    const int64_t last = (extent - 1) / tile * tile;
    borders.insert(borders.end(), {last, last - 1, tile, tile - 1});
  }
  return borders;
}

class LargeFiller {
 public:
  LargeFiller(Choices& choices, DType dtype, Values range)
      : choices_(choices),
        dtype_(dtype),
        range_(range),
        fill_(static_cast<LargeFill>(
            choices.upto(kLargeFillQuestion, static_cast<uint64_t>(LargeFill::sparse)))),
        random_(fill_ == LargeFill::counting ? 0 : choices.upto("seed", 255)) {
    if (fill_ != LargeFill::large_mean || !is_float(dtype)) return;
    const int most =
        range == Values::any ? std::clamp(float_format(dtype).precision - 3, 3, 12) : 5;
    mean_ = std::ldexp(choices.chance("negative mean", 50) ? -1 : 1,
                       static_cast<int>(choices.between("mean", 3, most)));
  }

  void fill(const Tensor& tensor, int64_t first) {
    random_ = Random(mix(random_.state(), first));
    const int64_t count = tensor.size();
    std::vector<uint64_t> table(fill_ == LargeFill::counting ? kCountingPeriod
                                                             : std::min(count, kLargestTable));
    for (int64_t i = 0; i < std::ssize(table); ++i) {
      const double progress = static_cast<double>(i) / static_cast<double>(table.size());
      table[i] = encoded(next_value(first + i, progress));
    }
    switch (size_of(dtype_)) {
      case 1: spread<uint8_t>(table, tensor); break;
      case 2: spread<uint16_t>(table, tensor); break;
      case 4: spread<uint32_t>(table, tensor); break;
      default: spread<uint64_t>(table, tensor); break;
    }
    if (fill_ == LargeFill::dominant && tensor.rank() > 0) plant_dominant_elements(tensor);
  }

 private:
  uint64_t encoded(double value) const {
    if (dtype_ == DType::boolean) return static_cast<uint64_t>(std::abs(value)) % 2;
    if (is_float(dtype_)) {
      // Among so many, some would be subnormal, and a finding would seem to need that.
      const FloatFormat format = float_format(dtype_);
      return format.encode(
          value == 0 ? 0
                     : std::copysign(std::max(std::abs(value), format.smallest_normal()), value));
    }
    return static_cast<uint64_t>(
        static_cast<int64_t>(is_signed_integer(dtype_) ? value : std::abs(value)));
  }

  double next_value(int64_t position, double progress) {
    const bool is_small = range_ == Values::small && is_float(dtype_);
    if (fill_ == LargeFill::counting)
      return static_cast<double>((position - 1) % kCountingPeriod + 1) / (is_small ? 32 : 1);
    if (fill_ == LargeFill::whole) return static_cast<double>(random_.upto(4)) - 2;
    if (fill_ == LargeFill::sparse && random_.upto(kSparseness - 1) != 0) return 0;
    double x = about_normal(random_);
    if (fill_ == LargeFill::rising) x = 2 * progress - 1 + x / 8;
    if (!is_float(dtype_)) return fill_ == LargeFill::dominant ? x : 8 * x;
    if (fill_ == LargeFill::large_mean)
      return is_small ? std::copysign(3, mean_) + x / 8 : mean_ + x;
    if (fill_ == LargeFill::tiny && range_ == Values::any) return x / 512;
    if (fill_ == LargeFill::dominant)
      return (std::copysign(0.125, x) + x / 16) / (is_small ? 8 : 1);
    if (range_ != Values::any) x += std::copysign(0.125, x);
    return fill_ == LargeFill::wide && !is_small ? 16 * x : x;
  }

  template <class Word>
  void spread(const std::vector<uint64_t>& table, const Tensor& tensor) {
    const std::vector<Word> words(table.begin(), table.end());
    const std::span elements(reinterpret_cast<Word*>(tensor.data()), tensor.size());
    if (fill_ == LargeFill::counting || words.size() == elements.size()) {
      for (size_t i = 0; i < elements.size(); i += words.size())
        std::copy_n(words.begin(), std::min(words.size(), elements.size() - i), &elements[i]);
      return;
    }
    if (fill_ == LargeFill::rising) {
      for (size_t i = 0; i < elements.size(); ++i)
        elements[i] = words[(i * kLargestTable / elements.size()) ^ random_.upto(255)];
      return;
    }
    static_assert(kLargestTable == 1 << 16);
    uint64_t lots = 0;
    for (size_t i = 0; i < elements.size(); ++i, lots >>= 16) {
      if (i % 4 == 0) lots = random_.next();
      elements[i] = words[static_cast<uint16_t>(lots)];
    }
  }

  // The lines take the borders in turn, and then places at random.
  void plant_dominant_elements(const Tensor& tensor) {
    const int64_t back = choices_.chance("along another axis", 40)
                             ? choices_.between("axis", 0, tensor.rank() - 1)
                             : 0;
    const AroundAxis around(tensor.dims(), tensor.rank() - 1 - back);
    const Dims borders = tile_borders(around.extent);
    size_t turn =
        choices_.chance("not the last", 50) ? choices_.upto("border", borders.size() - 1) : 0;
    const double peak = range_ == Values::small && is_float(dtype_) ? 4 : 96;
    const int size = size_of(dtype_);
    for (int64_t line = 0; line < around.outer * around.inner; ++line) {
      turn = line == 0 ? turn : (turn + 1) % (2 * borders.size());
      const auto along = turn < borders.size()
                             ? borders[turn]
                             : static_cast<int64_t>(random_.upto(around.extent - 1));
      const uint64_t bits = encoded(peak * (1 - static_cast<double>(random_.upto(63)) / 128));
      std::memcpy(
          tensor.data() + around.position(line / around.inner, along, line % around.inner) * size,
          &bits, size);
    }
  }

  Choices& choices_;
  DType dtype_;
  Values range_;
  LargeFill fill_;
  Random random_;
  double mean_ = 0;
};

}  // namespace

Tensor draw_large_tensor(Choices& choices, DType dtype, const Dims& dims, int64_t first,
                         Values range) {
  const Tensor tensor = element_count(dims) <= kMostCopiedElements
                            ? Tensor(dtype, dims)
                            : Tensor(dtype, dims, row_major_strides(dims), 0,
                                     shared_storage(size_in_bytes(dtype, dims)));
  if (tensor.size() > 0) LargeFiller(choices, dtype, range).fill(tensor, first);
  return tensor;
}

}  // namespace tensorvet
