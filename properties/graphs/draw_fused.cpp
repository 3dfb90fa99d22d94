#include "properties/graphs/draw_fused.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <unordered_map>

#include "case/bodies.hpp"
#include "case/cost.hpp"
#include "case/expect.hpp"
#include "ops/core/registry.hpp"
#include "ops/draw/draw.hpp"
#include "ops/draw/mask.hpp"
#include "properties/graphs/draw_outline.hpp"
#include "properties/operators/draw_layout.hpp"
#include "search/ladder.hpp"

namespace tensorvet {
namespace {

// Most calls are kept to this much work, or the few large ones would take all of a run's time.
constexpr double kUsualWork = 30'000;

// Masks and layouts take several copies of the inputs.
constexpr int64_t kMostVariedElements = 1 << 22;

// A giant's larger inputs repeat so many elements. It is a prime, so that an index that is wrong by
// a power of two reads another value.
constexpr int64_t kPatternElements = 1021;

// Of all of a task's inputs: the largest tensor that is held, and its parameters.
constexpr int64_t kMostElementsWithoutPatterns = kMostElementsOfAHeldTensor * 5 / 4;

// Moves each element that has been seen, in its row or at all, on to the next that has not.
template <class Next>
void make_distinct(const Graph::Parameter& argument, const Tensor& type,
                   std::vector<uint64_t>& bits, Next next) {
  if (argument.distinct == Graph::Parameter::Distinct::no) return;
  const bool is_by_row =
      argument.distinct == Graph::Parameter::Distinct::in_rows && type.rank() > 0;
  std::unordered_map<uint64_t, uint64_t> onward;  // From one that is taken, past others that are.
  for (size_t i = 0; i < bits.size(); ++i) {
    if (is_by_row && i % type.dims().back() == 0) onward.clear();
    uint64_t free = bits[i];
    while (onward.contains(free)) free = onward[free];
    for (uint64_t passed = bits[i]; passed != free;) passed = std::exchange(onward[passed], free);
    onward[free] = next(free);
    bits[i] = free;
  }
}

// Each steps toward zero, and so stays as small as it was. Zeros and NaNs would tie, and go.
void make_values_distinct(const Graph::Parameter& argument, const Tensor& tensor) {
  if (argument.distinct == Graph::Parameter::Distinct::no || argument.below) return;
  const DType dtype = tensor.dtype();
  const uint64_t restart = is_float(dtype) ? float_format(dtype).encode(1) : highest_integer(dtype);
  std::vector<uint64_t> bits = tensor.bits();
  for (uint64_t& each : bits) {
    if (!(std::abs(real_value(dtype, each)) > 0)) each = is_float(dtype) ? restart : 1;
  }
  make_distinct(argument, tensor, bits, [&](uint64_t taken) {
    const bool counts_up = !is_float(dtype) && real_value(dtype, taken) < 0;
    const uint64_t next = truncate_bits(dtype, counts_up ? taken + 1 : taken - 1);
    return real_value(dtype, next) == 0 ? restart : next;
  });
  tensor.assign(bits);
}

// The scores and the additive masks: what reaches a softmax or the like, element by element. A
// factor of a product, such as a key, is neither.
std::set<std::string> maskable_values(const Graph& body) {
  std::set<std::string> names;
  for (const Step& step : std::views::reverse(body.steps)) {
    const Operator& op = operator_named(step.op);
    const bool keeps_a_mask = op.elementwise || op.only_moves();
    if (keeps_a_mask && names.contains(step.outputs.front()))
      names.insert(step.inputs.begin(), step.inputs.end());
    const auto own = std::ranges::find(op.operands, true, &Operand::is_mask);
    const size_t masked = own == op.operands.end() ? 0 : own - op.operands.begin();
    if (op.takes_masks && masked < step.inputs.size()) names.insert(step.inputs[masked]);
  }
  return names;
}

void draw_masks(Choices& choices, const FusedKernel& kernel, const Case& the_case) {
  const std::set<std::string> maskable = maskable_values(*the_case.steps.front().body);
  std::vector<size_t> candidates;
  for (size_t i = 0; i < kernel.spec.inputs.size(); ++i) {
    const Graph::Parameter& argument = kernel.spec.inputs[i];
    const Tensor& tensor = the_case.inputs[i].tensor;
    if (tensor.rank() == 0 || argument.distinct != Graph::Parameter::Distinct::no) continue;
    const Choices::Scope scope(choices, i);
    if (tensor.dtype() == DType::boolean && choices.chance("a pattern", 50))
      draw_mask_over(choices, tensor, tensor.rank() - 1);
    if (kFloats.contains(tensor.dtype()) && argument.values == Values::any &&
        !argument.is_positive && maskable.contains(argument.name))
      candidates.push_back(i);
  }
  if (candidates.empty() || !choices.chance("masked", 25)) return;
  const Tensor& tensor = the_case.inputs[choices.pick("masked input", candidates)].tensor;
  const int64_t back =
      choices.chance("along another axis", 15) ? choices.between("axis", 0, tensor.rank() - 1) : 0;
  draw_mask_over(choices, tensor, tensor.rank() - 1 - back);
}

void draw_argument(Draw& draw, const Graph::Parameter& argument, const Tensor& type,
                   const Attributes& extents) {
  if (argument.below) {
    const auto last =
        static_cast<uint64_t>(std::max<int64_t>(size_of(*argument.below, extents), 1) - 1);
    const Choices::Scope scope(draw.choices(), draw.inputs.size());
    const uint64_t highest = std::min(last, highest_integer(type.dtype()));
    std::vector<uint64_t> indices = draw.choices().many("index", type.size(), highest);
    make_distinct(argument, type, indices,
                  [&](uint64_t index) { return index == highest ? 0 : index + 1; });
    if (argument.ignored && draw.choices().chance("some are ignored", 60)) {
      const std::vector<uint64_t> lots = draw.choices().many("ignored", type.size(), 2);
      for (size_t i = 0; i < lots.size(); ++i) {
        if (lots[i] == 0) indices[i] = truncate_bits(type.dtype(), *argument.ignored);
      }
    }
    draw.inputs.emplace_back(DrawnInput{Tensor::from_bits(type.dtype(), type.dims(), indices)});
  } else if (argument.is_positive) {
    // The magnitude of an integer's lowest value is beyond its type.
    draw.positive(
        type.dtype(), type.dims(), false,
        is_float(type.dtype()) ? argument.values : std::max(argument.values, Values::moderate));
  } else {
    draw.tensor(type.dtype(), type.dims(), argument.values);
  }
}

void add_backward_pass(Draw& draw, const Limits& limits, Case& the_case, Step& call) {
  const CaseTypes types(the_case, Knowledge::full);
  GradientPaths paths = gradient_paths(the_case, call);
  for (size_t i = 0; i < call.inputs.size(); ++i)
    paths.inputs[i] = paths.inputs[i] && limits.gives_gradient(i);
  call.in_place.clear();
  the_case.observe.clear();
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    call.gradients.push_back(paths.inputs[i] ? "d_" + call.inputs[i] : "");
    if (paths.inputs[i]) the_case.observe.push_back(call.gradients.back());
  }
  if (the_case.observe.empty()) fail("the spec of {} has no gradient for any input", call.op);
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    call.heads.push_back(paths.outputs[i] ? "d_" + call.outputs[i] : "");
    if (!paths.outputs[i]) continue;
    const TensorType& type = types.of(call.outputs[i]);
    the_case.inputs.push_back(
        {call.heads.back(), draw.tensor(type.dtype, type.shape.extents()).tensor});
  }
}

