#include "case/fused_kernel.hpp"

#include <algorithm>

#include "ir/spec_parser.hpp"
#include "ops/core/instance.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

// A task's own shape is often far too large to draw and send whole.
constexpr int64_t kMostElementsOfATasksTensor = 1 << 22;

// The ignore_index of the loss that these are the labels of, and nothing else.
std::optional<int64_t> ignored_by_its_reader(const std::string& name, const Graph& body) {
  const auto reads_it = [&](const Step& step) { return std::ranges::count(step.inputs, name) > 0; };
  if (std::ranges::count_if(body.steps, reads_it) != 1) return std::nullopt;
  const Step& reader = *std::ranges::find_if(body.steps, reads_it);
  if (reader.attributes.has("ignore_index")) return reader.attributes.integer("ignore_index");
  const Moves moves = operator_named(reader.op).moves;
  const bool passes_it_on = moves == Moves::converting || moves == Moves::relabelling;
  return passes_it_on ? ignored_by_its_reader(reader.outputs.front(), body) : std::nullopt;
}

Tensor blank_for(const Graph::Parameter& input, DType dtype_of_call, const Attributes& symbols) {
  const Dims dims = shape_of(input, symbols);
  const DType dtype = input.dtype.value_or(dtype_of_call);
  if (input.below && is_float(dtype))
    fail("{} is below something, so it needs an integer dtype", input.name);
  if (input.ignored) require_fits(*input.ignored, dtype);
  if (input.distinct != Graph::Parameter::Distinct::no && dtype == DType::boolean)
    fail("{} is bool, and so cannot be distinct", input.name);
  if (input.below && size_of(*input.below, symbols) == 0 && element_count(dims) > 0)
    fail("no index in {} can be below 0", input.name);
  return blank_tensor(dtype, dims);
}

FusedKernel::Outline call_of(const OperatorSupport& kernel, const Graph& declared,
                             const Graph& spec, DType dtype, const Attributes& symbols) {
  Case the_case{.observe = spec.outputs};
  Step call{.op = kernel.op, .outputs = spec.outputs, .in_place = spec.in_place};
  std::vector<TensorType> types;
  for (const Graph::Parameter& input : spec.inputs) {
    const Tensor blank = blank_for(input, dtype, symbols);
    types.push_back({blank.dtype(), Shape(blank.dims())});
    the_case.inputs.push_back({input.name, blank});
    call.inputs.push_back(input.name);
  }
  Instance body = instantiate(spec, dtype, types, symbols);
  for (const auto& [output, input] : spec.in_place) {
    const TensorType& room = body.types.at(input);
    if (room.dtype != body.types.at(output).dtype || room.shape != body.types.at(output).shape)
      fail("{} cannot be written over {}", body.typed(output), body.typed(input));
  }

  const int64_t most = kernel.source == OperatorSupport::Source::task_shape
                           ? kMostElementsOfATasksTensor
                           : kMostElementsOfAHeldTensor;
  const auto is_vast = [&](const std::string& name) {
    return body.types.at(name).shape.element_count() > most;
  };
  double elements = 0;
  for (const auto& [name, type] : body.types)
    elements += static_cast<double>(type.shape.element_count().value_or(0));
  const bool is_a_vast_task = kernel.is_of_a_task() && elements > kMaxElementsInACase;
  the_case.is_giant =
      kernel.takes_giants && (is_a_vast_task || std::ranges::any_of(call.inputs, is_vast) ||
                              std::ranges::any_of(call.outputs, is_vast));

  const auto fix = [&](const std::string& name) {
    body.graph.symbols.push_back({name, {*symbols.find(name)}});
  };
  if (std::ranges::any_of(declared.inputs, &Graph::Parameter::has_leading_axes))
    fix(std::string(Graph::kLeadingAxes));
  for (const Graph::Symbol& symbol : declared.symbols)
    symbol.is_extent ? fix(symbol.name)
                     : call.attributes.set(symbol.name, *symbols.find(symbol.name));
  call.body = {std::make_shared<const Graph>(std::move(body.graph))};
  the_case.steps = {std::move(call)};
  return {std::move(the_case), body.work};
}

}  // namespace

