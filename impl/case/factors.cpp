#include "case/factors.hpp"

#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

constexpr double kLargestBlock = 32;  // Of the terms that are aligned together.

int width_of(DType dtype) { return is_float(dtype) ? size_of(dtype) : INT32_MAX; }

bool only_scales_or_moves(const Step& step) {
  const Operator* op = operator_of(step);
  return op != nullptr && !step.inputs.empty() &&
         (op->moves != Moves::nothing || step.op == "Mul" || step.op == "Div" ||
          step.op == "DequantizeLinear");
}

}  // namespace

ProductFactors::ProductFactors(const Case& the_case, const CaseTypes& types) {
  std::map<std::string, std::string> origins;  // The narrowest value that each is made from.
  const auto origin_of = [&](const std::string& name) {
    const auto found = origins.find(name);
    return found == origins.end() ? name : found->second;
  };
  const auto width = [&](const std::string& name) {
    return name.empty() ? INT32_MAX : width_of(types.of(origin_of(name)).dtype);
  };
  const auto is_a_product = [](const Step& step) {
    const Operator* op = operator_of(step);
    return op != nullptr && op->is_a_product();
  };
  if (std::ranges::none_of(the_case.steps, is_a_product)) return;
  for (const Step& step : the_case.steps) {
    if (only_scales_or_moves(step)) {
      // A scale has fewer elements than what it scales, and says nothing of its width.
      const std::string scaled = std::ranges::max(
          std::span(step.inputs).first(step.op == "Mul" ? 2 : 1), {}, [&](const std::string& name) {
            return std::pair(types.of(name).shape.element_count(), -width(name));
          });
      for (const std::string& name : step.outputs) {
        if (!name.empty() && width(scaled) <= width(name)) origins[name] = origin_of(scaled);
      }
    } else if (is_a_product(step) && is_float(types.data_dtype(step))) {
      const auto factors = std::span(step.inputs).first(2);
      const DType dtype = types.of(origin_of(std::ranges::max(factors, {}, width))).dtype;
      dtypes_[&step] = dtype;
      for (const std::string& name : factors) {
        if (width(name) == size_of(dtype) && size_of(dtype) < 4) sources_[origin_of(name)] = dtype;
      }
    }
  }
}

std::optional<DType> ProductFactors::dtype_in(const Step& step) const {
  const auto found = dtypes_.find(&step);
  return found == dtypes_.end() ? std::nullopt : std::optional(found->second);
}

void ProductFactors::blur_subnormals(const std::string& name, ReferenceTensor& value) const {
  const auto found = sources_.find(name);
  if (found == sources_.end()) return;
  const double least_normal = float_format(value.dtype).smallest_normal();
  const double blur = kLargestBlock * tensor_core_unit(found->second) * least_normal;
  for (Bounded& x : std::get<std::vector<Bounded>>(value.elements)) {
    if (x.value != 0 && std::abs(x.value) < least_normal) x.radius += blur;
  }
}

}  // namespace tensorvet
