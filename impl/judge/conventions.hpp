#pragma once

#include "judge/judge.hpp"

namespace tensorvet {

// A case's expected values under the other readings of what the specification leaves open. Each is
// evaluated when it is first needed, which for most backends is never.
class OtherReadings {
 public:
  OtherReadings(const Case& the_case, const std::vector<Value>& values,
                const ExpectWith& expect_with)
      : case_(the_case), values_(values), expect_with_(expect_with) {}

  // The first in which the output has these dims, or null.
  const ReferenceTensor* with_dims(size_t output, const Dims& dims);

  // `usual`, with each element that no reading admits made specified, so that it counts as wrong.
  ReferenceTensor closed(size_t output, ReferenceTensor usual, const Tensor& actual);

  // A reading's output, rounded, for each answer but `usual`'s that this element can have.
  std::vector<Tensor> other_answers(size_t output, const ReferenceTensor& usual, int64_t position);

 private:
  // Null if it has other dims, or if a later step of the case refuses it.
  const ReferenceTensor* under(unsigned number, size_t output, const Dims& dims);

  const Case& case_;
  const std::vector<Value>& values_;
  const ExpectWith& expect_with_;
  std::map<unsigned, Expected> evaluated_;
};

// The integer outputs among a backend's values, by name, for Arithmetic::chosen.
std::map<std::string, Dims> chosen_indices(const Case& the_case, const std::vector<Value>& values);

}  // namespace tensorvet
