#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/EmptyTensor.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/extension.h>

template <class Number>
__global__ void scale_kernel(const Number* x, Number* y, float factor, int64_t n) {
  const int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] * factor;
}

// It leaves the last `lost` elements unwritten.
torch::Tensor scale(const torch::Tensor& given, double factor, int64_t lost) {
  TORCH_CHECK(given.is_cuda(), "x must be on the GPU, not ", given.device());
  const at::cuda::OptionalCUDAGuard guard(at::device_of(given));
  const auto x = given.contiguous();
  torch::Tensor y = at::detail::empty_cuda(x.sizes(), x.scalar_type(), x.device(), std::nullopt);
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "scale", [&] {
    scale_kernel<<<x.numel() / 64 + 1, 64, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), factor, x.numel() - lost);
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return y;
}

using Matrix = torch::PackedTensorAccessor32<float, 2, torch::RestrictPtrTraits>;

__global__ void transpose_kernel(const Matrix x, Matrix y) {
  for (int j = threadIdx.x; j < x.size(1); j += blockDim.x) y[j][blockIdx.x] = x[blockIdx.x][j];
}

// Much of it is torch's own work, between kernels.
std::tuple<torch::Tensor, torch::Tensor> centre(torch::Tensor x,
                                                c10::optional<torch::Tensor> bias) {
  assert(x.dim() == 2);
  auto y = torch::zeros({x.size(1), x.size(0)}, torch::dtype(torch::kFloat32).device(torch::kCUDA));
  transpose_kernel<<<x.size(0), 32>>>(x.packed_accessor32<float, 2, torch::RestrictPtrTraits>(),
                                      y.packed_accessor32<float, 2, torch::RestrictPtrTraits>());
  y -= y.mean({0}, true);
  if (bias.has_value()) y = y + *bias;
  const auto both = torch::cat({y, 2 * y}, 0).to(torch::kDouble).view({2, -1}).sum(0);
  return {both.to(x.dtype()), std::get<0>(torch::max(x, 1))};
}

// As on a GPU, the host cannot read the device's memory.
double first(torch::Tensor x) { return x.data_ptr<float>()[0]; }

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("scale", &scale, "Scales", py::arg("x"), py::arg("factor"), py::arg("lost") = 0);
  m.def("centre", &centre);
  m.def("first", &first);
}

TORCH_LIBRARY(vetted, m) { m.def("scale(Tensor x, float factor=2.0) -> Tensor"); }
TORCH_LIBRARY_IMPL(vetted, CUDA, m) {
  m.impl("scale", [](const torch::Tensor& x, double factor) { return scale(x, factor, 0); });
}
