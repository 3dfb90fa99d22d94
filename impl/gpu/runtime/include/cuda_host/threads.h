#pragma once

// Where a thread is, and how it meets others: barriers, fences, shuffles and votes.

#include <cuda_host/language.h>

// NOLINTBEGIN(*-identifier*, *-enum-size, *-macro-parentheses): the names are CUDA's.

inline namespace tensorvet_cuda_host {

extern uint3 threadIdx;
extern uint3 blockIdx;
extern dim3 blockDim;
extern dim3 gridDim;
inline constexpr int warpSize = 32;

namespace machine {

// The optimiser may copy a call, so its address cannot say whether two threads are at the same one.
struct Line {
  const char* file;
  int number;

  static constexpr Line here(const char* its_file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {its_file, line};
  }
};

struct Votes {
  int in_favour;
  int cast;
};

enum class WarpOp : uint8_t {
  sync,
  shuffle,
  ballot,
  match,
  add,
  min,
  max,
  all_bits,
  any_bits,
  odd_bits
};

Votes barrier(bool vote, Line line);
unsigned converge(Line line);
uint64_t warp_call(WarpOp op, unsigned mask, uint64_t value, int source_lane = 0);
int lane();
void fence();
void yield();

template <class T>
TENSORVET_INTRINSIC T shuffle(unsigned mask, T value, int source_lane) {
  return from_word<T>(warp_call(WarpOp::shuffle, mask, word_of(value), source_lane));
}

}  // namespace machine

TENSORVET_INTRINSIC void __syncthreads(machine::Line line = machine::Line::here()) {
  machine::barrier(false, line);
}
TENSORVET_INTRINSIC int __syncthreads_count(int vote, machine::Line line = machine::Line::here()) {
  return machine::barrier(vote != 0, line).in_favour;
}
TENSORVET_INTRINSIC int __syncthreads_or(int vote, machine::Line line = machine::Line::here()) {
  return machine::barrier(vote != 0, line).in_favour > 0;
}
TENSORVET_INTRINSIC int __syncthreads_and(int vote, machine::Line line = machine::Line::here()) {
  const machine::Votes votes = machine::barrier(vote != 0, line);
  return votes.in_favour == votes.cast;
}

TENSORVET_INTRINSIC void __threadfence() { machine::fence(); }
TENSORVET_INTRINSIC void __threadfence_block() { machine::fence(); }
TENSORVET_INTRINSIC void __threadfence_system() { machine::fence(); }
TENSORVET_INTRINSIC void __nanosleep(unsigned /*nanoseconds*/) { machine::yield(); }
[[noreturn]] void __trap();

TENSORVET_INTRINSIC unsigned __activemask(machine::Line line = machine::Line::here()) {
  return machine::converge(line);
}
TENSORVET_INTRINSIC void __syncwarp(unsigned mask = ~0U) {
  machine::warp_call(machine::WarpOp::sync, mask, 0);
}
TENSORVET_INTRINSIC unsigned __ballot_sync(unsigned mask, int vote) {
  return machine::warp_call(machine::WarpOp::ballot, mask, vote != 0);
}
TENSORVET_INTRINSIC int __any_sync(unsigned mask, int vote) {
  return __ballot_sync(mask, vote) != 0;
}
TENSORVET_INTRINSIC int __all_sync(unsigned mask, int vote) {
  return __ballot_sync(mask, !vote) == 0;
}

template <class T>
TENSORVET_INTRINSIC unsigned __match_any_sync(unsigned mask, T value) {
  return machine::warp_call(machine::WarpOp::match, mask, machine::word_of(value));
}

// A lane whose source would lie past its own group of `width` lanes keeps its value.
template <class T>
TENSORVET_INTRINSIC T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  return machine::shuffle(mask, value, (machine::lane() & -width) | (source & (width - 1)));
}
template <class T>
TENSORVET_INTRINSIC T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const int lane = machine::lane();
  const int source = lane - static_cast<int>(delta % warpSize);
  return machine::shuffle(mask, value, source < (lane & -width) ? lane : source);
}
template <class T>
TENSORVET_INTRINSIC T __shfl_down_sync(unsigned mask, T value, unsigned delta,
                                       int width = warpSize) {
  const int lane = machine::lane();
  const int source = lane + static_cast<int>(delta % warpSize);
  return machine::shuffle(mask, value, source > (lane | (width - 1)) ? lane : source);
}
template <class T>
TENSORVET_INTRINSIC T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) {
  const int lane = machine::lane();
  const int source = lane ^ (bits & (warpSize - 1));
  return machine::shuffle(mask, value, source > (lane | (width - 1)) ? lane : source);
}

#define TENSORVET_WARP_REDUCTION(name, op, T)                                             \
  TENSORVET_INTRINSIC T name(unsigned mask, T value) {                                    \
    return static_cast<T>(machine::warp_call(machine::WarpOp::op, mask, int64_t{value})); \
  }
TENSORVET_WARP_REDUCTION(__reduce_add_sync, add, int)
TENSORVET_WARP_REDUCTION(__reduce_add_sync, add, unsigned)
TENSORVET_WARP_REDUCTION(__reduce_min_sync, min, int)
TENSORVET_WARP_REDUCTION(__reduce_min_sync, min, unsigned)
TENSORVET_WARP_REDUCTION(__reduce_max_sync, max, int)
TENSORVET_WARP_REDUCTION(__reduce_max_sync, max, unsigned)
TENSORVET_WARP_REDUCTION(__reduce_and_sync, all_bits, unsigned)
TENSORVET_WARP_REDUCTION(__reduce_or_sync, any_bits, unsigned)
TENSORVET_WARP_REDUCTION(__reduce_xor_sync, odd_bits, unsigned)
#undef TENSORVET_WARP_REDUCTION

}  // namespace tensorvet_cuda_host

// NOLINTEND(*-identifier*, *-enum-size, *-macro-parentheses)
