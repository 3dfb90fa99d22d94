#include <algorithm>

#include "harness/judge.hpp"
#include "ops/draw.hpp"
#include "ops/draw_values.hpp"
#include "properties/draw_layout.hpp"
#include "properties/registry.hpp"
#include "properties/round_trip.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

using namespace std::string_view_literals;

constexpr std::array kArrayNames{"w"sv, ""sv, "arg:fc1_weight"sv, "größe \"π\"\n"sv, "a\0b"sv};

Case draw_tensor_case(Choices& choices, const Domain& domain) {
  Case the_case;
  Strings tensors;
  Strings names;
  const bool named = choices.chance("named", 50);
  const size_t count = 1 + choices.weighted("tensors", {10, 5, 2, 1});
  for (size_t i = 0; i < count; ++i) {
    const Choices::Scope scope(choices, i);
    Draw draw(choices, draw_dtype(choices, "dtype", domain.dtypes));
    Tensor tensor = draw.data(draw.shape()).tensor;
    if (choices.chance("view", 30)) tensor = draw_layout(choices, tensor, true);
    tensors.push_back(formatted("x{}", i));
    the_case.inputs.push_back({tensors.back(), tensor});
    if (named) names.emplace_back(choices.pick("name", kArrayNames));
  }

  Attributes common{{"format", "mxnet"}};
  if (named) common.set("names", names);
  const int64_t version = choices.pick("version", std::array{0, 3, 2});
  for (const ShapeMode writer : kShapeModes) {
    const std::string bytes = formatted("{}_bytes", name_of(writer));
    Step save{"Save", common, tensors, {bytes}};
    save.attributes.set("mode", std::string(name_of(writer)));
    save.attributes.set("version", version);
    add_observed_step(the_case, save);
    for (const ShapeMode reader : kShapeModes) {
      Step load{"Load", common, {bytes}};
      load.attributes.set("mode", std::string(name_of(reader)));
      for (const std::string& name : tensors) {
        load.outputs.push_back(formatted("{}_{}_as_{}", name, name_of(writer), name_of(reader)));
      }
      add_observed_step(the_case, load);
    }
  }
  return the_case;
}

bool asks_for_a_v2_scalar(const Trace& trace, const Step& save) {
  if (save.op != "Save") fail("expected Save or Load, not {}", save.op);
  return save.attributes.integer("version") == 2 &&
         std::ranges::any_of(
             save.inputs, [&](const std::string& name) { return trace.input(name).rank() == 0; });
}

std::optional<Failure> compare_loaded(const std::string& name, const Tensor& saved,
                                      const Value& loaded) {
  if (auto failure = compare_type(name, saved.dtype(), saved.dims(), loaded)) return failure;
  const auto& tensor = std::get<Tensor>(loaded);
  if (same_contents(saved, tensor)) return std::nullopt;
  const std::vector<uint64_t> before = saved.bits();
  const std::vector<uint64_t> after = tensor.bits();
  const auto at = std::ranges::mismatch(before, after).in1 - before.begin();
  return Failure{
      Kind::state,
      formatted("{}{} is {}, but was saved as {}", name, bracketed(unravel(at, saved.dims())),
                element_text(saved.dtype(), after[at]), element_text(saved.dtype(), before[at]))};
}

std::optional<Failure> check_tensor_step(const Trace& trace, const Step& step) {
  if (step.op != "Load") {
    if (asks_for_a_v2_scalar(trace, step)) {
      return expect_refusal(step, trace.output(step), "a V2 record cannot hold a scalar");
    }
    return trace.check_save(step, [&](const Step& other) { return other.inputs == step.inputs; });
  }
  const Step& save = trace.saver_of(step);
  if (asks_for_a_v2_scalar(trace, save)) return std::nullopt;
  for (size_t i = 0; i < save.inputs.size(); ++i) {
    const Value& loaded = trace.output(step, i);
    if (auto failure = compare_loaded(step.outputs[i], trace.input(save.inputs[i]), loaded)) {
      return failure;
    }
  }
  return std::nullopt;
}

}  // namespace

Property tensor_round_trip() {
  return {.name = "tensor_round_trip",
          .law = "tensors saved in either mode have the same bytes, and load bit for bit in either",
          .subject = Property::Subject::own_code,
          .draw = draw_tensor_case,
          .check = [](const Case& the_case, Backend& backend) {
            return check_each_step(the_case, backend, check_tensor_step);
          }};
}

}  // namespace tensorvet
