#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <functional>

namespace tensorvet::cuda_host {

// Picks the order of blocks, and of threads between barriers, in this thread's later launches:
// 0 is ascending, 1 descending, and any other seed shuffles the threads. A kernel that lacks a
// barrier gives wrong values under one of them.
void set_schedule(uint64_t seed);

// Runs each block to its end in turn. Throws RaceError if a block's threads wait at different
// barriers.
void run_grid(dim3 grid, dim3 block, const std::function<void()>& thread);

// From a running thread: waits for all of its block's threads that have not returned.
void wait_at_barrier(const char* file, int line);

}  // namespace tensorvet::cuda_host
