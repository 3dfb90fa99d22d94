#include "search/mutator.hpp"

#include <numeric>

#include "choices/mutations.hpp"

namespace tensorvet {
namespace {

constexpr size_t kMostParents = 4096;
constexpr uint32_t kTriesOfALead = 16;

// Of all mutants, in hundredths.
constexpr uint64_t kShareOfEdges = 40;
constexpr uint64_t kShareOfNewCases = 15;
constexpr uint64_t kShareOfOtherTasks = 5;

// A case of this volume takes about twice as long as the smallest.
constexpr double kMeanVolume = 256;
constexpr int kTriesForACheapMutant = 8;

// A generator may cut a small case's extents beyond this volume.
constexpr double kSurelySmall = 1024;

bool happens(uint64_t percent, Random& random) { return random.upto(99) < percent; }

FuzzInput input_of(const Task& task, const Survey& survey, bool is_large, Random& random) {
  FuzzInput input{id_of(task), false, static_cast<uint32_t>(random.next()), answers_in(survey)};
  input.is_large = is_large && volume_of(input) > kSurelySmall;
  return input;
}

// With every answer written out, so that it keeps its meaning when a generator's odds change.
FuzzInput input_of(const Task& task, Choices& choices, Random& random) {
  Survey survey;
  choices.survey_into(survey);
  task.generate(choices);
  return input_of(task, survey, false, random);
}

}  // namespace

std::optional<FuzzInput> Parent::aimed(Leads& leads, Random& random, uint32_t most_tries) const {
  Survey edited = survey;
  if (!leads.follow(comparisons, edited, random, most_tries)) return std::nullopt;
  return input_of(*task, edited, happens(90, random), random);
}

std::optional<FuzzInput> Parent::aimed_again(const Leads& leads, Random& random) const {
  Survey edited = survey;
  if (!leads.revisit(comparisons, edited, random)) return std::nullopt;
  return input_of(*task, edited, true, random);
}

FuzzInput Parent::with(size_t position, int64_t number, Random& random) const {
  Survey edited = survey;
  edited[position].number = number;
  return input_of(*task, edited, is_large, random);
}

FuzzInput Parent::varied(Random& random) const {
  Survey edited = survey;
  happens(35, random) ? change_a_dtype(edited, random) : change_an_answer(edited, random);
  while (happens(50, random)) change_an_answer(edited, random);
  return input_of(*task, edited, is_large, random);
}

FuzzInput Parent::mutated(const Parent& other, Random& random) const {
  if (happens(20, random)) return varied(random);
  Survey edited = survey;
  // A long history has many answers that matter little.
  for (uint64_t edits = uint64_t{1} << random.upto(edited.size() < 100 ? 2 : 3); edits > 0;
       --edits) {
    const uint64_t way = random.upto(9);
    if (way < 6) {
      change_an_answer(edited, random);
    } else if (way < 8) {
      move_an_extent(edited, random);
    } else {
      splice(edited, other.survey, random);
    }
  }
  return input_of(*task, edited, happens(is_large ? 50 : 10, random), random);
}

bool Mutator::learn(ByteView input, FuzzCase drawn, Feedback feedback) {
  const bool is_new = !leads_.note(feedback).empty();
  last_ = {drawn.task, drawn.is_large, std::move(drawn.survey), std::move(feedback.comparisons)};
  last_hash_ = stable_hash(text_of(input));
  if (is_new) wanted_hash_ = last_hash_;
  return is_new;
}

// Not in `learn`: libFuzzer suspects a leak in any run that frees less than it allocates.
void Mutator::keep_the_last() {
  if (!last_ || last_hash_ != wanted_hash_) return;
  if (parents_.size() == kMostParents) {
    parents_.clear();
    positions_.clear();
  }
  if (positions_.emplace(last_hash_, parents_.size()).second) parents_.push_back(*last_);
}

Bytes Mutator::mutate(ByteView input, uint64_t seed) {
  keep_the_last();
  Random random(seed);
  if (happens(kShareOfEdges, random)) {
    if (const std::optional<FuzzInput> edge = next_edge(random)) return write_fuzz_input(*edge);
  }
  if (happens(kShareOfNewCases, random)) {
    const Task& task = any_task(random);
    SeededChoices choices(random.next(), happens(50, random) ? seed : 0);
    return write_fuzz_input(input_of(task, choices, random));
  }

  const uint64_t hash = stable_hash(text_of(input));
  const auto kept = positions_.find(hash);
  const Parent* parent = kept != positions_.end()      ? &parents_[kept->second]
                         : last_ && hash == last_hash_ ? &*last_
                                                       : nullptr;
  if (parent == nullptr) {
    wanted_hash_ = hash;
    return {input.begin(), input.end()};
  }
  if (happens(40, random)) {
    const uint32_t most_tries = happens(5, random) ? UINT32_MAX : kTriesOfALead;
    if (const std::optional<FuzzInput> aimed = parent->aimed(leads_, random, most_tries))
      return write_fuzz_input(*aimed);
  }
  if (happens(20, random)) {
    if (const std::optional<FuzzInput> aimed = parent->aimed_again(leads_, random))
      return write_fuzz_input(*aimed);
  }
  const Parent& other = parents_.empty() ? *parent : parents_[random.upto(parents_.size() - 1)];
  FuzzInput mutant = parent->mutated(other, random);
  credit_ += kMeanVolume;
  for (int tries = 1; tries < kTriesForACheapMutant && volume_of(mutant) > credit_; ++tries)
    mutant = parent->mutated(other, random);
  credit_ = std::max(credit_ - volume_of(mutant), 0.0);
  if (happens(kShareOfOtherTasks, random)) mutant.task = id_of(any_task(random));
  return write_fuzz_input(mutant);
}

const Task& Mutator::any_task(Random& random) const {
  return cases_.tasks()[random.upto(cases_.tasks().size() - 1)];
}

std::optional<FuzzInput> Mutator::next_edge(Random& random) {
  if (!plan_) {
    plan_.emplace(std::vector(cases_.tasks().begin(), cases_.tasks().end()), random.next());
    sweeping_.resize(cases_.tasks().size());
    std::iota(sweeping_.begin(), sweeping_.end(), 0);
  }
  while (!sweeping_.empty()) {
    if (next_task_ == sweeping_.size()) {
      next_task_ = 0;
      ++turn_;
    }
    const size_t position = sweeping_[next_task_];
    const std::unique_ptr<Choices> choices = plan_->swept_choices(position, turn_);
    if (!choices) {
      std::erase(sweeping_, position);
      continue;
    }
    ++next_task_;
    return input_of(cases_.tasks()[position], *choices, random);
  }
  return std::nullopt;
}

}  // namespace tensorvet
