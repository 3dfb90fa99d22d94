#pragma once

#include <functional>
#include <memory>

#include "choices/choices.hpp"

namespace tensorvet {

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

// Runs a generator, for the questions that it asks.
using Asker = std::function<void(Choices&)>;

// Takes every option of every question that a generator asks, once. It learns the questions by
// running the generator, so that a new one needs no list of its edges.
class Sweep {
 public:
  static constexpr uint64_t kUsualProbes = 32;

  Sweep() = default;
  // The costly edges come just before turn `end`, so that a shorter run is not held up by them.
  // An edge's case begins as one of the `probes` does.
  Sweep(const Asker& ask, uint64_t seed, uint64_t end, uint64_t probes = kUsualProbes);

  // Null for a turn of random search.
  const Edge* at(uint64_t turn) const;

 private:
  std::vector<Edge> edges_;
  std::vector<Edge> late_;
  uint64_t end_ = 0;
};

// Seeded choices that take this edge.
std::unique_ptr<Choices> choices_at(const Edge& edge);

}  // namespace tensorvet
