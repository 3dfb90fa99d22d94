#pragma once

#include <functional>

#include "models/model.hpp"

namespace tensorvet {

// What binds a model's dynamic extents: the values that the user gives, and sums such as total =
// past + new. Extents are listed in the order of the model's symbols.
class ExtentRules {
 public:
  // Each of `given` is as in "batch=4". Throws unless the model has that extent.
  ExtentRules(const Graph& model, const Strings& given);

  bool is_free(size_t symbol) const;
  Dims applied_to(Dims extents) const;

  // Small, all different, and none the sum of two others.
  Dims unlike_extents() const;

  // Adds the sums under which a dry run gets to its end, if there are such. `progress` gives the
  // count of nodes that take these extents.
  void find_sums(const std::function<size_t(const Dims&)>& progress);

  Strings sums_found() const;

 private:
  struct Sum {
    size_t symbol;
    std::vector<size_t> terms;
  };

  std::vector<Sum> possible_sums() const;

  const Graph& model_;
  std::map<size_t, int64_t> given_;
  std::vector<Sum> sums_;
};

}  // namespace tensorvet
