#pragma once

#include "gpu/kernels/grid.cuh"

// A team works on one row at a time. It is a thread, a warp or a block, by the row's length.

namespace tensorvet::cuda {

struct Teams {
  Rows rows;
  int size;
};

inline Teams teams_for(Launch launch, Rows rows, const View& x) {
  constexpr int64_t kLongestForAThread = 16;
  constexpr int64_t kLongestForAWarp = 1024;
  // With a thread for each row, neighbours read neighbours when the rows are a matrix's columns.
  const bool are_many_columns =
      x.strides[0] != 1 && rows.count >= int64_t{launch.max_blocks} * kWarpSize;
  if (rows.length <= kLongestForAThread || are_many_columns) return {rows, 1};
  return {rows, rows.length <= kLongestForAWarp ? kWarpSize : kMaxBlockSize};
}

template <class... Parameters, class... Arguments>
cudaError_t launch_teams(Launch launch, void (*kernel)(Teams, Parameters...), Teams teams,
                         const Arguments&... arguments) {
  return launch_items(launch, kernel, teams.rows.count * teams.size, teams, arguments...);
}

__device__ inline int member_of(const Teams& teams) {
  return static_cast<int>(threadIdx.x) & (teams.size - 1);
}

template <class Visit>
__device__ void for_each_row(const Teams& teams, Visit visit) {
  for (int64_t row = thread_in_grid() / teams.size; row < teams.rows.count;
       row += threads_in_grid() / teams.size)
    visit(row);
}

// This member's share of [begin, end).
template <class Visit>
__device__ void for_each_span(const Teams& teams, int64_t begin, int64_t end, Visit visit) {
  const int64_t step = int64_t{teams.size} * kPackSize;
  for (int64_t first = begin + int64_t{member_of(teams)} * kPackSize; first < end; first += step)
    visit(span_from(first, end));
}

template <class T>
__device__ T exchanged(T value, int lane_bits) {
  return __shfl_xor_sync(kAllLanes, value, lane_bits);
}

__device__ inline Ranked exchanged(Ranked value, int lane_bits) {
  return {exchanged(value.key, lane_bits), exchanged(value.index, lane_bits)};
}

// Every member calls it, and gets the result.
template <class T, class Combine>
__device__ T team_reduce(const Teams& teams, T value, Combine combine) {
  if (teams.size == 1) return value;
  for (int lane_bits = kWarpSize / 2; lane_bits > 0; lane_bits /= 2)
    value = combine(value, exchanged(value, lane_bits));
  if (teams.size == kWarpSize) return value;

  __shared__ T of_warps[kMaxBlockSize / kWarpSize];
  if (threadIdx.x % kWarpSize == 0) of_warps[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  value = of_warps[0];
  for (int warp = 1; warp < kMaxBlockSize / kWarpSize; ++warp)
    value = combine(value, of_warps[warp]);
  __syncthreads();  // The next row writes there again.
  return value;
}

// The fold of term(x[i]) over [begin, end), likewise.
template <class T, class Term>
__device__ T team_fold(const Teams& teams, const View& x, int64_t begin, int64_t end, Fold fold,
                       T start, Term term) {
  T partial = start;
  for_each_span(teams, begin, end, [&](Span span) {
    const Pack<T> pack = load<T>(x, span);
#pragma unroll
    for (int k = 0; k < kPackSize; ++k) {
      if (k < span.size) partial = folded(fold, partial, term(pack.at[k]));
    }
  });
  return team_reduce(teams, partial, [fold](T a, T b) { return folded(fold, a, b); });
}

}  // namespace tensorvet::cuda
