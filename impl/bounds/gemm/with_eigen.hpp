#pragma once

// Compiled once for each instruction set, by a file that first gives Eigen's namespace a new name.
// The linker can then mix the copies neither with each other nor with a tested runtime's Eigen.
#include <Eigen/Core>

#include "bounds/gemm/gemm.hpp"

namespace Eigen {

inline void run(const tensorvet::Gemm& gemm) {
  using RowMajorMatrix = Matrix<double, Dynamic, Dynamic, RowMajor>;
  const Map<const RowMajorMatrix> a(gemm.a, gemm.rows, gemm.depth);
  const Map<const RowMajorMatrix> b(gemm.b, gemm.columns, gemm.depth);
#ifndef __clang_analyzer__  // It takes a buffer of Eigen's for both null and not null.
  Map<RowMajorMatrix>(gemm.result, gemm.rows, gemm.columns).noalias() += a * b.transpose();
#endif
}

}  // namespace Eigen
