#include "gpu/kernels/grid.cuh"

namespace tensorvet::cuda {
namespace {

// Straight from the integer, since by way of a double it would be rounded twice.
__device__ float integer_to_float(const View& view, Bits bits) {
  return view.encoding == Encoding::signed_integer ? static_cast<float>(decode<int64_t>(view, bits))
                                                   : static_cast<float>(bits);
}

__device__ Bits converted(const View& from, const View& to, Bits bits) {
  if (holds_floats(from) || to.encoding == Encoding::float64 || to.encoding == Encoding::boolean) {
    return encode(to, decode<double>(from, bits));
  }
  return holds_floats(to) ? encode(to, integer_to_float(from, bits))
                          : encode(to, decode<int64_t>(from, bits));
}

__global__ void cast(TENSORVET_ARGUMENT View x, TENSORVET_ARGUMENT View out) {
  for_each_span(out.count, [&](Span span) {
    const Pack<Bits> pack = load_bits(x, span);
    store_bits(out, span, pack_of<Bits>([&](int k) { return converted(x, out, pack.at[k]); }));
  });
}

}  // namespace

cudaError_t launch_cast(Launch launch, const View& x, const View& out) {
  return launch_spans(launch, cast, out.count, x, out);
}

}  // namespace tensorvet::cuda
