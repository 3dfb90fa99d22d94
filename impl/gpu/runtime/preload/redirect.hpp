#pragma once

namespace tensorvet::gpu::runtime {

// Sends here those calls of the executable that preloading alone does not: to a runtime that is
// linked statically, and to NVIDIA's other libraries, which are refused. Throws Error if it cannot.
void redirect_executable();

}  // namespace tensorvet::gpu::runtime
