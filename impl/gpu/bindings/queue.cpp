#include "gpu/bindings/queue.hpp"

#include <algorithm>

#include "gpu/devices.hpp"
#include "ops/core/axes.hpp"
#include "tensor/strides.hpp"

namespace tensorvet::cuda {
namespace {

constexpr int64_t kShortestPart = 2048;

Encoding encoding_of(DType dtype) {
  if (kNarrowDTypes.contains(dtype))
    throw Unsupported(formatted("no kernel takes {}", name_of(dtype)));
  switch (dtype) {
    case DType::float32: return Encoding::float32;
    case DType::float64: return Encoding::float64;
    case DType::float16: return Encoding::float16;
    case DType::bfloat16: return Encoding::bfloat16;
    case DType::boolean: return Encoding::boolean;
    default:
      return is_signed_integer(dtype) ? Encoding::signed_integer : Encoding::unsigned_integer;
  }
}

}  // namespace

void check(cudaError_t status, std::string_view call) {
  if (status == cudaSuccess) return;
  const std::string message = formatted("{} failed: {}", call, cudaGetErrorString(status));
  cudaGetLastError();
  // What a kernel does wrong, every later call reports again.
  if (cudaDeviceSynchronize() == cudaSuccess) throw Error(message);
  const bool is_memory = status == cudaErrorIllegalAddress ||
                         status == cudaErrorMisalignedAddress ||
                         status == cudaErrorInvalidAddressSpace;
  throw DeviceError(is_memory ? DeviceError::Cause::memory : DeviceError::Cause::crash,
                    "lost its device: " + message, cudaGetErrorName(status), true);
}

void require_kernel_rank(int64_t rank, int most) {
  if (rank > most) throw Unsupported(formatted("no kernel takes more than {} such axes", most));
}

View view_of(const Tensor& tensor) {
  View view{.base = reinterpret_cast<char*>(tensor.data()),
            .encoding = encoding_of(tensor.dtype()),
            .width = size_of(tensor.dtype()),
            .count = tensor.size()};
  for (int64_t axis = tensor.rank(); axis-- > 0 && view.count > 0;) {
    const int64_t extent = tensor.dims()[axis];
    const int64_t stride = tensor.strides()[axis];
    const int last = view.rank - 1;
    if (extent == 1) continue;
    if (last >= 0 && stride == view.strides[last] * view.extents[last]) {
      view.extents[last] *= extent;
      continue;
    }
    require_kernel_rank(view.rank + 1);
    view.extents[view.rank] = extent;
    view.strides[view.rank++] = stride;
  }
  view.rank = std::max(view.rank, 1);
  return view;
}

Tensor restrided(const Tensor& tensor, const Dims& dims, const Dims& strides, int64_t shift) {
  return {tensor.dtype(), dims, strides, element_count(dims) == 0 ? 0 : tensor.offset() + shift,
          tensor.storage()};
}

Tensor broadcast_to(const Tensor& tensor, const Dims& dims) {
  return restrided(tensor, dims, broadcast_strides(tensor.dims(), tensor.strides(), dims));
}

Tensor with_axes(const Tensor& tensor, const Dims& axes) {
  Dims dims;
  Dims strides;
  for (const int64_t axis : axes) {
    dims.push_back(tensor.dims()[axis]);
    strides.push_back(tensor.strides()[axis]);
  }
  return restrided(tensor, dims, strides);
}

Tensor with_axis_last(const Tensor& tensor, int64_t axis) {
  Dims axes = counting(tensor.rank());
  const auto moved = axes.begin() + normalize_axis(axis, tensor.rank());
  std::rotate(moved, moved + 1, axes.end());
  return with_axes(tensor, axes);
}

Tensor narrowed_to(const Tensor& tensor, int64_t axis, int64_t start, int64_t length) {
  Dims dims = tensor.dims();
  dims[axis] = length;
  return restrided(tensor, dims, tensor.strides(),
                   tensor.size() == 0 ? 0 : start * tensor.strides()[axis]);
}

Rows rows_of(const Tensor& tensor) {
  const int64_t length = tensor.dims().back();
  return {length == 0 ? 0 : tensor.size() / length, length};
}

DType working_dtype(std::initializer_list<DType> dtypes) {
  if (std::ranges::none_of(dtypes, is_float)) return DType::int64;
  const auto fits_float32 = [](DType dtype) { return is_float(dtype) && dtype != DType::float64; };
  return std::ranges::all_of(dtypes, fits_float32) ? DType::float32 : DType::float64;
}

Launch Queue::in(DType working) const {
  return {working == DType::float32   ? Compute::float32
          : working == DType::float64 ? Compute::float64
                                      : Compute::int64,
          max_blocks_};
}

Tensor Queue::scratch(DType dtype, const Dims& dims) const {
  return {dtype, dims, row_major_strides(dims), 0, device_.allocate(size_in_bytes(dtype, dims))};
}

Dims Queue::integers(const Tensor& tensor) const {
  const auto [begin, end] = span_of(tensor);
  const auto host = std::make_shared<Storage>(tensor.storage()->size());
  if (begin < end) {
    check(cudaMemcpy(host->data() + begin, tensor.storage()->data() + begin, end - begin,
                     cudaMemcpyDeviceToHost),
          "cudaMemcpy");
  }
  return tensor.over(host).integers();
}

void Queue::copy(const Tensor& from, const Tensor& to) const {
  check((from.dtype() == to.dtype() ? launch_copy : launch_cast)(untyped(), view_of(from),
                                                                 view_of(to)));
}

void Queue::reduce(const Folding& folding, const Tensor& x, const Tensor& out, Rows rows) const {
  const DType working = working_dtype({x.dtype()});
  const int64_t parts =
      std::min(max_blocks_ / std::max<int64_t>(rows.count, 1), rows.length / kShortestPart);
  const bool is_whole_mean = folding.finish == Folding::Finish::mean && !is_float(working);
  if (parts < 2 || is_whole_mean)
    return check(launch_reduce(in(working), folding, view_of(x), view_of(out), rows));
  const Tensor partials = scratch(working, {rows.count, parts});
  Folding first = folding;
  first.finish = Folding::Finish::none;
  check(launch_reduce(in(working), first, view_of(x), view_of(partials), rows));
  Folding second = folding;
  second.term = Folding::Term::itself;
  check(launch_reduce(in(working), second, view_of(partials), view_of(out), {rows.count, parts}));
}

}  // namespace tensorvet::cuda