// Of the forward pass, which a backward one may repeat.
using InPlace = decltype(Step::in_place);

void draw_layouts(Choices& choices, const FusedKernel& kernel, const InPlace& in_place,
                  Case& the_case) {
  for (size_t i = 0; i < the_case.inputs.size(); ++i) {
    Input& input = the_case.inputs[i];
    const auto is_over_it = [&](const auto& pair) { return pair.second == input.name; };
    const bool is_written = std::ranges::any_of(in_place, is_over_it);
    // A head gradient's questions are numbered after the constants, which have none.
    const Choices::Scope scope(choices, i < kernel.spec.inputs.size()
                                            ? i
                                            : i + the_case.steps.front().body->constants.size());
    const Limits& limits = kernel.support.limits;
    const bool is_distinct = i < kernel.spec.inputs.size() &&
                             kernel.spec.inputs[i].distinct != Graph::Parameter::Distinct::no;
    const Tensor view =
        draw_layout(choices, input.tensor, !is_written && !is_distinct, limits.layouts);
    if (!is_written || limits.can_write(view)) input.tensor = view;
  }
}

Case varied(Case the_case, Choices& choices, const FusedKernel& kernel, const InPlace& in_place) {
  if (!the_case.is_giant && !kernel.is_a_task()) {
    draw_masks(choices, kernel, the_case);
    if (choices.chance("other layouts", 30)) draw_layouts(choices, kernel, in_place, the_case);
  }
  the_case.variant = choices.upto("variant", 255);
  return the_case;
}

