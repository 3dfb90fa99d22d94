#include "gpu/kernels/grid.cuh"

namespace tensorvet::cuda {
namespace {

constexpr int kTransposeTile = 32;
constexpr int kTransposeRowsAtOnce = 8;
constexpr int64_t kNarrowestToTranspose = 8;

__global__ void copy(TENSORVET_ARGUMENT View x, TENSORVET_ARGUMENT View out) {
  for_each_span(out.count, [&](Span span) { store_bits(out, span, load_bits(x, span)); });
}

// For a stack of matrices whose columns are dense. Warps read down those and write along rows.
__global__ void transpose(TENSORVET_ARGUMENT View x, TENSORVET_ARGUMENT View out, Rows matrix,
                          int64_t tiles) {
  // The spare column puts the elements of a column in different banks.
  __shared__ Bits tile[kTransposeTile][kTransposeTile + 1];
  const int64_t across = divided_up(matrix.length, kTransposeTile);
  const int64_t down = divided_up(matrix.count, kTransposeTile);
  for (int64_t t = blockIdx.x; t < tiles; t += gridDim.x) {
    const int64_t left = t % across * kTransposeTile;
    const int64_t top = t / across % down * kTransposeTile;
    const int64_t corner = (t / across / down * matrix.count + top) * matrix.length + left;
    const auto is_inside = [&](int64_t row, int64_t column) {
      return top + row < matrix.count && left + column < matrix.length;
    };
    for (unsigned column = threadIdx.y; column < kTransposeTile; column += blockDim.y) {
      if (is_inside(threadIdx.x, column))
        tile[threadIdx.x][column] = load_bits(x, corner + threadIdx.x * matrix.length + column);
    }
    __syncthreads();
    for (unsigned row = threadIdx.y; row < kTransposeTile; row += blockDim.y) {
      if (is_inside(row, threadIdx.x))
        store_bits(out, corner + row * matrix.length + threadIdx.x, tile[row][threadIdx.x]);
    }
    __syncthreads();
  }
}

}  // namespace

cudaError_t launch_copy(Launch launch, const View& x, const View& out) {
  const Rows matrix{x.extents[1], x.extents[0]};
  if (x.rank < 2 || x.strides[1] != 1 || matrix.count < kNarrowestToTranspose ||
      matrix.length < kNarrowestToTranspose) {
    return launch_spans(launch, copy, out.count, x, out);
  }
  const int64_t tiles = x.count / matrix.count / matrix.length *
                        divided_up(matrix.count, kTransposeTile) *
                        divided_up(matrix.length, kTransposeTile);
  return launch_blocks(launch, transpose, tiles, dim3(kTransposeTile, kTransposeRowsAtOnce), x, out,
                       matrix, tiles);
}

}  // namespace tensorvet::cuda
