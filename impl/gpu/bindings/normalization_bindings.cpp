#include "gpu/bindings/bindings.hpp"
#include "ops/core/axes.hpp"

namespace tensorvet::cuda {
namespace {

// The mean and the variance of each row.
struct Statistics {
  Statistics(const Queue& queue, DType working, const Tensor& x, Rows rows, bool centred)
      : mean(queue.scratch(working, {centred ? rows.count : 0})),
        variance(queue.scratch(working, {rows.count})) {
    check(launch_moments(queue.in(working), view_of(x), centred ? view_of(mean) : View{},
                         view_of(variance), rows));
  }

  Tensor mean;
  Tensor variance;
};

// A vector as [outer, its extent, inner], repeated on the two new axes.
View repeated(const Tensor& vector, int64_t outer, int64_t inner) {
  return view_of(
      restrided(vector, {outer, vector.size(), inner}, {0, vector.strides().front(), 0}));
}

// x is [batch, channels, ...], or a vector of one channel.
View by_channel(const Tensor& vector, const Tensor& x) {
  return repeated(vector, x.dims().front(),
                  x.rank() < 2 ? 1 : element_count(std::span(x.dims()).subspan(2)));
}

void run_normalize(const Queue& queue, const OperatorCall& call, DType working, const View& mean,
                   const View& variance, const View& scale, const View& bias) {
  check(launch_normalize(queue.in(working),
                         {view_of(call.input(0)), mean, variance, scale, bias,
                          view_of(call.output()), float_attribute(call, "epsilon")}));
}

template <bool kCentred>
void run_layer_norm(const Queue& queue, const OperatorCall& call) {
  const Tensor& x = call.input(0);
  if (x.size() == 0 && call.outputs.size() == 1) return;
  const int64_t axis = normalize_axis(call.attributes.integer("axis"), x.rank());
  const Rows rows{element_count(std::span(x.dims()).first(axis)),
                  element_count(std::span(x.dims()).subspan(axis))};
  const DType working = working_dtype({x.dtype(), call.input(1).dtype()});
  const auto [mean, variance] = Statistics(queue, working, x, rows, kCentred);
  run_normalize(queue, call, working, kCentred ? repeated(mean, 1, rows.length) : View{},
                repeated(variance, 1, rows.length), view_of(broadcast_to(call.input(1), x.dims())),
                call.has(2) ? view_of(broadcast_to(call.input(2), x.dims())) : View{});
  if (call.outputs.size() > 1) queue.copy(mean, call.outputs[1]);
  if (call.outputs.size() > 2) {
    check(launch_unary(queue.in(working), UnaryOp::inverse_deviation, view_of(variance),
                       view_of(call.outputs[2]), float_attribute(call, "epsilon"), 0));
  }
}

// InstanceNormalization has one group for each channel.
void run_group_norm(const Queue& queue, const OperatorCall& call) {
  const Tensor& x = call.input(0);
  if (x.size() == 0) return;
  const int64_t count =
      x.dims()[0] *
      (call.attributes.has("num_groups") ? call.attributes.integer("num_groups") : x.dims()[1]);
  const Rows rows{count, x.size() / count};
  const DType working = working_dtype({x.dtype()});
  const auto [mean, variance] = Statistics(queue, working, x, rows, true);
  run_normalize(queue, call, working, repeated(mean, 1, rows.length),
                repeated(variance, 1, rows.length), by_channel(call.input(1), x),
                by_channel(call.input(2), x));
}

void run_batch_norm(const Queue& queue, const OperatorCall& call) {
  enum : uint8_t { kScale = 1, kBias, kMean, kVariance };
  const Tensor& x = call.input(0);
  const DType working =
      working_dtype({x.dtype(), call.input(kScale).dtype(), call.input(kBias).dtype(),
                     call.input(kMean).dtype(), call.input(kVariance).dtype()});
  const auto normalize_by = [&](const Tensor& mean, const Tensor& variance) {
    run_normalize(queue, call, working, by_channel(mean, x), by_channel(variance, x),
                  by_channel(call.input(kScale), x), by_channel(call.input(kBias), x));
  };
  if (!call.attributes.flag("training_mode"))
    return normalize_by(call.input(kMean), call.input(kVariance));

  Dims channels_first = counting(x.rank());
  if (x.rank() > 1) std::swap(channels_first[0], channels_first[1]);
  const int64_t channels = call.input(kMean).size();
  const auto [mean, variance] =
      Statistics(queue, working, with_axes(x, channels_first),
                 {channels, channels == 0 ? 0 : x.size() / channels}, true);
  normalize_by(mean, variance);
  for (size_t i = 1; i < call.outputs.size(); ++i) {
    check(launch_binary(queue.in(working), BinaryOp::blend,
                        view_of(call.input(i == 1 ? kMean : kVariance)),
                        view_of(i == 1 ? mean : variance), view_of(call.outputs[i]),
                        float_attribute(call, "momentum")));
  }
}

}  // namespace

std::vector<Binding> normalization_bindings() {
  return {
      {"LayerNormalization", run_layer_norm<true>}, {"RMSNormalization", run_layer_norm<false>},
      {"GroupNormalization", run_group_norm},       {"InstanceNormalization", run_group_norm},
      {"BatchNormalization", run_batch_norm},
  };
}

}  // namespace tensorvet::cuda