// As for an operator's gradient, whose equivalent formulas overflow at different places.
Values widest_for(const FusedKernel& kernel) {
  return kernel.is_backward ? Values::moderate : Values::any;
}

}  // namespace

Case filled_in(Case outline, Choices& choices, const FusedKernel& kernel, const DrawStyle& style) {
  Step& call = outline.steps.front();
  const Attributes extents = call.body->fixed_symbols();
  Draw draw(choices, dtypes_of(outline).members().front(), style);
  const bool is_held = kernel.is_a_task() && outline.is_giant &&
                       input_elements(outline) <= kMostElementsWithoutPatterns &&
                       choices.upto(kWithoutPatternsQuestion, 1) == 1;
  const std::vector<Input> examples =
      style.scale == Scale::outline ? std::vector<Input>() : kernel.examples(extents);
  for (size_t i = 0; i < kernel.spec.inputs.size(); ++i) {
    Tensor& tensor = outline.inputs[i].tensor;
    if (const auto example = std::ranges::find(examples, outline.inputs[i].name, &Input::name);
        example != examples.end()) {
      tensor = example->tensor;
      continue;
    }
    const bool is_distinct = kernel.spec.inputs[i].distinct != Graph::Parameter::Distinct::no;
    if (outline.is_giant && is_distinct && tensor.size() > kMostVariedElements)
      fail("{} has too many elements for them to be drawn distinct", outline.inputs[i].name);
    if (outline.is_giant && !is_held && !is_distinct && tensor.size() > kPatternElements) {
      outline.inputs[i].repeated_to = tensor.dims();
      tensor = blank_tensor(tensor.dtype(), {kPatternElements});
    }
    if (style.scale == Scale::outline) continue;
    draw_argument(draw, kernel.spec.inputs[i], tensor, extents);
    tensor = draw.inputs.back().value_or(DrawnInput{tensor}).tensor;
    make_values_distinct(kernel.spec.inputs[i], tensor);
  }
  if (kernel.is_backward) add_backward_pass(draw, kernel.support.limits, outline, call);
  return outline;
}

Case draw_fused(Choices& choices, const FusedKernel& kernel, DType dtype) {
  const double work = choices.chance("a large call", 10) ? kFusedWork : kUsualWork;
  Case outline = draw_outline(choices, kernel, dtype, work);
  const InPlace in_place = outline.steps.front().in_place;
  const Values values = std::array{Values::moderate, Values::small,
                                   Values::any}[choices.weighted("values", {3, 4, 3})];
  return varied(filled_in(std::move(outline), choices, kernel,
                          {.values = std::max(values, widest_for(kernel))}),
                choices, kernel, in_place);
}

Case draw_large_fused(Choices& choices, const FusedKernel& kernel, DType dtype, Scale scale) {
  Case outline = draw_large_outline(choices, kernel, dtype);
  const InPlace in_place = outline.steps.front().in_place;
  Case the_case = filled_in(std::move(outline), choices, kernel,
                            {.values = widest_for(kernel), .scale = scale});
  if (scale == Scale::large && input_elements(the_case) <= kMostVariedElements)
    return varied(std::move(the_case), choices, kernel, in_place);
  the_case.variant = choices.upto("variant", 255);
  return the_case;
}

}  // namespace tensorvet
