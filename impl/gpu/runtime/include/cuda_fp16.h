#pragma once

// Stands in for the CUDA toolkit's header of this name.

#include <cuda_host/narrow_float.h>

// NOLINTBEGIN(*-identifier*, *-enum-size, *-macro-parentheses): the names are CUDA's.

inline namespace tensorvet_cuda_host {
namespace machine {

struct Binary16 {
  static float decode(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
  static unsigned short encode(double value) {
    return __builtin_bit_cast(unsigned short, static_cast<_Float16>(value));
  }
};

}  // namespace machine

using __half = machine::Narrow<machine::Binary16>;
using __half2 = machine::NarrowPair<__half>;
using half = __half;
using half2 = __half2;

TENSORVET_NARROW(__half, half)

#define CUDART_INF_FP16 __ushort_as_half(0x7c00)

}  // namespace tensorvet_cuda_host

// NOLINTEND(*-identifier*, *-enum-size, *-macro-parentheses)
