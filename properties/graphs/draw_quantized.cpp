#include "properties/graphs/draw_quantized.hpp"

#include <cmath>

#include "case/expect.hpp"
#include "ops/core/registry.hpp"
#include "properties/graphs/draw_graph.hpp"

namespace tensorvet {
namespace {

struct Quantization {
  DType dtype;
  double scale;
  int64_t zero_point = 0;
};

class GraphQuantizer {
 public:
  GraphQuantizer(Choices& choices, const Case& graph, DTypeSet dtypes)
      : choices_(choices), graph_(graph), result_{.variant = graph.variant} {
    const auto offered = [&](DType dtype) { return dtypes.contains(dtype) ? dtype : DType::uint8; };
    activations_ = offered(choices.pick(
        "activation dtype", std::array{DType::uint8, DType::int8, DType::uint8, DType::uint16}));
    weights_ = offered(choices.pick("weight dtype", std::array{DType::uint8, DType::int8}));
    biases_ = dtypes.contains(DType::int32) ? DType::int32 : weights_;
  }

  Case quantized() && {
    for (const Step& step : graph_.steps) {
      const Choices::Scope scope(choices_, kFirstScope + (&step - graph_.steps.data()));
      add(step);
    }
    for (const std::string& name : graph_.observe) result_.observe.push_back(renamed_.at(name));
    return std::move(result_);
  }

 private:
  static constexpr size_t kFirstScope = 100;  // Past those of the graph's own steps.

  void add(Step step) {
    const Operator& op = operator_named(step.op);
    Reals scales;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      std::string& name = step.inputs[i];
      if (name.empty()) continue;
      if (!renamed_.contains(name)) {
        const bool is_a_bias = i == 2 && op.is_a_product() && scales.size() == 2;
        add_input(*graph_.find_input(name), op.operand_at(i),
                  is_a_bias ? scales[0] * scales[1] : 0);
      }
      if (quantizations_.contains(name))
        scales.push_back(last_.emplace(quantizations_.at(name)).scale);
      name = renamed_.at(name);
    }
    run(step);
    for (const std::string& name : step.outputs) {
      if (!name.empty()) renamed_[name] = name;
      if (!name.empty() && can_be_quantized(values_.at(name)) &&
          !choices_.chance("left in floats", 15))
        add_activation(name);
    }
  }

  static bool can_be_quantized(const Tensor& x) {
    return x.dtype() == DType::float32 &&
           std::ranges::all_of(x.reals(), [](double it) { return std::abs(it) < 1e9; });
  }

  void add_input(const Input& input, const Operand& operand, double bias_scale) {
    const bool is_quantized = can_be_quantized(input.tensor) &&
                              operand.role == Operand::Role::data && !operand.decides_shape() &&
                              !operand.is_scalar;
    if (is_quantized && input.constant) return add_weight(input, bias_scale);
    result_.inputs.push_back(input);
    values_.emplace(input.name, input.tensor);
    renamed_[input.name] = input.name;
    if (is_quantized) add_activation(input.name);
  }

  // As a calibration finds it, or one that saw other data.
  Quantization calibrated(const Tensor& x, DType dtype, bool is_symmetric) {
    Reals values = x.reals();
    values.push_back(0);
    auto [low, high] = std::ranges::minmax(values);
    if (is_symmetric) low = -(high = std::max(high, -low));
    const auto lowest = static_cast<double>(lowest_integer(dtype));
    const double steps = static_cast<double>(highest_integer(dtype)) - lowest;
    const double slack = choices_.pick("calibration", std::array{1.0, 1.0, 0.6, 1.7});
    const double scale = kFloat32.round(std::max(high - low, 1e-3) / steps * slack);
    return {dtype, scale,
            is_symmetric && lowest < 0 ? 0 : std::llround(lowest + std::min(-low / scale, steps))};
  }

  void add_activation(const std::string& name) {
    const bool shares =
        choices_.chance("shared quantization", 25) && last_ && last_->dtype == activations_;
    const Quantization it = shares ? *last_ : calibrated(values_.at(name), activations_, false);
    add_parameters(name, it);
    run({"QuantizeLinear", {}, {name, name + "_scale", name + "_zero"}, {name + "_q"}});
    dequantize(name, it);
  }

  // A bias has the product of its factors' scales, or one of its own.
  void add_weight(const Input& weight, double bias_scale) {
    Quantization it = calibrated(weight.tensor, weights_, true);
    if (bias_scale > 1e-12 && biases_ == DType::int32)
      it = {biases_,
            choices_.chance("a scale of its own", 40) ? it.scale : kFloat32.round(bias_scale)};
    Dims steps;
    for (const double x : weight.tensor.reals()) {
      steps.push_back(std::llround(
          std::clamp(x / it.scale + static_cast<double>(it.zero_point),
                     std::max(static_cast<double>(lowest_integer(it.dtype)), -0x1p30),
                     std::min(static_cast<double>(highest_integer(it.dtype)), 0x1p30))));
    }
    add_constant(weight.name + "_q", Tensor::from_integers(it.dtype, weight.tensor.dims(), steps));
    add_parameters(weight.name, it);
    dequantize(weight.name, it);
  }

  void add_parameters(const std::string& name, const Quantization& it) {
    add_constant(name + "_scale", Tensor::from_reals(DType::float32, {}, Reals{it.scale}));
    add_constant(name + "_zero", Tensor::from_integers(it.dtype, {}, Dims{it.zero_point}));
  }

  void dequantize(const std::string& name, const Quantization& it) {
    const Strings operands{name + "_q", name + "_scale", name + "_zero"};
    run({"DequantizeLinear", {}, operands, {renamed_[name] = name + "_dq"}});
    quantizations_.emplace(name, it);
  }

  void add_constant(const std::string& name, const Tensor& tensor) {
    result_.inputs.push_back({.name = name, .tensor = tensor, .constant = true});
    values_.emplace(name, tensor);
  }

  void run(const Step& step) {
    Case alone{.steps = {step}, .observe = step.outputs};
    std::erase(alone.observe, "");
    for (const std::string& name : step.inputs) {
      if (!name.empty() && alone.find_input(name) == nullptr)
        alone.inputs.push_back({name, values_.at(name)});
    }
    const std::vector<ReferenceTensor> results = expect(alone);
    for (size_t i = 0; i < results.size(); ++i)
      values_.emplace(alone.observe[i], rounded(results[i]));
    result_.steps.push_back(step);
  }

  Choices& choices_;
  const Case& graph_;
  Case result_;
  DType activations_;
  DType weights_;
  DType biases_;
  std::map<std::string, Tensor> values_;
  std::map<std::string, std::string> renamed_;  // What readers of a value get.
  std::map<std::string, Quantization> quantizations_;
  std::optional<Quantization> last_;
};

}  // namespace

bool can_quantize(const Domain& domain) {
  return domain.dtypes_of("QuantizeLinear").contains(DType::float32) &&
         domain.dtypes_of("DequantizeLinear").contains(DType::uint8);
}

Case draw_quantized_graph(Choices& choices, const Domain& domain) {
  Domain floats = domain;
  for (Domain::Entry& entry : floats.operators)
    entry.dtypes = entry.dtypes & DTypeSet{DType::float32};
  std::erase_if(floats.operators, [](const Domain::Entry& entry) { return entry.dtypes.empty(); });
  const Case graph = draw_graph(choices, floats);
  return GraphQuantizer(choices, graph, domain.dtypes_of("DequantizeLinear")).quantized();
}

}  // namespace tensorvet
