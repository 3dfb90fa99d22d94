// Kernels on cuda-host. Each takes its operator's plainest calls in float32, and leaves
// the others to the reference.

#include "backends/testing/fault.hpp"
#include "backends/testing/formulas.hpp"
#include "gpu/devices.hpp"
#include "runner/transfers.hpp"

// Last, for CUDA's macros.
#include "backends/testing/kernels.hpp"

namespace tensorvet::faulty {
namespace {

using Takes = bool (*)(const OperatorCall&);

Alteration on_cuda(std::string_view op, Takes takes, void (*launcher)(const OperatorCall&)) {
  return in_kernel(op, [=](const OperatorCall& call) {
    const auto is_contiguous = [](const auto& input) { return !input || input->is_contiguous(); };
    if (call.data_dtype() != DType::float32 || call.runs_in_place(0) ||
        !std::ranges::all_of(call.inputs, is_contiguous) || !takes(call))
      return run_rightly(call);
    static const std::unique_ptr<KernelDevice> kDevice = cuda_host::make_device();
    Transfers transfers(*kDevice);
    std::vector<std::optional<Tensor>> inputs(call.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (call.has(i)) inputs[i] = transfers.upload(call.input(i), "to an input");
    }
    const std::array outputs{transfers.upload(call.output(), "outside its output")};
    const OperatorCall moved{call.op, call.attributes, inputs, outputs};
    kDevice->schedule(0);
    kDevice->supervise(operands_of(moved), [&] { launcher(moved); });
    // A sample of the blocks leaves most of the output unwritten, which is not the planted fault.
    if (kDevice->notes().sample) return run_rightly(call);
    call.output().assign(std::get<Tensor>(transfers.download(outputs).front()));
  });
}

template <class T = float>
T* data_of(const Tensor& tensor) {
  return reinterpret_cast<T*>(tensor.data());
}

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, Arguments... arguments) {
  const cudaLaunchConfig_t config{.gridDim = grid, .blockDim = block};
  cudaLaunchKernelEx(&config, kernel, arguments...);
}

bool any_call(const OperatorCall& /*call*/) { return true; }
bool has_elements(const OperatorCall& call) { return call.input(0).size() > 0; }

bool reduces_last_axes(const OperatorCall& call) {
  if (!has_elements(call)) return false;
  const Dims row = rows_of(call).front();
  return row.back() + 1 == std::ssize(row);
}

bool adds_to_a_vector(const OperatorCall& call) {
  return call.input(0).rank() == 1 && call.input(1).dtype() == DType::int64 &&
         call.input(1).size() > 0 && call.attributes.get<std::string>("reduction") == "add";
}

void negate(const OperatorCall& call) {
  launch(negate_by_fours, 1, kWarp, data_of(call.input(0)), data_of(call.output()),
         call.output().size());
}

// The grid's second extent stops at 65,535.
void copy_rows(const OperatorCall& call) {
  const Tensor& x = call.input(0);
  const int64_t rows = x.rank() == 0 ? 1 : x.dims().front();
  launch(copy_a_row_a_block, dim3(1, rows), 1, data_of(x), data_of(call.output()), x.size() / rows);
}

// Nothing keeps a grid of no blocks from being launched.
void magnitude(const OperatorCall& call) {
  const int64_t count = call.output().size();
  launch(magnitude_up_to, (count + kWarp - 1) / kWarp, kWarp, data_of(call.input(0)),
         data_of(call.output()), count - 1);
}

void sum_squares(const OperatorCall& call) {
  const int64_t length = call.input(0).size() / call.output().size();
  launch(sum_squares_of_two_warps, call.output().size(), length > kWarp ? kTeam : kWarp,
         data_of(call.input(0)), data_of(call.output()), length);
}

void least(const OperatorCall& call) {
  launch(least_of_busy_lanes, call.output().size(), kWarp, data_of(call.input(0)),
         data_of(call.output()), call.input(0).size() / call.output().size());
}

void scatter(const OperatorCall& call) {
  const Tensor& y = call.output();
  cudaMemcpy(y.data(), call.input(0).data(), y.size() * sizeof(float), cudaMemcpyDeviceToDevice);
  launch(add_at, call.input(1).size(), 1, data_of(y), data_of<int64_t>(call.input(1)),
         data_of(call.input(2)), y.size());
}

}  // namespace

std::vector<Fault> cuda_faults() {
  return {
      {"misaligned_vector", on_cuda("Neg", has_elements, negate)},
      {"tall_grid",
       on_cuda("Identity", has_elements, copy_rows),
       "ml-explore/mlx#3858",
       {.elements = 65'536}},
      {"empty_grid", on_cuda("Abs", any_call, magnitude), "microsoft/onnxruntime#26041"},
      {"missing_barrier",
       on_cuda("ReduceSumSquare", reduces_last_axes, sum_squares),
       "",
       {.elements = 33}},
      {"last_warp_lost",
       on_cuda("ReduceMin", reduces_last_axes, least),
       "pytorch/pytorch#147284",
       {.elements = 513}},
      {"scatter_not_atomic", on_cuda("ScatterElements", adds_to_a_vector, scatter)},
  };
}

}  // namespace tensorvet::faulty
