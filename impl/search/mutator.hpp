#pragma once

#include <unordered_map>

#include "choices/leads.hpp"
#include "search/fuzz_cases.hpp"

namespace tensorvet {

// What is kept of a case that has run, to make others from.
struct Parent {
  const Task* task;
  bool is_large;
  Survey survey;
  std::vector<Feedback::Comparison> comparisons;

  // Each is empty if none of its comparisons is worth it.
  std::optional<FuzzInput> aimed(Leads& leads, Random& random, uint32_t most_tries) const;
  std::optional<FuzzInput> aimed_again(const Leads& leads, Random& random) const;

  // With another number for one answer of its survey.
  FuzzInput with(size_t position, int64_t number, Random& random) const;

  // With the same extents, and so most likely on the same path.
  FuzzInput varied(Random& random) const;

  FuzzInput mutated(const Parent& other, Random& random) const;
};

// An engine's custom mutator. The engine keeps the corpus, and picks the input to be mutated.
class Mutator {
 public:
  // They must outlast it.
  explicit Mutator(const FuzzCases& cases) : cases_(cases) {}

  // After each run. Returns whether it has reached a new place.
  bool learn(ByteView input, FuzzCase drawn, Feedback feedback);

  // Only a run shows an input's questions and leads, so one that it has not kept is its own mutant.
  Bytes mutate(ByteView input, uint64_t seed);

 private:
  std::optional<FuzzInput> next_edge(Random& random);
  const Task& any_task(Random& random) const;
  void keep_the_last();

  const FuzzCases& cases_;
  Leads leads_;

  double credit_ = 0;  // Elements that blind mutants may yet have.

  std::optional<Plan> plan_;
  std::vector<size_t> sweeping_;  // The tasks whose sweeps go on.
  size_t next_task_ = 0;
  uint64_t turn_ = 0;

  std::vector<Parent> parents_;
  std::unordered_map<uint64_t, size_t> positions_;  // By an input's hash.
  std::optional<Parent> last_;
  uint64_t last_hash_ = 0;
  uint64_t wanted_hash_ = 0;  // It is to be kept once it has run.
};

}  // namespace tensorvet
