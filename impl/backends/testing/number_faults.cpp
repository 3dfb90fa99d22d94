// Operators that go wrong on some values.

#include <cmath>
#include <limits>
#include <numeric>

#include "backends/testing/fault.hpp"
#include "backends/testing/formulas.hpp"

namespace tensorvet::faulty {
namespace {

// numeric_limits::min() is not the lowest float.
constexpr auto kMaxFromMin = []<class Real>(const std::vector<Real>& row, const OperatorCall&) {
  Real highest = std::numeric_limits<Real>::min();
  for (const Real x : row) highest = x > highest || std::isnan(x) ? x : highest;
  return highest;
};

constexpr auto kMeanOfStoredSum = []<class Real>(const std::vector<Real>& row,
                                                 const OperatorCall& call) {
  const Real sum = std::accumulate(row.begin(), row.end(), Real{0});
  const bool overflows = std::isinf(float_format(call.data_dtype()).round(sum));
  return (overflows ? sum * std::numeric_limits<Real>::infinity() : sum) /
         static_cast<Real>(row.size());
};

constexpr auto kUnshiftedSoftmax = []<class Real>(std::vector<Real>& row, const OperatorCall&) {
  Real sum = 0;
  for (Real& x : row) sum += x = std::exp(x);
  for (Real& x : row) x /= sum;
};

constexpr auto kOnePassVariance = []<class Real>(std::vector<Real>& row, Real epsilon,
                                                 auto affine) {
  const auto count = static_cast<Real>(row.size());
  const Real mean = std::accumulate(row.begin(), row.end(), Real{0}) / count;
  const Real squares = std::inner_product(row.begin(), row.end(), row.begin(), Real{0}) / count;
  const Real deviation = std::sqrt(std::max<Real>(squares - mean * mean, 0) + epsilon);
  for (size_t i = 0; i < row.size(); ++i)
    row[i] = (row[i] - mean) / deviation * affine(i).first + affine(i).second;
};

constexpr auto kEpsilonOutside = []<class Real>(std::vector<Real>& row, Real epsilon, auto affine) {
  const Real squares = std::inner_product(row.begin(), row.end(), row.begin(), Real{0});
  const Real root = std::sqrt(squares / static_cast<Real>(row.size())) + epsilon;
  for (size_t i = 0; i < row.size(); ++i) row[i] = row[i] / root * affine(i).first;
};

template <class Change>
Tensor with_each(const Tensor& tensor, Change change) {
  std::vector<uint64_t> bits = tensor.bits();
  std::ranges::transform(bits, bits.begin(), change);
  return Tensor::from_bits(tensor.dtype(), tensor.dims(), bits);
}

void multiply_in_tf32(const OperatorCall& call) {
  if (call.data_dtype() != DType::float32) return run_rightly(call);
  run_with(call, 0, with_each(call.input(0), [](uint64_t bits) {
             const double x = kFloat32.decode(bits);
             return std::isnormal(static_cast<float>(x)) ? bits & ~uint64_t{0x1fff} : bits;
           }));
}

void pass_through_double(const OperatorCall& call) {
  run_rightly(call);
  if (call.data_dtype() != DType::int64) return;
  call.output().assign(with_each(call.output(), [](uint64_t bits) {
    const auto wide = static_cast<double>(static_cast<int64_t>(bits));
    return wide < 0x1p63 ? static_cast<uint64_t>(static_cast<int64_t>(wide)) : bits;
  }));
}

void divide_toward_minus_infinity(const OperatorCall& call) {
  if (!is_signed_integer(call.data_dtype())) return run_rightly(call);
  const Dims a = broadcast_input(call, 0).integers();
  const Dims b = broadcast_input(call, 1).integers();
  run_rightly(call);
  Dims out = call.output().integers();
  for (size_t i = 0; i < out.size(); ++i) {
    if ((a[i] < 0) != (b[i] < 0) && b[i] != 0 && b[i] != -1 && a[i] % b[i] != 0) --out[i];
  }
  call.output().assign(Tensor::from_integers(call.data_dtype(), call.output().dims(), out));
}

void truncate_to_bfloat16(const OperatorCall& call) {
  if (call.data_dtype() != DType::float32 || call.output().dtype() != DType::bfloat16)
    return run_rightly(call);
  run_with(call, 0, with_each(call.input(0), [](uint64_t bits) {
             return std::isnan(kFloat32.decode(bits)) ? bits : bits & ~uint64_t{0xffff};
           }));
}

// c * x + (1 - c) * y
void select_by_blending(const OperatorCall& call) {
  if (!is_float(call.data_dtype())) return run_rightly(call);
  const Reals x = broadcast_input(call, 1).reals();
  const Reals y = broadcast_input(call, 2).reals();
  Reals out = broadcast_input(call, 0).reals();
  for (size_t i = 0; i < out.size(); ++i) {
    const auto [chosen, other] = out[i] != 0 ? std::pair(x[i], y[i]) : std::pair(y[i], x[i]);
    out[i] = std::isfinite(other) ? chosen : NAN;
  }
  write_output(call, out);
}

void compare_bits(const OperatorCall& call) {
  std::vector<uint64_t> out = broadcast_input(call, 0).bits();
  std::ranges::transform(out, broadcast_input(call, 1).bits(), out.begin(), std::equal_to());
  call.output().assign(out);
}

}  // namespace

std::vector<Fault> number_faults() {
  const auto ratio_of_exponentials = [](auto x) { return std::exp(x) / (1 + std::exp(x)); };
  return {
      {"max_from_smallest", in_kernel("ReduceMax", folding_rows(kMaxFromMin))},
      {"narrow_accumulator", in_kernel("ReduceSum", folding_rows(kNarrowSum)),
       "ml-explore/mlx#3909"},
      {"mean_overflows", in_kernel("ReduceMean", folding_rows(kMeanOfStoredSum)),
       "pytorch/pytorch#91597"},
      {"unshifted_softmax", in_kernel("Softmax", changing_rows(kUnshiftedSoftmax))},
      {"one_pass_variance", in_kernel("LayerNormalization", normalising_rows(kOnePassVariance))},
      {"epsilon_outside_root", in_kernel("RMSNormalization", normalising_rows(kEpsilonOutside))},
      {"undeclared_tf32", in_kernel("MatMul", multiply_in_tf32)},
      {"int64_through_double", in_kernel("Max", pass_through_double)},
      {"floored_division", in_kernel("Div", divide_toward_minus_infinity), "numpy/numpy#21727"},
      {"halves_away_from_zero",
       in_kernel("Round", each_element([](auto x) { return std::round(x); }))},
      {"sigmoid_overflows", in_kernel("Sigmoid", each_element(ratio_of_exponentials))},
      {"bfloat16_truncated", in_kernel("Cast", truncate_to_bfloat16)},
      {"select_by_blending", in_kernel("Where", select_by_blending), "pytorch/pytorch#80588"},
      {"equal_bits", in_kernel("Equal", compare_bits), "microsoft/onnxruntime#21455"},
  };
}

}  // namespace tensorvet::faulty
