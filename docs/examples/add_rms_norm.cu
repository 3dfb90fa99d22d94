// A residual add and an RMSNorm in one kernel, with a block for each row.
//
//   tensorvet check add_rms_norm.cu

#include <cuda_fp16.h>

#include <tensorvet.cuh>

constexpr int kThreads = 32;

template <class T>
__global__ void add_rms_norm(const T* x, T* residual, const T* weight, T* y, int64_t n, float eps) {
  x += blockIdx.x * n;
  residual += blockIdx.x * n;
  y += blockIdx.x * n;
  float squares = 0;
  for (int64_t i = threadIdx.x; i < n; i += kThreads)
    residual[i] = float(x[i]) + float(residual[i]);
  for (int64_t i = threadIdx.x; i < n; i += kThreads)
    squares += float(residual[i]) * float(residual[i]);
  for (int lanes = kThreads / 2; lanes > 0; lanes /= 2)
    squares += __shfl_xor_sync(0xffffffff, squares, lanes);

  const float scale = rsqrtf(squares / static_cast<float>(n) + eps);
  for (int64_t i = threadIdx.x; i < n; i += kThreads)
    y[i] = float(residual[i]) * scale * float(weight[i]);
}

// All that tensorvet needs begins here.

constexpr const char* kSpec = R"(
  x, residual: [rows, n]
  weight: [n]
  eps: 1e-5 | 1e-6
  sum = Add(x, residual)
  return RMSNormalization(sum, weight, epsilon=eps), sum in residual
)";

template <class T>
void launch(const tensorvet::Call& call) {
  const tensorvet::Tensor x = call.input(0);
  if (x.size() == 0) return;
  add_rms_norm<<<x.extent(0), kThreads>>>(x.data<T>(), call.input(1).data<T>(),
                                          call.input(2).data<T>(), call.output(0).data<T>(),
                                          x.extent(1), static_cast<float>(call.real("eps")));
}

TENSORVET_KERNELS {
  tensorvet::bind("add_rms_norm", {"float32"}, launch<float>).spec(kSpec);
  tensorvet::bind("add_rms_norm", {"float16"}, launch<__half>).spec(kSpec);
}
