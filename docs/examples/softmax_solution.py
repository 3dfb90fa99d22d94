"""Check it with `tensorvet check softmax_solution.py --against softmax_task.py`."""

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
__global__ void softmax(const float* x, const float* gain, float* y, int n) {
  x += size_t(blockIdx.x) * n, y += size_t(blockIdx.x) * n;
  float most = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < n; i += 32) most = fmaxf(most, x[i] * gain[i]);
  for (int d = 16; d > 0; d /= 2) most = fmaxf(most, __shfl_xor_sync(~0u, most, d));
  for (int i = threadIdx.x; i < n; i += 32) sum += y[i] = expf(x[i] * gain[i] - most);
  for (int d = 16; d > 0; d /= 2) sum += __shfl_xor_sync(~0u, sum, d);
  for (int i = threadIdx.x; i < n; i += 32) y[i] /= sum;
}

torch::Tensor run(torch::Tensor x, torch::Tensor gain) {
  auto y = torch::empty_like(x);
  softmax<<<x.size(0), 32>>>(x.data_ptr<float>(), gain.data_ptr<float>(), y.data_ptr<float>(),
                             x.size(1));
  return y;
}
"""
DECLARATION = "torch::Tensor run(torch::Tensor x, torch::Tensor gain);"
extension = load_inline("softmax", DECLARATION, SOURCE, functions=["run"])


class ModelNew(torch.nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(features))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return extension.run(x, self.gain)
