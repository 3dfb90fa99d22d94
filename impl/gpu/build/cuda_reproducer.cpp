#include "gpu/build/cuda_reproducer.hpp"

#include <algorithm>

#include "case/expect.hpp"
#include "gpu/devices.hpp"
#include "ops/core/registry.hpp"
#include "runner/c_source.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kMostSpelledElements = 40;

// A GPU shows a race only in some runs.
constexpr int kRoundsOfARace = 200;

std::string cuda_type(DType dtype) {
  switch (dtype) {
    case DType::float16: return "__half";
    case DType::bfloat16: return "__nv_bfloat16";
    case DType::float8_e4m3fn: return "__nv_fp8_e4m3";
    case DType::float8_e5m2: return "__nv_fp8_e5m2";
    default: break;
  }
  if (is_float(dtype) && size_of(dtype) == 1)
    throw Unsupported(formatted("CUDA has no type for {}", name_of(dtype)));
  return c_type(dtype);
}

std::string braced(const Dims& numbers) {
  const auto literal = [](int64_t it) {
    return it == INT64_MIN ? "INT64_MIN" : std::to_string(it);
  };
  return formatted("{{{}}}", joined(numbers, ", ", literal));
}

std::string attribute_text(const Attributes::Entry& entry) {
  const std::string name = c_text(entry.first);
  if (const auto* it = std::get_if<int64_t>(&entry.second))
    return formatted("integer(\"{}\", {})", name, braced({*it}));
  if (const auto* it = std::get_if<double>(&entry.second))
    return formatted("real(\"{}\", {})", name, c_real(*it));
  if (const auto* it = std::get_if<std::string>(&entry.second))
    return formatted("string(\"{}\", \"{}\")", name, c_text(*it));
  if (const auto* it = std::get_if<Dims>(&entry.second))
    return formatted("integers(\"{}\", {})", name, braced(*it));
  return "";  // A launcher can read no other kind.
}

class CudaWriter {
 public:
  CudaWriter(const Case& the_case, const Claim& claim, const TakesAsItLies& takes_as_it_lies)
      : case_(the_case),
        claim_(claim),
        takes_as_it_lies_(takes_as_it_lies),
        types_(the_case, Knowledge::full) {}

  // The statements, and the contents of data.bin.
  std::pair<std::string, std::string> write() && {
    for (const Step& step : case_.steps) {
      write_call(step);
      // A later call may be given that memory again.
      for (const auto& [output, input] : step.in_place) write_check(output);
    }
    // Last, since a later call may spoil an earlier result.
    for (const Step& step : case_.steps) {
      for (const std::string& output : step.outputs) {
        if (!step.in_place.contains(output)) write_check(output);
      }
    }
    if (const std::vector<Element>& twins = claim_.failure.twins; !twins.empty()) {
      add("check_same_bits({});", joined(twins, ", ", [&](const Element& it) {
            return reading_of(it.name, it.index, Dims(it.index.size(), 1));
          }));
    }
    return {std::move(text_), std::move(data_)};
  }

 private:
  struct Variable {
    std::string name;
    std::string memory;
  };

  template <class... Args>
  void add(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
    text_ += "  " + formatted(pattern, arguments...) + "\n";
  }

  // A float of 16 bits or fewer is spelled as its bits.
  std::string vector_of(const Tensor& tensor) {
    const DType dtype = tensor.dtype() == DType::float16 ? DType::uint16 : tensor.dtype();
    const Tensor flat(dtype, {tensor.size()}, {1}, 0, tensor.plain().storage());
    if (flat.size() <= kMostSpelledElements)
      return formatted("std::vector<{}>{{{}}}", c_type(dtype),
                       flat.size() == 0 ? "" : c_elements(flat));
    std::string text = formatted("stored<{}>({}, {})", c_type(dtype), data_.size(), flat.size());
    data_ += text_of(flat.storage()->bytes());
    return text;
  }

  // As far as any input reaches.
  Tensor used_storage_of(const Tensor& tensor) const {
    int64_t end = span_of(tensor).second;
    for (const Input& other : case_.inputs) {
      if (other.tensor.storage() == tensor.storage())
        end = std::max(end, span_of(other.tensor).second);
    }
    return stretch_of(tensor.whole_storage(), 0, 0, end / size_of(tensor.dtype()));
  }

  std::string memory_with(const Input& input, const Tensor& tensor) {
    if (!input.reuses.empty()) {
      const std::string& holder = variables_.at(input.reuses).memory;
      add("{}.assign({});", holder, vector_of(tensor));
      return holder;
    }
    const auto [known, is_new] =
        memories_.try_emplace(tensor.storage(), formatted("memory{}", variables_.size()));
    if (is_new && input.is_a_pattern()) {
      add("Memory {}({}, {});", known->second, size_in_bytes(tensor.dtype(), input.dims()),
          vector_of(tensor));
    } else if (is_new) {
      add("Memory {}({});", known->second, vector_of(used_storage_of(tensor)));
    }
    return known->second;
  }

  void define(const std::string& name, const std::string& memory, DType dtype, int64_t offset,
              const std::string& fields) {
    const Variable& variable = variables_[name] = {formatted("t{}", variables_.size()), memory};
    add("const Tensor {}{{\"{}\", {}.data(){}, {}}};", variable.name, name_of(dtype), memory,
        offset == 0 ? "" : formatted(" + {}", offset * size_of(dtype)), fields);
  }

