#include "harness/traits.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/registry.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kLongAxis = 128;

void add_layout_traits(const Tensor& tensor, Traits& traits) {
  const Dims plain = row_major_strides(tensor.dims());
  int64_t lowest = tensor.offset();
  for (int64_t axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t extent = tensor.dims()[axis];
    const int64_t stride = tensor.strides()[axis];
    traits.add(Trait::empty, extent == 0);
    traits.add(Trait::long_axis, extent >= kLongAxis);
    traits.add(Trait::strided, stride != plain[axis]);
    if (stride < 0 && tensor.size() > 0) lowest += (extent - 1) * stride;
  }
  traits.add(Trait::offset, lowest > 0);
}

void add_value_traits(const Tensor& tensor, Traits& traits) {
  if (!is_float(tensor.dtype())) return;
  const FloatFormat format = float_format(tensor.dtype());
  for (const uint64_t bits : tensor.bits()) {
    const double value = format.decode(bits);
    traits.add(Trait::non_finite, !std::isfinite(value));
    traits.add(Trait::subnormal, value != 0 && std::abs(value) < format.smallest_normal());
  }
}

void add_step_traits(const Case& the_case, const Step& step, Traits& traits) {
  traits.add(Trait::in_place, !step.in_place.empty());
  const Operator* op = find_operator(step.op);
  if (op == nullptr) return;
  // An axis that is -1 by default is the ordinary one.
  const auto spec = std::ranges::find(op->attributes, "axis", &AttributeSpec::name);
  if (const Attribute* axis = step.attributes.find("axis"); spec != op->attributes.end()) {
    const auto* given = std::get_if<int64_t>(axis);
    traits.add(Trait::negative_position, given != nullptr && *given < 0 && *axis != spec->fallback);
  }
  const Input* first = nullptr;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const Input* input = the_case.find_input(step.inputs[i]);
    if (input == nullptr) continue;
    if (first == nullptr) first = input;
    traits.add(Trait::broadcast, op->elementwise && input->tensor.dims() != first->tensor.dims());
    const Operand& operand = op->operand_at(i);
    if (operand.name == "axes" || operand.role == Operand::Role::index) {
      traits.add(Trait::negative_position,
                 std::ranges::any_of(input->tensor.integers(), [](int64_t x) { return x < 0; }));
    }
  }
}

}  // namespace

Traits Traits::of(const Case& the_case) {
  Traits traits;
  for_each_use(the_case, [&](const Input& input, Operand::Role role) {
    // An empty list of axes is ordinary.
    if (role != Operand::Role::steering || input.tensor.size() > 0) {
      add_layout_traits(input.tensor, traits);
    }
    add_value_traits(input.tensor, traits);
  });
  for (size_t i = 0; i < the_case.inputs.size(); ++i) {
    traits.add(Trait::aliased, storage_owner(the_case, i) != i);
  }
  for (const Step& step : the_case.steps) add_step_traits(the_case, step, traits);
  return traits;
}

Strings Traits::names() const {
  constexpr std::array kNames{"an empty input",           "a long axis",           "broadcasting",
                              "a negative axis or index", "NaN or infinity",       "a subnormal",
                              "a strided input",          "an input at an offset", "aliased inputs",
                              "running in place"};
  Strings names;
  for (size_t i = 0; i < bits_.size(); ++i) {
    if (bits_[i]) names.emplace_back(kNames.at(i));
  }
  return names;
}

}  // namespace tensorvet
