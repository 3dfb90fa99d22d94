#pragma once

#include <unordered_map>

#include "base/feedback.hpp"
#include "choices/mutations.hpp"

namespace tensorvet {

// A lead is a comparison in the code under test that has never come out in some way: `n == 3072`,
// while no case has had that extent.
class Leads {
 public:
  // The places that it has reached, and no earlier case did.
  std::vector<uint32_t> note(const Feedback& feedback);

  // Aims a case at the least tried of its leads. False if each has had so many tries.
  bool follow(std::span<const Feedback::Comparison> comparisons, Survey& survey, Random& random,
              uint32_t most_tries);

  // Aims it at an equality that is seldom met. A compiler tests both sides of `a && b` at once, so
  // each may have been true, and never both.
  bool revisit(std::span<const Feedback::Comparison> comparisons, Survey& survey,
               Random& random) const;

 private:
  std::vector<Aim> aims_of(const Feedback::Comparison& comparison) const;

  Bytes cases_ = Bytes(Feedback::kPlaces);        // That have reached each place, up to 255.
  std::unordered_map<uint32_t, uint32_t> tries_;  // By site.
};

}  // namespace tensorvet
