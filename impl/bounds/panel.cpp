#include "bounds/panel.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/memory.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kWordBits = 64;

// In units of a double's last place.
constexpr uint64_t kFloat32Ulp = uint64_t{1} << (kFloat64.precision - kFloat32.precision);

// Above any double's, and two of them still fit in 16 bits.
constexpr int16_t kExponentOfZero = 10000;

}  // namespace

void Panel::pack(const RealMath& math, const Vectors<Bounded>& vectors, int64_t first,
                 int64_t count) {
  length_ = vectors.length();
  words_ = (length_ + kWordBits - 1) / kWordBits;
  summaries_.assign(count, {});
  make_room(values_, count * length_);
  make_room(magnitudes_, count * length_);
  radii_.clear();
  nonzeros_.resize(count * words_);
  lowest_bits_.assign(count, {});
  // A word of each vector in turn, so that a matrix's columns are read from the cache.
  for (int64_t word = 0; word < words_; ++word) {
    for (int64_t vector = 0; vector < count; ++vector) {
      const uint64_t bits = pack_word(math, vectors, first + vector, vector, word * kWordBits);
      nonzeros_[vector * words_ + word] = bits;
      summaries_[vector].nonzeros += std::popcount(bits);
    }
  }
}

uint64_t Panel::pack_word(const RealMath& math, const Vectors<Bounded>& vectors, int64_t source,
                          int64_t vector, int64_t start) {
  static constexpr Bounded kPadding;
  const int64_t count = std::min(kWordBits, length_ - start);
  const int64_t first = vector * length_ + start;
  double* values = &values_[first];
  std::array<double, kWordBits> radii;
  Certainty certainty = Certainty::specified;
  int64_t repeat = start / vectors.cells;
  int64_t cell = start % vectors.cells;
  for (int64_t i = 0; i < count; ++i) {
    const Bounded* given = vectors.at(source, repeat, cell);
    const Bounded& x = given == nullptr ? kPadding : *given;
    values[i] = x.value;
    radii[i] = x.radius;
    certainty = loosest(certainty, x.certainty);
    if (++cell == vectors.cells) {
      cell = 0;
      ++repeat;
    }
  }
  for (int64_t i = 0; math.cuts_factors() && i < count; ++i) {
    const Bounded x = math.factor({values[i], radii[i]});
    radii[i] = x.radius;
    certainty = loosest(certainty, x.certainty);
  }

  // With no branch, since zeros come at random.
  double* magnitudes = &magnitudes_[first];
  uint64_t bits = 0;
  double all_radii = 0;
  int64_t finite = 0;
  int64_t narrow = 0;
  for (int64_t i = 0; i < count; ++i) {
    magnitudes[i] = std::abs(values[i]);
    bits |= static_cast<uint64_t>(!(magnitudes[i] + radii[i] <= 0)) << i;
    all_radii += radii[i];
    finite += static_cast<int64_t>(magnitudes[i] <= DBL_MAX);
    narrow += static_cast<int64_t>(std::bit_cast<uint64_t>(values[i]) % kFloat32Ulp == 0);
  }
  if (all_radii != 0) {
    radii_.resize(values_.size());
    std::copy_n(radii.begin(), count, &radii_[first]);
  }
  Summary& summary = summaries_[vector];
  summary.is_ordinary &= certainty == Certainty::specified && finite == count;
  summary.is_narrow &= narrow == count;
  return bits;
}

int64_t Panel::nonzero_products(int64_t vector, const Panel& other, int64_t its_vector) const {
  const auto [fewer, more] = std::minmax(summaries_[vector].nonzeros, other[its_vector].nonzeros);
  if (more == length_) return fewer;
  int64_t both = 0;
  for (int64_t word = 0; word < words_; ++word) {
    both += std::popcount(nonzeros_[vector * words_ + word] &
                          other.nonzeros_[its_vector * words_ + word]);
  }
  return both;
}

double Panel::grain(int64_t vector, const Panel& other, int64_t its_vector) const {
  const int16_t* a = lowest_bits(vector);
  const int16_t* b = other.lowest_bits(its_vector);
  int16_t least = kExponentOfZero;
  for (int64_t i = 0; i < length_; ++i) least = std::min(least, static_cast<int16_t>(a[i] + b[i]));
  return std::ldexp(1.0, least);
}

const int16_t* Panel::lowest_bits(int64_t vector) const {
  std::vector<int16_t>& exponents = lowest_bits_[vector];
  for (int64_t i = std::ssize(exponents); i < length_; ++i) {
    const double x = values_[vector * length_ + i];
    exponents.push_back(x == 0 ? kExponentOfZero : static_cast<int16_t>(lowest_bit_exponent(x)));
  }
  return exponents.data();
}

}  // namespace tensorvet
