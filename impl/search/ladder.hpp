#pragma once

#include <memory>

#include "ops/draw/large_values.hpp"
#include "search/property.hpp"

namespace tensorvet {

inline constexpr size_t kAllRungs = SIZE_MAX;

// All rows of a pattern have the same statistics, so a kernel could take those of the wrong ones.
inline constexpr Prompt kWithoutPatternsQuestion{"without patterns"};

// One kind of large case.
struct Rung {
  enum class Form : uint8_t {
    ragged_tiles,   // As many axes as the budget allows pass `size`, and are no multiple of it.
    whole_tiles,    // The same, and they are.
    long_axis,      // Axis `axis` passes `size`, and others have several tiles.
    many_elements,  // A tensor has more than `size`.
    declared,       // Axis `axis` is `size`, which the spec lists or ends its range with.
    giant,  // A tensor has about `size` elements, by the spec's upper bounds, from bound `axis` on.
  };

  Form form;
  int64_t size;
  LargeFill fill;
  int64_t axis = 0;  // In the order in which the generator asks. It may count from the end.
};

// The values of a spec's extents that each run should meet, with their names.
std::vector<std::pair<std::string, int64_t>> declared_extents(const Graph& spec);

// A task's large cases, the cheap ones first. It knows no operator: it answers a generator's
// questions of size, and weighs the outline that comes back.
class Ladder {
 public:
  Ladder(const Property& property, const Domain& domain, size_t copy);

  size_t size() const { return rungs_.size(); }

  // The reference's effort for the task's smallest case.
  double least_effort() const { return least_effort_; }
  int64_t least_input_elements() const { return least_input_elements_; }

  // For the domain at the large scale. After the last rung, the numbers begin again.
  std::unique_ptr<Choices> choices_for(uint64_t number, uint64_t seed) const;

 private:
  void add_declared_extents();
  void add_giants();
  uint64_t widest_dtype() const;  // As an answer.

  const Property* property_;
  Domain domain_;
  size_t copy_;
  std::vector<Rung> rungs_;
  double least_effort_ = 0;
  int64_t least_input_elements_ = 0;
};

}  // namespace tensorvet
