#pragma once

// Stands in for the CUDA toolkit's header of this name, so that kernels build as C++ and run on the
// CPU. The names sit in an inline namespace, so that one program can also link the real runtime.

#include <cuda_host/atomics.h>
#include <cuda_host/launch.h>
#include <cuda_host/math.h>
#include <cuda_host/runtime_api.h>
#include <cuda_host/threads.h>

// CUDA's header brings these too, and kernels rely on it.
#include <cassert>
#include <climits>
#include <cstdio>
#include <cstdlib>
