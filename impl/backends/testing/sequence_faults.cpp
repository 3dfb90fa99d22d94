#include <cmath>

#include "backends/testing/fault.hpp"
#include "backends/testing/formulas.hpp"

namespace tensorvet::faulty {
namespace {

// What a kernel has kept of the case's first call.
struct FirstCall {
  std::vector<std::optional<Tensor>> inputs;
  std::vector<Tensor> copies;  // Of the inputs, as they were then.
  Attributes attributes;
  Tensor output;
};

thread_local std::optional<FirstCall> first_call;

Alteration on_later_calls(std::string_view op, void (*run)(const OperatorCall&, const FirstCall&)) {
  Alteration alteration = in_kernel(op, [run](const OperatorCall& call) {
    if (first_call) return run(call, *first_call);
    run_rightly(call);
    first_call = {{call.inputs.begin(), call.inputs.end()}, {}, call.attributes, call.output()};
    for (const std::optional<Tensor>& input : call.inputs)
      first_call->copies.push_back(input.value_or(Tensor()).copy());
  });
  alteration.applies = [applies = alteration.applies](const Case& the_case) {
    first_call.reset();
    return the_case.is_a_sequence && applies(the_case);
  };
  return alteration;
}

bool has_its_types(const OperatorCall& call, const FirstCall& first) {
  return std::ranges::equal(call.inputs, first.copies, [](const auto& a, const Tensor& b) {
    return a && type_text(*a) == type_text(b);
  });
}

void use_the_packed_weights(const OperatorCall& call, const FirstCall& first) {
  const bool is_packed = call.input(1).storage() == first.inputs[1].value_or(Tensor()).storage();
  run_with(call, 1, is_packed ? first.copies[1] : call.input(1));
}

void read_the_recorded_input(const OperatorCall& call, const FirstCall& first) {
  run_with(call, 0,
           has_its_types(call, first) ? first.inputs[0].value_or(Tensor()) : call.input(0));
}

void write_the_recorded_output_too(const OperatorCall& call, const FirstCall& first) {
  run_rightly(call);
  if (has_its_types(call, first)) first.output.assign(call.output());
}

void keep_the_first_axis(const OperatorCall& call, const FirstCall& first) {
  const int64_t axis = first.attributes.integer("axis");
  run_with(call, std::abs(axis) < call.input(0).rank() ? first.attributes : call.attributes);
}

void remember_by_one_operand(const OperatorCall& call, const FirstCall& first) {
  const bool is_a_hit = has_its_types(call, first) && same_contents(call.input(0), first.copies[0]);
  is_a_hit ? call.output().assign(first.output) : run_rightly(call);
}

// Within its bound, so that only the promise is broken.
Alteration off_by_an_ulp(std::string_view op, Invariance promise,
                         bool (*when)(const OperatorCall&)) {
  Alteration alteration = in_kernel(op, [when](const OperatorCall& call) {
    run_rightly(call);
    if (call.data_dtype() != DType::float32 || !when(call)) return;
    Reals values = call.output().reals();
    for (double& x : values) {
      if (std::isnormal(static_cast<float>(x))) x = std::nextafter(static_cast<float>(x), 0.0F);
    }
    write_output(call, values);
  });
  alteration.same_bits = {promise};
  return alteration;
}

bool is_of_one_row(const OperatorCall& call) {
  return call.input(0).rank() > 1 && call.input(0).dims().front() == 1;
}

bool is_strided(const OperatorCall& call) { return !call.input(0).is_contiguous(); }

bool is_every_other_call(const OperatorCall& /*call*/) {
  thread_local bool is_odd = false;
  return is_odd = !is_odd;
}

}  // namespace

std::vector<Fault> sequence_faults() {
  using enum Invariance;
  return {
      {"stale_packed_weights", on_later_calls("MatMul", use_the_packed_weights)},
      {"recorded_input", on_later_calls("Exp", read_the_recorded_input)},
      {"recorded_output", on_later_calls("Neg", write_the_recorded_output_too)},
      {"first_axis_kept", on_later_calls("Softmax", keep_the_first_axis)},
      {"cached_by_one_operand", on_later_calls("Add", remember_by_one_operand)},
      {"own_kernel_for_one_row", off_by_an_ulp("Softmax", rows, is_of_one_row)},
      {"own_kernel_for_strides", off_by_an_ulp("Tanh", layouts, is_strided)},
      {"bits_differ_by_run", off_by_an_ulp("Sigmoid", runs, is_every_other_call)},
  };
}

}  // namespace tensorvet::faulty
