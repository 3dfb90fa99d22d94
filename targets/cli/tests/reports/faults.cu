// One fault for each thing that a reproducer must be able to show. With FIXED in the environment
// every kernel is right.

#include <cuda_fp16.h>

#include <cstdlib>
#include <tensorvet.cuh>

using tensorvet::Call;

bool is_faulty() { return std::getenv("FIXED") == nullptr; }

template <class T, class Function>
__global__ void map(const T* x, T* y, int64_t count, int64_t stride, Function function) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) y[i] = function(x[i * stride]);
}

template <class T, class Function>
void launch(const Call& call, int64_t stride, Function function) {
  const int64_t count = call.output().size();
  map<<<count / 256 + 1, 256>>>(call.input(0).data<T>(), call.output().data<T>(), count, stride,
                                function);
}

struct Scale {
  float factor;
  __device__ float operator()(float x) const { return x * factor; }
};

struct Negate {
  bool subtracts;
  __device__ float operator()(float x) const { return subtracts ? 0 - x : -x; }
};

__global__ void add_up(const float* x, float* y, int count, int64_t stride, bool is_backwards) {
  float sum = 0;
  for (int i = 0; i < count; ++i) sum += x[(is_backwards ? count - 1 - i : i) * stride];
  *y = sum;
}

int main() {}

TENSORVET_KERNELS {
  tensorvet::bind("stride", {"float16"},
                  [](const Call& call) {
                    launch<__half>(call, is_faulty() ? 1 : call.input(0).stride(0), Scale{1});
                  })
      .spec("x: [n] moderate; n: 1..8; return Identity(x)")
      .strided();

  tensorvet::bind("scalar", {"float32"}, [](const Call& call) {
    launch<float>(call, 1, Scale{is_faulty() ? 2 : static_cast<float>(call.real("factor"))});
  }).spec("x: [n]; n: 1..8; factor: 2.0 | 0.5; return Mul(x, factor) in x");

  tensorvet::bind("Neg", {"float32"},
                  [](const Call& call) { launch<float>(call, 1, Negate{is_faulty()}); });

  tensorvet::bind("spoils", {"float32"}, [](const Call& call) {
    launch<float>(call, 1, Scale{1});
    if (is_faulty()) cudaMemset(call.input(0).data<float>(), 0, sizeof(float));
  }).spec("x: [n] positive; n: 1..8; return Identity(x)");

  tensorvet::bind("order", {"float32"},
                  [](const Call& call) {
                    const tensorvet::Tensor x = call.input(0);
                    add_up<<<1, 1>>>(x.data<float>(), call.output().data<float>(), x.size(),
                                     x.stride(0), is_faulty() && x.stride(0) != 1);
                  })
      .spec("x: [n] moderate; n: 1..40; return ReduceSum(x)")
      .strided()
      .same_bits("layouts");

  tensorvet::bind("far", {"uint8"}, [](const Call& call) {
    const auto* x = call.input(0).data<uint8_t>();
    auto* y = call.output().data<uint8_t>();
    const int64_t last = call.output().size() - 1;
    cudaMemcpy(y, x, last, cudaMemcpyDeviceToDevice);
    map<<<1, 1>>>(x + last, y + last, 1, 1, Scale{is_faulty() ? 0.0f : 1.0f});
  }).spec("x: [n] positive; n: 4300000; return Identity(x)");
}
