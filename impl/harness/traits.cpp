#include "harness/traits.hpp"

#include <algorithm>
#include <cmath>

#include "harness/expect.hpp"
#include "ops/registry.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kLongAxis = 128;
constexpr std::string_view kNegativePosition = "a negative axis or index";

// Integer attributes with many values that take one path.
constexpr std::array<std::string_view, 7> kOpenEnded{
    "block_size",        "group",     "output_dtype", "precision", "rotary_embedding_dim",
    "softmax_precision", "stash_type"};

constexpr std::string_view kLong = "a long axis";
constexpr std::array<std::pair<int64_t, std::string_view>, 3> kSizes{
    {{2, "several elements"}, {8, "8 elements or more"}, {kLongAxis, "128 elements or more"}}};
constexpr std::array<std::pair<int64_t, std::string_view>, 3> kRanks{
    {{2, "rank 2 or more"}, {3, "rank 3 or more"}, {5, "rank 5 or more"}}};

constexpr std::string_view kNegative = "a negative value";
constexpr std::string_view kZero = "a zero";
constexpr std::string_view kAwkward = "a large or fractional value";
constexpr std::string_view kNotFinite = "NaN or infinity";
constexpr std::string_view kSubnormal = "a subnormal";
constexpr double kLargestPlainValue = 80;  // Its exponential is a float32.

void add_details(const Tensor& tensor, Traits& details) {
  for (const auto& [least, name] : kSizes) details.add(name, tensor.size() >= least);
  for (const auto& [least, name] : kRanks) details.add(name, tensor.rank() >= least);
  if (tensor.dtype() == DType::boolean) return;
  for (const double value : tensor.reals()) {
    details.add(kNegative, value < 0);
    details.add(kZero, value == 0);
    // One detail, since a fault of precision or range is shown by either.
    details.add(kAwkward,
                std::abs(value) > kLargestPlainValue || std::abs(value - std::trunc(value)) > 0);
  }
}

void add_layout_traits(const Tensor& tensor, Traits& traits) {
  const Dims plain = row_major_strides(tensor.dims());
  int64_t lowest = tensor.offset();
  for (int64_t axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t extent = tensor.dims()[axis];
    const int64_t stride = tensor.strides()[axis];
    traits.add(Traits::kEmpty, extent == 0);
    traits.add(kLong, extent >= kLongAxis);
    traits.add("a strided input", stride != plain[axis]);
    if (stride < 0 && tensor.size() > 0) lowest += (extent - 1) * stride;
  }
  traits.add("an input at an offset", lowest > 0);
}

void add_value_traits(const Tensor& tensor, Traits& traits) {
  if (!is_float(tensor.dtype())) return;
  const FloatFormat format = float_format(tensor.dtype());
  for (const uint64_t bits : tensor.bits()) {
    const double value = format.decode(bits);
    traits.add(kNotFinite, !std::isfinite(value));
    traits.add(kSubnormal, value != 0 && std::abs(value) < format.smallest_normal());
  }
}

void add_attribute_traits(const Operator& op, const Step& step, Traits& traits) {
  for (const AttributeSpec& spec : op.attributes) {
    const Attribute* given = step.attributes.find(spec.name);
    if (given == nullptr || *given == spec.fallback) continue;
    if (spec.name == "axis" || spec.name == "start" || spec.name == "end") {
      traits.add(kNegativePosition, step.attributes.integer(spec.name) < 0);
    } else if (spec.type == AttributeType::real || std::ranges::count(kOpenEnded, spec.name) > 0) {
      traits.add(formatted("{} off its default", spec.name));
    } else if (spec.fallback && spec.type != AttributeType::tensor) {
      traits.add(formatted("{}={}", spec.name, to_string(*given)));
    }
  }
}

void add_operator_traits(const Case& the_case, const Operator& op, const Step& step,
                         Traits& traits) {
  add_attribute_traits(op, step, traits);
  const Tensor* first = nullptr;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const Input* input = the_case.find_input(step.inputs[i]);

    if (input == nullptr) continue;
    const Tensor& tensor = input->tensor;
    const Operand& operand = op.operand_at(i);

    if (first == nullptr) first = &tensor;
    traits.add("broadcasting",
               op.elementwise && !operand.is_scalar && tensor.dims() != first->dims());
    if (operand.name == "axes" || operand.role == Operand::Role::index) {
      traits.add(kNegativePosition,
                 std::ranges::any_of(tensor.integers(), [](int64_t x) { return x < 0; }));
    }
  }
}

