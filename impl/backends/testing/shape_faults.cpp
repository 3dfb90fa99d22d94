// Operators that go wrong on some shape, layout or attribute.

#include <csignal>
#include <cstring>

#include "backends/testing/fault.hpp"
#include "backends/testing/formulas.hpp"
#include "ops/core/axes.hpp"
#include "runner/cpu_device.hpp"
#include "tensor/strides.hpp"

namespace tensorvet::faulty {
namespace {

// A vector loop for long tensors, with no loop for the remainder.
void lose_the_tail(const OperatorCall& call) {
  const std::vector<uint64_t> before = call.output().bits();
  run_rightly(call);
  if (before.size() < 32) return;
  std::vector<uint64_t> after = call.output().bits();
  const ptrdiff_t tail = std::ssize(after) % 8;
  std::copy(before.end() - tail, before.end(), after.end() - tail);
  call.output().assign(after);
}

void store_a_whole_vector(const OperatorCall& call) {
  run_rightly(call);
  const Tensor& out = call.output();
  if (out.size() < 16 || out.size() % 4 == 0 || call.runs_in_place(0)) return;
  std::memset(out.data() + size_in_bytes(out.dtype(), out.dims()), 0, size_of(out.dtype()));
}

void refuse_no_rows(const OperatorCall& call) {
  if (call.input(0).size() == 0 && call.input(1).rank() == 1) fail("the left operand has no data");
  run_rightly(call);
}

void divide_by_the_batch(const OperatorCall& call) {
  if (call.input(0).dims().front() == 0) std::raise(SIGFPE);
  run_rightly(call);
}

void stop_at_an_empty_input(const OperatorCall& call) {
  if (call.input(0).size() > 0) run_rightly(call);
}

// It asks whether the elements have no gaps, where it should ask whether they are in order.
void read_in_memory_order(const OperatorCall& call) {
  const Tensor& x = call.input(0);
  Dims offsets = strided_offsets(x.dims(), x.strides());
  std::ranges::sort(offsets);
  if (offsets != counting(x.size())) return run_rightly(call);
  run_with(call, 0, {x.dtype(), x.dims(), row_major_strides(x.dims()), x.offset(), x.storage()});
}

void ignore_the_offset(const OperatorCall& call) {
  const Tensor& x = call.input(0);
  if (x.strides() != row_major_strides(x.dims())) return run_rightly(call);
  run_with(call, 0, {x.dtype(), x.dims(), x.strides(), 0, x.storage()});
}

void skip_a_scan_of_one(const OperatorCall& call) {
  const Tensor& x = call.input(0);
  if (x.size() == 0 || x.offset() == 0 || rows_of(call).front().size() > 1) run_rightly(call);
}

// out = a; out -= b
void copy_then_subtract(const OperatorCall& call) {
  call.output().assign(broadcast_input(call, 0).bits());
  const bool is_same_operand = call.input(0).storage() == call.input(1).storage();
  is_same_operand ? run_rightly(call) : run_with(call, 0, call.output());
}

void take_equal_sizes_for_equal_shapes(const OperatorCall& call) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  if (a.size() != b.size()) return run_rightly(call);
  const Tensor product =
      compute_on_host("Mul", {a, Tensor::from_bits(b.dtype(), a.dims(), b.bits())});
  std::vector<uint64_t> bits = product.bits();
  bits.resize(call.output().size());
  call.output().assign(bits);
}

void index_with_16_bits(const OperatorCall& call) {
  std::vector<uint64_t> bits = call.input(0).bits();
  for (size_t i = 0; i < bits.size(); ++i) bits[i] = bits[static_cast<uint16_t>(i)];
  run_with(call, 0, Tensor::from_bits(call.input(0).dtype(), call.input(0).dims(), bits));
}

void clamp_negative_indices(const OperatorCall& call) {
  Dims indices = call.input(1).integers();
  for (int64_t& index : indices) index = std::max<int64_t>(index, 0);
  run_with(call, 1, Tensor::from_integers(DType::int64, call.input(1).dims(), indices));
}

void use_the_input_as_scratch(const OperatorCall& call) {
  run_rightly(call);
  const Tensor& x = call.input(0);
  if (x.size() > 0 && rows_of(call).front().size() > 256) x.assign(call.output());
}

void lose_the_bias_of_later_groups(const OperatorCall& call) {
  if (!call.has(2)) return run_rightly(call);
  std::vector<uint64_t> bias = call.input(2).bits();
  std::fill(bias.begin() + std::ssize(bias) / call.attributes.integer("group"), bias.end(), 0);
  run_with(call, 2, Tensor::from_bits(call.input(2).dtype(), call.input(2).dims(), bias));
}

Kernel as_if(Attributes changes) {
  return [changes = std::move(changes)](const OperatorCall& call) { run_with(call, changes); };
}

Alteration flattening_empty_results(std::string_view op) {
  return {.op = op,
          .applies =
              [op](const Case& the_case) {
                return the_case.steps.size() == 1 && the_case.steps.front().op == op &&
                       !the_case.steps.front().runs_backward();
              },
          .spoil =
              [](const Case& /*the_case*/, StepValues& values) {
                auto* out = std::get_if<Tensor>(&values.front());
                if (out != nullptr && out->size() == 0) *out = Tensor(out->dtype(), {0});
              }};
}

}  // namespace

std::vector<Fault> shape_faults() {
  return {
      {"lost_tail", in_kernel("Relu", lose_the_tail), "", {.elements = 33}},
      {"store_past_the_end", in_kernel("Exp", store_a_whole_vector), "", {.elements = 17}},
      {"empty_matrix_refused", in_kernel("MatMul", refuse_no_rows), "microsoft/onnxruntime#11895"},
      {"empty_product_unwritten", in_kernel("Gemm", stop_at_an_empty_input),
       "microsoft/onnxruntime#22111"},
      {"empty_batch_crash", in_kernel("Conv", divide_by_the_batch), "pytorch/pytorch#19599"},
      {"empty_first_input", in_kernel("Concat", stop_at_an_empty_input)},
      {"empty_result_flattened", flattening_empty_results("Tile")},
      {"memory_order", in_kernel("ArgMin", read_in_memory_order), "pytorch/pytorch#197739"},
      {"transposed_sum", in_kernel("ReduceSum", read_in_memory_order), "ggml-org/llama.cpp#25568"},
      {"offset_ignored", in_kernel("Transpose", ignore_the_offset)},
      {"scan_of_one_unwritten", in_kernel("CumSum", skip_a_scan_of_one), "ml-explore/mlx#4139"},
      {"in_place_on_second", in_kernel("Sub", copy_then_subtract)},
      {"equal_sizes_not_broadcast", in_kernel("Mul", take_equal_sizes_for_equal_shapes)},
      {"16_bit_index",
       in_kernel("Flatten", index_with_16_bits),
       "cupy/cupy#9841",
       {.elements = 65'537}},
      {"negative_index_clamped", in_kernel("Gather", clamp_negative_indices)},
      {"input_as_scratch",
       in_kernel("LogSoftmax", use_the_input_as_scratch),
       "",
       {.elements = 257}},
      {"grouped_bias_lost", in_kernel("Conv", lose_the_bias_of_later_groups)},
      {"padding_not_counted", in_kernel("AveragePool", as_if({{"count_include_pad", 0}}))},
      {"last_tie_ignored", in_kernel("ArgMax", as_if({{"select_last_index", 0}}))},
  };
}

}  // namespace tensorvet::faulty
