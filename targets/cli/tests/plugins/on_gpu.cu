// A plugin of CUDA tensors, in which --set fault=NAME plants one fault.

#include <tensorvet_plugin.h>

#include <string>

namespace {

std::string fault;

__global__ void negate(const float* x, float* y, int64_t count) {
  for (int64_t i = threadIdx.x; i < count; i += blockDim.x) y[i] = -x[i];
}

float* floats_of(const DLTensor* tensor) { return static_cast<float*>(tensor->data); }

tensorvet_status neg(tensorvet_call* call) {
  if (call->inputs[0]->device.device_type != kDLCUDA) return TENSORVET_ERROR;
  const int64_t count = tensorvet_size(call->outputs[0]);
  const float* x = fault == "null_input" && count == 3 ? nullptr : floats_of(call->inputs[0]);
  const int threads = fault == "large_block" ? 2048 : 64;
  negate<<<1, threads, 0, static_cast<cudaStream_t>(call->stream)>>>(
      x, floats_of(call->outputs[0]), count + (fault == "past_the_end" && count == 3));
  const cudaError_t status = cudaGetLastError();
  call->message = cudaGetErrorString(status);
  return status == cudaSuccess ? TENSORVET_OK : TENSORVET_ERROR;
}

tensorvet_status reshape(tensorvet_call* call) {
  if (call->inputs[1]->device.device_type != kDLCPU) return TENSORVET_ERROR;
  cudaMemcpyAsync(call->outputs[0]->data, call->inputs[0]->data,
                  tensorvet_size(call->outputs[0]) * sizeof(float), cudaMemcpyDeviceToDevice,
                  static_cast<cudaStream_t>(call->stream));
  return TENSORVET_OK;
}

}  // namespace

TENSORVET_PLUGIN(registry) {
  if (const char* name = registry->setting(registry, "fault")) fault = name;
  registry->cuda = 1;
  tensorvet_binding negation{"Neg", "float32", neg};
  negation.in_place = 1;
  registry->bind(registry, &negation);
  const tensorvet_binding reshaping{"Reshape", "float32", reshape};
  registry->bind(registry, &reshaping);
}
