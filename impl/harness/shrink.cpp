#include "harness/shrink.hpp"

#include <algorithm>
#include <set>

#include "harness/wire.hpp"

namespace tensorvet {
namespace {

constexpr size_t kShortTrack = 16;
constexpr uint64_t kSmallAnswers = 6;
constexpr int kMaxBisections = 17;  // Enough to find any extent exactly.

using Answers = std::vector<uint64_t>;

// Trailing zeros say nothing: a track that has run out gives zeros anyway.
size_t significant_length(const Answers& answers) {
  size_t length = answers.size();
  while (length > 0 && answers[length - 1] == 0) --length;
  return length;
}

// Every edit lowers an answer or removes a significant one, so shrinking ends.
class Shrinker {
 public:
  Shrinker(Recording recording, const std::function<Case(Choices&)>& generate,
           const std::function<Trial(const Case&)>& trial)
      : generate_(generate), trial_(trial), best_(std::move(recording)) {
    RecordedChoices choices(best_);
    best_case_ = generate_(choices);
    best_hash_ = hash_of(best_case_);
  }

  Case run() {
    if (attempt({})) return best_case_;
    do {
      improved_ = false;
      clear_scopes();
      for_each_track(&Shrinker::clear_track);
      for_each_track(&Shrinker::remove_counted_items);
      for_each_track(&Shrinker::lower_answers);
      for_each_track(&Shrinker::remove_blocks);
    } while (improved_ && !stopped_);
    return best_case_;
  }

 private:
  static uint64_t hash_of(const Case& the_case) {
    return stable_hash(text_of(encode_case(the_case)));
  }

  bool attempt(const Recording& candidate) {
    if (stopped_) return false;
    Recording used;
    RecordedChoices choices(candidate);
    choices.record_into(used);
    Case the_case = generate_(choices);
    const uint64_t hash = hash_of(the_case);
    // Simpler choices for the same case are progress, and cost no run.
    if (hash != best_hash_) {
      if (!rejected_.insert(hash).second) return false;
      const Trial result = trial_(the_case);
      stopped_ = result == Trial::stop;
      if (result != Trial::still_fails) return false;
      rejected_.erase(hash);
    }
    best_ = std::move(used);
    best_case_ = std::move(the_case);
    best_hash_ = hash;
    return improved_ = true;
  }

  // Empty if the question is no longer asked.
  Answers answers(const Label& label) const {
    const auto track = std::ranges::find(best_, label, &Track::label);
    return track == best_.end() ? Answers{} : track->answers;
  }

  bool attempt_with(const Label& label, Answers replacement) {
    Recording candidate = best_;
    const auto track = std::ranges::find(candidate, label, &Track::label);
    if (track == candidate.end() || track->answers == replacement) return false;
    track->answers = std::move(replacement);
    return attempt(candidate);
  }

  void for_each_track(void (Shrinker::*pass)(const Label&)) {
    std::vector<Label> labels;
    for (const Track& track : best_) labels.push_back(track.label);
    for (const Label& label : labels) {
      if (significant_length(answers(label)) > 0) (this->*pass)(label);
    }
  }

  void clear_scopes() {
    std::set<int> scopes;
    for (const Track& track : best_) {
      if (track.label.scope != 0 && significant_length(track.answers) > 0) {
        scopes.insert(track.label.scope);
      }
    }
    for (const int scope : scopes) {
      Recording candidate = best_;
      const auto cleared = std::erase_if(candidate, [&](const Track& track) {
        return track.label.scope == scope && significant_length(track.answers) > 0;
      });
      if (cleared > 0) attempt(candidate);
    }
  }

  void clear_track(const Label& label) { attempt_with(label, {}); }

  // Takes a lone answer for a count, such as a rank, and cuts one item out of every track that has
  // about that many. Another lone answer, such as an axis, may have to move down with it.
  void remove_counted_items(const Label& label) {
    for (size_t item = 0; !stopped_;) {
      const Answers count = answers(label);
      if (count.size() != 1 || count[0] == 0 || count[0] > kShortTrack || item > count[0]) return;
      Recording candidate = best_;
      bool cut = false;
      for (Track& track : candidate) {
        const size_t length = track.answers.size();
        if (track.label == label) {
          --track.answers[0];
        } else if (length > std::max<size_t>(item, 1) && length - count[0] <= 1) {
          track.answers.erase(track.answers.begin() + static_cast<ptrdiff_t>(item));
          cut = true;
        }
      }
      if (!cut) return;
      if (!attempt(candidate) && !attempt_lowering_a_position(candidate, label, item)) ++item;
    }
  }

  bool attempt_lowering_a_position(const Recording& base, const Label& count, size_t item) {
    const auto after_count = std::ranges::find(base, count, &Track::label) - base.begin() + 1;
    for (size_t i = after_count; i < base.size(); ++i) {
      const Track& track = base[i];
      if (track.label.scope != count.scope || track.answers.size() != 1) continue;
      if (track.answers[0] <= item || track.answers[0] > kShortTrack) continue;
      Recording candidate = base;
      --candidate[i].answers[0];
      if (attempt(candidate)) return true;
    }
    return false;
  }

  void lower_answers(const Label& label) {
    if (significant_length(answers(label)) > kShortTrack) return;
    for (size_t i = 0; i < kShortTrack; ++i) lower_answer(label, i);
  }

  void lower_answer(const Label& label, size_t index) {
    const auto current = [&] {
      const Answers all = answers(label);
      return index < all.size() ? all[index] : 0;
    };
    const auto try_value = [&](uint64_t value) {
      Answers all = answers(label);
      all[index] = value;
      return attempt_with(label, std::move(all));
    };
    // Small answers are mostly options in a menu, where nothing is monotonic.
    const uint64_t menu = current() <= 2 * kSmallAnswers ? current() : kSmallAnswers;
    for (uint64_t value = 0; value < menu; ++value) {
      if (try_value(value)) return;
    }
    uint64_t passing = menu;
    for (int step = 0; step < kMaxBisections && passing + 1 < current(); ++step) {
      const uint64_t middle = passing + (current() - passing) / 2;
      if (!try_value(middle)) passing = middle;
    }
  }

  // Cutting moves the elements that matter toward the front, where smaller extents keep them.
  void remove_blocks(const Label& label) {
    const size_t initial = significant_length(answers(label));
    for (size_t block = initial / 2; block > 0 && !stopped_; block /= 2) {
      for (size_t start = 0; !stopped_;) {
        Answers cut = answers(label);
        const size_t length = significant_length(cut);
        if (start >= length || length > block * kShortTrack) break;
        Answers zeroed = cut;
        const auto first = static_cast<ptrdiff_t>(start);
        const auto last = static_cast<ptrdiff_t>(std::min(start + block, length));
        cut.erase(cut.begin() + first, cut.begin() + last);
        if (attempt_with(label, std::move(cut))) continue;
        std::fill(zeroed.begin() + first, zeroed.begin() + last, 0);
        attempt_with(label, std::move(zeroed));
        start += block;
      }
    }
  }

  const std::function<Case(Choices&)>& generate_;
  const std::function<Trial(const Case&)>& trial_;
  Recording best_;
  Case best_case_;
  uint64_t best_hash_ = 0;
  std::set<uint64_t> rejected_;
  bool improved_ = false;
  bool stopped_ = false;
};

}  // namespace

Case shrink(Recording recording, const std::function<Case(Choices&)>& generate,
            const std::function<Trial(const Case&)>& trial) {
  return Shrinker(std::move(recording), generate, trial).run();
}

}  // namespace tensorvet
