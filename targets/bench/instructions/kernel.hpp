#pragma once

#include <optional>
#include <string>

#include "gpu/arithmetic/table.hpp"

namespace tensorvet::gpu::arithmetic {

// The cubin of `run(uint64_t* words)`, in which each thread executes the instruction once. The
// words are the sources' columns and then the results', each as long as the grid. Empty if the
// ptxas on PATH refuses the instruction for this architecture, such as 90.
std::optional<std::string> assemble_kernel(const Form& form, int architecture);

}  // namespace tensorvet::gpu::arithmetic
