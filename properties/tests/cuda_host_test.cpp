#include <cuda_runtime.h>

#include <numeric>
#include <set>

#include "backends/built_in.hpp"
#include "backends/cuda_host/grid.hpp"
#include "harness/campaign.hpp"
#include "properties/registry.hpp"
#include "properties/tests/support.hpp"

namespace tensorvet {
namespace {

__global__ void count_visits(int* visits) {
  const unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
  ++visits[((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x +
           threadIdx.x];
}

// The threads beyond `count` leave early, as they often do.
__global__ void reverse_in_shared(int* values, unsigned count, bool with_barrier) {
  __shared__ int tile[64];
  if (threadIdx.x >= count) return;
  tile[threadIdx.x] = values[threadIdx.x];
  if (with_barrier) __syncthreads();
  values[threadIdx.x] = tile[count - 1 - threadIdx.x];
}

__global__ void wait_in_two_places() {
  if (threadIdx.x == 0) __syncthreads();
  if (threadIdx.x != 0) __syncthreads();
}

template <class... Parameters, class... Arguments>
cudaError_t launched(dim3 grid, dim3 block, void (*kernel)(Parameters...), Arguments... arguments) {
  const cudaLaunchConfig_t config{grid, block};
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

bool reverses(uint64_t schedule, bool with_barrier) {
  cuda_host::set_schedule(schedule);
  std::vector<int> values(50);
  // New values each time, so that what an earlier launch left in the tile cannot pass.
  static int first = 0;
  std::iota(values.begin(), values.end(), first += 100);
  const std::vector<int> expected(values.rbegin(), values.rend());
  return launched(1, 64, reverse_in_shared, values.data(), 50U, with_barrier) == cudaSuccess &&
         values == expected;
}

TEST(CudaHost, RunsEveryThreadOnceUnderEverySchedule) {
  for (const uint64_t schedule : {0, 1, 2, 3}) {
    cuda_host::set_schedule(schedule);
    std::vector<int> visits(size_t{3} * 2 * 4 * 3 * 2);
    ASSERT_EQ(launched({3, 2}, {4, 3, 2}, count_visits, visits.data()), cudaSuccess);
    EXPECT_EQ(std::set<int>(visits.begin(), visits.end()), std::set<int>{1});
  }
}

TEST(CudaHost, SharedMemoryNeedsItsBarrier) {
  for (const uint64_t schedule : {0, 1, 2, 3}) {
    EXPECT_TRUE(reverses(schedule, true));
    EXPECT_FALSE(reverses(schedule, false));
  }
}

TEST(CudaHost, ReportsADivergentBarrierAndGoesOn) {
  cuda_host::set_schedule(0);
  EXPECT_REFUSED(launched(1, 32, wait_in_two_places),
                 "divergent barrier: thread (0, 0, 0) waits at");
  EXPECT_TRUE(reverses(0, true));
}

TEST(CudaHost, HasCudasLaunchLimits) {
  for (const auto& [grid, block] : {std::pair<dim3, dim3>{0, 1},
                                    {1, 0},
                                    {{1, 65536}, 1},
                                    {1, 1025},
                                    {1, {32, 33}},
                                    {1, {1, 1, 65}}}) {
    EXPECT_EQ(launched(grid, block, wait_in_two_places), cudaErrorInvalidConfiguration);
  }
}

TEST(CudaHost, TheKernelsPass) {
  const Results results =
      run_campaign(all_properties(), [] { return find_built_in_backend(kCudaHostBackend)->make(); },
                   {.selection = {.ops = {"Add", "Sub", "Mul", "Div", "ReduceSum"}},
                    .cases = 3000,
                    .strict = true});
  EXPECT_EQ(results.error, "");
  EXPECT_GT(results.total.passed, 2900U);
  for (const Finding& finding : results.findings) ADD_FAILURE() << finding.failure.summary;
}

}  // namespace
}  // namespace tensorvet
