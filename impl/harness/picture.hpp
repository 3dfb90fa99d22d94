#pragma once

#include <memory>

#include "tensor/reference_tensor.hpp"

namespace tensorvet {

// Where in a tensor a result is wrong. The last axis runs along the rows, and the others down them.
// In a large tensor a cell stands for a block of elements, and has the mark of the worst.
struct Picture {
  // From the mildest to the worst: right, undetermined, off a convention, wrong.
  static constexpr std::string_view kMarks = ".?~X";

  std::string name;
  Dims dims;
  int64_t block_height = 1;
  int64_t block_width = 1;
  Strings rows;    // A mark for each cell.
  Strings actual;  // Each element of a small tensor, as is the next.
  Strings expected;
};

// The two have one dtype and one shape, and are not empty.
std::shared_ptr<const Picture> picture_of(const std::string& name, const ReferenceTensor& expected,
                                          const Tensor& actual);

// Here every bit must agree.
std::shared_ptr<const Picture> picture_of(const std::string& name, const Tensor& expected,
                                          const Tensor& actual);

}  // namespace tensorvet
