#include "properties/round_trip.hpp"

#include <algorithm>

namespace tensorvet {
namespace {

Attributes without_mode(Attributes attributes) {
  attributes.set("mode", "");
  return attributes;
}

}  // namespace

const Value& Trace::output(const Step& step, size_t position) const {
  if (position >= step.outputs.size()) fail("{} has too few outputs", step.op);
  const auto found = std::ranges::find(case_.observe, step.outputs[position]);
  if (found == case_.observe.end()) {
    fail("{} must observe '{}'", case_.property, step.outputs[position]);
  }
  return values_[found - case_.observe.begin()];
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

std::optional<Failure> expect_refusal(const Step& step, const Value& value, std::string_view why) {
  if (std::holds_alternative<Refusal>(value)) return std::nullopt;
  return Failure{Kind::state,
                 formatted("{} in {} mode should be refused: {}", step.op, mode_name(step), why),
                 "not refused"};
}

Verdict check_each_step(
    const Case& the_case, Backend& backend,
    const std::function<std::optional<Failure>(const Trace&, const Step&)>& check_step) {
  if (the_case.steps.empty()) fail("{} needs a save and a load", the_case.property);
  return run_and_judge(backend, the_case, [&](const std::vector<Value>& values) {
    const Trace trace(the_case, values);
    for (const Step& step : the_case.steps) {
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
