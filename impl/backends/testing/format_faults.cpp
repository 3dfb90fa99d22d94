#include <algorithm>

#include "backends/testing/fault.hpp"

namespace tensorvet::faulty {
namespace {

using ChangeArray = void (*)(Tensor&, const Step&);

void change_dense_arrays(StepValues& values, const Step& step, ChangeArray change) {
  for (Value& value : values) {
    if (auto* tensor = std::get_if<Tensor>(&value)) change(*tensor, step);
  }
}

Alteration before_step(std::string_view step, ChangeArray change) {
  return in_step("tensor_round_trip", step, [change](const StepCall& call) {
    StepValues inputs(call.inputs.begin(), call.inputs.end());
    change_dense_arrays(inputs, call.step, change);
    return run_state_step(call.step, inputs);
  });
}

Alteration after_loading(ChangeArray change) {
  return in_step("tensor_round_trip", "Load", [change](const StepCall& call) {
    StepValues arrays = run_rightly(call);
    change_dense_arrays(arrays, call.step, change);
    return arrays;
  });
}

// The loader reads the extents in its caller's mode, where 0 may mean unknown.
void take_zero_for_unknown(Tensor& array, const Step& load) {
  if (array.size() == 0 && load.attributes.get<std::string>("mode") == "legacy")
    fail("the shape is unknown");
}

void save_columns_as_rows(Tensor& x, const Step& /*save*/) {
  if (x.rank() != 2 || x.size() == 0 || x.strides() != Dims{1, x.dims()[0]}) return;
  x = Tensor(x.dtype(), x.dims(), {x.dims()[1], 1}, x.offset(), x.storage());
}

void give_a_scalar_an_axis(Tensor& array, const Step& /*load*/) {
  if (array.rank() == 0) array = Tensor::from_bits(array.dtype(), {1}, array.bits());
}

void leave_bfloat16_unread(Tensor& array, const Step& /*load*/) {
  if (array.dtype() == DType::bfloat16) array = Tensor(array.dtype(), array.dims());
}

// Which loses a NaN's payload.
void widen_and_narrow(Tensor& array, const Step& /*load*/) {
  if (array.dtype() == DType::float16)
    array = Tensor::from_reals(array.dtype(), array.dims(), array.reals());
}

void drop_negative_zero(Tensor& dense, const Step& /*conversion*/) {
  if (!is_float(dense.dtype())) return;
  std::vector<uint64_t> bits = dense.bits();
  std::ranges::replace(bits, float_format(dense.dtype()).encode(-0.0), 0);
  dense = Tensor::from_bits(dense.dtype(), dense.dims(), bits);
}

// Their data pointers are equal, since both are null.
StepValues take_empty_arrays_for_aliases(const StepCall& call) {
  DTypeSet dtypes;
  for (const Value& value : call.inputs) {
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor != nullptr && tensor->size() == 0) dtypes = dtypes | DTypeSet{tensor->dtype()};
  }
  if (dtypes.members().size() > 1) fail("arrays that share memory must have one dtype");
  return run_rightly(call);
}

StepValues read_extents_as_int32(const StepCall& call) {
  Spelling spelling = spelling_from_tensor(std::get<Tensor>(run_rightly(call).front()));
  for (int64_t& extent : spelling.dims) extent = static_cast<int32_t>(extent);
  return {spelling_to_tensor(spelling)};
}

}  // namespace

std::vector<Fault> format_faults() {
  return {
      {"zero_extent_becomes_unknown", after_loading(take_zero_for_unknown)},
      {"column_major_saved_as_it_lies", before_step("Save", save_columns_as_rows),
       "safetensors/safetensors#825"},
      {"scalar_loaded_as_vector", after_loading(give_a_scalar_an_axis)},
      {"bfloat16_unread", after_loading(leave_bfloat16_unread), "onnx/onnx#6646"},
      {"nan_payload_lost", after_loading(widen_and_narrow)},
      {"negative_zero_not_stored", before_step("ToSparse", drop_negative_zero)},
      {"empty_arrays_as_aliases",
       in_step("tensor_round_trip", "Save", take_empty_arrays_for_aliases),
       "pytorch/pytorch#58970"},
      {"32_bit_extents", in_step("shape_round_trip", "LoadShape", read_extents_as_int32)},
  };
}

}  // namespace tensorvet::faulty
