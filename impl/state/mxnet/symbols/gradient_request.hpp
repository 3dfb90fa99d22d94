#pragma once

#include <cstdint>
#include <string_view>

#include "base/error.hpp"

namespace tensorvet {

// MXNet's grad_req: what is done with a result and the array that it is for.
enum class GradientRequest : uint8_t { null, write, add };

inline GradientRequest parse_gradient_request(std::string_view name) {
  if (name == "null") return GradientRequest::null;
  if (name == "write") return GradientRequest::write;
  if (name == "add") return GradientRequest::add;
  fail("unknown request '{}'; the requests are null, write and add", name);
}

}  // namespace tensorvet
