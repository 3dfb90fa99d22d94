#define Eigen tensorvet_eigen_baseline
#include "bounds/gemm/with_eigen.hpp"

void tensorvet::run_gemm_baseline(const Gemm& gemm) { Eigen::run(gemm); }
