#include "backends/cuda/cuda_device.hpp"

#include <algorithm>
#include <array>

#include "backends/cuda/kernels.cuh"
#include "ops/reduce.hpp"
#include "tensor/strides.hpp"

namespace tensorvet::TENSORVET_CUDA_TARGET {
namespace {

// Enough blocks to fill the device; grid-stride loops cover the rest.
constexpr int kBlocksPerMultiprocessor = 8;

constexpr DTypeSet kKernelDTypes{DType::float32, DType::float64, DType::int32, DType::int64};

void check(cudaError_t status, std::string_view call) {
  if (status != cudaSuccess) fail("{} failed: {}", call, cudaGetErrorString(status));
}

Scalar scalar_of(DType dtype) {
  switch (dtype) {
    case DType::float32: return Scalar::float32;
    case DType::float64: return Scalar::float64;
    case DType::int32: return Scalar::int32;
    case DType::int64: return Scalar::int64;
    default: fail("no kernel takes {}", name_of(dtype));
  }
}

// Drops axes of extent 1 and joins those that follow on in every operand, which spares the kernel
// a division for each.
template <int Operands>
Walk<Operands> make_walk(const Dims& dims, const std::array<Dims, Operands>& strides) {
  Walk<Operands> walk{};
  walk.count = element_count(dims);
  for (size_t axis = dims.size(); axis-- > 0 && walk.count > 0;) {
    if (dims[axis] == 1) continue;
    const int last = walk.rank - 1;
    bool follows_on = last >= 0;
    for (int k = 0; k < Operands && follows_on; ++k) {
      follows_on = strides[k][axis] == walk.strides[last][k] * walk.extents[last];
    }
    if (follows_on) {
      walk.extents[last] *= dims[axis];
      continue;
    }
    if (walk.rank == kMaxWalkRank) fail("no kernel takes more than {} strided axes", kMaxWalkRank);
    walk.extents[walk.rank] = dims[axis];
    for (int k = 0; k < Operands; ++k) walk.strides[walk.rank][k] = strides[k][axis];
    ++walk.rank;
  }
  return walk;
}

template <BinaryOp Op>
cudaError_t run_binary(Device& /*device*/, const OperatorCall& call, int max_blocks) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  const Tensor& out = call.outputs.front();
  const auto walk = make_walk<3>(
      out.dims(), {broadcast_strides(a.dims(), a.strides(), out.dims()),
                   broadcast_strides(b.dims(), b.strides(), out.dims()), out.strides()});
  return launch_binary(Op, scalar_of(out.dtype()), a.data(), b.data(), out.data(), walk,
                       max_blocks);
}

cudaError_t run_reduce_sum(Device& device, const OperatorCall& call, int max_blocks) {
  const Tensor& x = call.input(0);
  const Dims axes = call.has(1) ? device.to_host(call.input(1)).integers() : Dims{};
  const Reduction reduction = split_for_reduction(x.dims(), axes, call.attributes);
  return launch_reduce_sum(scalar_of(x.dtype()), x.data(), call.outputs.front().data(),
                           make_walk<1>(reduction.kept, {x.strides()}),
                           make_walk<1>(reduction.folded, {x.strides()}), max_blocks);
}

struct Kernel {
  std::string_view op;
  cudaError_t (*launch)(Device&, const OperatorCall&, int max_blocks);
};

constexpr std::array<Kernel, 5> kKernels{{
    {"Add", run_binary<BinaryOp::add>},
    {"Sub", run_binary<BinaryOp::subtract>},
    {"Mul", run_binary<BinaryOp::multiply>},
    {"Div", run_binary<BinaryOp::divide>},
    {"ReduceSum", run_reduce_sum},
}};

}  // namespace

CudaDevice::CudaDevice(std::string description, int multiprocessors)
    : description_(std::move(description)),
      max_blocks_(multiprocessors * kBlocksPerMultiprocessor) {}

std::vector<OperatorSupport> CudaDevice::operators() const {
  std::vector<OperatorSupport> all;
  all.reserve(kKernels.size());
  for (const Kernel& kernel : kKernels) all.push_back({std::string(kernel.op), kKernelDTypes, {}});
  return all;
}

std::shared_ptr<Storage> CudaDevice::allocate(size_t size) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, size), "cudaMalloc");
  return std::make_shared<Storage>(memory, size, [](void* data) { cudaFree(data); });
}

void CudaDevice::upload(ByteView from, Storage& to) {
  check(cudaMemcpy(to.data(), from.data(), from.size(), cudaMemcpyHostToDevice), "cudaMemcpy");
}

void CudaDevice::download(const Storage& from, std::span<uint8_t> to) {
  check(cudaMemcpy(to.data(), from.data(), from.size(), cudaMemcpyDeviceToHost), "cudaMemcpy");
}

void CudaDevice::run(const OperatorCall& call) {
  const auto* const kernel = std::ranges::find(kKernels, call.op.name, &Kernel::op);
  if (kernel == kKernels.end()) fail("there is no kernel for {}", call.op.name);
  check(kernel->launch(*this, call, max_blocks_), "the launch");
  check(cudaDeviceSynchronize(), "the kernel");
}

}  // namespace tensorvet::TENSORVET_CUDA_TARGET
