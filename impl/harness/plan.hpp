#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "base/choices.hpp"
#include "harness/property.hpp"

namespace tensorvet {

// What a user asks to have checked. An empty list means all.
struct Selection {
  Strings ops;
  Strings properties;
  DTypeSet dtypes = kAllDTypes;
  bool small = false;  // As in Domain.
};

// No names select all.
bool is_selected(const Strings& names, std::string_view name);

// No names mean every dtype.
DTypeSet parse_dtypes(const Strings& names);

// The reference's operators that a backend has, forward or backward, and in which dtypes.
std::map<std::string, DTypeSet> offered_operators(const Capabilities& capabilities);

// Whether an outside backend has all the hooks that a law of state needs.
bool has_hooks_for(const Property& property, const Capabilities& capabilities);

// One property on one operator, or one property that has no operator.
struct Lane {
  const Property* property;
  Domain domain;
  std::string subject;  // The operator's name, or else the property's.
  size_t copy = 0;      // Some subjects have several lanes, for a fair share of a run.

  Case generate(Choices& choices) const { return property->generate(choices, domain); }
};

// Throws if the backend has nothing of what is asked for, or lacks something asked for by name.
std::vector<Lane> select_lanes(Properties properties, const Capabilities& capabilities,
                               const Selection& selection);

// Numbers the cases of a run. Lanes take turns. Each begins with a sweep, in which every option of
// every question that its generator asks is taken once, and goes on with random search. A lane's
// cases depend on the seed and on nothing else in the run.
class Plan {
 public:
  // One option of one question, and a seed that leads the generator to ask it.
  struct Edge {
    Label label;
    size_t occurrence;
    size_t option;
    uint64_t seed;
    bool is_rare;
    bool is_costly;
    size_t repeat;  // Among the cases of this option.

    uint64_t hash() const;
  };

  Plan(std::vector<Lane> lanes, uint64_t seed);

  const std::vector<Lane>& lanes() const { return lanes_; }
  const Lane& lane_of(uint64_t index) const { return lanes_[index % lanes_.size()]; }
  Case generate(uint64_t index, Recording* recording = nullptr) const;

  // Enough for most lanes' sweeps, and some search after them.
  uint64_t default_cases() const;

 private:
  struct Sweep {
    std::once_flag found;
    std::vector<Edge> edges;
    std::vector<Edge> late;  // These end a default run, so that a timed one is not held up by them.

    // Null for a turn of random search.
    const Edge* at(uint64_t turn) const;
  };

  const Sweep& sweep_of(size_t position) const;
  uint64_t seed_of(const Lane& lane) const;
  Case attempt_at(uint64_t index, uint64_t attempt, Recording* recording) const;

  std::vector<Lane> lanes_;
  uint64_t seed_;
  mutable std::vector<Sweep> sweeps_;  // Found when first needed, and so by all jobs together.
};

}  // namespace tensorvet
