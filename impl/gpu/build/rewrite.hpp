#pragma once

#include <string>
#include <string_view>

namespace tensorvet {

// Turns preprocessed CUDA into C++ for cuda-host, with every line kept in its place. Macros cannot
// do these: `<<<...>>>`, `extern __shared__` and inline PTX. What is malformed is left for the
// compiler to refuse.
std::string rewrite_for_host(std::string_view preprocessed);

}  // namespace tensorvet
