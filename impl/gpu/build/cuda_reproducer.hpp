#pragma once

#include <functional>

#include "runner/claim.hpp"

namespace tensorvet {

inline constexpr const char* kCudaReproducer = "reproduce.cu";

// Whether that operator's launcher is given this input with no copy in another layout.
using TakesAsItLies = std::function<bool(std::string_view op, DType, const Tensor& input)>;

// A program that makes the case's calls of a CUDA file's launchers, and exits with 1 if a result
// is wrong. It is written in include/reproducer.cuh.
Files cuda_reproducer(const Case& the_case, const Claim& claim, std::string_view versions,
                      const TakesAsItLies& takes_as_it_lies);

}  // namespace tensorvet
