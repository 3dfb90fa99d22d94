#include "gpu/bindings/bindings.hpp"
#include "ops/window/window.hpp"

namespace tensorvet::cuda {
namespace {

void run_product(const Queue& queue, const OperatorCall& call, const Tensor& a, const Tensor& b,
                 const View& c, double alpha, double beta) {
  const Tensor& out = call.output();
  check(launch_product(queue.in(working_dtype({out.dtype()})),
                       {view_of(a), view_of(b), c, view_of(out), a.dims()[a.rank() - 2],
                        b.dims().back(), a.dims().back(), alpha, beta}));
}

// A vector is one row on the left, and one column on the right.
void run_matmul(const Queue& queue, const OperatorCall& call) {
  const Tensor& out = call.output();
  if (out.size() == 0) return;
  Tensor a = call.input(0);
  Tensor b = call.input(1);
  const Dims batch(out.dims().begin(),
                   out.dims().end() - (a.rank() > 1 ? 1 : 0) - (b.rank() > 1 ? 1 : 0));
  if (a.rank() == 1) a = restrided(a, {1, a.size()}, {0, a.strides().front()});
  if (b.rank() == 1) b = restrided(b, {b.size(), 1}, {b.strides().front(), 0});
  const auto stacked = [&](const Tensor& matrices) {
    Dims dims = batch;
    dims.insert(dims.end(), matrices.dims().end() - 2, matrices.dims().end());
    return broadcast_to(matrices, dims);
  };
  run_product(queue, call, stacked(a), stacked(b), {}, 1, 0);
}

void run_gemm(const Queue& queue, const OperatorCall& call) {
  const auto operand = [&](size_t input, std::string_view flag) {
    return call.attributes.flag(flag) ? with_axes(call.input(input), {1, 0}) : call.input(input);
  };
  run_product(queue, call, operand(0, "transA"), operand(1, "transB"),
              call.has(2) ? view_of(broadcast_to(call.input(2), call.output().dims())) : View{},
              float_attribute(call, "alpha"), float_attribute(call, "beta"));
}

Sliding sliding_of(const Window& window) {
  require_kernel_rank(std::ssize(window.axes), kMaxWindowRank);
  Sliding sliding{.covered = window.count(&WindowAxis::covered),
                  .cells = window.count(&WindowAxis::kernel),
                  .stops = window.count(&WindowAxis::stops)};
  for (const WindowAxis& axis : window.axes) {
    sliding.axes[window.axes.size() - ++sliding.rank] = {
        axis.covered, axis.kernel, axis.stride, axis.dilation, axis.before, axis.after, axis.stops};
  }
  return sliding;
}

Sliding sliding_over(const OperatorCall& call) {
  return sliding_of(Window::over(call.input(0).dims(), call.attributes.get<Dims>("kernel_shape"),
                                 call.attributes));
}

template <bool kTransposed>
void run_convolution(const Queue& queue, const OperatorCall& call) {
  const Tensor& x = call.input(0);
  const Tensor& out = call.output();
  const int64_t groups = call.attributes.integer("group");
  const Sliding window =
      kTransposed ? sliding_of(Window::spreading(
                        x.dims(), call.attributes.get<Dims>("kernel_shape"), call.attributes))
                  : sliding_over(call);
  check(
      launch_convolution(queue.in(working_dtype({x.dtype()})),
                         {view_of(x), view_of(call.input(1)), view_if_given(call, 2), view_of(out),
                          groups, x.dims()[1] / groups, out.dims()[1] / groups, kTransposed},
                         window));
}

// A double holds its two integer types exactly.
void run_max_pool(const Queue& queue, const OperatorCall& call) {
  check(launch_max_pool(queue.in(working_dtype({call.output().dtype(), DType::float32})),
                        view_of(call.input(0)), view_of(call.output()),
                        call.outputs.size() > 1 ? view_of(call.outputs[1]) : View{},
                        sliding_over(call), call.attributes.flag("storage_order")));
}

void run_average_pool(const Queue& queue, const OperatorCall& call) {
  check(launch_average_pool(queue.in(working_dtype({call.output().dtype()})),
                            view_of(call.input(0)), view_of(call.output()), sliding_over(call),
                            call.attributes.flag("count_include_pad")));
}

}  // namespace

std::vector<Binding> layer_bindings() {
  return {
      {"MatMul", run_matmul},           {"Gemm", run_gemm},
      {"Conv", run_convolution<false>}, {"ConvTranspose", run_convolution<true>},
      {"MaxPool", run_max_pool},        {"AveragePool", run_average_pool},
  };
}

}  // namespace tensorvet::cuda
