#include "harness/state_steps.hpp"

#include <algorithm>
#include <array>

#include "formats/mxnet_arrays.hpp"
#include "formats/shape_record.hpp"

namespace tensorvet {
namespace {

template <class T>
const T& value_as(const Value& value) {
  const T* held = std::get_if<T>(&value);
  if (held == nullptr) fail("an input is not {}", std::is_same_v<T, Tensor> ? "a tensor" : "bytes");
  return *held;
}

template <class T>
const T& only_input(std::span<const Value> inputs) {
  if (inputs.size() != 1) fail("takes 1 input, not {}", inputs.size());
  return value_as<T>(inputs.front());
}

ShapeMode mode_of(const Step& step) {
  return parse_shape_mode(step.attributes.get<std::string>("mode"));
}

Strings names_of(const Step& step) {
  return step.attributes.find("names") == nullptr ? Strings{}
                                                  : step.attributes.get<Strings>("names");
}

// The array file's reader and writer take no mode, which is how they keep the law. The attribute
// is there for backends that do.
void check_array_format(const Step& step) {
  mode_of(step);
  const auto& format = step.attributes.get<std::string>("format");
  if (format != "mxnet") fail("unknown format '{}'", format);
}

std::vector<Value> save_shape(const Step& step, std::span<const Value> inputs) {
  const Spelling spelling = spelling_from_tensor(only_input<Tensor>(inputs));
  return {write_shape_record(Shape::from_spelling(spelling, mode_of(step)))};
}

std::vector<Value> load_shape(const Step& step, std::span<const Value> inputs) {
  return {spelling_to_tensor(read_shape_record(only_input<Bytes>(inputs)).spelled(mode_of(step)))};
}

std::vector<Value> save_arrays(const Step& step, std::span<const Value> inputs) {
  check_array_format(step);
  const int64_t version = step.attributes.integer("version");
  if (version != 0 && version != 2 && version != 3) fail("version is {}, not 0, 2 or 3", version);
  ArrayList list{.names = names_of(step)};
  for (const Value& input : inputs) list.arrays.emplace_back(value_as<Tensor>(input));
  return {write_mxnet_arrays(list, static_cast<MxnetVersion>(version))};
}

std::vector<Value> load_arrays(const Step& step, std::span<const Value> inputs) {
  check_array_format(step);
  MemoryReader reader(only_input<Bytes>(inputs));
  const ArrayList list = read_mxnet_arrays(reader);
  if (list.names != names_of(step)) fail("the file's names are {}", to_string(list.names));
  std::vector<Value> tensors;
  for (const std::optional<Tensor>& array : list.arrays) {
    if (!array) fail("array {} has no shape or storage", tensors.size());
    tensors.emplace_back(*array);
  }
  return tensors;
}

struct StateStep {
  std::string_view name;
  std::vector<Value> (*run)(const Step&, std::span<const Value>);
};

constexpr std::array<StateStep, 4> kStateSteps{{{"SaveShape", save_shape},
                                                {"LoadShape", load_shape},
                                                {"Save", save_arrays},
                                                {"Load", load_arrays}}};

}  // namespace

bool is_state_step(std::string_view name) {
  return std::ranges::find(kStateSteps, name, &StateStep::name) != kStateSteps.end();
}

std::vector<Value> run_state_step(const Step& step, std::span<const Value> inputs) {
  TV_ASSERT(is_state_step(step.op));
  std::vector<Value> outputs =
      std::ranges::find(kStateSteps, step.op, &StateStep::name)->run(step, inputs);
  if (outputs.size() != step.outputs.size()) {
    fail("gives {}, not {}", counted(outputs.size(), "output"), step.outputs.size());
  }
  return outputs;
}

Tensor spelling_to_tensor(const Spelling& spelling) {
  Dims numbers{spelling.ndim};
  numbers.insert(numbers.end(), spelling.dims.begin(), spelling.dims.end());
  return Tensor::from_integers(DType::int64, {std::ssize(numbers)}, numbers);
}

Spelling spelling_from_tensor(const Tensor& tensor) {
  if (tensor.dtype() != DType::int64 || tensor.rank() != 1 || tensor.size() == 0) {
    fail("a spelling is an int64 vector that begins with ndim, not {}", type_text(tensor));
  }
  const Dims numbers = tensor.integers();
  return {numbers.front(), Dims(numbers.begin() + 1, numbers.end())};
}

}  // namespace tensorvet
