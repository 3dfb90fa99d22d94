#pragma once

#include <optional>
#include <string_view>

// NVIDIA's libraries. Their kernels are not PTX that cuda-host is given, so a program may include
// and link them, but not call them.

namespace tensorvet {

// The requirement for pip that brings the header, as it is included.
std::optional<std::string_view> wheel_with(std::string_view header);

// By what follows -l.
bool is_nvidias_library(std::string_view name);

// Of a library, of the driver, or of the runtime.
bool is_nvidias_function(std::string_view symbol);

}  // namespace tensorvet
