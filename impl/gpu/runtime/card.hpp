#pragma once

#include <driver_types.h>

namespace tensorvet::gpu::runtime {

inline constexpr int kDeviceCount = 2;

// The best-known GPU of an architecture, whose limits the imitated devices have.
struct Card {
  int architecture;
  // The real card's. Programs are told of fewer, and so size their grids down.
  int multiprocessors;
  int threads_per_multiprocessor;
  int blocks_per_multiprocessor;
  int shared_kib_per_multiprocessor;

  // Throws Error if there is none.
  static const Card& of(int architecture);

  cudaDeviceProp properties(int device) const;
};

}  // namespace tensorvet::gpu::runtime