FusedKernel::FusedKernel(OperatorSupport its_support, bool runs_backward, Tracer tracer)
    : support(std::move(its_support)), is_backward(runs_backward) {
  if (support.source != OperatorSupport::Source::spec)
    traced_ = std::make_shared<TracedGraphs>(std::move(tracer));
  require_kernel_name(support.op);
  at_place("the spec of " + support.op, [&] {
    spec = traced_ ? parse_declarations(support.spec) : parse_spec(support.spec);
    for (Graph::Symbol& symbol : spec.symbols) symbol.is_extent = symbol.is_extent || is_a_task();
    if (std::ranges::all_of(spec.inputs, [](const auto& it) { return it.dtype.has_value(); }))
      fail("some input must have no dtype of its own, and so take the binding's");
    const auto has_leading_axes = &Graph::Parameter::has_leading_axes;
    if (std::ranges::any_of(spec.open_results, has_leading_axes) &&
        std::ranges::none_of(spec.inputs, has_leading_axes))
      fail("an output has leading axes, and no input has");
  });

  // Extents of 1 would broadcast, and equal ones agree, whatever their names.
  Attributes unlike{{std::string(Graph::kLeadingAxes), Dims{2}}};
  int64_t position = 1;
  for (const Graph::Symbol& symbol : spec.symbols)
    unlike.set(symbol.name, symbol.option(symbol.is_extent ? ++position : 0));
  Attributes least = unlike;
  for (const Graph::Symbol& symbol : spec.symbols) least.set(symbol.name, symbol.option(0));
  for (const DType dtype : support.dtypes.members()) {
    at_place("the smallest call of " + support.op, [&] {
      ElementBudget budget(support.takes_giants ? kMaxStride : kMaxElementsInACase);
      for (const Graph::Parameter& input : spec.inputs)
        budget.spend(input.name, shape_of(input, least));
    });
    const Subgraph tried = outline(dtype, is_a_task() ? least : unlike).the_case.steps.front().body;
    for (Graph::Parameter& input : spec.inputs) {
      if (input.below && !input.ignored) input.ignored = ignored_by_its_reader(input.name, *tried);
    }
  }
}

const Graph::Parameter* FusedKernel::crowded_input(const Case& outline) const {
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    const Graph::Parameter& argument = spec.inputs[i];
    const Tensor& tensor = outline.inputs[i].tensor;
    if (argument.distinct == Graph::Parameter::Distinct::no || tensor.size() == 0) continue;
    // Those of one sign, and for a float those up to 1.
    uint64_t values = is_float(tensor.dtype()) ? float_format(tensor.dtype()).encode(1)
                                               : highest_integer(tensor.dtype());
    if (argument.below)
      values = std::min<uint64_t>(
          values, size_of(*argument.below, outline.steps.front().body->fixed_symbols()));
    const bool is_by_row =
        argument.distinct == Graph::Parameter::Distinct::in_rows && tensor.rank() > 0;
    if (std::cmp_greater(is_by_row ? tensor.dims().back() : tensor.size(), values))
      return &argument;
  }
  return nullptr;
}

FusedKernel::Outline FusedKernel::outline(DType dtype, const Attributes& symbols) const {
  const std::string values = joined(spec.symbols, ", ", [&](const Graph::Symbol& symbol) {
    return formatted("{}={}", symbol.name, to_string(*symbols.find(symbol.name)));
  });
  return at_place(formatted("the {} of {}{}{}", traced_ ? "reference" : "spec", support.op,
                            values.empty() ? "" : ", with ", values),
                  [&] {
                    if (!traced_) return call_of(support, spec, spec, dtype, symbols);
                    TraceRequest request = request_for(symbols);
                    for (const Graph::Parameter& input : spec.inputs)
                      request.inputs.push_back(
                          {input.dtype.value_or(dtype), blank_for(input, dtype, symbols).dims()});
                    return call_of(support, spec, *traced_->graph_for(request), dtype, symbols);
                  });
}

std::vector<Input> FusedKernel::examples(const Attributes& symbols) const {
  return is_a_task() ? traced_->examples_for(request_for(symbols)) : std::vector<Input>();
}

TraceRequest FusedKernel::request_for(const Attributes& symbols) const {
  return {support.op, is_backward, symbols};
}

}  // namespace tensorvet
