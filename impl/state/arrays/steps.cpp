#include "state/arrays/steps.hpp"

#include <array>

#include "state/arrays/array_file.hpp"
#include "state/arrays/formats/mxnet_arrays.hpp"
#include "state/arrays/formats/npz.hpp"
#include "state/arrays/formats/safetensors.hpp"
#include "state/arrays/formats/shape_record.hpp"

namespace tensorvet {
namespace {

ShapeMode mode_of(const Step& step) {
  return parse_shape_mode(step.attributes.get<std::string>("mode"));
}

Strings names_of(const Step& step) {
  return step.attributes.has("names") ? step.attributes.get<Strings>("names") : Strings{};
}

// No reader or writer takes the mode, which is how they keep the property. The attribute is there
// for backends whose code does.
const std::string& format_of(const Step& step) {
  mode_of(step);
  const auto& format = step.attributes.get<std::string>("format");
  if (format != "mxnet" && format != "npy" && format != "npz" && format != "safetensors" &&
      format != "native") {
    fail("unknown format '{}'; the formats are mxnet, npy, npz, safetensors and native", format);
  }
  return format;
}

StorageType storage_of(const Attributes& attributes) {
  return parse_storage_type(attributes.get<std::string>("storage"));
}

std::vector<Value> save_shape(const StepCall& call) {
  const Spelling spelling = spelling_from_tensor(call.only_input<Tensor>());
  return {write_shape_record(Shape::from_spelling(spelling, mode_of(call.step)))};
}

std::vector<Value> load_shape(const StepCall& call) {
  return {
      spelling_to_tensor(read_shape_record(call.only_input<Bytes>()).spelled(mode_of(call.step)))};
}

std::vector<Value> make_sparse(const StepCall& call) {
  const Attributes attributes = call.attributes({}, {"storage", "shape"});
  const Dims& dims = attributes.get<Dims>("shape");
  ElementBudget().spend(call.step.op, dims);
  return {SparseTensor(storage_of(attributes), dims, call.input<Tensor>(0), call.tensors(1))};
}

std::vector<Value> to_sparse(const StepCall& call) {
  const auto& dense = call.only_input<Tensor>();
  // A csr array has an entry for each row, however empty.
  if (dense.rank() > 0) ElementBudget().spend(call.step.op, {dense.dims().front()});
  return {SparseTensor::from_dense(storage_of(call.attributes({}, {"storage"})), dense)};
}

std::vector<Value> to_dense(const StepCall& call) {
  return {call.only_input<SparseTensor>().to_dense()};
}

void write_numpy_file(ByteSink& out, const StepCall& call, const ArrayList& list) {
  constexpr int64_t kOff = 0;
  const Attributes attributes = call.attributes(
      {{"version", kOff}, {"big_endian", kOff}, {"fortran_order", kOff}, {"deflate", kOff}},
      {"format", "mode", "names"});
  const int64_t version = attributes.integer("version");
  if (version < 0 || version > 3) fail("version is {}, not 0 to 3", version);
  const NpyOptions options{std::max(static_cast<int>(version), 1), attributes.flag("big_endian"),
                           attributes.flag("fortran_order")};
  if (format_of(call.step) == "npz")
    return write_npz(out, list, attributes.flag("deflate"), options);
  if (!list.labels.names.empty()) fail(".npy holds no name");
  write_npy(out, call.only_input<Tensor>(), options);
}

std::vector<Value> save_arrays(const StepCall& call) {
  const std::string& format = format_of(call.step);
  ArrayList list{.labels = {names_of(call.step)}};
  for (size_t i = 0; i < call.inputs.size(); ++i) list.arrays.push_back(call.array(i));
  return {write_to_memory([&](ByteSink& out) {
    if (format == "safetensors") return write_safetensors(out, list);
    if (format == "native") return write_mxnet_arrays(out, list);
    if (format != "mxnet") return write_numpy_file(out, call, list);
    const int64_t version = call.step.attributes.integer("version");
    if (version != 0 && version != 2 && version != 3) fail("version is {}, not 0, 2 or 3", version);
    write_mxnet_arrays(out, list, static_cast<MxnetVersion>(version));
  })};
}

// By content, so that the property also holds the recognition of formats.
std::vector<Value> load_arrays(const StepCall& call) {
  const std::string& format = format_of(call.step);
  MemoryReader reader(call.only_input<Bytes>());
  const ArrayList list = read_arrays(reader);
  Strings names = names_of(call.step);
  if (format == "npz" || format == "safetensors") {
    names = distinct_names_of_dense_arrays({list.arrays, {names}}, format);
  }
  if (list.labels.names != names) fail("the file's names are {}", to_string(list.labels.names));
  std::vector<Value> values;
  for (const Array& array : list.arrays) {
    if (std::holds_alternative<NoArray>(array))
      fail("array {} has no shape or storage", values.size());
    values.push_back(value_of(array));
  }
  return values;
}

constexpr std::array<StateStep, 7> kArraySteps{{{"SaveShape", save_shape},
                                                {"LoadShape", load_shape},
                                                {"Sparse", make_sparse},
                                                {"ToSparse", to_sparse},
                                                {"ToDense", to_dense},
                                                {"Save", save_arrays},
                                                {"Load", load_arrays}}};

}  // namespace

std::span<const StateStep> array_steps() { return kArraySteps; }

}  // namespace tensorvet
