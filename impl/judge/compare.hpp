#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "bounds/reference_tensor.hpp"
#include "judge/strength.hpp"

namespace tensorvet {

// How an element differs from the reference, from the mildest to the worst.
enum class Difference : uint8_t {
  none,
  conventional_sign,  // Of a zero, where the specification is silent.
  conventional,
  sign_of_zero,
  slight,  // Outside its bound, but within 1% of the right value or of its scale.
  gross,
};

// The sign of a zero aside.
inline bool is_within_bound(Difference difference) {
  return difference <= Difference::conventional_sign || difference == Difference::sign_of_zero;
}

struct Comparison {
  Difference worst = Difference::none;
  int64_t position = 0;  // Of the first element that differs in the worst way.
  int64_t differing = 0;
  int64_t undetermined = 0;

  // These speak of the finite elements that are judged.
  bool zeros_would_pass = true;
  bool is_coarse = true;  // They would pass if they were too large by kTellingError.
  bool expects_zeros = true;
  Margin margin;

  bool is_wrong() const { return worst > Difference::conventional; }
};

bool is_all_finite(const Tensor& tensor);

// The two have one dtype and one shape.
Comparison compare_elements(const ReferenceTensor& expected, const Tensor& actual);

// Nothing for an element that is undetermined.
std::vector<std::optional<Difference>> element_differences(const ReferenceTensor& expected,
                                                           const Tensor& actual);

// "y[0, 2] is 3.5, expected 3 ± 1.2e-07 (2 of 6 elements differ)"
// With an origin, the tensors are the block of a larger one that begins there.
std::string describe_difference(const std::string& name, const ReferenceTensor& expected,
                                const Tensor& actual, const Comparison& comparison,
                                const Dims& origin = {});

// Of the first undetermined element that was never written, if there is one.
std::optional<std::string> describe_unwritten(const std::string& name,
                                              const ReferenceTensor& expected, const Tensor& actual,
                                              const Dims& origin);

}  // namespace tensorvet
