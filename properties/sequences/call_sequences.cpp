#include <algorithm>

#include "case/sequence.hpp"
#include "properties/registry.hpp"
#include "properties/sequences/calls.hpp"

namespace tensorvet {
namespace {

// Of a later call, beside the first.
enum class Likeness : uint8_t {
  new_values,
  new_values_in_its_tensors,
  same_values,
  same_values_in_its_tensors,
  unlike
};

// Reversed and halved, so that they keep their range, their signs and whatever tells them apart.
Tensor with_other_values(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) {
    std::vector<uint64_t> bits = tensor.bits();
    std::ranges::reverse(bits);
    return Tensor::from_bits(tensor.dtype(), tensor.dims(), bits);
  }
  Reals values = tensor.reals();
  std::ranges::reverse(values);
  const double least = 2 * float_format(tensor.dtype()).smallest_normal();
  if (std::ranges::none_of(values, [&](double x) { return x != 0 && std::abs(x) < least; })) {
    for (double& x : values) x /= 2;
  }
  return Tensor::from_reals(tensor.dtype(), tensor.dims(), values);
}

// A cache may be keyed on one operand and depend on another, so one may change alone.
Case with_new_values(Choices& choices, const DrawnCall& first) {
  Case call = first.the_case;
  const bool is_one = choices.chance("one input changes", 40);
  const size_t chosen = choices.upto("which input", call.inputs.size() - 1);
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (first.may_change[i] && (!is_one || i == chosen))
      call.inputs[i].tensor = with_other_values(call.inputs[i].tensor);
  }
  return call;
}

Case draw_later_call(Choices& choices, const DrawnCall& first, const Domain& domain) {
  using enum Likeness;
  const auto likeness = static_cast<Likeness>(choices.weighted("likeness", {3, 4, 1, 1, 3}));
  if (likeness == unlike) return draw_call(choices, domain).the_case;
  const bool has_new_values = likeness <= new_values_in_its_tensors && !first.may_change.empty();
  Case call = has_new_values ? with_new_values(choices, first) : first.the_case;
  if (likeness == new_values_in_its_tensors || likeness == same_values_in_its_tensors) {
    for (Input& input : call.inputs) input.reuses = input.name;
  }
  return call;
}

Case draw_sequence(Choices& choices, const Domain& domain) {
  Domain own = domain;
  if (!domain.kernel) own.operators = {choices.pick("called operator", domain.operators)};
  const DrawnCall first = draw_call(choices, own);
  if (domain.scale == Scale::outline) return first.the_case;
  std::vector<Case> calls{first.the_case};
  const size_t later = 1 + choices.weighted("later calls", {5, 4, 1});
  for (size_t i = 0; i < later; ++i) {
    const Choices::Scope scope(choices, first.the_case.inputs.size() + i);
    calls.push_back(draw_later_call(choices, first, own));
  }
  return sequence_of(calls);
}

}  // namespace

Property call_sequences() {
  return {.name = "call_sequences",
          .claim = "a call does not depend on earlier calls, and leaves their results alone",
          .subject = Subject::calls,
          .draw = draw_sequence,
          .check = [](const Case& the_case, Backend& backend) {
            return judge_calls(the_case, backend);
          }};
}

}  // namespace tensorvet
