#include "triage/conditions.hpp"

#include <algorithm>
#include <cmath>

#include "case/expect.hpp"
#include "ops/core/registry.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kLongAxis = 128;
constexpr std::string_view kNegativePosition = "a negative axis or index";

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
constexpr std::string_view kStrided = "a strided input";
constexpr std::string_view kOffset = "an input at an offset";
constexpr std::string_view kScalar = "a scalar";
constexpr std::string_view kAliased = "aliased inputs";
constexpr std::string_view kSeveralCalls = "several calls";
constexpr std::string_view kInPlace = "running in place";
constexpr std::array<std::pair<DType, std::string_view>, 2> kWeights{
    {{DType::int8, "int8 weights"}, {DType::int32, "an int32 bias"}}};

// A key that is not here is its own wording.
constexpr std::array<std::pair<std::string_view, std::string_view>, 1> kWordings{
    {{kAwkward, "a value that is fractional or above 80"}}};

constexpr double kLargestPlainValue = 80;  // Its exponential is a float32.

void add_plain(const Tensor& tensor, Conditions& plain) {
  for (const auto& [least, name] : kSizes) plain.add(name, tensor.size() >= least);
  for (const auto& [least, name] : kRanks) plain.add(name, tensor.rank() >= least);
  if (tensor.dtype() == DType::boolean) return;
  const Reals values = tensor.reals();
  plain.add(kNegative, std::ranges::any_of(values, [](double x) { return x < 0; }));
  plain.add(kZero, std::ranges::any_of(values, [](double x) { return x == 0; }));
  // One condition, since a fault of precision or range is shown by either.
  plain.add(kAwkward, std::ranges::any_of(values, [](double x) {
              return std::abs(x) > kLargestPlainValue || std::abs(x - std::trunc(x)) > 0;
            }));
}

void add_layout_edges(const Tensor& tensor, Conditions& edges) {
  const Dims plain = row_major_strides(tensor.dims());
  int64_t lowest = tensor.offset();
  for (int64_t axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t extent = tensor.dims()[axis];
    const int64_t stride = tensor.strides()[axis];
    edges.add(Conditions::kEmpty, extent == 0);
    edges.add(kLong, extent >= kLongAxis);
    edges.add(kStrided, stride != plain[axis]);
    if (stride < 0 && tensor.size() > 0) lowest += (extent - 1) * stride;
  }
  edges.add(kOffset, lowest > 0);
}

void add_value_edges(const Tensor& tensor, Conditions& edges) {
  if (!is_float(tensor.dtype())) return;
  const FloatFormat format = float_format(tensor.dtype());
  const Reals values = tensor.reals();
  edges.add(kNotFinite, std::ranges::any_of(values, [](double x) { return !std::isfinite(x); }));
  edges.add(kSubnormal, std::ranges::any_of(values, [&](double x) {
              return x != 0 && std::abs(x) < format.smallest_normal();
            }));
}

void add_attribute_edges(const Operator& op, const Step& step, Conditions& edges) {
  for (const AttributeSpec& spec : op.attributes) {
    const Attribute* given = step.attributes.find(spec.name);
    if (given == nullptr || *given == spec.fallback) continue;
    if (spec.is_position()) {
      edges.add(kNegativePosition, step.attributes.integer(spec.name) < 0);
    } else if (spec.is_open_ended()) {
      edges.add(formatted("{} off its default", spec.name));
    } else if (spec.fallback && spec.type != AttributeType::tensor) {
      edges.add(formatted("{}={}", spec.name, to_string(*given)));
    }
  }
}

void add_operator_edges(const Case& the_case, const Operator& op, const Step& step,
                        Conditions& edges) {
  add_attribute_edges(op, step, edges);
  const Tensor* first = nullptr;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const Input* input = the_case.find_input(step.inputs[i]);

    if (input == nullptr) continue;
    const Tensor& tensor = input->tensor;
    const Operand& operand = op.operand_at(i);

    if (first == nullptr) first = &tensor;
    edges.add("broadcasting",
              op.elementwise && !operand.is_scalar && tensor.dims() != first->dims());
    if (operand.holds_positions()) {
      edges.add(kNegativePosition,
                std::ranges::any_of(tensor.integers(), [](int64_t x) { return x < 0; }));
    }
  }
}

// An optimiser fuses such a product with its dequantizing, into a kernel for each dtype.
void add_weight_edges(const Case& graph, const Step& product, Conditions& edges) {
  for (const Step& maker : graph.steps) {
    if (maker.inputs.size() < 2 || std::ranges::count(product.inputs, maker.outputs.front()) == 0)
      continue;
    const Input* stored = graph.find_input(maker.inputs[0]);
    const Input* scale = graph.find_input(maker.inputs[1]);
    if (stored == nullptr || !stored->constant || scale == nullptr ||
        !is_float(scale->tensor.dtype()))
      continue;
    for (const auto& [dtype, key] : kWeights) edges.add(key, stored->tensor.dtype() == dtype);
  }
}

void add_special_paths(const Case& the_case, Conditions& edges) {
  const CaseTypes types(the_case, Knowledge::full);
  for (const Step& step : the_case.steps) {
    const Operator* op = operator_of(step);
    if (op == nullptr || op->special_paths == nullptr) continue;
    const InputTypes inputs = types.inputs_of(step);
    if (!std::ranges::all_of(inputs,
                             [](const auto& type) { return !type || type->shape.is_known(); }))
      continue;
    for (const std::string& path : op->special_paths({inputs, step.attributes})) edges.add(path);
  }
}