  void define_input(const Step& step, size_t position) {
    const Input* input = case_.find_input(step.inputs[position]);
    if (input == nullptr || variables_.contains(input->name)) return;
    const Tensor tensor = takes_as_it_lies_(step.op, types_.data_dtype(step), input->tensor)
                              ? input->tensor
                              : input->tensor.copy();
    add("// {}: {}{}", c_text(input->name), input->is_a_pattern() ? "repeats " : "",
        tensor_text(tensor));
    std::string fields = formatted(
        "{}, {}", braced(input->dims()),
        braced(input->is_a_pattern() ? row_major_strides(input->dims()) : tensor.strides()));
    if (is_known_on_the_host(operand_in(step, position)))
      fields += ", true, " + braced(tensor.integers());
    define(input->name, memory_with(*input, tensor), tensor.dtype(), tensor.offset(), fields);
  }

  // Returns its name in `variables_`, since one that is not asked for has none in the case.
  std::string define_output(const Step& step, size_t position) {
    const std::string& name = step.outputs[position];
    if (step.in_place.contains(name)) {
      variables_[name] = variables_.at(step.in_place.at(name));
      return name;
    }
    const TensorType type = step.body ? types_.of(name)
                                      : infer(operator_named(step.op), types_.inputs_of(step),
                                              step.attributes)[position];
    const Dims dims = type.shape.extents();
    const std::string memory = formatted("memory{}", variables_.size());
    add("Memory {}({});", memory, size_in_bytes(type.dtype, dims));
    const std::string key = name.empty() ? " " + memory : name;
    define(key, memory, type.dtype, 0,
           formatted("{}, {}", braced(dims), braced(row_major_strides(dims))));
    return key;
  }

  void write_call(const Step& step) {
    for (size_t i = 0; i < step.inputs.size(); ++i) define_input(step, i);
    Strings outputs;
    for (size_t i = 0; i < step.outputs.size(); ++i) outputs.push_back(define_output(step, i));
    const auto passed = [&](const std::string& name) {
      return name.empty() ? "Tensor()" : variables_.at(name).name;
    };
    Strings attributes;
    for (const Attributes::Entry& entry : types_.attributes_of(step))
      attributes.push_back(attribute_text(entry));
    std::erase(attributes, "");
    add(R"(call("{}", "{}", {{{}}}, {{{}}}, {{{}}});)", c_text(step.op),
        name_of(types_.data_dtype(step)), joined(step.inputs, ", ", passed),
        joined(outputs, ", ", passed), joined(attributes));
    if (claim_.failure.kind != Kind::memory) return;
    for (const std::string& name : step.inputs) {
      if (name.empty()) continue;
      const std::string& memory = variables_.at(name).memory;
      const auto lies_there = [&](const std::string& it) {
        return variables_.at(it).memory == memory;
      };
      if (std::ranges::none_of(outputs, lies_there))
        add("{}.check_unchanged(\"{}\");", memory, c_text(name));
    }
  }

  std::string reading_of(const std::string& name, Dims origin, const Dims& shape) const {
    origin.resize(shape.size());
    return formatted("read<{}>(\"{}\", {}, {}, {})", cuda_type(types_.of(name).dtype), c_text(name),
                     variables_.at(name).name, braced(origin), braced(shape));
  }

  void write_check(const std::string& name) {
    const auto output = std::ranges::find(claim_.outputs, name, &Claim::Output::name);
    if (output == claim_.outputs.end()) return;
    const auto as_doubles = [&](const Tensor& it) {
      return vector_of(Tensor::from_reals(DType::float64, it.dims(), it.reals()));
    };
    const std::string expected =
        is_float(output->dtype) ? as_doubles(output->expected) : vector_of(output->expected);
    const std::string arguments = formatted(
        "{},\n      {},\n      {}", reading_of(name, output->origin, output->expected.dims()),
        expected, vector_of(output->bound));
    if (const std::optional<double>& limit = claim_.failure.typical_limit) {
      add("check_typical_error({}, {});", arguments, c_real(*limit));
    } else if (claim_.failure.signature == "sign of zero" && is_float(output->dtype)) {
      add("check_signs_of_zeros({});", arguments);
    } else if (output->others.empty()) {
      add("check({});", arguments);
    } else {
      add("check({},\n      {{{}}});", arguments, joined(output->others, ", ", as_doubles));
    }
  }

  const Case& case_;
  const Claim& claim_;
  const TakesAsItLies& takes_as_it_lies_;
  CaseTypes types_;
  std::map<std::string, Variable> variables_;  // By their names in the case.
  std::map<std::shared_ptr<Storage>, std::string> memories_;
  std::string text_;
  std::string data_;
};

}  // namespace

Files cuda_reproducer(const Case& the_case, const Claim& claim, std::string_view versions,
                      const TakesAsItLies& takes_as_it_lies) {
  auto [statements, data] = CudaWriter(the_case, claim, takes_as_it_lies).write();
  const Kind kind = claim.failure.kind;
  const std::string rounds =
      kind == Kind::race || kind == Kind::nondeterminism
          ? formatted("for (int round = 0; round < {} && status == EXIT_SUCCESS; ++round) ",
                      kRoundsOfARace)
          : "";
  Files files{{kCudaReproducer, formatted(R"(// {}
// Found with {}. reproduce.sh builds and runs this.

#include {}

using namespace reproducer;

static void run() {{
{}}}

int main() {{
  require_a_gpu();
  {}run();
  return status;
}}
)",
                                          c_text(claim.failure.summary), c_text(versions),
                                          R"("reproducer.cuh")", statements, rounds)}};
  if (!data.empty()) files["data.bin"] = std::move(data);
  return files;
}

}  // namespace tensorvet
