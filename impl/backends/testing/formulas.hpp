#pragma once

#include <algorithm>
#include <numeric>

#include "backends/testing/alteration.hpp"

// Kernels from formulas in the machine's own arithmetic: double for float64, and float for the
// other floats. A formula is a generic lambda. Integers and empty inputs are left to the reference.

namespace tensorvet::faulty {

// For each row that the call reduces, normalises or scans, the positions of its elements.
std::vector<Dims> rows_of(const OperatorCall& call);

// For each element of a MatMul's result, the positions of its factors in either input.
std::vector<std::pair<Dims, Dims>> factors_of(const OperatorCall& call);

// As the output sees it.
Tensor broadcast_input(const OperatorCall& call, size_t position);

// Rounds to the output's dtype.
void write_output(const OperatorCall& call, const Reals& values);

template <class Real>
std::vector<Real> taken(const Reals& values, const Dims& positions) {
  std::vector<Real> row(positions.size());
  std::ranges::transform(positions, row.begin(),
                         [&](int64_t at) { return static_cast<Real>(values[at]); });
  return row;
}

// `compute(call, zero, x, out)` fills `out`, with the type of `zero`.
template <class Compute>
Kernel in_floats(Compute compute) {
  return [compute](const OperatorCall& call) {
    const Tensor& x = call.input(0);
    if (!kFloats.contains(x.dtype()) || x.size() == 0) return run_rightly(call);
    Reals out(call.output().size());
    x.dtype() == DType::float64 ? compute(call, 0.0, x.reals(), out)
                                : compute(call, 0.0F, x.reals(), out);
    // Such as a normalisation's mean, which the formulas do not give.
    if (call.outputs.size() > 1) run_rightly(call);
    write_output(call, out);
  };
}

template <class Formula>
Kernel each_element(Formula formula) {
  return in_floats([formula]<class Real>(const OperatorCall&, Real, const Reals& x, Reals& out) {
    std::ranges::transform(x, out.begin(),
                           [&](double it) { return formula(static_cast<Real>(it)); });
  });
}

// `formula(row, call)` gives one result.
template <class Formula>
Kernel folding_rows(Formula formula) {
  return in_floats(
      [formula]<class Real>(const OperatorCall& call, Real, const Reals& x, Reals& out) {
        std::ranges::transform(rows_of(call), out.begin(),
                               [&](const Dims& row) { return formula(taken<Real>(x, row), call); });
      });
}

// It accumulates in the dtype, which is sound only if the backend declares it.
inline constexpr auto kNarrowSum = []<class Real>(const std::vector<Real>& row,
                                                  const OperatorCall& call) {
  const FloatFormat format = float_format(call.data_dtype());
  return std::accumulate(row.begin(), row.end(), 0.0,
                         [&](double sum, Real x) { return format.round(sum + x); });
};

// `formula(row, call)` changes the row.
template <class Formula>
Kernel changing_rows(Formula formula) {
  return in_floats(
      [formula]<class Real>(const OperatorCall& call, Real, const Reals& x, Reals& out) {
        for (const Dims& positions : rows_of(call)) {
          std::vector<Real> row = taken<Real>(x, positions);
          formula(row, call);
          for (size_t i = 0; i < row.size(); ++i) out[positions[i]] = row[i];
        }
      });
}

// `formula(row, epsilon, affine)` normalises the row. `affine(i)` is element i's scale and bias.
template <class Formula>
Kernel normalising_rows(Formula formula) {
  return in_floats(
      [formula]<class Real>(const OperatorCall& call, Real, const Reals& x, Reals& out) {
        const Reals scales = broadcast_input(call, 1).reals();
        const Reals biases = call.has(2) ? broadcast_input(call, 2).reals() : Reals(x.size());
        const auto epsilon = static_cast<Real>(static_cast<float>(call.attributes.real("epsilon")));
        for (const Dims& positions : rows_of(call)) {
          std::vector<Real> row = taken<Real>(x, positions);
          formula(row, epsilon, [&](size_t i) {
            return std::pair(static_cast<Real>(scales[positions[i]]),
                             static_cast<Real>(biases[positions[i]]));
          });
          for (size_t i = 0; i < row.size(); ++i) out[positions[i]] = row[i];
        }
      });
}

// `formula(a, b)` gives the dot product of two rows.
template <class Formula>
Kernel multiplying_rows(Formula formula) {
  return in_floats(
      [formula]<class Real>(const OperatorCall& call, Real, const Reals& a, Reals& out) {
        const Reals b = call.input(1).reals();
        std::ranges::transform(factors_of(call), out.begin(), [&](const auto& factors) {
          return formula(taken<Real>(a, factors.first), taken<Real>(b, factors.second));
        });
      });
}

}  // namespace tensorvet::faulty
