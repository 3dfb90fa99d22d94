#pragma once

#include "search/property.hpp"

namespace tensorvet {

// Picks the operator of a graph's next step. Any can follow any, but those that programs are made
// of come more often, and in the order in which optimisers fuse them.
class OperatorOdds {
 public:
  explicit OperatorOdds(const Domain& domain);

  // `previous` made the tensor that the step is to use, and may be null.
  const Domain::Entry& draw(Choices& choices, const Operator* previous, const Tensor& tensor) const;

 private:
  std::vector<Domain::Entry> entries_;  // The common ones first.
  size_t common_ = 0;
};

}  // namespace tensorvet
