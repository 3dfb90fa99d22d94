#pragma once

// CUDA's qualifiers and vector types.

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(*-identifier*, *-enum-size, *-macro-parentheses): the names are CUDA's.

#define CUDART_VERSION 12000

#define __global__
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __launch_bounds__(...)
#define __noinline__
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))

// It would let the host's compiler move an access across a barrier.
#define __restrict__
#define __restrict

// Blocks run one after another, so one copy serves them all. shared.ld says how they are laid out.
#define TENSORVET_SHARED \
  static __attribute__((section(".bss.tensorvet_shared"), used, aligned(65536)))
#ifndef __shared__
#define __shared__ TENSORVET_SHARED
#endif

// What it does is reported at the line of its caller.
#define TENSORVET_INTRINSIC inline __attribute__((always_inline, nodebug))

inline namespace tensorvet_cuda_host {

#define TENSORVET_VECTORS(name, T)                                              \
  struct name##1 { T x; };                                                      \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
  struct name##3 { T x, y, z; };                                                \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  constexpr name##1 make_##name##1(T x) { return {x}; }                         \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                 \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }         \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

TENSORVET_VECTORS(char, signed char)
TENSORVET_VECTORS(uchar, unsigned char)
TENSORVET_VECTORS(short, short)
TENSORVET_VECTORS(ushort, unsigned short)
TENSORVET_VECTORS(int, int)
TENSORVET_VECTORS(uint, unsigned)
TENSORVET_VECTORS(long, long)
TENSORVET_VECTORS(ulong, unsigned long)
TENSORVET_VECTORS(longlong, long long)
TENSORVET_VECTORS(ulonglong, unsigned long long)
TENSORVET_VECTORS(float, float)
TENSORVET_VECTORS(double, double)
#undef TENSORVET_VECTORS

struct dim3 {
  constexpr dim3(unsigned along_x = 1, unsigned along_y = 1, unsigned along_z = 1)
      : x(along_x), y(along_y), z(along_z) {}
  constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}
  constexpr operator uint3() const { return {x, y, z}; }

  unsigned x, y, z;
};

// The cache hints mean nothing here.
#define TENSORVET_LOAD(name)                     \
  template <class T>                             \
  TENSORVET_INTRINSIC T name(const T* address) { \
    return *address;                             \
  }
#define TENSORVET_STORE(name)                          \
  template <class T, class U>                          \
  TENSORVET_INTRINSIC void name(T* address, U value) { \
    *address = value;                                  \
  }
TENSORVET_LOAD(__ldg)
TENSORVET_LOAD(__ldca)
TENSORVET_LOAD(__ldcg)
TENSORVET_LOAD(__ldcs)
TENSORVET_LOAD(__ldcv)
TENSORVET_LOAD(__ldlu)
TENSORVET_STORE(__stwb)
TENSORVET_STORE(__stcg)
TENSORVET_STORE(__stcs)
#undef TENSORVET_LOAD
#undef TENSORVET_STORE

namespace machine {

// Values cross to the machine as their bytes.
template <class T>
TENSORVET_INTRINSIC uint64_t word_of(T value) {
  static_assert(sizeof(T) <= sizeof(uint64_t));
  uint64_t word = 0;
  __builtin_memcpy(&word, &value, sizeof(T));
  return word;
}

template <class T>
TENSORVET_INTRINSIC T from_word(uint64_t word) {
  T value;
  __builtin_memcpy(static_cast<void*>(&value), &word, sizeof(T));
  return value;
}

}  // namespace machine
}  // namespace tensorvet_cuda_host

// NOLINTEND(*-identifier*, *-enum-size, *-macro-parentheses)
