#pragma once

#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "bounds/numbers.hpp"
#include "bounds/real_math.hpp"
#include "bounds/whole_math.hpp"
#include "tensor/tensor.hpp"

namespace tensorvet {

using Elements = std::variant<std::vector<Bounded>, std::vector<Signed>, std::vector<Unsigned>>;

// How one element of a random result is distributed.
struct Lot {
  double mean = 0;
  double variance = 0;
  double fourth_moment = 0;  // About the mean.
  double reach = 0;          // From the mean. Of a normal one, its scale in Bernstein's inequality.
};

// A tensor as the reference knows it: row-major, each element with its bound and certainty.
struct ReferenceTensor {
  DType dtype;
  Dims dims;
  Elements elements;
  Certainty shape_certainty = Certainty::specified;

  // Set if the radii are estimated: the largest typical error of the evaluations behind them.
  std::optional<double> admitted_error;

  // Of a random result, one for each element. The elements' own bounds give only their range.
  std::shared_ptr<const std::vector<Lot>> lots;

  template <class Number>
  const std::vector<Number>& as() const {
    return std::get<std::vector<Number>>(elements);
  }

  // The elements of a signed integer tensor.
  std::vector<int64_t> integers() const;

  // The elements of any tensor, as real numbers.
  std::vector<Bounded> reals() const;

  // The elements at these row-major positions.
  Elements take(std::span<const int64_t> positions) const;

  // An integer with a radius counts as undetermined.
  Certainty least_certainty() const;

  // A copy in which such integers are, if it has any.
  std::optional<ReferenceTensor> with_inexact_integers_doubted() const;

  // Makes no element more certain than this.
  void loosen(Certainty certainty);

  // Leaves undetermined what depends on the reading.
  void doubt_conventions();

  // Leaves undetermined what an equivalent formula may change: NaN, infinity and the sign of zero.
  void doubt_special_values();
};

ReferenceTensor to_reference(const Tensor& tensor);

// The nearest value of the dtype to each element, as bit patterns.
std::vector<uint64_t> rounded_bits(const ReferenceTensor& tensor);

Tensor rounded(const ReferenceTensor& tensor);

// Calls `compute` with the arithmetic of a dtype: a RealMath, or one of the two WholeMaths.
template <class Compute>
Elements with_math(DType dtype, const Arithmetic& declared, Compute&& compute) {
  if (is_float(dtype)) return compute(RealMath(dtype, declared));
  if (is_signed_integer(dtype)) return compute(WholeMath<int64_t>(dtype, declared.reading));
  return compute(WholeMath<uint64_t>(dtype, declared.reading));
}

}  // namespace tensorvet
