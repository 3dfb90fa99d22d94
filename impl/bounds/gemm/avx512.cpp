#define Eigen tensorvet_eigen_avx512
#include "bounds/gemm/with_eigen.hpp"

void tensorvet::run_gemm_avx512(const Gemm& gemm) { Eigen::run(gemm); }
