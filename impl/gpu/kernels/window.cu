// Convolution and pooling, with a thread for each result.

#include "gpu/kernels/grid.cuh"

namespace tensorvet::cuda {
namespace {

constexpr int64_t kPadding = -1;
constexpr int64_t kPastPadding = -2;  // Reached only with ceil_mode.

// The position in one channel that this cell of the kernel covers at this stop, or its padding.
__device__ int64_t covered_position(const Sliding& window, int64_t stop, int64_t cell) {
  int64_t position = 0;
  int64_t inner = 1;
  bool is_padding = false;
  for (int k = 0; k < window.rank; ++k) {
    const Sliding::Axis& axis = window.axes[k];
    const int64_t at =
        stop % axis.stops * axis.stride + cell % axis.kernel * axis.dilation - axis.before;
    if (at >= axis.covered + axis.after) return kPastPadding;
    is_padding = is_padding || at < 0 || at >= axis.covered;
    position += at * inner;
    inner *= axis.covered;
    stop /= axis.stops;
    cell /= axis.kernel;
  }
  return is_padding ? kPadding : position;
}

// The reverse: the stop at which this cell covers this position, if there is one.
__device__ int64_t covering_stop(const Sliding& window, int64_t position, int64_t cell) {
  int64_t stop = 0;
  int64_t inner = 1;
  for (int k = 0; k < window.rank; ++k) {
    const Sliding::Axis& axis = window.axes[k];
    const int64_t travel =
        position % axis.covered + axis.before - cell % axis.kernel * axis.dilation;
    if (travel < 0 || travel % axis.stride != 0 || travel / axis.stride >= axis.stops)
      return kPadding;
    stop += travel / axis.stride * inner;
    inner *= axis.stops;
    position /= axis.covered;
    cell /= axis.kernel;
  }
  return stop;
}

template <class T>
__global__ void convolve(TENSORVET_ARGUMENT Convolution of, TENSORVET_ARGUMENT Sliding window) {
  const int64_t x_plane = of.transposed ? window.stops : window.covered;
  const int64_t out_plane = of.transposed ? window.covered : window.stops;
  for_each_item(of.out.count, [&](int64_t i) {
    const int64_t plane = i / out_plane;
    const int64_t channel = plane % (of.groups * of.outputs);
    const int64_t first_input = plane / of.outputs * of.inputs;
    const int64_t first_filter =
        of.transposed ? channel / of.outputs * of.inputs * of.outputs + channel % of.outputs
                      : channel * of.inputs;
    const int64_t filter_step = of.transposed ? of.outputs : 1;
    T sum = of.bias.base == nullptr ? 0 : load<T>(of.bias, channel);
    for (int64_t cell = 0; cell < window.cells; ++cell) {
      const int64_t at = of.transposed ? covering_stop(window, i % out_plane, cell)
                                       : covered_position(window, i % out_plane, cell);
      for (int64_t input = 0; at >= 0 && input < of.inputs; ++input) {
        sum += load<T>(of.x, (first_input + input) * x_plane + at) *
               load<T>(of.weights, (first_filter + input * filter_step) * window.cells + cell);
      }
    }
    store(of.out, i, sum);
  });
}

__device__ int64_t column_major_position(const Sliding& window, int64_t position) {
  int64_t result = 0;
  for (int k = 0; k < window.rank; ++k) {
    result = result * window.axes[k].covered + position % window.axes[k].covered;
    position /= window.axes[k].covered;
  }
  return result;
}

// The first NaN wins, and otherwise the first of the largest.
template <class T>
__global__ void max_pool(TENSORVET_ARGUMENT View x, TENSORVET_ARGUMENT View out,
                         TENSORVET_ARGUMENT View indices, TENSORVET_ARGUMENT Sliding window,
                         bool column_major) {
  for_each_item(out.count, [&](int64_t i) {
    const int64_t plane_start = i / window.stops * window.covered;
    T highest = -INFINITY;
    int64_t winner = kPadding;
    for (int64_t cell = 0; cell < window.cells && !isnan(highest); ++cell) {
      const int64_t at = covered_position(window, i % window.stops, cell);
      if (at < 0) continue;
      const T value = load<T>(x, plane_start + at);
      if (winner >= 0 && value <= highest) continue;
      highest = value;
      winner = at;
    }
    store(out, i, highest);
    if (indices.base == nullptr) return;
    store(indices, i,
          plane_start +
              (column_major && winner >= 0 ? column_major_position(window, winner) : winner));
  });
}

template <class T>
__global__ void average_pool(TENSORVET_ARGUMENT View x, TENSORVET_ARGUMENT View out,
                             TENSORVET_ARGUMENT Sliding window, bool counts_padding) {
  for_each_item(out.count, [&](int64_t i) {
    T sum = 0;
    int64_t terms = 0;
    for (int64_t cell = 0; cell < window.cells; ++cell) {
      const int64_t at = covered_position(window, i % window.stops, cell);
      if (at >= 0) sum += load<T>(x, i / window.stops * window.covered + at);
      if (at >= 0 || (at == kPadding && counts_padding)) ++terms;
    }
    store(out, i, sum / static_cast<T>(terms));
  });
}

}  // namespace

cudaError_t launch_convolution(Launch launch, const Convolution& operands, const Sliding& window) {
  return with_real(launch, [&](auto zero) {
    return launch_items(launch, convolve<decltype(zero)>, operands.out.count, operands, window);
  });
}

cudaError_t launch_max_pool(Launch launch, const View& x, const View& out, const View& indices,
                            const Sliding& window, bool column_major) {
  return with_real(launch, [&](auto zero) {
    return launch_items(launch, max_pool<decltype(zero)>, out.count, x, out, indices, window,
                        column_major);
  });
}

cudaError_t launch_average_pool(Launch launch, const View& x, const View& out,
                                const Sliding& window, bool counts_padding) {
  return with_real(launch, [&](auto zero) {
    return launch_items(launch, average_pool<decltype(zero)>, out.count, x, out, window,
                        counts_padding);
  });
}

}  // namespace tensorvet::cuda
