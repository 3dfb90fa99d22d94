#pragma once

#include "case/backend_choice.hpp"
#include "runner/claim.hpp"

// reproduce.sh, which shows a finding on a machine that has a GPU and no tensorvet.

namespace tensorvet {

// For a CUDA file's reproduce.cu, with the headers that the two need.
Files gpu_script_for_kernels(const BackendChoice& file, Kind kind);

// For a whole program, which is its own reproducer.
Files gpu_script_for_program(const BackendChoice& program, const Strings& arguments, Kind kind);

}  // namespace tensorvet
