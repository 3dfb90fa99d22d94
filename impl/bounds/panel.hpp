#pragma once

#include <vector>

#include "bounds/real_math.hpp"
#include "bounds/vectors.hpp"

namespace tensorvet {

// The factors of one side of a product, as dense matrices with a row for each vector.
class Panel {
 public:
  struct Summary {
    int64_t nonzeros = 0;
    bool is_ordinary = true;  // All its elements are finite and specified.
    bool is_narrow = true;    // None has more bits than a float32, so products are exact.
  };

  // Takes `count` vectors from `first` on, in the memory of those that it held before.
  void pack(const RealMath& math, const Vectors<Bounded>& vectors, int64_t first, int64_t count);

  int64_t count() const { return std::ssize(summaries_); }
  int64_t length() const { return length_; }
  const Summary& operator[](int64_t vector) const { return summaries_[vector]; }

  const std::vector<double>& values() const { return values_; }
  const std::vector<double>& magnitudes() const { return magnitudes_; }
  const std::vector<double>& radii() const { return radii_; }  // Empty if all are exact.

  // Of the products of one vector here and one there: how many may be other than zero, and the
  // largest power of two that divides them all.
  int64_t nonzero_products(int64_t vector, const Panel& other, int64_t its_vector) const;
  double grain(int64_t vector, const Panel& other, int64_t its_vector) const;

 private:
  // Packs up to 64 elements from `start` on, and returns which of them may be other than zero.
  uint64_t pack_word(const RealMath& math, const Vectors<Bounded>& vectors, int64_t source,
                     int64_t vector, int64_t start);

  // The exponent of each element's lowest bit. Most sums round, and never ask.
  const int16_t* lowest_bits(int64_t vector) const;

  int64_t length_ = 0;
  int64_t words_ = 0;
  std::vector<Summary> summaries_;
  std::vector<double> values_;
  std::vector<double> magnitudes_;
  std::vector<double> radii_;
  std::vector<uint64_t> nonzeros_;  // A bit for each element.
  mutable std::vector<std::vector<int16_t>> lowest_bits_;
};

}  // namespace tensorvet
