#pragma once

// CUDA's atomic functions.

#include <cuda_host/language.h>

// NOLINTBEGIN(*-identifier*, *-enum-size, *-macro-parentheses): the names are CUDA's.

inline namespace tensorvet_cuda_host {
namespace machine {

enum class Use : uint8_t {
  read,
  write,
  atomic_read,
  atomic_write,
  atomic_update,
  atomic_compare,  // It looks again at what a plain read saw, so that read may be stale.
};

// No other thread runs between the two.
uint64_t begin_atomic(void* address, size_t size, Use use);
void end_atomic(void* address, size_t size, uint64_t word);

}  // namespace machine

#define TENSORVET_ATOMIC_AS(name, use, T, result)                                            \
  TENSORVET_INTRINSIC T name(T* address, T value) {                                          \
    const T old =                                                                            \
        machine::from_word<T>(machine::begin_atomic(address, sizeof(T), machine::Use::use)); \
    machine::end_atomic(address, sizeof(T), machine::word_of<T>(result));                    \
    return old;                                                                              \
  }
#define TENSORVET_ATOMIC(name, use, T, result)      \
  TENSORVET_ATOMIC_AS(name, use, T, result)         \
  TENSORVET_ATOMIC_AS(name##_block, use, T, result) \
  TENSORVET_ATOMIC_AS(name##_system, use, T, result)

#define TENSORVET_ATOMIC_CAS(T)                                                                  \
  TENSORVET_INTRINSIC T atomicCAS(T* address, T expected, T value) {                             \
    const auto old =                                                                             \
        static_cast<T>(machine::begin_atomic(address, sizeof(T), machine::Use::atomic_compare)); \
    machine::end_atomic(address, sizeof(T), old == expected ? value : old);                      \
    return old;                                                                                  \
  }

#define TENSORVET_ORDERED_ATOMICS(T)                                        \
  TENSORVET_ATOMIC(atomicMin, atomic_compare, T, value < old ? value : old) \
  TENSORVET_ATOMIC(atomicMax, atomic_compare, T, value > old ? value : old)

#define TENSORVET_INTEGER_ATOMICS(T)                                                             \
  TENSORVET_ATOMIC(atomicAdd, atomic_update, T, machine::word_of(old) + machine::word_of(value)) \
  TENSORVET_ATOMIC(atomicAnd, atomic_update, T, (old & value))                                   \
  TENSORVET_ATOMIC(atomicOr, atomic_update, T, (old | value))                                    \
  TENSORVET_ATOMIC(atomicXor, atomic_update, T, (old ^ value))                                   \
  TENSORVET_ATOMIC(atomicExch, atomic_write, T, value)                                           \
  TENSORVET_ORDERED_ATOMICS(T)                                                                   \
  TENSORVET_ATOMIC_CAS(T)

TENSORVET_INTEGER_ATOMICS(int)
TENSORVET_INTEGER_ATOMICS(unsigned)
TENSORVET_INTEGER_ATOMICS(unsigned long long)
TENSORVET_ORDERED_ATOMICS(long long)
TENSORVET_ATOMIC_CAS(unsigned short)
TENSORVET_ATOMIC(atomicSub, atomic_update, int, int64_t{old} - value)
TENSORVET_ATOMIC(atomicSub, atomic_update, unsigned, old - value)
TENSORVET_ATOMIC(atomicInc, atomic_update, unsigned, old >= value ? 0 : old + 1)
TENSORVET_ATOMIC(atomicDec, atomic_update, unsigned, old == 0 || old > value ? value : old - 1)
TENSORVET_ATOMIC(atomicAdd, atomic_update, float, old + value)
TENSORVET_ATOMIC(atomicAdd, atomic_update, double, old + value)
TENSORVET_ATOMIC(atomicExch, atomic_write, float, value)

#undef TENSORVET_ATOMIC_CAS
#undef TENSORVET_ORDERED_ATOMICS
#undef TENSORVET_INTEGER_ATOMICS

}  // namespace tensorvet_cuda_host

// NOLINTEND(*-identifier*, *-enum-size, *-macro-parentheses)
