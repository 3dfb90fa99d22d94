// The kernels that make each element from its own position.

#include "gpu/kernels/grid.cuh"

namespace tensorvet::cuda {
namespace {

__device__ int64_t wrapped(int64_t x, int64_t period) { return (x % period + period) % period; }

// For a position that lies outside the `kept` elements.
__device__ int64_t position_within(PadMode mode, int64_t at, int64_t kept) {
  if (mode == PadMode::edge || kept == 1) return at < 0 ? 0 : kept - 1;
  if (mode == PadMode::wrap) return wrapped(at, kept);
  const int64_t there_and_back = 2 * (kept - 1);
  at = wrapped(at, there_and_back);
  return at < kept ? at : there_and_back - at;
}

__device__ Bits padded_element(const View& x, const View& filler, const Padding& padding,
                               int64_t i) {
  int64_t offset = 0;
  for (int k = 0; k < padding.rank; ++k) {
    const Padding::Axis& axis = padding.axes[k];
    int64_t at = i % axis.extent - axis.added;
    i /= axis.extent;
    if (at < 0 || at >= axis.kept) {
      if (padding.mode == PadMode::constant)
        return filler.base == nullptr ? 0 : load_bits(filler, 0);
      at = position_within(padding.mode, at, axis.kept);
    }
    offset += (axis.cropped + at) * axis.stride;
  }
  return read(x.base + offset * x.width, x.width);
}

__global__ void pad(TENSORVET_ARGUMENT View x, TENSORVET_ARGUMENT View filler,
                    TENSORVET_ARGUMENT View out, TENSORVET_ARGUMENT Padding padding) {
  for_each_item(out.count,
                [&](int64_t i) { store_bits(out, i, padded_element(x, filler, padding, i)); });
}

__global__ void band(TENSORVET_ARGUMENT View x, TENSORVET_ARGUMENT View out, Rows matrix,
                     int64_t lowest, int64_t highest) {
  for_each_item(out.count, [&](int64_t i) {
    const int64_t diagonal = i % matrix.length - i / matrix.length % matrix.count;
    store_bits(out, i, diagonal >= lowest && diagonal <= highest ? load_bits(x, i) : 0);
  });
}

__global__ void one_hot(TENSORVET_ARGUMENT View indices, TENSORVET_ARGUMENT View values,
                        TENSORVET_ARGUMENT View out) {
  const int64_t depth = out.count / indices.count;
  for_each_item(out.count, [&](int64_t i) {
    const double given = load<double>(indices, i / depth);
    const int64_t index = to_integer(given);
    const bool is_on = !isnan(given) && (index == i % depth || index == i % depth - depth);
    store_bits(out, i, load_bits(values, is_on ? 1 : 0));
  });
}

template <class T>
__global__ void range(TENSORVET_ARGUMENT View start, TENSORVET_ARGUMENT View delta,
                      TENSORVET_ARGUMENT View out) {
  for_each_item(out.count, [&](int64_t i) {
    store(out, i, plus(load<T>(start, 0), times(static_cast<T>(i), load<T>(delta, 0))));
  });
}

}  // namespace

cudaError_t launch_pad(Launch launch, const View& x, const View& filler, const View& out,
                       const Padding& padding) {
  return launch_items(launch, pad, out.count, x, filler, out, padding);
}

cudaError_t launch_band(Launch launch, const View& x, const View& out, Rows matrix, int64_t lowest,
                        int64_t highest) {
  return launch_items(launch, band, out.count, x, out, matrix, lowest, highest);
}

cudaError_t launch_one_hot(Launch launch, const View& indices, const View& values,
                           const View& out) {
  return launch_items(launch, one_hot, out.count, indices, values, out);
}

cudaError_t launch_range(Launch launch, const View& start, const View& delta, const View& out) {
  return with_number(launch, [&](auto zero) {
    return launch_items(launch, range<decltype(zero)>, out.count, start, delta, out);
  });
}

}  // namespace tensorvet::cuda
