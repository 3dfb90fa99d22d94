// A matrix of NVFP4 weights times a vector: two 4-bit floats in a byte, and a scale for each 16.

#include <cuda_fp4.h>
#include <cuda_fp8.h>

#include <tensorvet.cuh>

constexpr int kThreads = 32;
constexpr int kBlock = 16;

__global__ void fp4_gemv(const uint8_t* codes, const __nv_fp8_e4m3* scales, const float* x,
                         float* y, int64_t k) {
  float sum = 0;
  for (int64_t i = threadIdx.x; i < k; i += kThreads) {
    const int64_t at = blockIdx.x * k + i;
    __nv_fp4_e2m1 weight;
    weight.__x = codes[at / 2] >> (at % 2 * 4) & 0xf;
    sum += float(weight) * float(scales[at / kBlock]) * x[i];
  }
  for (int lanes = kThreads / 2; lanes > 0; lanes /= 2)
    sum += __shfl_xor_sync(0xffffffff, sum, lanes);
  if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

// All that tensorvet needs begins here.

constexpr const char* kSpec = R"(
  codes: uint8[n, 8*blocks]
  scales: float8_e4m3fn[n, blocks]
  x: [16*blocks]
  n: 1..; blocks: 1..
  weights = BitCast(Cast(Unpack(codes, Mul(16, blocks), bits=4), to='uint4'), to='float4_e2m1fn')
  return MatMul(DequantizeLinear(weights, Cast(scales, to='float32'), block_size=16), x)
)";

TENSORVET_KERNELS {
  tensorvet::bind("fp4_gemv", {"float32"}, [](const tensorvet::Call& call) {
    fp4_gemv<<<call.output().size(), kThreads>>>(
        call.input(0).data<uint8_t>(), call.input(1).data<__nv_fp8_e4m3>(),
        call.input(2).data<float>(), call.output().data<float>(), call.input(2).size());
  }).spec(kSpec);
}
