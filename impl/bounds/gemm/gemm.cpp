#include "bounds/gemm/gemm.hpp"

namespace tensorvet {

void run_gemm(const Gemm& gemm) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return run_gemm_avx512(gemm);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return run_gemm_avx2(gemm);
#endif
  run_gemm_baseline(gemm);
}

}  // namespace tensorvet
