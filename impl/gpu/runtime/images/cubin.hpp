#pragma once

#include "base/bytes.hpp"
#include "gpu/machine/module.hpp"

namespace tensorvet::gpu::runtime {

// Throws Error if the cubin is malformed.
ResourcesByKernel resources_in(ByteView cubin);

}  // namespace tensorvet::gpu::runtime
