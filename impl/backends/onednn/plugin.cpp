// oneDNN's forward primitives on the CPU. Like any plugin, it knows tensorvet by one header alone.
// What oneDNN does not offer by design is a `require`, or a limit in the table at the end.

#include <cstring>
#include <deque>
#include <optional>

#include "backends/onednn/glue.hpp"

namespace onednn_plugin {
namespace {

using Algorithm = dnnl::algorithm;
using Flags = dnnl::normalization_flags;

constexpr auto kInference = dnnl::prop_kind::forward_inference;

// An operand is an attribute's name, or a number.
struct Operand {
  Operand(float number = 0) : value(number) {}
  Operand(const char* attribute) : name(attribute) {}
  float in(const Call& call) const { return name != nullptr ? call.real(name) : value; }

  float value = 0;
  const char* name = nullptr;
};

Mapping eltwise(Algorithm algorithm, Operand alpha = {}, Operand beta = {}) {
  return [=](const Call& call) {
    const View x = call.in(0);
    const View y = call.out();
    execute<dnnl::eltwise_forward>({{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}, kInference, algorithm,
                                   x.desc(), y.desc(), alpha.in(call), beta.in(call));
  };
}

void gelu(const Call& call) {
  const bool is_tanh = std::strcmp(call.find("approximate")->string, "tanh") == 0;
  eltwise(is_tanh ? Algorithm::eltwise_gelu_tanh : Algorithm::eltwise_gelu_erf)(call);
}

Mapping binary(Algorithm algorithm) {
  return [=](const Call& call) {
    require(call.input_count() == 2, "it takes two operands");
    const View y = call.out();
    const View a = call.in(0).of_rank(y.rank());
    const View b = call.in(1).of_rank(y.rank());
    execute<dnnl::binary>({{DNNL_ARG_SRC_0, a}, {DNNL_ARG_SRC_1, b}, {DNNL_ARG_DST, y}}, algorithm,
                          a.desc(), b.desc(), y.desc());
  };
}

void prelu(const Call& call) {
  const View x = call.in(0);
  const View slope = call.in(1).of_rank(x.rank());
  const View y = call.out();
  execute<dnnl::prelu_forward>({{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, slope}, {DNNL_ARG_DST, y}},
                               kInference, x.desc(), slope.desc(), y.desc());
}

Mapping softmax(Algorithm algorithm) {
  return [=](const Call& call) {
    const View x = call.in(0);
    const View y = call.out();
    execute<dnnl::softmax_forward>({{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}, kInference, algorithm,
                                   x.desc(), y.desc(), static_cast<int>(call.axis()));
  };
}

Mapping reduction(Algorithm algorithm, float norm = 0) {
  return [=](const Call& call) {
    const View x = call.in(0);
    const int64_t count = call.has(1) ? call.in(1).size() : 0;
    Dims kept =
        count == 0 && call.integer("noop_with_empty_axes") == 0 ? Dims(x.rank(), 1) : x.dims;
    for (int64_t i = 0; i < count; ++i)
      kept[(static_cast<const int64_t*>(call.in(1).data)[i] + x.rank()) % x.rank()] = 1;
    require(kept != x.dims, "it must make some axis shorter");
    const View y = call.out().reshaped(kept);
    execute<dnnl::reduction>({{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}, algorithm, x.desc(), y.desc(),
                             norm, 0.F);
  };
}

void multiply(const View& a, const View& b, const std::optional<View>& bias, const View& y) {
  Arguments arguments{{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, y}};
  if (bias) arguments.emplace(DNNL_ARG_BIAS, *bias);
  execute<dnnl::matmul>(arguments, a.desc(), b.desc(), bias ? bias->desc() : Desc(), y.desc());
}

void matmul(const Call& call) {
  const View a = call.in(0);
  const View b = call.in(1).rank() == 1 ? call.in(1).with_axis_at(1) : call.in(1);
  View y = call.out();
  if (call.in(1).rank() == 1) y = y.with_axis_at(y.rank());
  if (a.rank() == 1) y = y.with_axis_at(y.rank() - 1);
  multiply(a.of_rank(y.rank()), b.of_rank(y.rank()), std::nullopt, y);
}

void gemm(const Call& call) {
  multiply(call.in(0).swapped(0, call.integer("transA")),
           call.in(1).swapped(0, call.integer("transB")),
           call.has(2) ? std::optional(call.in(2).of_rank(2)) : std::nullopt, call.out());
}

struct Window {
  explicit Window(const Call& call)
      : strides(call.integers("strides")), gaps(call.integers("dilations")) {
    const Dims pads = call.integers("pads");
    before.assign(pads.begin(), pads.begin() + std::ssize(strides));
    after.assign(pads.begin() + std::ssize(strides), pads.end());
    for (int64_t& gap : gaps) --gap;
  }

  Dims strides;
  Dims gaps;  // Its dilation counts the elements that are skipped.
  Dims before;
  Dims after;
};

template <class Primitive>
void convolve(const Call& call, Algorithm algorithm, const View& weights, const Window& window) {
  const View x = call.in(0);
  const View y = call.out();
  Arguments arguments{{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_DST, y}};
  if (call.has(2)) arguments.emplace(DNNL_ARG_BIAS, call.in(2));
  execute<Primitive>(arguments, kInference, algorithm, x.desc(), weights.desc(),
                     call.has(2) ? call.in(2).desc() : Desc(), y.desc(), window.strides,
                     window.gaps, window.before, window.after);
}

View grouped_weights(const Call& call) {
  Dims dims = call.in(1).dims;
  dims[0] /= call.integer("group");
  dims.insert(dims.begin(), call.integer("group"));
  return call.in(1).reshaped(dims);
}

void conv(const Call& call) {
  convolve<dnnl::convolution_forward>(
      call, Algorithm::convolution_direct,
      call.integer("group") == 1 ? call.in(1) : grouped_weights(call), Window(call));
}

void conv_transpose(const Call& call) {
  require(call.find("output_shape") == nullptr, "it has no output_shape");
  Window window(call);
  std::ranges::transform(window.after, call.integers("output_padding"), window.after.begin(),
                         std::minus());
  convolve<dnnl::deconvolution_forward>(
      call, Algorithm::deconvolution_direct,
      call.integer("group") == 1 ? call.in(1).swapped(0, 1) : grouped_weights(call).swapped(1, 2),
      window);
}

void pool(const Call& call, Algorithm algorithm) {
  const View x = call.in(0);
  const View y = call.out();
  const Window window(call);
  execute<dnnl::pooling_forward>({{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}, kInference, algorithm,
                                 x.desc(), y.desc(), window.strides, call.integers("kernel_shape"),
                                 window.gaps, window.before, window.after);
}

void max_pool(const Call& call) { pool(call, Algorithm::pooling_max); }

void average_pool(const Call& call) {
  pool(call, call.integer("count_include_pad") != 0 ? Algorithm::pooling_avg_include_padding
                                                    : Algorithm::pooling_avg_exclude_padding);
}

// The inputs after the first have these roles, and each is a vector.
Arguments with_statistics(const Call& call, const View& x, std::initializer_list<int> roles) {
  Arguments arguments{{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, call.out().reshaped(x.dims)}};
  for (size_t i = 1; const int role : roles) {
    if (call.has(i)) arguments.emplace(role, call.in(i).reshaped({call.in(i).size()}));
    ++i;
  }
  return arguments;
}

Mapping layer_norm(Flags kind) {
  return [=](const Call& call) {
    const Dims dims = call.in(0).dims;
    const Dims row(dims.begin() + call.axis(), dims.end());
    require(call.in(1).dims == row && (!call.has(2) || call.in(2).dims == row),
            "its scale and shift do not broadcast");
    const View x = call.in(0).reshaped(
        {product(dims.begin(), dims.begin() + call.axis()), product(row.begin(), row.end())});
    execute<dnnl::layer_normalization_forward>(
        with_statistics(call, x, {DNNL_ARG_SCALE, DNNL_ARG_SHIFT}), kInference, x.desc(), x.desc(),
        call.real("epsilon"),
        kind | Flags::use_scale | (call.has(2) ? Flags::use_shift : Flags::none));
  };
}

void group_norm(const Call& call) {
  const View x = call.in(0);
  const int64_t groups =
      call.find("num_groups") != nullptr ? call.integer("num_groups") : x.dims[1];
  execute<dnnl::group_normalization_forward>(
      with_statistics(call, x, {DNNL_ARG_SCALE, DNNL_ARG_SHIFT}), kInference, x.desc(), x.desc(),
      groups, call.real("epsilon"), Flags::use_scale | Flags::use_shift);
}

void batch_norm(const Call& call) {
  const View x = call.in(0);
  execute<dnnl::batch_normalization_forward>(
      with_statistics(call, x, {DNNL_ARG_SCALE, DNNL_ARG_SHIFT, DNNL_ARG_MEAN, DNNL_ARG_VARIANCE}),
      kInference, x.desc(), x.desc(), call.real("epsilon"),
      Flags::use_global_stats | Flags::use_scale | Flags::use_shift);
}

void bind_all(tensorvet_registry* registry) {
  static std::deque<Mapping> mappings;
  tensorvet_binding limits{};
  const auto bind = [&](const char* op, Mapping mapping, const char* attributes = nullptr) {
    tensorvet_binding binding = limits;
    binding.op = op;
    binding.run = run_mapping;
    binding.context = &mappings.emplace_back(std::move(mapping));
    binding.attributes = attributes;
    registry->bind(registry, &binding);
    if (std::strstr(limits.dtypes, "float16") == nullptr) return;
    // Its bfloat16 is Intel's, which has no subnormals.
    binding.dtypes = "bfloat16";
    binding.flush_to_zero = 1;
    registry->bind(registry, &binding);
  };
  const char* const floats = "float32 float16";  // And bfloat16, as above.
  using enum Algorithm;

  limits = {.dtypes = floats, .in_place = 1};
  bind("Abs", eltwise(eltwise_abs));
  bind("Elu", eltwise(eltwise_elu, "alpha"));
  bind("Exp", eltwise(eltwise_exp));
  bind("Gelu", gelu);
  bind("HardSigmoid", eltwise(eltwise_hardsigmoid, "alpha", "beta"));
  bind("HardSwish", eltwise(eltwise_hardswish, 1.F / 6, 0.5F));
  bind("LeakyRelu", eltwise(eltwise_relu, "alpha"));
  bind("Log", eltwise(eltwise_log));
  bind("Relu", eltwise(eltwise_relu));
  bind("Sigmoid", eltwise(eltwise_logistic));
  bind("Softplus", eltwise(eltwise_soft_relu, 1.F));
  bind("Sqrt", eltwise(eltwise_sqrt));
  bind("Tanh", eltwise(eltwise_tanh));

  limits = {.dtypes = floats, .layouts = TENSORVET_NO_NEGATIVE_STRIDES};
  bind("Add", binary(binary_add));
  bind("Sub", binary(binary_sub));
  bind("Mul", binary(binary_mul));
  bind("Div", binary(binary_div));
  bind("Max", binary(binary_max));
  bind("Min", binary(binary_min));
  bind("MatMul", matmul);
  bind("Gemm", gemm, "alpha=1 beta=1");

  limits = {.dtypes = floats};
  bind("Softmax", softmax(softmax_accurate));
  bind("LogSoftmax", softmax(softmax_log));
  bind("ReduceSum", reduction(reduction_sum));
  bind("ReduceMean", reduction(reduction_mean));
  bind("ReduceProd", reduction(reduction_mul));
  bind("ReduceMax", reduction(reduction_max));
  bind("ReduceMin", reduction(reduction_min));
  bind("ReduceL1", reduction(reduction_norm_lp_power_p_sum, 1));
  bind("ReduceL2", reduction(reduction_norm_lp_sum, 2));
  bind("ReduceSumSquare", reduction(reduction_norm_lp_power_p_sum, 2));

  limits.max_rank = 5;
  bind("PRelu", prelu);

  limits = {.dtypes = floats, .min_rank = 3, .max_rank = 5};
  bind("Conv", conv, "auto_pad=NOTSET");
  bind("ConvTranspose", conv_transpose, "auto_pad=NOTSET");
  bind("AveragePool", average_pool, "auto_pad=NOTSET ceil_mode=0");
  limits.dtypes = "float32 float16 int8 uint8";
  bind("MaxPool", max_pool, "auto_pad=NOTSET ceil_mode=0");

  limits = {.dtypes = "float32"};
  bind("Round", eltwise(eltwise_round));
  // ONNX gives a scale the dtype of x, and oneDNN's is float32.
  bind("LayerNormalization", layer_norm(Flags::none));
  bind("RMSNormalization", layer_norm(Flags::rms_norm));
  limits = {.dtypes = "float32", .min_rank = 2, .max_rank = 5};
  bind("BatchNormalization", batch_norm, "training_mode=0");
  limits.min_rank = 3;  // It documents none without a spatial axis, and overruns its buffers there.
  bind("GroupNormalization", group_norm);
  bind("InstanceNormalization", group_norm);
}

}  // namespace
}  // namespace onednn_plugin

TENSORVET_PLUGIN(registry) {
  const dnnl_version_t& version = *dnnl_version();
  static const std::string versions = "oneDNN " + std::to_string(version.major) + "." +
                                      std::to_string(version.minor) + "." +
                                      std::to_string(version.patch);
  registry->versions = versions.c_str();
  onednn_plugin::bind_all(registry);
}
