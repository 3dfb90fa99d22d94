#include "choices/shrink.hpp"

#include <algorithm>
#include <set>

#include "base/interrupt.hpp"

namespace tensorvet {
namespace {

constexpr size_t kShortTrack = 16;
constexpr uint64_t kSmallAnswers = 6;
constexpr int64_t kFewElements = 8;
constexpr int64_t kManyElements = 2048;
constexpr uint64_t kTrades = 200;
constexpr int kMaxBisections = 17;  // Enough to find any usual extent exactly.

using Answers = std::vector<uint64_t>;

// Trailing zeros say nothing: a track that has run out gives zeros anyway.
size_t significant_length(const Answers& answers) {
  size_t length = answers.size();
  while (length > 0 && answers[length - 1] == 0) --length;
  return length;
}

// The recorded answers, but with short axes and with new values for each operand.
class SmallerChoices final : public SeededChoices {
 public:
  SmallerChoices(const Recording& recording, uint64_t seed)
      : SeededChoices(seed), recording_(recording), used_(recording.size()) {}

 private:
  uint64_t answer(const Question& question) override {
    const auto track = std::ranges::find(recording_, question.label, &Track::label);
    if (track == recording_.end() || question.about == About::contents)
      return SeededChoices::answer(question);
    const size_t next = used_[track - recording_.begin()]++;
    const uint64_t given = next < track->answers.size() ? track->answers[next] : 0;
    return question.about == About::size ? answer_within({0, std::min<uint64_t>(given, 3)}) : given;
  }

  const Recording& recording_;
  std::vector<size_t> used_;
};

// Every edit lowers an answer or removes a significant one, so shrinking ends.
class Shrinker {
 public:
  Shrinker(Recording recording, const std::function<Candidate(Choices&)>& generate)
      : generate_(generate), best_(std::move(recording)) {
    RecordedChoices choices(best_);
    const Candidate first = generate_(choices);
    best_hash_ = first.fingerprint;
    is_large_ = first.size > kManyElements;
  }

  Recording run() {
    for (const Track& track : Recording(best_)) {
      // A large size makes every other trial dear.
      if (track.about == About::presence || (track.about == About::size && is_large_))
        lower_answers(track.label);
    }
    descend();
    if (trade_size_for_values()) descend();
    return best_;
  }

 private:
  void descend() {
    do {
      improved_ = false;
      clear_tracks(labels());
      for_each_track(&Shrinker::remove_counted_items);
      for_each_track(&Shrinker::remove_blocks);
      for_each_track(&Shrinker::lower_answers);
    } while (improved_ && !stopped_);
  }

  // A sum that overflows with many plain terms does so with two large ones, and no descent leads
  // there.
  bool trade_size_for_values() {
    RecordedChoices recorded(best_);
    if (generate_(recorded).size <= kFewElements) return false;
    for (uint64_t seed = 0; seed < kTrades && !stopped_; ++seed) {
      stop_if_cancelled();
      Recording candidate;
      SmallerChoices choices(best_, seed);
      choices.record_into(candidate);
      if (generate_(choices).size <= kFewElements && attempt(candidate)) return true;
    }
    return false;
  }

  bool attempt(const Recording& candidate) {
    if (stopped_) return false;
    stop_if_cancelled();
    Recording used;
    RecordedChoices choices(candidate);
    choices.record_into(used);
    const Candidate generated = generate_(choices);
    const uint64_t hash = generated.fingerprint;
    // Simpler choices for the same case are progress, and cost no run.
    if (hash != best_hash_) {
      if (!rejected_.insert(hash).second) return false;
      const Trial result = generated.trial();
      stopped_ = result == Trial::stop;
      if (result != Trial::still_fails) return false;
      rejected_.erase(hash);
    }
    best_ = std::move(used);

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

  std::vector<Label> labels() const {
    std::vector<Label> all(best_.size());
    std::ranges::transform(best_, all.begin(), &Track::label);
    return all;
  }

  void for_each_track(void (Shrinker::*pass)(const Label&)) {
    for (const Label& label : labels()) {
      if (significant_length(answers(label)) > 0) (this->*pass)(label);
    }
  }

  // Many at once where that works, since after a crash each success costs a new worker.
  void clear_tracks(std::span<const Label> labels) {
    Recording candidate = best_;
    const auto cleared = std::erase_if(candidate, [&](const Track& track) {
      return significant_length(track.answers) > 0 && std::ranges::count(labels, track.label) > 0;
    });
    if (cleared == 0 || attempt(candidate) || labels.size() == 1) return;
    clear_tracks(labels.first(labels.size() / 2));
    clear_tracks(labels.subspan(labels.size() / 2));
  }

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
    for (int step = 0; step < kMaxBisections && !stopped_ && passing + 1 < current(); ++step) {
      const uint64_t middle = passing + (current() - passing) / 2;
      if (!try_value(middle)) passing = middle;
    }
  }

  // Cutting moves the elements that matter toward the front, where smaller extents keep them.
  void remove_blocks(const Label& label) {
    const size_t initial = significant_length(answers(label));
    for (size_t block = initial / 2; block > 0 && !stopped_; block /= 2) {
      for (size_t start = 0; !stopped_;) {
        Answers zeroed = answers(label);
        const size_t length = significant_length(zeroed);
        if (start >= length || length > block * kShortTrack) break;
        const size_t end = std::min(start + block, length);
        // Elements that meet in an elementwise operator have to move together.
        if (attempt_cut(start, end, [&](const Label& each) { return each.name == label.name; }) ||
            attempt_cut(start, end, [&](const Label& each) { return each == label; })) {
          continue;
        }
        std::fill(zeroed.data() + start, zeroed.data() + end, 0);
        attempt_with(label, std::move(zeroed));
        start = end;
      }
    }
  }

  template <class Selects>
  bool attempt_cut(size_t start, size_t end, Selects selects) {
    Recording candidate = best_;
    for (Track& track : candidate) {
      Answers& all = track.answers;
      if (!selects(track.label) || start >= all.size()) continue;
      all.erase(all.begin() + static_cast<ptrdiff_t>(start),
                all.begin() + static_cast<ptrdiff_t>(std::min(end, all.size())));
    }
    return attempt(candidate);
  }

  const std::function<Candidate(Choices&)>& generate_;
  Recording best_;

  uint64_t best_hash_ = 0;
  std::set<uint64_t> rejected_;
  bool is_large_ = false;
  bool improved_ = false;
  bool stopped_ = false;
};

}  // namespace

Recording shrink(Recording recording, const std::function<Candidate(Choices&)>& generate) {
  return Shrinker(std::move(recording), generate).run();
}

}  // namespace tensorvet
