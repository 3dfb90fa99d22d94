#pragma once

#include <string>

#include "tensor/tensor.hpp"

// Values as the source of a reproducer in C or C++.

namespace tensorvet {

// A float that C has no type for is held as its bits.
std::string c_type(DType dtype);

std::string c_real(double value);

// With commas between them. An empty tensor has one zero, since C has no empty list.
std::string c_elements(const Tensor& tensor);

// For a comment or a string, which it can end neither of.
std::string c_text(std::string_view text);

}  // namespace tensorvet
