#pragma once

#include <memory>

#include "runner/outcome.hpp"

namespace tensorvet {

// The two have one dtype and one shape, and are not empty.
std::shared_ptr<const Picture> picture_of(const std::string& name, const ReferenceTensor& expected,
                                          const Tensor& actual);

// Here every bit must agree.
std::shared_ptr<const Picture> picture_of(const std::string& name, const Tensor& expected,
                                          const Tensor& actual);

}  // namespace tensorvet
