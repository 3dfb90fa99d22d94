#include "properties/state/round_trip.hpp"

#include <algorithm>

#include "case/state_step.hpp"
#include "judge/judge.hpp"
#include "judge/picture.hpp"
#include "runner/interpreter.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

Attributes without_mode(Attributes attributes) {
  attributes.set("mode", "");
  return attributes;
}

std::optional<Failure> compare_tensors(const std::string& name, const Tensor& expected,
                                       const Value& actual, std::string_view but) {
  if (auto failure = compare_type(name, expected.dtype(), expected.dims(), actual))
    return std::move(*failure).about(name, to_reference(expected));
  const auto& tensor = std::get<Tensor>(actual);
  if (same_contents(expected, tensor)) return std::nullopt;
  const std::vector<uint64_t> right = expected.bits();
  const std::vector<uint64_t> wrong = tensor.bits();
  const auto at = std::ranges::mismatch(right, wrong).in1 - right.begin();
  return Failure{
      .kind = Kind::state,
      .summary = formatted("{}{} is {}, {} {}", name, bracketed(unravel(at, tensor.dims())),
                           element_text(tensor.dtype(), wrong[at]), but,
                           element_text(tensor.dtype(), right[at])),
      .picture = picture_of(name, expected, tensor)}
      .about(name, to_reference(expected));
}

std::optional<Failure> compare_sparse(const std::string& name, const SparseTensor& expected,
                                      const SparseTensor& actual, std::string_view but) {
  if (type_text(expected) != type_text(actual)) {
    return Failure{Kind::state,
                   formatted("{} is {}, {} {}", name, type_text(actual), but, type_text(expected)),
                   "sparse type"};
  }
  const size_t count = expected.index_arrays().size();
  for (size_t i = 0; i < count; ++i) {
    const std::string part = name + (i + 1 < count ? ".indptr" : ".indices");
    if (auto failure =
            compare_tensors(part, expected.index_arrays()[i], actual.index_arrays()[i], but)) {
      return failure;
    }
  }
  return compare_tensors(name + ".values", expected.values(), actual.values(), but);
}

}  // namespace

const Value& Trace::output(const Step& step, size_t position) const {
  if (position >= step.outputs.size()) fail("{} has too few outputs", step.op);
  return observed(step.outputs[position]);
}

const Value& Trace::observed(const std::string& name) const {
  const auto found = std::ranges::find(case_.observe, name);
  if (found == case_.observe.end()) fail("{} must observe '{}'", case_.property, name);
  return values_[found - case_.observe.begin()];
}

Value Trace::value(const std::string& name) const {
  const Input* found = case_.find_input(name);
  return found != nullptr ? found->tensor : observed(name);
}

std::vector<Value> Trace::inputs_of(const Step& step) const {
  std::vector<Value> inputs;
  inputs.reserve(step.inputs.size());
  for (const std::string& name : step.inputs) inputs.push_back(value(name));
  return inputs;
}

const Tensor& Trace::input(const std::string& name) const {
  const Input* found = case_.find_input(name);
  if (found == nullptr) fail("{} saves only inputs, and '{}' is none", case_.property, name);
  return found->tensor;
}

const Step& Trace::saver_of(const Step& load) const {
  const auto found = std::ranges::find(case_.steps, load.inputs, &Step::outputs);
  if (found == case_.steps.end()) fail("{} must read the one output of a save", load.op);
  return *found;
}

