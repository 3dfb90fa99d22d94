#include "choices/choices.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace tensorvet {
namespace {

constexpr size_t kMaxBands = 32;
constexpr int kItemsInScope = 64;

// Past this many elements, a fuzzer's input holds a seed for them and not the elements themselves.
constexpr size_t kMaxElementsFromBytes = 16;

// `ticket(max)` gives a number in [0, max], and the band that owns that number is returned.
template <class Weight, class Ticket>
const Band& choose_band(std::span<const Band> bands, Weight weight_of, Ticket ticket) {
  std::array<uint64_t, kMaxBands> ends;
  uint64_t total = 0;
  for (size_t i = 0; i < bands.size(); ++i) ends[i] = total += weight_of(i);
  if (total == 0) return bands.front();
  return bands[std::upper_bound(ends.data(), ends.data() + bands.size(), ticket(total - 1)) -
               ends.data()];
}

}  // namespace

int64_t Ruler::number_of(uint64_t answer) const {
  const uint64_t steps = answer < none ? answer + 1 : answer == none ? 0 : answer;
  return static_cast<int64_t>(first + step * steps);
}

uint64_t Ruler::answer_for(int64_t number) const {
  // An answer of 64 bits may have come out negative.
  if (first == 0 && step == 1 && none == 0) return number;
  const uint64_t steps =
      number <= first ? 0 : (static_cast<uint64_t>(number) - first - 1) / step + 1;
  return steps == 0 ? none : steps <= none ? steps - 1 : steps;
}

uint64_t Choices::banded(Prompt prompt, std::span<const Band> bands, uint64_t max) {
  TV_ASSERT(bands.size() <= kMaxBands && (bands.empty() || bands.front().low == 0));
  while (!bands.empty() && bands.back().low > max) bands = bands.first(bands.size() - 1);
  const Question question{{prompt.name, scope_}, max, bands, leaning_, prompt.about, prompt.ruler};
  const uint64_t given = std::min(answer(question), max);
  record(question, {&given, 1});
  if (survey_ != nullptr) survey_->push_back({prompt, max, prompt.ruler.number_of(given)});
  return given;
}

uint64_t Choices::upto(Prompt prompt, uint64_t max) { return banded(prompt, {}, max); }

int64_t Choices::between(Prompt prompt, int64_t low, int64_t high) {
  TV_ASSERT(low <= high);
  return low + static_cast<int64_t>(upto(prompt.with({low}), high - low));
}

bool Choices::chance(Prompt prompt, uint32_t percent) {
  return weighted(prompt, {100 - percent, percent}) == 1;
}

size_t Choices::weighted(Prompt prompt, std::span<const uint32_t> weights) {
  TV_ASSERT(!weights.empty() && weights.size() <= kMaxBands);
  std::array<Band, kMaxBands> bands;
  for (size_t i = 0; i < weights.size(); ++i) bands[i] = {i, i, weights[i]};
  return banded(prompt, std::span(bands).first(weights.size()), weights.size() - 1);
}

std::vector<uint64_t> Choices::many(Prompt prompt, size_t count, uint64_t max) {
  std::vector<uint64_t> answers(count);
  const Question question{{prompt.name, scope_}, max, {}};
  answer_many(question, answers);
  record(question, answers);
  return answers;
}

void Choices::record(const Question& question, std::span<const uint64_t> answers) {
  if (recording_ == nullptr) return;
  auto track = std::ranges::find(*recording_, question.label, &Track::label);
  if (track == recording_->end())
    track = recording_->insert(track, {question.label, {}, question.about});
  track->max = std::max(track->max, question.max);
  track->answers.insert(track->answers.end(), answers.begin(), answers.end());
}

Choices::Scope::Scope(Choices& choices, size_t item) : choices_(choices), outer_(choices.scope_) {
  choices.scope_ = outer_ * kItemsInScope + static_cast<int>(item) + 1;
}

uint64_t ByteChoices::consume(uint64_t max) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && (max >> shift) != 0 && !bytes_.empty(); shift += 8) {
    value |= uint64_t{bytes_.front()} << shift;
    bytes_ = bytes_.subspan(1);
  }
  return fold_into(value, max);
}

uint64_t ByteChoices::answer(const Question& question) {
  if (question.bands.empty()) return consume(question.max);
  const Band& band = choose_band(
      question.bands, [&](size_t i) { return question.bands[i].weight; },
      [&](uint64_t max) { return consume(max); });
  return band.low + consume(band.high - band.low);
}

void ByteChoices::answer_many(const Question& question, std::span<uint64_t> answers) {
  if (answers.size() <= kMaxElementsFromBytes) {
    for (uint64_t& each : answers) each = consume(question.max);
  } else if (const uint64_t seed = consume(UINT16_MAX); seed != 0) {
    Random random(seed);
    for (uint64_t& each : answers) each = random.upto(question.max);
  }
}

uint64_t SeededChoices::answer(const Question& question) {
  if (question.leaning > 0 && random_.upto(99) < question.leaning) return 0;
  if (question.bands.empty()) return random_.upto(question.max);
  const uint64_t mood = swarm_ == 0 ? 0 : mix(swarm_, stable_hash(question.label.name));
  const auto weight_of = [&](size_t i) {
    constexpr std::array<uint64_t, 8> kFactors{0, 0, 1, 1, 1, 1, 1, 6};
    return question.bands[i].weight * (swarm_ == 0 ? 1 : kFactors[scramble(mood + i) % 8]);
  };
  return answer_within(
      choose_band(question.bands, weight_of, [&](uint64_t max) { return random_.upto(max); }));
}

void SeededChoices::answer_many(const Question& question, std::span<uint64_t> answers) {
  for (uint64_t& each : answers) each = random_.upto(question.max);
}

std::span<const uint64_t> RecordedChoices::consume(const Label& label, size_t count) {
  const auto track = std::ranges::find(tracks_, label, &Track::label);
  if (track == tracks_.end()) return {};
  size_t& used = used_[track - tracks_.begin()];
  const auto unused = std::span(track->answers).subspan(used);
  count = std::min(count, unused.size());
  used += count;
  return unused.first(count);
}

uint64_t RecordedChoices::answer(const Question& question) {
  const auto next = consume(question.label, 1);
  return next.empty() ? 0 : next.front();
}

void RecordedChoices::answer_many(const Question& question, std::span<uint64_t> answers) {
  // Folding, unlike clamping, keeps elements distinct when their range has narrowed.
  std::ranges::transform(consume(question.label, answers.size()), answers.begin(),
                         [&](uint64_t given) { return fold_into(given, question.max); });
}

}  // namespace tensorvet