// Each of these picks other code to run.
void add_state_edges(const Step& step, Conditions& edges) {
  static const Attributes kUsual{{"format", "mxnet"}, {"rule", "sgd"}, {"variant", "mxnet"}};
  for (const auto& [name, usual] : kUsual) {
    const Attribute* given = step.attributes.find(name);
    if (given != nullptr && *given != usual) edges.add(formatted("{}={}", name, to_string(*given)));
  }
}

}  // namespace

Conditions Conditions::edges_of(const Case& the_case) {
  Conditions edges;
  // Nothing can be asked of arguments that break a rule.
  if (!the_case.refusal.empty()) return edges;
  edges.add("a giant tensor", the_case.is_giant);
  edges.add(kSeveralCalls, the_case.is_a_sequence && the_case.steps.size() > 1);
  edges.add(
      "a tensor that is passed again",
      std::ranges::any_of(the_case.inputs, [](const Input& it) { return !it.reuses.empty(); }));
  edges.add("new processes", !the_case.steps.empty() && is_state_step(the_case.steps.front().op) &&
                                 the_case.steps.front().attributes.has("new_processes"));
  for (const Step& step : the_case.steps) {
    const Operator* op = operator_of(step);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const Input* input = the_case.find_input(step.inputs[i]);
      if (input == nullptr) continue;
      // An empty list of axes is ordinary, and so is a scalar where nothing else will do.
      if (operand_in(step, i).role != Operand::Role::steering || input->tensor.size() > 0) {
        add_layout_edges(input->tensor, edges);
      }
      edges.add(kScalar,
                input->tensor.rank() == 0 && (op == nullptr || !op->operand_at(i).is_scalar));
      add_value_edges(input->tensor, edges);
    }
  }
  for (size_t i = 0; i < the_case.inputs.size(); ++i) {
    edges.add(kAliased, storage_owner(the_case, i) != i);
  }

  for (const Step& step : the_case.steps) {
    edges.add(kGradient, step.runs_backward());
    // A kernel's use of memory is the same in every case, and so is no edge.
    if (step.body) continue;
    edges.add(kInPlace, !step.in_place.empty());
    if (const Operator* op = operator_of(step)) {
      add_operator_edges(the_case, *op, step, edges);
      if (op->is_a_product()) add_weight_edges(the_case, step, edges);
    } else {
      add_state_edges(step, edges);
    }
  }
  add_special_paths(the_case, edges);
  return edges;
}

Conditions Conditions::plain_of(const Case& the_case) {
  Conditions plain;

  for_each_use(the_case, [&](const Input& input, const Operand& operand) {
    if (operand.role != Operand::Role::data && operand.role != Operand::Role::parameter) return;
    add_plain(input.tensor, plain);
    if (operand.arity == Operand::Arity::optional)
      plain.add(formatted("the input {}", operand.name));
  });
  return plain;
}

// The shrinker cannot trade two short axes for one longer one.
void Conditions::drop_accidents_of_size() {
  if (!has(kSizes.back().second)) return;
  for (const auto& [least, name] : kRanks) remove(name);
}

void Conditions::add_implied() {
  add("padding", has(R"(auto_pad="SAME_UPPER")") || has(R"(auto_pad="SAME_LOWER")"));
}

Conditions Conditions::without_values() const {
  Conditions rest = *this;
  for (const std::string_view name : {kNegative, kZero, kAwkward, kNotFinite, kSubnormal})
    rest.remove(name);
  return rest;
}

Conditions Conditions::of_weights() const {
  Conditions some;
  for (const auto& [dtype, key] : kWeights) some.add(key, has(key));
  return some;
}

void Conditions::drop_implied(const Conditions& edges) {
  for (const auto& ladder : {kSizes, kRanks}) {
    for (size_t i = 0; i + 1 < ladder.size(); ++i) {
      if (has(ladder[i + 1].second)) remove(ladder[i].second);
    }
  }
  if (edges.has(kLong)) remove(kSizes.back().second);
}

bool Conditions::has(std::string_view key) const { return std::ranges::binary_search(keys_, key); }

void Conditions::add(std::string_view key, bool present) {
  if (present && !has(key)) keys_.emplace(std::ranges::lower_bound(keys_, key), key);
}

bool Conditions::within(const Conditions& other) const {
  return std::ranges::includes(other.keys_, keys_);
}

bool Conditions::are_of_layout() const {
  constexpr std::array kOfLayout{kEmpty, kStrided, kOffset, kScalar, kAliased, kInPlace};
  return !keys_.empty() && std::ranges::all_of(keys_, [&](const std::string& key) {
    return std::ranges::count(kOfLayout, key) > 0;
  });
}

bool Conditions::has_only_a_scalar() const { return keys_.size() == 1 && keys_[0] == kScalar; }

Strings Conditions::wordings() const {
  Strings wordings = keys_;
  for (const auto& [key, wording] : kWordings) std::ranges::replace(wordings, key, wording);
  return wordings;
}

Conditions StoredAs<Conditions>::back(const Strings& keys) {
  Conditions conditions;
  for (const std::string& key : keys) conditions.add(key);
  return conditions;
}

}  // namespace tensorvet
