#pragma once

#include <cstdint>

namespace tensorvet {

// result += a · bᵀ, in any order and perhaps fused. All three are row-major with no gaps.
struct Gemm {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const double* a;  // [rows, depth]
  const double* b;  // [columns, depth]
  double* result;   // [rows, columns]
};

// With the widest vectors that this machine has.
void run_gemm(const Gemm& gemm);

void run_gemm_baseline(const Gemm& gemm);
void run_gemm_avx2(const Gemm& gemm);
void run_gemm_avx512(const Gemm& gemm);

}  // namespace tensorvet
