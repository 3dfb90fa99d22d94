// ArgMax, ArgMin and TopK. They compare keys, so one kernel serves every type.

#include "gpu/kernels/team.cuh"

namespace tensorvet::cuda {
namespace {

constexpr uint64_t kHighestKey = ~uint64_t{0};
constexpr uint64_t kSignBit = uint64_t{1} << 63;
constexpr int64_t kMergedByAThread = 32;

// Keys are ordered as their numbers are. The two zeros have one key, and NaN has the highest.
__device__ uint64_t key_of(const View& x, int64_t i) {
  const Bits bits = load_bits(x, i);
  if (x.encoding == Encoding::signed_integer)
    return static_cast<uint64_t>(decode<int64_t>(x, bits)) ^ kSignBit;
  if (!holds_floats(x)) return bits;
  const double value = decode<double>(x, bits);
  if (isnan(value)) return kHighestKey;
  const auto size = static_cast<uint64_t>(__double_as_longlong(fabs(value)));
  return value < 0 ? kSignBit - size : kSignBit + size;
}

__device__ bool goes_before(Ranked a, Ranked b) {
  return a.key != b.key ? a.key > b.key : a.index < b.index;
}

__global__ void arg_best(Teams teams, TENSORVET_ARGUMENT View x, TENSORVET_ARGUMENT View out,
                         bool largest, bool last) {
  const auto better = [](Ranked a, Ranked b) { return goes_before(a, b) ? a : b; };
  for_each_row(teams, [&](int64_t row) {
    Ranked best{0, INT64_MAX};
    for (int64_t i = member_of(teams); i < teams.rows.length; i += teams.size) {
      const uint64_t key = key_of(x, row * teams.rows.length + i);
      const bool is_unordered = key == kHighestKey && holds_floats(x);  // NaN wins either way.
      best = better(best, {largest || is_unordered ? key : ~key, last ? -i : i});
    }
    best = team_reduce(teams, best, better);
    if (member_of(teams) == 0) store(out, row, last ? -best.index : best.index);
  });
}

__global__ void rank_elements(TENSORVET_ARGUMENT View x, Ranked* ranked, int64_t length,
                              bool largest) {
  for_each_item(x.count, [&](int64_t i) {
    ranked[i] = {largest ? key_of(x, i) : ~key_of(x, i), i % length};
  });
}

// One round of a merge sort that keeps only the first k of each run.
struct MergeRound {
  int64_t length;  // Of a row.
  int64_t width;   // Runs begin so far apart.
  int64_t k;
  int64_t pairs;   // In a row.
  int64_t shares;  // Of a pair, each for one thread.
};

// How many of the first `count` of the merge come from `a`.
__device__ int64_t merge_path(const Ranked* a, int64_t a_size, const Ranked* b, int64_t b_size,
                              int64_t count) {
  int64_t low = max(count - b_size, int64_t{0});
  int64_t high = min(count, a_size);
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    if (goes_before(a[middle], b[count - middle - 1])) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

__global__ void merge_runs(const Ranked* from, Ranked* to, MergeRound round, int64_t items) {
  for_each_item(items, [&](int64_t item) {
    const int64_t pair = item / round.shares;
    const int64_t start = pair % round.pairs * 2 * round.width;
    const int64_t kept = min(round.width, round.k);
    const int64_t a_size = min(round.length - start, kept);
    const int64_t b_size = min(max(round.length - start - round.width, int64_t{0}), kept);
    const int64_t begin = item % round.shares * kMergedByAThread;
    const int64_t end = min(min(a_size + b_size, round.k), begin + kMergedByAThread);
    if (begin >= end) return;

    const int64_t base = pair / round.pairs * round.length + start;
    const Ranked* a = from + base;
    const Ranked* b = b_size == 0 ? a : a + round.width;
    int64_t i = merge_path(a, a_size, b, b_size, begin);
    for (int64_t at = begin, j = begin - i; at < end; ++at) {
      to[base + at] = j == b_size || (i < a_size && goes_before(a[i], b[j])) ? a[i++] : b[j++];
    }
  });
}

__global__ void take_ranked(TENSORVET_ARGUMENT View x, const Ranked* ranked,
                            TENSORVET_ARGUMENT View values, TENSORVET_ARGUMENT View indices,
                            int64_t length, int64_t k) {
  for_each_item(values.count, [&](int64_t i) {
    const int64_t row_start = i / k * length;
    const int64_t index = ranked[row_start + i % k].index;
    store_bits(values, i, load_bits(x, row_start + index));
    store(indices, i, index);
  });
}

}  // namespace

cudaError_t launch_arg_best(Launch launch, const View& x, const View& out, Rows rows, bool largest,
                            bool last) {
  return launch_teams(launch, arg_best, teams_for(launch, rows, x), x, out, largest, last);
}

cudaError_t launch_top_k(Launch launch, const View& x, const View& values, const View& indices,
                         Rows rows, bool largest, Ranked* scratch) {
  if (values.count == 0) return cudaSuccess;
  const int64_t k = values.count / rows.count;
  Ranked* sorted = scratch;
  cudaError_t status =
      launch_items(launch, rank_elements, x.count, x, sorted, rows.length, largest);
  for (int64_t width = 1; width < rows.length && status == cudaSuccess; width *= 2) {
    const MergeRound round{rows.length, width, k, divided_up(rows.length, 2 * width),
                           divided_up(k < 2 * width ? k : 2 * width, kMergedByAThread)};
    const int64_t items = rows.count * round.pairs * round.shares;
    Ranked* merged = sorted == scratch ? scratch + x.count : scratch;
    status = launch_items(launch, merge_runs, items, sorted, merged, round, items);
    sorted = merged;
  }
  if (status != cudaSuccess) return status;
  return launch_items(launch, take_ranked, values.count, x, sorted, values, indices, rows.length,
                      k);
}

}  // namespace tensorvet::cuda
