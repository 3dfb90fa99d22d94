#include "gpu/kernels/team.cuh"

namespace tensorvet::cuda {
namespace {

constexpr int kProductTile = 16;
constexpr int64_t kNarrowestToTile = 8;

template <class T>
__device__ void store_product(const Product& of, int64_t i, T sum) {
  const auto factor = [](double value) {
    return std::is_integral_v<T> ? static_cast<T>(to_integer(value)) : static_cast<T>(value);
  };
  const T scaled = times(factor(of.alpha), sum);
  store(of.out, i,
        of.c.base == nullptr ? scaled : plus(scaled, times(factor(of.beta), load<T>(of.c, i))));
}

// For a vector or a thin matrix, where most of a tile would be idle. A row is one result's terms.
template <class T>
__global__ void dot_products(Teams teams, TENSORVET_ARGUMENT Product of) {
  for_each_row(teams, [&](int64_t i) {
    const int64_t a_start = i / of.n * of.k;
    const int64_t b_start = i / of.n / of.m * of.k * of.n + i % of.n;
    T sum = 0;
    for (int64_t k = member_of(teams); k < of.k; k += teams.size) {
      sum = plus(sum, times(load<T>(of.a, a_start + k), load<T>(of.b, b_start + k * of.n)));
    }
    sum = team_reduce(teams, sum, [](T a, T b) { return plus(a, b); });
    if (member_of(teams) == 0) store_product(of, i, sum);
  });
}

template <class T>
__global__ void tiled_product(TENSORVET_ARGUMENT Product of, int64_t tiles) {
  __shared__ T a_tile[kProductTile][kProductTile];
  __shared__ T b_tile[kProductTile][kProductTile];
  const unsigned x = threadIdx.x;
  const unsigned y = threadIdx.y;
  const int64_t across = divided_up(of.n, kProductTile);
  const int64_t down = divided_up(of.m, kProductTile);
  for (int64_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const int64_t matrix = tile / across / down;
    const int64_t row = tile / across % down * kProductTile + y;
    const int64_t column = tile % across * kProductTile + x;
    const bool has_result = row < of.m && column < of.n;
    T sum = 0;
    for (int64_t first = 0; first < of.k; first += kProductTile) {
      if (row < of.m && first + x < of.k)
        a_tile[y][x] = load<T>(of.a, (matrix * of.m + row) * of.k + first + x);
      if (column < of.n && first + y < of.k)
        b_tile[y][x] = load<T>(of.b, (matrix * of.k + first + y) * of.n + column);
      __syncthreads();
      const int64_t depth = has_result ? min(of.k - first, int64_t{kProductTile}) : 0;
      for (int k = 0; k < depth; ++k) sum = plus(sum, times(a_tile[y][k], b_tile[k][x]));
      __syncthreads();
    }
    if (has_result) store_product(of, (matrix * of.m + row) * of.n + column, sum);
  }
}

}  // namespace

cudaError_t launch_product(Launch launch, const Product& product) {
  return with_number(launch, [&](auto zero) {
    using T = decltype(zero);
    if (product.m < kNarrowestToTile || product.n < kNarrowestToTile) {
      return launch_teams(launch, dot_products<T>,
                          teams_for(launch, {product.out.count, product.k}, product.b), product);
    }
    const int64_t tiles = product.out.count / product.m / product.n *
                          divided_up(product.m, kProductTile) * divided_up(product.n, kProductTile);
    return launch_blocks(launch, tiled_product<T>, tiles, dim3(kProductTile, kProductTile), product,
                         tiles);
  });
}

}  // namespace tensorvet::cuda
