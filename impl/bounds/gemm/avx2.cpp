#define Eigen tensorvet_eigen_avx2
#include "bounds/gemm/with_eigen.hpp"

void tensorvet::run_gemm_avx2(const Gemm& gemm) { Eigen::run(gemm); }