std::optional<Failure> Trace::check_save(
    const Step& save, const std::function<bool(const Step&)>& saves_the_same) const {
  const Value& value = output(save);
  if (const auto* refusal = std::get_if<Refusal>(&value)) {
    return Failure{
        Kind::error,
        formatted("{} in {} mode was refused: {}", save.op, mode_name(save), refusal->message),
        signature_of(refusal->message)};
  }
  const auto* bytes = std::get_if<Bytes>(&value);
  if (bytes == nullptr) return Failure{Kind::error, formatted("{} gave no bytes", save.op)};
  for (const Step* other = case_.steps.data(); other != &save; ++other) {
    if (other->op != save.op || without_mode(other->attributes) != without_mode(save.attributes) ||
        !saves_the_same(*other)) {
      continue;
    }
    const auto* earlier = std::get_if<Bytes>(&output(*other));
    if (earlier == nullptr || *earlier == *bytes) continue;
    return Failure{Kind::state,
                   formatted("the bytes saved in {} mode and in {} mode differ from byte {}",
                             mode_name(*other), mode_name(save),
                             std::ranges::mismatch(*earlier, *bytes).in1 - earlier->begin()),
                   "bytes depend on the mode"};
  }
  return std::nullopt;
}

std::string mode_name(const Step& step) { return step.attributes.get<std::string>("mode"); }

std::optional<Failure> compare_exactly(const std::string& name, const Value& expected,
                                       const Value& actual, std::string_view but) {
  if (const auto* tensor = std::get_if<Tensor>(&expected)) {
    return compare_tensors(name, *tensor, actual, but);
  }
  if (auto failure = expect_accepted(name, actual)) return failure;
  if (expected.index() != actual.index()) {
    return Failure{Kind::state, formatted("{} is the wrong kind of value", name), "kind of value"};
  }
  if (const auto* sparse = std::get_if<SparseTensor>(&expected)) {
    return compare_sparse(name, *sparse, std::get<SparseTensor>(actual), but);
  }
  const auto* right = std::get_if<Bytes>(&expected);
  const auto* wrong = std::get_if<Bytes>(&actual);
  if (right == nullptr || *right == *wrong) return std::nullopt;
  const auto at = std::ranges::mismatch(*right, *wrong).in1 - right->begin();
  const auto excerpt = [&](const Bytes& bytes) { return printable(text_of(bytes).substr(at, 12)); };
  return Failure{Kind::state,
                 formatted("{} has '{}' from byte {}, {} '{}'", name, excerpt(*wrong), at, but,
                           excerpt(*right)),
                 "bytes"};
}

void require_valid(const Trace& trace, const Step& step) {
  at_place(step.op, [&] { run_state_step(step, trace.inputs_of(step)); });
}

std::optional<Failure> expect_success(const Trace& trace, const Step& step) {
  return expect_accepted(step.op, trace.output(step));
}

std::optional<Failure> expect_accepted(const std::string& name, const Value& value) {
  const auto* refusal = std::get_if<Refusal>(&value);
  if (refusal == nullptr) return std::nullopt;
  return Failure{Kind::error, formatted("{} was refused: {}", name, refusal->message),
                 signature_of(refusal->message)};
}

std::optional<Failure> expect_refusal(const Step& step, const Value& value, std::string_view why) {
  if (std::holds_alternative<Refusal>(value)) return std::nullopt;
  const std::string mode =
      step.attributes.has("mode") ? formatted(" in {} mode", mode_name(step)) : "";
  return Failure{Kind::state, formatted("{}{} should be refused: {}", step.op, mode, why),
                 "not refused"};
}

Verdict check_each_step(
    const Case& the_case, Backend& backend,
    const std::function<std::optional<Failure>(const Trace&, const Step&)>& check_step) {
  if (the_case.steps.empty()) fail("the case has no step, and {} needs some", the_case.property);
  return run_and_judge(backend, the_case, [&](const std::vector<Value>& values) {
    const Trace trace(the_case, values);
    for (const Step& step : the_case.steps) {
      if (step.outputs.empty()) fail("{} has no output", step.op);
      if (auto failure = check_step(trace, step)) return Verdict{.failure = std::move(failure)};
    }
    return Verdict{};
  });
}

void add_observed_step(Case& the_case, Step step) {
  the_case.observe.insert(the_case.observe.end(), step.outputs.begin(), step.outputs.end());
  the_case.steps.push_back(std::move(step));
}

}  // namespace tensorvet
