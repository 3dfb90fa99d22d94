#pragma once

#include <functional>
#include <type_traits>

#include "base/interrupt.hpp"
#include "bounds/real_math.hpp"
#include "bounds/vectors.hpp"

// The one matrix product under MatMul, Gemm, the convolutions and Attention.

namespace tensorvet {

template <class Math>
using VectorsOf = Vectors<typename Math::Number>;

// An operand's elements as `math` loads them, which seldom needs a copy. `given` must outlive it.
template <class Math, class Number = typename Math::Number>
class Loaded {
 public:
  Loaded(const Math& math, const std::vector<Number>& given) : given_(given) {
    if constexpr (std::is_same_v<Math, RealMath>) {
      if (math.flushes()) copy_ = given;
      for (Number& x : copy_) x = math.load(x);
    }
  }

  const Number* data() const { return copy_.empty() ? given_.data() : copy_.data(); }

 private:
  const std::vector<Number>& given_;
  std::vector<Number> copy_;
};

// What a product means.
template <class Math>
typename Math::Sum dot_product(const Math& math, const VectorsOf<Math>& rows, int64_t row,
                               const VectorsOf<Math>& columns, int64_t column) {
  typename Math::Sum sum(math);
  for (int64_t repeat = 0; repeat < rows.depth; ++repeat) {
    for (int64_t cell = 0; cell < rows.cells; ++cell) {
      const auto* a = rows.at(row, repeat, cell);
      const auto* b = columns.at(column, repeat, cell);
      if (a != nullptr && b != nullptr) sum.add_product(*a, *b);
    }
  }
  return sum;
}

// The same sums for every row and column, from products of float64 matrices.
using TakeSum = std::function<void(int64_t row, int64_t column, const RealMath::Sum&)>;
void dense_product(const RealMath& math, const Vectors<Bounded>& rows,
                   const Vectors<Bounded>& columns, const TakeSum& take);

// Copying the factors into dense matrices pays only if each is used several times.
inline bool is_worth_packing(int64_t rows, int64_t columns, int64_t length) {
  return rows >= 4 && columns >= 4 && rows * columns * length >= 1 << 14;
}

// Calls `take(row, column, sum)` for each pair, in no set order.
template <class Math, class Take>
void matrix_product(const Math& math, const VectorsOf<Math>& rows, const VectorsOf<Math>& columns,
                    Take take) {
  if constexpr (std::is_same_v<Math, RealMath>) {
    if (is_worth_packing(rows.count, columns.count, rows.length()))
      return dense_product(math, rows, columns, take);
  }
  for (int64_t row = 0; row < rows.count; ++row) {
    stop_if_cancelled();
    for (int64_t column = 0; column < columns.count; ++column)
      take(row, column, dot_product(math, rows, row, columns, column));
  }
}

}  // namespace tensorvet
