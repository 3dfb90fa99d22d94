#include "models/range_loss.hpp"

#include <cmath>

#include "case/expect.hpp"
#include "judge/compare.hpp"
#include "ops/core/registry.hpp"
#include "runner/cpu_device.hpp"

namespace tensorvet {
namespace {

// Empty if the reference cannot say.
Reals in_float32(Case node, DType narrow) {
  if (operator_named(node.steps.front().op).moves == Moves::converting)
    return node.inputs.front().tensor.reals();
  for (Input& input : node.inputs) {
    if (input.tensor.dtype() == narrow)
      input.tensor = Tensor::from_reals(DType::float32, input.dims(), input.tensor.reals());
  }
  try {
    return rounded(expect(node, [](const Step&, DType) { return Arithmetic{.values_only = true}; })
                       .front())
        .reals();
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

std::optional<std::string> overflow_in(const ModelRun& run, const Step& node) {
  const auto result = run.values.find(node.outputs.front());
  if (result == run.values.end() || operator_of(node) == nullptr) return std::nullopt;
  const DType dtype = result->second.tensor.dtype();
  if (size_of(dtype) > 2 || is_all_finite(result->second.tensor)) return std::nullopt;
  const Case alone = run.alone(node);
  const double largest = float_format(dtype).largest();
  bool has_a_mask = false;
  for (const Input& input : alone.inputs) {
    if (!is_all_finite(input.tensor)) return std::nullopt;
    has_a_mask = has_a_mask || std::ranges::any_of(input.tensor.reals(), [&](double x) {
                   return x == -largest || x <= kMaskLevel;
                 });
  }
  double farthest = 0;
  for (const double x : in_float32(alone, dtype)) {
    if (std::isfinite(x) && std::abs(x) > std::abs(farthest) && (x > 0 || !has_a_mask))
      farthest = x;
  }
  if (std::abs(farthest) <= largest) return std::nullopt;
  return formatted("reaches {:g}, past {}'s {:g}", farthest, name_of(dtype), largest);
}

std::optional<std::string> saturation_in(const ModelRun& run, const Step& node) {
  constexpr size_t kFewLevels = 16;
  if (node.op != "QuantizeLinear" || !run.values.contains(node.outputs.front()))
    return std::nullopt;
  const Tensor& quantized = run.values.at(node.outputs.front()).tensor;
  std::vector<Tensor> operands{quantized};
  for (const std::string& name : std::span(node.inputs).subspan(1)) {
    if (!name.empty()) operands.push_back(run.values.at(name).tensor);
  }
  if (quantized.size() == 0 || is_float(quantized.dtype()) ||
      !kFloats.contains(operands[1].dtype()))
    return std::nullopt;
  Attributes granularity;
  for (const std::string_view name : {"axis", "block_size"}) {
    if (node.attributes.has(name)) granularity.set(name, *node.attributes.find(name));
  }
  const Reals given = run.values.at(node.inputs.front()).tensor.reals();
  const Reals kept = compute_on_host("DequantizeLinear", operands, granularity).reals();
  const double step = std::ranges::max(operands[1].reals());
  double clipped = 0;
  // Clipping at zero stands for a Relu that the quantizer has folded in.
  for (size_t i = 0; i < given.size(); ++i)
    clipped += std::abs(given[i] - kept[i]) > step && kept[i] != 0 && given[i] > kMaskLevel ? 1 : 0;
  if (clipped > 0)
    return formatted("saturates {:.3g}% of its elements",
                     100 * clipped / static_cast<double>(given.size()));
  const Reals levels = quantized.reals();
  const size_t used = std::set(levels.begin(), levels.end()).size();
  if (used >= kFewLevels || row_of(quantized.dtype()).bits < 8 ||
      std::set(given.begin(), given.end()).size() < 4 * kFewLevels)
    return std::nullopt;
  return formatted("uses only {} of its {} levels", used,
                   truncate_bits(quantized.dtype(), UINT64_MAX) + 1);
}

}  // namespace tensorvet
