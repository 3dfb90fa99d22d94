#include <algorithm>
#include <set>

#include "case/state_step.hpp"
#include "ops/draw/draw.hpp"
#include "ops/draw/values.hpp"
#include "properties/operators/draw_layout.hpp"
#include "properties/registry.hpp"
#include "properties/state/draw_sparse.hpp"
#include "properties/state/round_trip.hpp"

namespace tensorvet {
namespace {

using namespace std::string_view_literals;

constexpr std::array kArrayNames{"w"sv,    ""sv,        "arg:fc1_weight"sv, "größe \"π\"\n"sv,
                                 "a\0b"sv, "a/b.npy"sv, "__metadata__"sv};

// What a conversion leaves out is zeros, and most fills have none.
Tensor thinned(Choices& choices, const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  const uint64_t negative_zero = is_float(dtype) ? float_format(dtype).encode(-0.0) : 0;
  const std::vector<uint64_t> fates = choices.many("zeroed", tensor.size(), 5);
  std::vector<uint64_t> bits = tensor.bits();
  for (size_t i = 0; i < bits.size(); ++i) {
    if (fates[i] > 0) bits[i] = fates[i] == 5 ? negative_zero : 0;
  }
  return Tensor::from_bits(dtype, tensor.dims(), bits);
}

// Adds an array of this name: an input, or a sparse array with the steps that make and expand it.
void draw_array(Choices& choices, const Domain& domain, bool favours_sparse,
                const std::string& name, Case& the_case) {
  Draw draw(choices, draw_dtype(choices, kDTypeQuestion, domain.dtypes));
  const uint32_t odds = favours_sparse ? 12 : 1;
  const auto type = domain.offers("Sparse") || domain.offers("ToSparse")
                        ? static_cast<StorageType>(choices.weighted("storage", {50, odds, odds}))
                        : StorageType::dense;
  const bool is_dense = type == StorageType::dense;
  const Dims dims = type == StorageType::csr ? draw.shape(2, 2) : draw.shape(is_dense ? 0 : 1);

  if (!is_dense && !choices.chance("converted", 35)) {
    draw_sparse(choices, the_case, name, type, draw.dtype(), dims);
  } else {
    Tensor tensor = draw.data(dims).tensor;
    if (!is_dense && choices.chance("thinned", 60)) tensor = thinned(choices, tensor);
    if (choices.chance("view", 30)) tensor = draw_layout(choices, tensor, true);
    the_case.inputs.push_back({is_dense ? name : name + "_source", tensor});
    if (is_dense) return;
    add_observed_step(
        the_case,
        {"ToSparse", {{"storage", std::string(name_of(type))}}, {name + "_source"}, {name}});
  }
  if (choices.chance("expanded", 60))
    add_observed_step(the_case, {"ToDense", {}, {name}, {name + "_dense"}});
}

Attributes draw_writer_options(Choices& choices, std::string_view format) {
  if (format == "safetensors" || format == "native") return {};
  if (format == "mxnet")
    return {{"version", int64_t{choices.pick("version", std::array{0, 3, 2})}}};
  Attributes options;
  if (const int64_t version = choices.between("npy version", 1, 3); version > 1)
    options.set("version", version);
  for (const std::string_view flag : {"big_endian", "fortran_order", "deflate"}) {
    if ((flag != "deflate" || format == "npz") && choices.chance(flag, 40))
      options.set(flag, int64_t{1});
  }
  return options;
}

std::string_view draw_array_format(Choices& choices, const Domain& domain) {
  std::vector formats{"mxnet"sv, "npy"sv, "npz"sv, "safetensors"sv};
  if (domain.backend->offers_every_step()) return formats[choices.weighted("format", {5, 2, 2, 2})];
  formats.push_back("native"sv);
  std::erase_if(formats, [&](std::string_view format) {
    return !domain.allows("Save", "format", std::string(format));
  });
  return formats.empty() ? "native"sv : choices.pick("format", formats);
}

// An outside backend's bytes may depend on the mode, or on the time. It gets one of its modes.
std::vector<ShapeMode> draw_modes(Choices& choices, const Domain& domain, std::string_view step) {
  std::vector modes(kShapeModes.rbegin(), kShapeModes.rend());
  if (domain.backend->offers_every_step()) return {kShapeModes.begin(), kShapeModes.end()};
  std::erase_if(modes, [&](ShapeMode mode) {
    return !domain.allows(step, "mode", std::string(name_of(mode)));
  });
  return {modes.empty() ? ShapeMode::numpy : choices.pick("mode", modes)};
}

Case draw_tensor_case(Choices& choices, const Domain& domain) {
  Case the_case;
  Strings arrays;
  Strings names;
  const std::string_view format = draw_array_format(choices, domain);
  const bool named = format != "npy" && choices.chance("named", 50);
  const size_t count = format == "npy" ? 1 : 1 + choices.weighted("tensors", {10, 5, 2, 1});
  for (size_t i = 0; i < count; ++i) {
    const Choices::Scope scope(choices, i);
    arrays.push_back(formatted("x{}", i));
    draw_array(choices, domain, format == "mxnet", arrays.back(), the_case);
    if (named) names.emplace_back(choices.pick("name", kArrayNames));
  }

  Attributes common{{"format", std::string(format)}};
  if (named) common.set("names", names);
  Attributes options;
  for (const auto& [name, value] : draw_writer_options(choices, format)) {
    if (domain.allows("Save", name, value)) options.set(name, value);
  }
  if (format == "mxnet") options = options.over({{"version", 0}});
  for (const ShapeMode writer : draw_modes(choices, domain, "Save")) {
    const std::string bytes = formatted("{}_bytes", name_of(writer));
    Step save{"Save", options.over(common), arrays, {bytes}};
    save.attributes.set("mode", std::string(name_of(writer)));
    add_observed_step(the_case, save);
    for (const ShapeMode reader : draw_modes(choices, domain, "Load")) {
      Step load{"Load", common, {bytes}};
      load.attributes.set("mode", std::string(name_of(reader)));
      for (const std::string& name : arrays) {
        load.outputs.push_back(formatted("{}_{}_as_{}", name, name_of(writer), name_of(reader)));
      }
      add_observed_step(the_case, load);
    }
  }
  return the_case;
}

// What a format cannot hold must be refused, and not saved as something else. Empty if it can.
std::string_view why_unsavable(const Trace& trace, const Step& save) {
  if (save.op != "Save") fail("expected Save, not {}", save.op);
  bool has_scalar = false;
  bool has_sparse = false;
  bool has_bfloat16 = false;
  for (const Value& input : trace.inputs_of(save)) {
    const auto* dense = std::get_if<Tensor>(&input);
    has_sparse = has_sparse || dense == nullptr;
    has_scalar = has_scalar || (dense != nullptr && dense->rank() == 0);
    has_bfloat16 = has_bfloat16 || (dense != nullptr && dense->dtype() == DType::bfloat16);
  }
  const auto& format = save.attributes.get<std::string>("format");
  if (format == "native") return "";
  if (format == "mxnet") {
    const int64_t version = save.attributes.integer("version");
    if (has_scalar && version == 2) return "a V2 record cannot hold a scalar";
    return has_sparse && version == 3 ? "a V3 record cannot hold a sparse array" : "";
  }
  if (has_sparse) return "the format has no sparse arrays";
  if (has_bfloat16 && format != "safetensors") return "NumPy has no bfloat16";
  if (!save.attributes.has("names")) return "";
  std::set<std::string_view> seen;
  for (const std::string& name : save.attributes.get<Strings>("names")) {
    if (!seen.insert(name).second) return "two arrays have one name";
    if (format == "npz" ? name.find('\0') != std::string::npos : name == "__metadata__") {
      return "the format cannot hold one of the names";
    }
  }
  return "";
}

// From the definition of the two storage types, one element at a time.
Tensor expanded(const SparseTensor& sparse) {
  std::vector<uint64_t> elements(element_count(sparse.dims()));
  const std::vector<uint64_t> values = sparse.values().bits();
  const Dims indices = sparse.indices();
  const Dims indptr = sparse.index_arrays().front().integers();
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t width = elements.size() / sparse.dims().front();
    if (sparse.type() == StorageType::csr) {
      const size_t row =
          std::ranges::upper_bound(indptr, static_cast<int64_t>(i)) - indptr.begin() - 1;
      elements[row * width + indices[i]] = values[i];
    } else {
      elements[indices[i / width] * width + i % width] = values[i];
    }
  }
  return Tensor::from_bits(sparse.dtype(), sparse.dims(), elements);
}

std::optional<Failure> check_conversion(const Trace& trace, const Step& step) {
  require_valid(trace, step);
  if (auto failure = expect_success(trace, step)) return failure;
  const std::vector<Value> inputs = trace.inputs_of(step);
  const StepCall call{step, inputs};
  const std::string& name = step.outputs.front();
  if (step.op == "ToDense") {
    return compare_exactly(name, expanded(call.only_input<SparseTensor>()), trace.output(step));
  }
  const auto* sparse = std::get_if<SparseTensor>(&trace.output(step));
  if (sparse == nullptr || name_of(sparse->type()) != step.attributes.get<std::string>("storage")) {
    return Failure{Kind::state, formatted("{} has the wrong storage type", name), "storage type"};
  }
  if (step.op == "Sparse") {
    const SparseTensor made(sparse->type(), step.attributes.get<Dims>("shape"),
                            call.input<Tensor>(0), call.tensors(1));
    return compare_exactly(name, expanded(made), expanded(*sparse), "but was made of");
  }
  return compare_exactly(name, call.only_input<Tensor>(), expanded(*sparse),
                         "but was converted from");
}

std::optional<Failure> check_tensor_step(const Trace& trace, const Step& step) {
  if (step.op == "Sparse" || step.op == "ToSparse" || step.op == "ToDense") {
    return check_conversion(trace, step);
  }
  if (step.op != "Load") {
    const std::string_view why = why_unsavable(trace, step);
    if (!why.empty()) return expect_refusal(step, trace.output(step), why);
    return trace.check_save(step, [&](const Step& other) { return other.inputs == step.inputs; });
  }
  const Step& save = trace.saver_of(step);
  if (!why_unsavable(trace, save).empty()) return std::nullopt;
  for (size_t i = 0; i < save.inputs.size(); ++i) {
    const Value& loaded = trace.output(step, i);
    if (auto failure = compare_exactly(step.outputs[i], trace.value(save.inputs[i]), loaded,
                                       "but was saved as")) {
      return failure;
    }
  }
  return std::nullopt;
}

}  // namespace

Property tensor_round_trip() {
  return {
      .name = "tensor_round_trip",
      .claim = "arrays saved in either mode have the same bytes, and load bit for bit in either",
      .subject = Subject::state,
      .dtypes = kCommonDTypes,
      .hooks = "Save Load",
      .draw = draw_tensor_case,
      .check =
          [](const Case& the_case, Backend& backend) {
            return check_each_step(the_case, backend, check_tensor_step);
          },
      .share = 6};
}

}  // namespace tensorvet
