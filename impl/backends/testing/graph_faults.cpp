// An optimiser's rewrites that lack a condition.

#include <algorithm>

#include "backends/testing/fault.hpp"

namespace tensorvet::faulty {
namespace {

using Fuse = void (*)(const Case&, Step& first, Step& second);

// Where the second takes the first's result, and nothing else sees that.
Alteration fusing(std::string_view first_op, std::string_view second_op, Fuse fuse) {
  return {.property = "graph_modes",
          .applies = [](const Case& graph) { return graph.property == "graph_modes"; },
          .rewrite =
              [=](Case& graph) {
                for (Step& first : graph.steps) {
                  const std::string& value = first.outputs.front();
                  const auto reads_it = [&](const Step& step) {
                    return std::ranges::count(step.inputs, value) > 0;
                  };
                  if (first.op != first_op || std::ranges::count(graph.observe, value) > 0 ||
                      std::ranges::count_if(graph.steps, reads_it) != 1)
                    continue;
                  Step& second = *std::ranges::find_if(graph.steps, reads_it);
                  if (second.op == second_op && second.inputs.front() == value)
                    fuse(graph, first, second);
                }
              }};
}

void skip(Step& step) { step = {"Identity", {}, {step.inputs.front()}, step.outputs}; }

// Null unless the step has this input, and the case gives it as a constant.
const Tensor* constant_of(const Case& graph, const Step& step, size_t position) {
  const Input* input =
      position < step.inputs.size() ? graph.find_input(step.inputs[position]) : nullptr;
  return input != nullptr && input->constant ? &input->tensor : nullptr;
}

void take_any_transpose_for_a_swap(const Case& /*graph*/, Step& transpose, Step& /*product*/) {
  const Attribute* perm = transpose.attributes.find("perm");
  if (perm != nullptr && *perm == Attribute(Dims{0, 1}))
    transpose.attributes.set("perm", Dims{1, 0});
}

// A pool's own padding never wins a maximum, where zeros can.
void fold_zeros_into_the_pool(const Case& graph, Step& pad, Step& /*pool*/) {
  const bool pads_zeros = pad.inputs.size() < 3 || pad.inputs[2].empty();
  if (pads_zeros && !pad.attributes.has("mode") && constant_of(graph, pad, 1) != nullptr)
    pad.attributes.set("mode", "edge");
}

void skip_the_first(const Case& /*graph*/, Step& first, Step& /*second*/) { skip(first); }

void cancel_equal_transposes(const Case& /*graph*/, Step& first, Step& second) {
  if (first.attributes != second.attributes) return;
  skip(first);
  skip(second);
}

void drop_relu_before_a_lower_bound(const Case& graph, Step& relu, Step& clip) {
  if (constant_of(graph, clip, 1) != nullptr) skip(relu);
}

// Relu(x * c) as Relu(x) * c, which is right where c is positive.
void move_a_scale_past_relu(const Case& graph, Step& product, Step& relu) {
  const Tensor* scale = constant_of(graph, product, 1);
  if (scale == nullptr || scale->size() != 1) return;
  relu.inputs.push_back(product.inputs.back());
  product.inputs.pop_back();
  std::swap(product.op, relu.op);
}

}  // namespace

std::vector<Fault> graph_faults() {
  return {
      {"identity_transpose_fused", fusing("Transpose", "MatMul", take_any_transpose_for_a_swap),
       "microsoft/onnxruntime#32228"},
      {"zero_pad_fused", fusing("Pad", "MaxPool", fold_zeros_into_the_pool),
       "microsoft/onnxruntime#24737"},
      {"cast_chain_removed", fusing("Cast", "Cast", skip_the_first), "microsoft/onnxruntime#11994"},
      {"transposes_cancelled", fusing("Transpose", "Transpose", cancel_equal_transposes)},
      {"relu_lost_in_clip", fusing("Relu", "Clip", drop_relu_before_a_lower_bound)},
      {"scale_moved_past_relu", fusing("Mul", "Relu", move_a_scale_past_relu)},
  };
}

}  // namespace tensorvet::faulty
