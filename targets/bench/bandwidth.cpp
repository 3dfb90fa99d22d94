// Measures the bandwidth of the CUDA kernels on tensors of MIB mebibytes, beside the device's own
// copy. Exit status 1 is a missed target.

#include <algorithm>
#include <cstdio>

#include "base/interrupt.hpp"
#include "gpu/devices.hpp"
#include "ops/core/registry.hpp"
#include "state/optimizers/update_device.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

constexpr double kTargetShareOfCopy = 0.7;
constexpr int kTimedRuns = 7;

class Bandwidths {
 public:
  Bandwidths(std::unique_ptr<KernelDevice> device, int64_t bytes)
      : device_(std::move(device)), bytes_(bytes) {
    Storage ones(bytes);
    std::ranges::fill(ones.bytes(), 0x3c);  // An ordinary number in every float type.
    for (auto& storage : storages_) storage = device_->to_device(ones);
    copy_rate_ = rate_of(2, [&] { device_->copy(*storages_[0], *storages_[1]); });
    std::puts(
        formatted("{}: a copy moves {:.1f} GB/s", device_->hardware(), copy_rate_ / 1e9).c_str());
  }

  bool measure() {
    for (const DType dtype : {DType::float32, DType::float16}) {
      const Dims all{bytes_ / size_of(dtype)};
      const Dims rows{all[0] / 4096, 4096};
      const Tensor last_axis = Tensor::from_integers(DType::int64, {1}, Dims{1});
      const Tensor axes = last_axis.over(device_->to_device(*last_axis.storage()));
      measure_operator("Relu", 2, {tensor(0, dtype, all)}, tensor(1, dtype, all));
      measure_operator("Add", 3, {tensor(0, dtype, all), tensor(1, dtype, all)},
                       tensor(2, dtype, all));
      measure_operator("ReduceSum", 1, {tensor(0, dtype, all)}, tensor(3, dtype, {1}));
      measure_operator("ReduceMax", 1, {tensor(0, dtype, rows), axes},
                       tensor(3, dtype, {rows[0], 1}));
    }
    measure_update({{"rule", "sgd"}, {"momentum", 0.9}});
    measure_update({{"rule", "adam"}});
    return all_reached_;
  }

 private:
  Tensor tensor(size_t storage, DType dtype, const Dims& dims) const {
    return {dtype, dims, row_major_strides(dims), 0, storages_[storage]};
  }

  // `passes` is how many whole tensors are read or written. The median, after one run to warm up.
  double rate_of(int64_t passes, const std::function<void()>& work) const {
    work();
    std::array<double, kTimedRuns> seconds{};
    for (double& each : seconds) {
      const Clock::time_point start = Clock::now();
      work();
      each = seconds_since(start);
    }
    std::ranges::sort(seconds);
    return static_cast<double>(passes * bytes_) / seconds[kTimedRuns / 2];
  }

  void show(const std::string& what, double rate) {
    std::puts(formatted("{:<24} {:8.1f} GB/s {:4.0f}% of the copy", what, rate / 1e9,
                        100 * rate / copy_rate_)
                  .c_str());
    all_reached_ = all_reached_ && rate >= kTargetShareOfCopy * copy_rate_;
  }

  void measure_operator(std::string_view name, int64_t passes,
                        const std::vector<std::optional<Tensor>>& inputs, const Tensor& out) {
    const Attributes attributes{{"keepdims", 1}, {"noop_with_empty_axes", 0}};
    show(formatted("{} {}", name, name_of(out.dtype())), rate_of(passes, [&] {
           device_->run({operator_named(name), attributes, inputs, {&out, 1}});
         }));
  }

  void measure_update(const Attributes& settings) {
    const Optimizer optimizer(settings);
    const Dims all{bytes_ / size_of(DType::float32)};
    Update update{
        optimizer, {optimizer.lr, 0, 1}, {}, std::nullopt, tensor(0, DType::float32, all)};
    for (size_t i = 0; i <= optimizer.slots.size(); ++i)
      update.targets.push_back(tensor(1 + i, DType::float32, all));
    show(formatted("{} float32", name_of(optimizer.rule)),
         rate_of(1 + 2 * std::ssize(update.targets), [&] { run_update_on(*device_, update); }));
  }

  std::unique_ptr<KernelDevice> device_;
  int64_t bytes_;
  std::array<std::shared_ptr<Storage>, 4> storages_;
  double copy_rate_ = 0;
  bool all_reached_ = true;
};

bool run_measurement(const Strings& arguments) {
  const int mebibytes = arguments.size() == 1 ? parse_integer<int>(arguments[0]).value_or(0) : 0;
  if (mebibytes < 1) fail("usage: MIB");
  return Bandwidths(cuda::make_device(), int64_t{mebibytes} << 20).measure();
}

}  // namespace
}  // namespace tensorvet

int main(int count, char** arguments) {
  try {
    return tensorvet::run_measurement({arguments + 1, arguments + count}) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tensorvet_bandwidth: %s\n", error.what());
    return 2;
  }
}
