#include <algorithm>
#include <utility>

#include "gpu/bindings/bindings.hpp"
#include "ops/core/axes.hpp"
#include "ops/reduction/reduce.hpp"

namespace tensorvet::cuda {
namespace {

// The input with its folded axes last, so that each result has a row.
struct Folded {
  Folded(const Queue& queue, const OperatorCall& call) : x(call.input(0)) {
    const Reduction split = split_for_reduction(
        x.dims(), call.has(1) ? queue.integers(call.input(1)) : Dims{}, call.attributes);
    Dims axes = counting(x.rank());
    std::ranges::sort(axes, {},
                      [&](int64_t axis) { return std::pair(split.folded[axis] != 1, axis); });
    x = with_axes(x, axes);
    rows = {call.output().size(), element_count(split.folded)};
  }

  Tensor x;
  Rows rows{};
};

int64_t integer_start_of(Fold fold, DType dtype) {
  if (fold == Fold::product) return 1;
  if (fold == Fold::sum || is_float(dtype)) return 0;
  return fold == Fold::max ? lowest_integer(dtype) : static_cast<int64_t>(highest_integer(dtype));
}

template <Fold kFold, Folding::Term kTerm = Folding::Term::itself,
          Folding::Finish kFinish = Folding::Finish::none>
void run_reduce(const Queue& queue, const OperatorCall& call) {
  const auto [x, rows] = Folded(queue, call);
  queue.reduce({kFold, kTerm, kFinish, rows.length, integer_start_of(kFold, x.dtype())}, x,
               call.output(), rows);
}

void run_global_average_pool(const Queue& queue, const OperatorCall& call) {
  const Tensor& x = call.input(0);
  const Rows rows{call.output().size(), element_count(std::span(x.dims()).subspan(2))};
  queue.reduce({Fold::sum, Folding::Term::itself, Folding::Finish::mean, rows.length}, x,
               call.output(), rows);
}

void run_log_sum_exp(const Queue& queue, const OperatorCall& call) {
  const auto [x, rows] = Folded(queue, call);
  check(launch_softmax(queue.in(working_dtype({x.dtype(), DType::float32})),
                       SoftmaxOutput::log_sum_exp, view_of(x), view_of(call.output()), rows));
}

Tensor along_its_axis(const OperatorCall& call, const Tensor& tensor) {
  return with_axis_last(tensor, call.attributes.integer("axis"));
}

template <SoftmaxOutput kOutput>
void run_softmax(const Queue& queue, const OperatorCall& call) {
  const Tensor x = along_its_axis(call, call.input(0));
  check(launch_softmax(queue.in(working_dtype({x.dtype()})), kOutput, view_of(x),
                       view_of(along_its_axis(call, call.output())), rows_of(x)));
}

template <bool kLargest>
void run_arg_best(const Queue& queue, const OperatorCall& call) {
  const Tensor x = along_its_axis(call, call.input(0));
  check(launch_arg_best(queue.untyped(), view_of(x), view_of(call.output()), rows_of(x), kLargest,
                        call.attributes.flag("select_last_index")));
}

void run_top_k(const Queue& queue, const OperatorCall& call) {
  const Tensor x = along_its_axis(call, call.input(0));
  const Tensor scratch = queue.scratch(DType::uint8, {2, x.size(), sizeof(Ranked)});
  check(launch_top_k(queue.untyped(), view_of(x), view_of(along_its_axis(call, call.outputs[0])),
                     view_of(along_its_axis(call, call.outputs[1])), rows_of(x),
                     call.attributes.flag("largest"), reinterpret_cast<Ranked*>(scratch.data())));
}

void run_cum_sum(const Queue& queue, const OperatorCall& call) {
  const int64_t axis = queue.integers(call.input(1)).front();
  const auto in_order = [&](const Tensor& tensor) {
    Tensor rows = with_axis_last(tensor, axis);
    if (!call.attributes.flag("reverse") || rows.size() == 0) return rows;
    Dims strides = rows.strides();
    const int64_t stride = std::exchange(strides.back(), -strides.back());
    return restrided(rows, rows.dims(), strides, (rows.dims().back() - 1) * stride);
  };
  const Tensor x = in_order(call.input(0));
  check(launch_scan(queue.in(working_dtype({x.dtype()})), view_of(x),
                    view_of(in_order(call.output())), rows_of(x),
                    call.attributes.flag("exclusive")));
}

}  // namespace

std::vector<Binding> reduction_bindings() {
  using enum Folding::Term;
  using enum Folding::Finish;
  return {
      {"ReduceSum", run_reduce<Fold::sum>},
      {"ReduceProd", run_reduce<Fold::product>},
      {"ReduceMax", run_reduce<Fold::max>},
      {"ReduceMin", run_reduce<Fold::min>},
      {"ReduceMean", run_reduce<Fold::sum, itself, mean>},
      {"ReduceL1", run_reduce<Fold::sum, magnitude>},
      {"ReduceL2", run_reduce<Fold::sum, square, root>},
      {"ReduceSumSquare", run_reduce<Fold::sum, square>},
      {"ReduceLogSumExp", run_log_sum_exp, kNumbers},
      {"GlobalAveragePool", run_global_average_pool},
      {"Softmax", run_softmax<SoftmaxOutput::softmax>},
      {"LogSoftmax", run_softmax<SoftmaxOutput::log_softmax>},
      {"ArgMax", run_arg_best<true>, kNumbers},
      {"ArgMin", run_arg_best<false>, kNumbers},
      {"TopK", run_top_k, kNumbers},
      {"CumSum", run_cum_sum},
  };
}

}  // namespace tensorvet::cuda