void add_special_paths(const Case& the_case, Traits& traits) {
  const CaseTypes types(the_case, Knowledge::full);
  for (const Step& step : the_case.steps) {
    const Operator* op = find_operator(step.op);
    if (op == nullptr || op->special_paths == nullptr) continue;
    const InputTypes inputs = types.inputs_of(step);
    if (!std::ranges::all_of(inputs,
                             [](const auto& type) { return !type || type->shape.is_known(); }))
      continue;
    for (const std::string& path : op->special_paths({inputs, step.attributes})) traits.add(path);
  }
}

// Each of these picks other code to run.
void add_state_traits(const Step& step, Traits& traits) {
  static const Attributes kUsual{{"format", "mxnet"}, {"rule", "sgd"}, {"variant", "mxnet"}};
  for (const auto& [name, usual] : kUsual) {
    const Attribute* given = step.attributes.find(name);
    if (given != nullptr && *given != usual)
      traits.add(formatted("{}={}", name, to_string(*given)));
  }
}

}  // namespace

Traits Traits::of(const Case& the_case) {
  Traits traits;
  // Nothing can be asked of arguments that break a rule.
  if (!the_case.refusal.empty()) return traits;
  for (const Step& step : the_case.calls()) {
    const Operator* op = find_operator(step.op);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const Input* input = the_case.find_input(step.inputs[i]);
      if (input == nullptr) continue;
      // An empty list of axes is ordinary, and so is a scalar where nothing else will do.
      if (operand_in(step, i).role != Operand::Role::steering || input->tensor.size() > 0) {
        add_layout_traits(input->tensor, traits);
      }
      traits.add("a scalar",
                 input->tensor.rank() == 0 && (op == nullptr || !op->operand_at(i).is_scalar));
      add_value_traits(input->tensor, traits);
    }
  }
  for (size_t i = 0; i < the_case.inputs.size(); ++i) {
    traits.add("aliased inputs", storage_owner(the_case, i) != i);
  }
  if (the_case.fused) {
    // Its steps and its use of memory are the same in every case, so they are no edges.
    traits.add(kGradient, the_case.fused->call.runs_backward());
    return traits;
  }
  for (const Step& step : the_case.steps) {
    traits.add("running in place", !step.in_place.empty());
    traits.add(kGradient, step.runs_backward());
    if (const Operator* op = find_operator(step.op)) {
      add_operator_traits(the_case, *op, step, traits);
    } else {
      add_state_traits(step, traits);
    }
  }
  add_special_paths(the_case, traits);
  return traits;
}

Traits Traits::details_of(const Case& the_case) {
  Traits details;
  if (the_case.fused) {
    for (const std::string& name : the_case.fused->call.inputs)
      add_details(the_case.find_input(name)->tensor, details);
    return details;
  }
  for_each_use(the_case, [&](const Input& input, const Operand& operand) {
    if (operand.role != Operand::Role::data && operand.role != Operand::Role::parameter) return;
    add_details(input.tensor, details);
    if (operand.arity == Operand::Arity::optional)
      details.add(formatted("the input {}", operand.name));
  });
  return details;
}

// The shrinker cannot trade two short axes for one longer one.
void Traits::drop_accidents_of_size() {
  if (!has(kSizes.back().second)) return;
  for (const auto& [least, name] : kRanks) remove(name);
}

void Traits::add_implied() {
  add("padding", has(R"(auto_pad="SAME_UPPER")") || has(R"(auto_pad="SAME_LOWER")"));
}

Traits Traits::without_values() const {
  Traits rest = *this;
  for (const std::string_view name : {kNegative, kZero, kAwkward, kNotFinite, kSubnormal})
    rest.remove(name);
  return rest;
}

void Traits::drop_implied(const Traits& traits) {
  for (const auto& ladder : {kSizes, kRanks}) {
    for (size_t i = 0; i + 1 < ladder.size(); ++i) {
      if (has(ladder[i + 1].second)) remove(ladder[i].second);
    }
  }
  if (traits.has(kLong)) remove(kSizes.back().second);
}

bool Traits::has(std::string_view name) const { return std::ranges::binary_search(names_, name); }

void Traits::add(std::string_view name, bool present) {
  if (present && !has(name)) names_.emplace(std::ranges::lower_bound(names_, name), name);
}

bool Traits::within(const Traits& other) const {
  return std::ranges::includes(other.names_, names_);
}

}  // namespace tensorvet
