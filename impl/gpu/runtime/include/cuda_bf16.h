#pragma once

// Stands in for the CUDA toolkit's header of this name.

#include <cuda_host/narrow_float.h>

// NOLINTBEGIN(*-identifier*, *-enum-size, *-macro-parentheses): the names are CUDA's.

inline namespace tensorvet_cuda_host {
namespace machine {

struct Brain16 {
  static float decode(unsigned short bits) { return __uint_as_float(unsigned{bits} << 16); }
  static unsigned short encode(double value) {
    if (isnan(value)) return 0x7fff;
    const auto near = static_cast<float>(value);
    unsigned bits = __float_as_uint(near);
    // Rounding to odd first keeps two roundings from making a tie that was not there.
    if (near != value) bits = (fabs(near) > fabs(value) ? bits - 1 : bits) | 1;
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

}  // namespace machine

using __nv_bfloat16 = machine::Narrow<machine::Brain16>;
using __nv_bfloat162 = machine::NarrowPair<__nv_bfloat16>;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

TENSORVET_NARROW(__nv_bfloat16, bfloat16)

#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)

}  // namespace tensorvet_cuda_host

// NOLINTEND(*-identifier*, *-enum-size, *-macro-parentheses)
