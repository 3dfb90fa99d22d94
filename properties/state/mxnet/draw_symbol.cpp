#include "properties/state/mxnet/draw_symbol.hpp"

#include <algorithm>
#include <array>

#include "ops/draw/values.hpp"
#include "properties/state/round_trip.hpp"
#include "runner/interpreter.hpp"

namespace tensorvet {
namespace {

constexpr size_t kMaxDrawnLayers = 8;
constexpr int64_t kMaxDrawnValueSize = 96;
constexpr int64_t kMaxDrawnValueRank = 4;

struct LayerRecipe {
  enum class Partners : uint8_t { none, alike, any };  // `any` lets inference make a variable.

  std::string_view op;
  std::string_view attributes;  // "key=value key=one|other"
  Partners partners = Partners::none;
  size_t count = 1;  // Of the partners.
  size_t outputs = 1;
};

using enum LayerRecipe::Partners;

// The properties that use these demand equal bits, and a GPU's scatter adds in any order. So
// windows and repeats are at most 2 long: no more than two terms of a gradient then meet.
constexpr std::array<LayerRecipe, 32> kLayerRecipes{{
    {"negative", ""},
    {"Activation", "act_type=relu|tanh|sigmoid|softrelu|softsign"},
    {"_mul_scalar", "scalar=2|-0.5|0"},
    {"_maximum_scalar", "scalar=1|2"},
    {"square", ""},
    {"_copy", ""},
    {"elemwise_add", "", any},
    {"elemwise_mul", "", any},
    {"elemwise_sub", "", any},
    {"broadcast_add", "", alike},
    {"add_n", "num_args=3", alike, 2},
    {"FullyConnected", "num_hidden=1|2|3 no_bias=False|True flatten=True|False"},
    {"FullyConnected", "num_hidden=2"},
    {"BatchNorm", "fix_gamma=False|True use_global_stats=False|False|True axis=1|-1"},
    {"BatchNorm", "output_mean_var=True", none, 1, 3},
    {"Dropout", "p=0.5|0.25|0"},
    {"LeakyReLU", "act_type=leaky|prelu|elu"},
    {"Convolution", "kernel=1|2 num_filter=1|2 pad=0|1 stride=1|2"},
    {"Pooling", "kernel=2 pool_type=max|avg|sum stride=1|2 pad=0|1 pooling_convention=valid|full"},
    {"Flatten", ""},
    {"Reshape", "shape=(0,-1)|(0,0,-1)|(-3,-2)|(0,-4,1,-1,-2)"},
    {"transpose", ""},
    {"Concat", "num_args=2 dim=1|0|-1", alike},
    {"SliceChannel", "num_outputs=2 axis=1|-1", none, 1, 2},
    {"slice_axis", "axis=1|-1 begin=0 end=1|None"},
    {"sum", "axis=1|-1|0 keepdims=True|False"},
    {"softmax", "axis=-1|1"},
    {"Cast", "dtype=float32|float64"},
    {"SoftmaxOutput",
     "preserve_shape=True normalization=null|batch|valid out_grad=False|False|True"},
    {"LinearRegressionOutput", "grad_scale=1|2"},
    {"MakeLoss", "normalization=null|valid"},
    {"BlockGrad", ""},
}};

std::string with_unknown_batch(Dims dims, ShapeMode mode) {
  std::ranges::replace(dims, 0, Shape::kUnknown);
  dims.front() = Shape::kUnknown;
  return shape_text(Shape(dims), mode);
}

}  // namespace

SymbolDraft::SymbolDraft(Choices& choices, const Domain& domain)
    : dtype(draw_dtype(choices, kDTypeQuestion, domain.dtypes & kFloats)),
      mode(choices.pick("shape mode", kShapeModes)),
      choices_(choices) {
  the_case.variant = choices.upto("variant", 255);
}

std::string SymbolDraft::unique(const std::string& stem) {
  const int count = ++stems_[stem];
  return count == 1 ? stem : formatted("{}{}", stem, count);
}

Strings SymbolDraft::add(const std::string& stem, std::string op, Attributes attributes,
                         Strings inputs, size_t outputs) {
  const std::string name = unique(stem);
  const Step step{
      std::move(op), std::move(attributes), std::move(inputs),
      outputs == 1 ? Strings{name} : numbered_names(name + "_", static_cast<int64_t>(outputs))};
  if (std::ranges::count(executor_steps(), step.op, &StateStep::name) == 0) symbols_.add(step);
  add_observed_step(the_case, step);
  return step.outputs;
}

std::string SymbolDraft::grouped(const std::string& stem, const Strings& heads) {
  return heads.size() == 1 ? heads.front() : add(stem, "Group", {}, heads)[0];
}

std::string SymbolDraft::add_array(const std::string& stem, DType its_dtype, const Dims& dims,
                                   StorageType storage) {
  const Choices::Scope scope(choices_, the_case.inputs.size());
  const int64_t first = 1 + std::ssize(the_case.inputs);
  Tensor tensor = Tensor::from_bits(
      its_dtype, dims,
      draw_values(choices_, its_dtype, element_count(dims), first, Values::moderate));
  if (stem.ends_with("_var")) tensor = compute_on_host("Abs", {tensor});
  std::string name = unique(stem + "_array");
  the_case.inputs.push_back({name, tensor});
  symbols_.hold(the_case.inputs.back());
  if (storage == StorageType::dense) return name;
  return add("sparse", "ToSparse", {{"storage", std::string(name_of(storage))}}, {name})[0];
}

// Inference says whether the layer suits its inputs.
bool SymbolDraft::try_layer(const std::string& op, Attributes attributes, const Strings& inputs,
                            size_t outputs) {
  attributes.set("op", op);
  const Step trial{"Apply", attributes, inputs,
                   numbered_names("trial", static_cast<int64_t>(outputs))};
  std::vector<Known> results;
  try {
    for (const Value& value : run_state_step(trial, symbols_.inputs_of(trial))) {
      const SymbolGraph part(StepCall{trial, std::span(&value, 1)}.object<Symbol>(0));

      const size_t head = part.heads.front();
      const Dims dims = known_dims(part, infer_shapes(part, {{"data", Shape(data_dims)}}))[head];
      if (dims.empty() || std::ssize(dims) > kMaxDrawnValueRank ||
          element_count(dims) > kMaxDrawnValueSize)
        return false;
      results.push_back({"", dims, settle_dtypes(part, {{"data", dtype}})[head]});
    }
  } catch (const Error&) {
    return false;
  }
  const Strings names = add("n", "Apply", std::move(attributes), inputs, outputs);
  for (Known& each : known_)
    each.is_read = each.is_read || std::ranges::count(inputs, each.name) > 0;
  for (size_t i = 0; i < outputs; ++i) known_.emplace_back(results[i]).name = names[i];
  return true;
}

// An earlier value of the same type, a node with no inputs, or nothing.
std::string SymbolDraft::draw_partner(const Known& x, bool is_required) {
  const size_t kind = choices_.weighted("partner", {6, 2, 1, 1});
  const std::string type(name_of(x.dtype));
  if (kind == 1 && !is_required) return "";
  if (kind == 2 && !is_required) {
    return add("ones", "Apply",
               {{"op", "_ones"},
                {"shape", with_unknown_batch(x.dims, mode)},
                {"dtype", type},
                {"shape_mode", std::string(name_of(mode))}},
               {})[0];
  }
  if (kind == 3 && x.dims.size() == 2 && element_count(x.dims) > 0) {
    return add("positions", "Apply",
               {{"op", "Custom"},
                {"op_type", "positional_encoding"},
                {"dtype", type},
                {"length", std::to_string(x.dims[0])},
                {"depth", std::to_string(x.dims[1])}},
               {})[0];
  }
  Strings alike_names;
  for (const Known& each : known_) {
    if (each.dims == x.dims && each.dtype == x.dtype) alike_names.push_back(each.name);
  }
  return choices_.pick("which partner", alike_names);
}

void SymbolDraft::draw_layer() {
  const LayerRecipe recipe = choices_.pick("layer", kLayerRecipes);
  const size_t back = std::min(choices_.weighted("input", {6, 2, 1, 1}), known_.size() - 1);
  const Known x = known_[known_.size() - 1 - back];
  Attributes attributes;
  for (const std::string_view setting : split(recipe.attributes, " ")) {
    const std::vector<std::string_view> parts = split(setting, "=");
    attributes.set(parts[0], std::string(choices_.pick("setting", split(parts[1], "|"))));
  }
  if (const size_t group = choices_.weighted("group", {2, 1, 1}); group > 0)
    attributes.set("__ctx_group__", group == 1 ? "a" : "b");
  Strings inputs{x.name};
  for (size_t i = 0; i < recipe.count && recipe.partners != none; ++i)
    inputs.push_back(draw_partner(x, recipe.partners == alike));
  std::erase(inputs, "");
  try_layer(std::string(recipe.op), attributes, inputs, recipe.outputs);
}

void SymbolDraft::draw_layers() {
  data_dims = {std::array<int64_t, 4>{1, 2, 3, 0}[choices_.weighted("batch", {2, 5, 4, 1})]};
  for (size_t axes = 1 + choices_.weighted("axes", {3, 2}); axes > 0; --axes)
    data_dims.push_back(choices_.between(kExtentQuestion, 1, 4));
  Attributes declared;
  if (choices_.chance("declared", 30))
    declared = {{"__shape__", with_unknown_batch(data_dims, mode)},
                {"shape_mode", std::string(name_of(mode))}};
  known_.push_back({add("data", "Variable", declared, {})[0], data_dims, dtype});
  for (size_t i = 0; i < kMaxDrawnLayers; ++i) {
    const Choices::Scope scope(choices_, i);
    if (choices_.chance("layer wanted", 50)) draw_layer();
  }
  Strings heads;
  for (const Known& each : known_) {
    if (!each.is_read || choices_.chance("also an output", 10)) heads.push_back(each.name);
  }
  symbol = grouped("net", heads);
}

std::string SymbolDraft::add_bind(Attributes attributes) {
  const SymbolGraph whole = graph();
  const std::vector<Shape> shapes = infer_shapes(whole, {{"data", Shape(data_dims)}});
  const std::vector<DType> dtypes = settle_dtypes(whole, {{"data", dtype}});
  Strings inputs{symbol};
  Strings inferred;
  for (const size_t id : whole.variables()) {
    const std::string name = whole.name_of(id);
    const Dims& dims = shapes[id].extents();
    inputs.push_back(add_array(name, dtypes[id], dims, draw_storage_type(choices_, dims, 8)));
    if (name != "data") inferred.push_back(name);
  }
  if (!inferred.empty() && choices_.chance("inferred", 50))
    attributes = attributes.over({{"simple", 1}, {"infer", inferred}});
  if (choices_.chance("gradients", 80)) {
    constexpr std::array kRequests{"write", "add", "null"};
    Strings requests(whole.arguments.size());
    for (std::string& request : requests)
      request = kRequests[choices_.weighted("request", {5, 2, 1})];
    attributes.set("grad_req", requests);
  }
  return add("executor", "Bind", std::move(attributes), inputs)[0];
}

const Executor* SymbolDraft::executor(const std::string& name) {
  if (!symbols_.has(name)) {
    try {
      symbols_.add(*std::ranges::find(the_case.steps, Strings{name}, &Step::outputs));
    } catch (const Error&) {
      return nullptr;
    }
  }
  return &symbols_.object<ExecutorInCase>(name).executor;
}

Strings SymbolDraft::with_heads(const std::string& executor_name) {
  Strings inputs{executor_name};
  const Executor* bound = executor(executor_name);
  if (bound == nullptr) return inputs;
  const SymbolGraph whole = graph();
  for (size_t i = 0; i < whole.heads.size(); ++i) {
    const DeviceArray& output = bound->outputs()[i];
    inputs.push_back(whole.producer(whole.heads[i]).layer().takes_head
                         ? add_array("head", output.dtype(), output.dims())
                         : "");
  }
  return inputs;
}

StorageType draw_storage_type(Choices& choices, const Dims& dims, uint32_t percent_sparse) {
  if (!choices.chance("sparse", percent_sparse) || dims.empty()) return StorageType::dense;
  return choices.chance("csr", 50) && dims.size() == 2 ? StorageType::csr : StorageType::row_sparse;
}

}  // namespace tensorvet
