// The imitated device itself. targets/cli/tests/test_kernels.py meets it as a user does.

#include <numeric>
#include <set>

#include "gpu/devices.hpp"
#include "properties/tests/gpu/machine_kernels.hpp"
#include "properties/tests/support.hpp"

namespace tensorvet {
namespace {

// Runs `launcher` on these integers, and gives them back as it left them.
Dims after_launch(const Dims& memory, uint64_t schedule,
                  const std::function<void(int*)>& launcher) {
  const std::unique_ptr<KernelDevice> device = cuda_host::make_device();
  const Tensor host = Tensor::from_integers(DType::int32, {std::ssize(memory)}, memory);
  const KernelOperand operand{"memory", host.over(device->to_device(*host.storage())),
                              KernelOperand::Use::update};
  device->schedule(schedule);
  device->supervise({&operand, 1},
                    [&] { launcher(reinterpret_cast<int*>(operand.tensor.data())); });
  return device->to_host(operand.tensor).integers();
}

template <class... Parameters>
Dims after_kernel(const Dims& memory, uint64_t schedule, cudaLaunchConfig_t config,
                  void (*kernel)(int*, Parameters...), Parameters... arguments) {
  return after_launch(memory, schedule,
                      [&](int* data) { cudaLaunchKernelEx(&config, kernel, data, arguments...); });
}

TEST(CudaHost, RunsEveryThreadOnceInTheOrderOfTheSchedule) {
  Dims ascending(size_t{3} * 2 * 4 * 3 * 2);
  std::iota(ascending.begin(), ascending.end(), 0);
  std::vector<Dims> orders;
  for (const uint64_t schedule : {0, 1, 2, 3, 3}) {
    Dims& order = orders.emplace_back(
        after_kernel(Dims(1 + ascending.size()), schedule, {{3, 2}, {4, 3, 2}}, probes::sign_in));
    order.erase(order.begin());
    EXPECT_TRUE(std::ranges::is_permutation(order, ascending));
  }
  EXPECT_EQ(orders[0], ascending);
  EXPECT_EQ(orders[1], Dims(ascending.rbegin(), ascending.rend()));
  EXPECT_EQ(orders[3], orders[4]);
  EXPECT_EQ(std::set(orders.begin(), orders.end()).size(), 4U);
}

TEST(CudaHost, WarpFunctionsGiveWhatCudaDefines) {
  for (const uint64_t schedule : {0, 1, 2}) {
    const Dims all = after_kernel(Dims(size_t{32} * probes::kWarpResults), schedule, {1, 32},
                                  probes::use_warp_functions);
    const auto of_lane = [&](ptrdiff_t lane) {
      return Dims(all.begin() + lane * probes::kWarpResults,
                  all.begin() + (lane + 1) * probes::kWarpResults);
    };
    EXPECT_EQ(of_lane(1), (Dims{3, 1, 3, 1, 7, 0xf, 491, 10, 8, 0xfff}));
    EXPECT_EQ(of_lane(14), (Dims{11, 12, 14, 6, 7, 0xf000, 491, 10, 8, 0}));
  }
}

TEST(CudaHost, NarrowFloatsRoundAsTheReferenceDoes) {
  const std::vector<float> values{1,           -0.0F,       1 + 0x1p-11F, 1 + 0x3p-11F,
                                  1 + 0x1p-8F, 1 + 0x3p-8F, 0x1p-25F,     0x1.2p-25F,
                                  65520,       3.4e38F,     1e-40F,       -0.1F};
  Dims expected;
  for (const float value : values) {
    for (const FloatFormat& format : {float_format(DType::float16), float_format(DType::bfloat16)})
      expected.push_back(static_cast<int64_t>(format.encode(value)));
  }
  EXPECT_EQ(expected, after_launch(Dims(expected.size()), 0, [&](int* bits) {
              float* copy = nullptr;
              cudaMalloc(&copy, values.size() * sizeof(float));
              cudaMemcpy(copy, values.data(), values.size() * sizeof(float),
                         cudaMemcpyHostToDevice);
              const cudaLaunchConfig_t config{1, 1};
              cudaLaunchKernelEx(&config, probes::narrow, copy, bits, values.size());
              cudaFree(copy);
            }));
}

TEST(CudaHost, BlocksNeedAFenceToPassAMessage) {
  EXPECT_EQ(after_kernel({0, 0, 0}, 0, {2, 1}, probes::pass_message, true), (Dims{1, 7, 7}));
  EXPECT_REFUSED(after_kernel({0, 0, 0}, 0, {2, 1}, probes::pass_message, false),
                 "thread 0 of block 1 reads bytes 4 to 7 of memory, and at machine_kernels.cu:");
}

TEST(CudaHost, WaitingForALaterBlockIsUnsupportedAndNoHang) {
  EXPECT_THROW(after_kernel({0, 0, 0}, 1, {2, 1}, probes::pass_message, true), Unsupported);
}

TEST(CudaHost, OrderPassesFromLaneToLane) {
  for (const uint64_t schedule : {0, 1, 2, 3}) {
    EXPECT_EQ(after_kernel({0, 0}, schedule, {1, 4}, probes::relay_in_warp, true), (Dims{7, 7}));
    EXPECT_REFUSED(after_kernel({0, 0}, schedule, {1, 4}, probes::relay_in_warp, false),
                   "nothing orders the two");
  }
}

TEST(CudaHost, WritesRaceOnlyIfTheirValuesDiffer) {
  EXPECT_EQ(after_kernel({0}, 2, {2, 64}, probes::store_in_one_place, 0), Dims{1});
  EXPECT_REFUSED(after_kernel({0}, 0, {1, {1, 2}}, probes::sign_in),
                 "thread (0, 0, 0) of block 0 writes bytes 4 to 7");
  EXPECT_REFUSED(after_kernel({0}, 0, {1, 2}, probes::store_in_one_place, 1),
                 "in kernel store_in_one_place");
  EXPECT_REFUSED(after_kernel({0}, 0, {1, 2}, probes::store_in_one_place, 1),
                 "nothing orders the two");
}

TEST(CudaHost, SharedMemoryDoesNotOutliveItsBlock) {
  std::set<int64_t> fillers;
  for (const uint64_t schedule : {0, 1, 2}) {
    const Dims memory = after_kernel({0, 0, 5}, schedule, {2, 1}, probes::rely_on_an_earlier_block);
    EXPECT_EQ(memory[0], 5);
    fillers.insert(memory[1]);
  }
  EXPECT_EQ(fillers, (std::set<int64_t>{static_cast<int32_t>(0xcbcbcbcb), 0x4b4b4b4b, -1}));
}

TEST(CudaHost, EachSharedVariableHasItsOwnBounds) {
  EXPECT_EQ(after_kernel({1, 2, 3, 4}, 0, {1, 1}, probes::read_shared_at, 3).front(), 4);
  EXPECT_REFUSED(after_kernel({1, 2, 3, 4}, 0, {1, 1}, probes::read_shared_at, 4),
                 "bytes 16 to 19 of shared first, which has 16 bytes");
  EXPECT_REFUSED(after_kernel({1, 2, 3, 4}, 0, {1, 1}, probes::read_shared_at, -1),
                 "bytes -4 to -1 of shared first");
}

TEST(CudaHost, AKernelReadsOnlyLiveAndWrittenDeviceMemory) {
  const auto read_from = [](const int* source, int index) {
    return after_launch({0}, 0, [&](int* result) {
      const cudaLaunchConfig_t config{1, 1};
      cudaLaunchKernelEx(&config, probes::read_at, source, result, index);
    });
  };
  const std::vector<int> on_host{1};
  EXPECT_REFUSED(read_from(on_host.data(), 0), "not the device's memory");
  EXPECT_REFUSED(read_from(nullptr, 0), "a null pointer");
  int* pair = nullptr;
  ASSERT_EQ(cudaMalloc(&pair, 2 * sizeof(int)), cudaSuccess);
  cudaMemset(pair, 0, sizeof(int));
  EXPECT_EQ(read_from(pair, 0), Dims{0});
  EXPECT_REFUSED(read_from(pair, 1), "which nothing has written");
  EXPECT_REFUSED(after_launch({0}, 0, [&](int*) { cudaMemset(pair, 0, 9); }),
                 "write 9 bytes from byte 0");
  ASSERT_EQ(cudaFree(pair), cudaSuccess);
  EXPECT_EQ(cudaFree(pair), cudaErrorInvalidValue);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST(CudaHost, HasCudasLaunchLimits) {
  const auto launch = [](cudaLaunchConfig_t config) {
    return after_kernel({0}, 0, config, probes::store_in_one_place, 0);
  };
  EXPECT_REFUSED(launch({0, 1}), "gridDim.x is 0");
  EXPECT_REFUSED(launch({1, 0}), "blockDim.x is 0");
  EXPECT_REFUSED(launch({{1, 1, 65536}, 1}), "gridDim.z is 65536");
  EXPECT_REFUSED(launch({1, 1025}), "blockDim.x is 1025");
  EXPECT_REFUSED(launch({1, {1, 1, 65}}), "blockDim.z is 65");
  EXPECT_REFUSED(launch({1, {32, 33}}), "a block has 1056 threads");
  EXPECT_REFUSED(launch({1, 1, 49153}), "49153 bytes of dynamic shared memory");
  EXPECT_EQ(launch({1, 1024, 49152}), Dims{1});
  ASSERT_EQ(cudaFuncSetAttribute(probes::store_in_one_place,
                                 cudaFuncAttributeMaxDynamicSharedMemorySize, 60000),
            cudaSuccess);
  EXPECT_EQ(launch({1, 1, 60000}), Dims{1});
  EXPECT_THROW(launch({INT32_MAX, 1024}), Unsupported);
}

}  // namespace
}  // namespace tensorvet
