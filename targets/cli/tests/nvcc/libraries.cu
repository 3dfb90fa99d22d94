// CUB and cooperative groups, which are sound. With an argument, a block's storage is used again
// with no barrier. It exits with the number of wrong results.

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include <algorithm>
#include <cstdio>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <numeric>
#include <random>
#include <vector>

namespace cg = cooperative_groups;
using Numbers = std::vector<int>;

constexpr int kThreads = 128;
constexpr int kCount = 50021;  // Several tiles of each device-wide algorithm, and a remainder.

__global__ void in_a_block(const int* x, int* sum, int* scanned, int* sorted, bool waits) {
  using Reduce = cub::BlockReduce<int, kThreads>;
  using Scan = cub::BlockScan<int, kThreads>;
  using Sort = cub::BlockRadixSort<int, kThreads, 1>;
  __shared__ union {
    Reduce::TempStorage reduce;
    Scan::TempStorage scan;
    Sort::TempStorage sort;
  } storage;
  int keys[1] = {x[threadIdx.x]};
  Scan(storage.scan).InclusiveSum(keys[0], scanned[threadIdx.x]);
  if (waits) __syncthreads();
  const int total = Reduce(storage.reduce).Sum(keys[0]);
  if (threadIdx.x == 0) *sum = total;
  __syncthreads();
  Sort(storage.sort).Sort(keys);
  sorted[threadIdx.x] = keys[0];
}

// Sums x three ways: by tiles wider than a warp, by scans, and by the threads that take a branch.
__global__ void in_groups(const int* x, int* parts, int* sums) {
  const cg::grid_group grid = cg::this_grid();
  const cg::thread_block block = cg::this_thread_block();
  const int value = x[grid.thread_rank()];
  const auto wide = cg::tiled_partition<64>(block);
  const int part = cg::reduce(wide, value, cg::plus<int>());
  if (wide.thread_rank() == 0) parts[grid.thread_rank() / 64] = part;
  const auto narrow = cg::tiled_partition<8>(block);
  const int scanned = cg::inclusive_scan(narrow, value);
  if (narrow.thread_rank() == 7) atomicAdd(&sums[1], scanned);
  const cg::coalesced_group alike = cg::labeled_partition(cg::coalesced_threads(), value % 3);
  const int total = cg::reduce(alike, value, cg::plus<int>());
  if (alike.thread_rank() == 0) atomicAdd(&sums[2], total);
  grid.sync();
  if (grid.thread_rank() != 0) return;
  for (unsigned i = 0; i < grid.size() / 64; ++i) sums[0] += parts[i];
}

int* on_device(const Numbers& numbers) {
  int* copy = nullptr;
  cudaMalloc(&copy, numbers.size() * sizeof(int));
  cudaMemcpy(copy, numbers.data(), numbers.size() * sizeof(int), cudaMemcpyHostToDevice);
  return copy;
}

int failures = 0;

void expect(const char* name, const int* actual, const Numbers& expected) {
  Numbers copy(expected.size());
  cudaMemcpy(copy.data(), actual, copy.size() * sizeof(int), cudaMemcpyDeviceToHost);
  std::printf("%s is %s\n", name, copy == expected ? "right" : "wrong");
  failures += copy != expected;
}

void expect_all(Numbers x, const int* sum, const int* scanned, const int* sorted) {
  Numbers sums(x.size());
  std::partial_sum(x.begin(), x.end(), sums.begin());
  std::sort(x.begin(), x.end());
  expect("the sum", sum, {sums.back()});
  expect("the scan", scanned, sums);
  expect("the sort", sorted, x);
}

template <class Algorithm>
void with_storage(Algorithm algorithm) {
  size_t bytes = 0;
  void* storage = nullptr;
  algorithm(storage, bytes);
  cudaMalloc(&storage, bytes);
  algorithm(storage, bytes);
  cudaFree(storage);
}

int main(int arguments, char**) {
  Numbers numbers(kCount);
  std::generate(numbers.begin(), numbers.end(),
                [random = std::mt19937()]() mutable { return random() % 40000; });
  int* x = on_device(numbers);
  int* sums = on_device(Numbers(3));
  int* scanned = on_device(Numbers(kCount));
  int* sorted = on_device(Numbers(kCount));

  void* parameters[] = {&x, &scanned, &sums};
  cudaLaunchCooperativeKernel(in_groups, 6, kThreads, parameters);
  expect("each group's sum", sums,
         Numbers(3, std::accumulate(&numbers[0], &numbers[6 * kThreads], 0)));

  in_a_block<<<1, kThreads>>>(x, sums, scanned, sorted, arguments == 1);
  expect_all({&numbers[0], &numbers[kThreads]}, sums, scanned, sorted);

  with_storage(
      [&](void* at, size_t& bytes) { cub::DeviceReduce::Sum(at, bytes, x, sums, kCount); });
  with_storage([&](void* at, size_t& bytes) {
    cub::DeviceScan::InclusiveSum(at, bytes, x, scanned, kCount);
  });
  with_storage([&](void* at, size_t& bytes) {
    cub::DeviceRadixSort::SortKeys(at, bytes, x, sorted, kCount);
  });
  expect_all(numbers, sums, scanned, sorted);
  return failures;
}
