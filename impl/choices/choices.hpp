#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "base/random.hpp"

namespace tensorvet {

// A range of answers, and how often a random source should land in it.
struct Band {
  uint64_t low;
  uint64_t high;
  uint32_t weight;
};

// What the sweep, the shrinker and triage may assume of a question's answer.
enum class About : uint8_t {
  anything,
  presence,  // Whether a whole part is there. These are shrunk first, since effort may run out.
  count,     // How many items there are, each with questions of its own.
  size,      // How large one item is.
  type,      // One of a menu, whose first is the usual one.
  contents,  // One of a menu of ways to fill an item.
};

// How answers map to the numbers that the code under test sees.
struct Ruler {
  int64_t first = 0;
  int64_t step = 1;

  // Where no steps at all is an edge, as an extent of 0 is: the answer that stands for it. Those
  // below stand for one step more.
  uint64_t none = 0;

  int64_t number_of(uint64_t answer) const;
  uint64_t answer_for(int64_t number) const;  // It rounds up.
};

// A question, as a generator asks it. The name must outlive every recording.
struct Prompt {
  constexpr Prompt(const char* its_name) : name(its_name) {}
  constexpr Prompt(std::string_view its_name, About what = About::anything)
      : name(its_name), about(what) {}

  constexpr Prompt with(Ruler its_ruler) const {
    Prompt prompt = *this;
    prompt.ruler = its_ruler;
    return prompt;
  }

  std::string_view name;
  About about = About::anything;
  Ruler ruler;
};

inline constexpr Prompt kPresence{"presence", About::presence};

// Which question an answer is for.
struct Label {
  std::string_view name;
  int scope = 0;

  bool operator==(const Label&) const = default;
};

// The answers given to one question, in order.
struct Track {
  Label label;
  std::vector<uint64_t> answers;
  About about = About::anything;
  uint64_t max = 0;  // The highest that it could have been given.

  bool operator==(const Track&) const = default;
};

// Answers are kept by question, not in one sequence: when a shrinker changes the rank, the dtype
// and the values still get the answers that were theirs.
using Recording = std::vector<Track>;

// One question, and the number that its answer stood for. Without one, it is to be drawn anew.
struct Reply {
  Prompt prompt;
  uint64_t max;
  std::optional<int64_t> number;
};

// The questions of one case in the order of their asking, less those for a tensor's elements.
using Survey = std::vector<Reply>;

// The only source of randomness in a generator. Zero is always the simplest answer, and a source
// that has run out gives zeros.
class Choices {
 public:
  Choices() = default;
  Choices(const Choices&) = delete;
  Choices& operator=(const Choices&) = delete;
  virtual ~Choices() = default;

  // In [0, max].
  uint64_t upto(Prompt prompt, uint64_t max);

  // In [low, high]; `low` is the simplest.
  int64_t between(Prompt prompt, int64_t low, int64_t high);

  // False is the simpler answer.
  bool chance(Prompt prompt, uint32_t percent);

  // An index into `weights`.
  size_t weighted(Prompt prompt, std::span<const uint32_t> weights);
  size_t weighted(Prompt prompt, std::initializer_list<uint32_t> weights) {
    return weighted(prompt, std::span(weights.begin(), weights.size()));
  }

  // In [0, max]. The bands ascend from 0 and steer only the odds: a shrinker may answer between
  // them.
  uint64_t banded(Prompt prompt, std::span<const Band> bands, uint64_t max);

  // `count` answers in [0, max], for the elements of a tensor.
  std::vector<uint64_t> many(Prompt prompt, size_t count, uint64_t max);

  template <class Range>
  auto pick(Prompt prompt, const Range& items) {
    return std::data(items)[upto(prompt, std::size(items) - 1)];
  }

  // From now on, appends every answer to `recording`.
  void record_into(Recording& recording) { recording_ = &recording; }
  void survey_into(Survey& survey) { survey_ = &survey; }

  // While it lives, questions are kept apart from those of the same name for other items.
  class Scope {
   public:
    Scope(Choices& choices, size_t item);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { choices_.scope_ = outer_; }

   private:
    Choices& choices_;
    int outer_;
  };

  // While it lives, a seeded source gives the simplest answer this much more often. The defaults
  // and identities that real programs are full of then come together.
  class Leaning {
   public:
    Leaning(Choices& choices, uint32_t percent)
        : choices_(choices), outer_(std::exchange(choices.leaning_, percent)) {}
    Leaning(const Leaning&) = delete;
    Leaning& operator=(const Leaning&) = delete;
    ~Leaning() { choices_.leaning_ = outer_; }

   private:
    Choices& choices_;
    uint32_t outer_;
  };

 protected:
  struct Question {
    Label label;
    uint64_t max;
    std::span<const Band> bands;  // Those that begin at or below max. Empty means uniform.
    uint32_t leaning = 0;
    About about = About::anything;
    Ruler ruler;
  };

  // May exceed question.max, which then stands in for it.
  virtual uint64_t answer(const Question& question) = 0;
  virtual void answer_many(const Question& question, std::span<uint64_t> answers) = 0;

 private:
  void record(const Question& question, std::span<const uint64_t> answers);

  Recording* recording_ = nullptr;
  Survey* survey_ = nullptr;
  uint32_t leaning_ = 0;
  int scope_ = 0;
};

// Answers from plain bytes.
class ByteChoices final : public Choices {
 public:
  explicit ByteChoices(ByteView bytes) : bytes_(bytes) {}

 private:
  uint64_t answer(const Question& question) override;
  void answer_many(const Question& question, std::span<uint64_t> answers) override;
  uint64_t consume(uint64_t max);

  ByteView bytes_;
};

// Answers from a seed. For swarm testing, a nonzero `swarm` switches some bands off and favours
// others, in the same way for every seed, so that a stretch of cases dwells on a few features.
class SeededChoices : public Choices {
 public:
  explicit SeededChoices(uint64_t seed, uint64_t swarm = 0) : random_(seed), swarm_(swarm) {}

 protected:
  uint64_t answer(const Question& question) override;
  void answer_many(const Question& question, std::span<uint64_t> answers) override;
  void reseed(uint64_t seed) { random_ = Random(seed); }
  uint64_t answer_within(const Band& band) { return band.low + random_.upto(band.high - band.low); }

 private:
  Random random_;
  uint64_t swarm_;
};

// Answers from a recording, which must outlive this.
class RecordedChoices final : public Choices {
 public:
  explicit RecordedChoices(const Recording& recording)
      : tracks_(recording), used_(recording.size()) {}

 private:
  uint64_t answer(const Question& question) override;
  void answer_many(const Question& question, std::span<uint64_t> answers) override;
  std::span<const uint64_t> consume(const Label& label, size_t count);

  const Recording& tracks_;
  std::vector<size_t> used_;
};

}  // namespace tensorvet
