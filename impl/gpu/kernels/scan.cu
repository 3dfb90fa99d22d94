#include "gpu/kernels/team.cuh"

namespace tensorvet::cuda {
namespace {

template <class T>
struct Scanned {
  T before;  // The sum of the earlier members' values.
  T total;
};

// No sum is found by subtraction, which would lose what a large term had absorbed.
template <class T>
__device__ Scanned<T> team_scan(const Teams& teams, T value) {
  if (teams.size == 1) return {0, value};
  const int lane = static_cast<int>(threadIdx.x) % kWarpSize;
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    const T earlier = __shfl_up_sync(kAllLanes, value, distance);
    if (lane >= distance) value = plus(earlier, value);
  }
  const T previous = __shfl_up_sync(kAllLanes, value, 1);
  Scanned<T> result{lane == 0 ? 0 : previous, __shfl_sync(kAllLanes, value, kWarpSize - 1)};
  if (teams.size == kWarpSize) return result;

  __shared__ T of_warps[kMaxBlockSize / kWarpSize];
  const unsigned own_warp = threadIdx.x / kWarpSize;
  if (lane == 0) of_warps[own_warp] = result.total;
  __syncthreads();
  result.total = 0;
  for (unsigned warp = 0; warp < kMaxBlockSize / kWarpSize; ++warp) {
    if (warp == own_warp) result.before = plus(result.total, result.before);
    result.total = plus(result.total, of_warps[warp]);
  }
  __syncthreads();
  return result;
}

template <class T>
__global__ void scan(Teams teams, TENSORVET_ARGUMENT View x, TENSORVET_ARGUMENT View out,
                     bool exclusive) {
  for_each_row(teams, [&](int64_t row) {
    const int64_t end = (row + 1) * teams.rows.length;
    T carried = 0;
    // Every member takes every turn, though its span may lie past the end.
    for (int64_t first = row * teams.rows.length; first < end;
         first += int64_t{teams.size} * kPackSize) {
      const Span span = span_from(first + int64_t{member_of(teams)} * kPackSize, end);
      const Pack<T> terms = load<T>(x, span);
      T own = 0;
      const Pack<T> sums = pack_of<T>([&](int k) {
        const T before = own;
        own = plus(own, terms.at[k]);
        return exclusive ? before : own;
      });
      const Scanned<T> scanned = team_scan(teams, own);
      store(out, span,
            pack_of<T>([&](int k) { return plus(plus(carried, scanned.before), sums.at[k]); }));
      carried = plus(carried, scanned.total);
    }
  });
}

}  // namespace

cudaError_t launch_scan(Launch launch, const View& x, const View& out, Rows rows, bool exclusive) {
  return with_number(launch, [&](auto zero) {
    return launch_teams(launch, scan<decltype(zero)>, teams_for(launch, rows, x), x, out,
                        exclusive);
  });
}

}  // namespace tensorvet::cuda
