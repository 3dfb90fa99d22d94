#include <algorithm>
#include <array>

#include "gpu/bindings/bindings.hpp"
#include "ops/core/axes.hpp"
#include "ops/creation/constant.hpp"

namespace tensorvet::cuda {
namespace {

void run_copy(const Queue& queue, const OperatorCall& call) {
  queue.copy(call.input(0), call.output());
}

void run_transpose(const Queue& queue, const OperatorCall& call) {
  queue.copy(with_axes(call.input(0), call.attributes.get<Dims>("perm")), call.output());
}

void run_expand(const Queue& queue, const OperatorCall& call) {
  queue.copy(broadcast_to(call.input(0), call.output().dims()), call.output());
}

// Each axis gains an outer one of stride 0.
void run_tile(const Queue& queue, const OperatorCall& call) {
  if (call.output().size() == 0) return;
  const Tensor& x = call.input(0);
  Dims dims;
  Dims strides;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t repeats = call.output().dims()[axis] / x.dims()[axis];
    for (const auto& [extent, stride] :
         {std::pair(repeats, int64_t{0}), {x.dims()[axis], x.strides()[axis]}}) {
      if (extent == 1) continue;
      dims.push_back(extent);
      strides.push_back(stride);
    }
  }
  queue.copy(restrided(x, dims, strides), call.output());
}

Dims list_or(const Queue& queue, const OperatorCall& call, size_t input, Dims fallback) {
  return call.has(input) ? queue.integers(call.input(input)) : std::move(fallback);
}

// The output's shape already says where each axis ends.
void run_slice(const Queue& queue, const OperatorCall& call) {
  const Tensor& x = call.input(0);
  const Tensor& out = call.output();
  if (out.size() == 0) return;
  const Dims starts = queue.integers(call.input(1));
  const Dims axes = normalize_axes(list_or(queue, call, 3, counting(std::ssize(starts))), x.rank());
  const Dims steps = list_or(queue, call, 4, Dims(starts.size(), 1));
  Dims strides = x.strides();
  int64_t shift = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t extent = x.dims()[axes[i]];
    shift += std::clamp<int64_t>(starts[i] < 0 ? starts[i] + extent : starts[i], 0, extent - 1) *
             strides[axes[i]];
    if (out.dims()[axes[i]] > 1) strides[axes[i]] *= steps[i];
  }
  queue.copy(restrided(x, out.dims(), strides, shift), out);
}

void run_concat(const Queue& queue, const OperatorCall& call) {
  const int64_t axis = normalize_axis(call.attributes.integer("axis"), call.output().rank());
  int64_t start = 0;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const int64_t length = call.input(i).dims()[axis];
    queue.copy(call.input(i), narrowed_to(call.output(), axis, start, length));
    start += length;
  }
}

void run_split(const Queue& queue, const OperatorCall& call) {
  const int64_t axis = normalize_axis(call.attributes.integer("axis"), call.input(0).rank());
  int64_t start = 0;
  for (const Tensor& part : call.outputs) {
    queue.copy(narrowed_to(call.input(0), axis, start, part.dims()[axis]), part);
    start += part.dims()[axis];
  }
}

void run_pad(const Queue& queue, const OperatorCall& call) {
  constexpr std::array<std::string_view, 4> kModes{"constant", "edge", "reflect", "wrap"};
  const Tensor& x = call.input(0);
  require_kernel_rank(x.rank());
  const Dims pads = queue.integers(call.input(1));
  const Dims axes = normalize_axes(list_or(queue, call, 3, counting(x.rank())), x.rank());
  Padding padding{
      static_cast<PadMode>(std::ranges::find(kModes, call.attributes.get<std::string>("mode")) -
                           kModes.begin()),
      static_cast<int>(x.rank())};
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const size_t listed = std::ranges::find(axes, axis) - axes.begin();
    const int64_t before = listed < axes.size() ? pads[listed] : 0;
    const int64_t after = listed < axes.size() ? pads[axes.size() + listed] : 0;
    const int64_t cropped = std::max<int64_t>(-before, 0);
    padding.axes[x.rank() - 1 - axis] = {call.output().dims()[axis], std::max<int64_t>(before, 0),
                                         cropped,
                                         x.dims()[axis] - cropped + std::min<int64_t>(after, 0),
                                         x.size() == 0 ? 0 : x.strides()[axis]};
  }
  check(launch_pad(queue.untyped(), view_of(x), view_if_given(call, 2), view_of(call.output()),
                   padding));
}

void run_trilu(const Queue& queue, const OperatorCall& call) {
  const Dims& dims = call.output().dims();
  const int64_t k = list_or(queue, call, 1, {0}).front();
  const bool upper = call.attributes.flag("upper");
  check(launch_band(queue.untyped(), view_of(call.input(0)), view_of(call.output()),
                    {dims[dims.size() - 2], dims.back()}, upper ? k : INT64_MIN,
                    upper ? INT64_MAX : k));
}

void run_one_hot(const Queue& queue, const OperatorCall& call) {
  check(launch_one_hot(queue.untyped(), view_of(call.input(0)), view_of(call.input(2)),
                       view_of(with_axis_last(call.output(), call.attributes.integer("axis")))));
}

void run_range(const Queue& queue, const OperatorCall& call) {
  check(launch_range(queue.in(working_dtype({call.output().dtype()})), view_of(call.input(0)),
                     view_of(call.input(2)), view_of(call.output())));
}

void run_shape(const Queue& queue, const OperatorCall& call) {
  const Tensor& x = call.input(0);
  const int64_t start = call.attributes.integer("start");
  const auto extents = std::span(x.dims()).subspan(
      std::clamp<int64_t>(start < 0 ? start + x.rank() : start, 0, x.rank()), call.output().size());
  queue.copy(queue.upload(Tensor::from_integers(DType::int64, call.output().dims(), extents)),
             call.output());
}

void run_constant(const Queue& queue, const OperatorCall& call) {
  queue.copy(queue.upload(ops::constant_of(call.attributes)), call.output());
}

void run_constant_of_shape(const Queue& queue, const OperatorCall& call) {
  const Tensor& out = call.output();
  queue.copy(restrided(queue.upload(call.attributes.get<Literal>("value").tensor), out.dims(),
                       Dims(out.rank(), 0)),
             out);
}

}  // namespace

std::vector<Binding> movement_bindings() {
  return {
      {"Identity", run_copy, kCommonDTypes},
      {"Cast", run_copy, kCommonDTypes},
      {"Reshape", run_copy, kCommonDTypes},
      {"Flatten", run_copy, kCommonDTypes},
      {"Squeeze", run_copy, kCommonDTypes},
      {"Unsqueeze", run_copy, kCommonDTypes},
      {"Transpose", run_transpose, kCommonDTypes},
      {"Expand", run_expand, kCommonDTypes},
      {"Tile", run_tile, kCommonDTypes},
      {"Slice", run_slice, kCommonDTypes},
      {"Concat", run_concat, kCommonDTypes},
      {"Split", run_split, kCommonDTypes},
      {"Pad", run_pad, kCommonDTypes},
      {"Trilu", run_trilu, kCommonDTypes},
      {"OneHot", run_one_hot, kCommonDTypes},
      {"Range", run_range, kCommonDTypes},
      {"Shape", run_shape, kCommonDTypes},
      {"Constant", run_constant, kCommonDTypes},
      {"ConstantOfShape", run_constant_of_shape, kCommonDTypes},
  };
}

}  // namespace tensorvet::cuda
