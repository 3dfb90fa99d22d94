#include "choices/fuzz_input.hpp"

#include <algorithm>

namespace tensorvet {
namespace {

constexpr std::string_view kMagicAndVersion = "\x89TVI\x01";
constexpr size_t kHeaderBytes = kMagicAndVersion.size() + 9;
constexpr size_t kLongestAnswerBytes = 12;
constexpr uint16_t kHasNoNumber = 0x8000;

// An extent that has no odds of its own may be of any size at all.
constexpr uint64_t kLongestUnansweredExtent = 3;

uint16_t key_of(std::string_view question) { return stable_hash(question) % kHasNoNumber; }

}  // namespace

std::vector<FuzzInput::Answer> answers_in(const Survey& survey) {
  std::vector<FuzzInput::Answer> answers;
  answers.reserve(survey.size());
  for (const Reply& reply : survey) answers.push_back({key_of(reply.prompt.name), reply.number});
  return answers;
}

Bytes write_fuzz_input(const FuzzInput& input) {
  Bytes bytes(kMagicAndVersion.begin(), kMagicAndVersion.end());
  bytes.reserve(kHeaderBytes + 4 * input.answers.size());
  const auto append = [&](uint32_t number, int size) {
    for (int i = 0; i < size; ++i) bytes.push_back(number >> 8 * i);
  };
  append(input.task, 4);
  append(input.is_large ? 1 : 0, 1);
  append(input.seed, 4);
  for (const auto& [question, number] : input.answers) {
    if (bytes.size() + kLongestAnswerBytes > kMaxFuzzInputBytes) break;
    append(number ? question : question | kHasNoNumber, 2);
    if (!number) continue;
    auto rest = static_cast<uint64_t>(*number);
    for (; rest > 0x7F; rest >>= 7) bytes.push_back(rest | 0x80);
    bytes.push_back(rest);
  }
  return bytes;
}

std::optional<FuzzInput> read_fuzz_input(ByteView bytes) {
  if (bytes.size() < kHeaderBytes || !text_of(bytes).starts_with(kMagicAndVersion))
    return std::nullopt;
  size_t at = kMagicAndVersion.size();
  const auto take = [&](int size) {
    uint32_t number = 0;
    for (int i = 0; i < size; ++i) number |= uint32_t{bytes[at++]} << 8 * i;
    return number;
  };
  FuzzInput input{take(4), take(1) == 1, take(4)};
  input.answers.reserve(bytes.size() / 3);
  while (at + 2 <= bytes.size()) {
    const uint16_t word = take(2);
    FuzzInput::Answer& answer =
        input.answers.emplace_back(FuzzInput::Answer{static_cast<uint16_t>(word % kHasNoNumber)});
    if (word >= kHasNoNumber) continue;
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && at < bytes.size(); shift += 7) {
      number |= uint64_t{bytes[at] & 0x7FU} << shift;
      if (bytes[at++] < 0x80) break;
    }
    answer.number = static_cast<int64_t>(number);
  }
  return input;
}

InputChoices::InputChoices(const FuzzInput& input) : SeededChoices(input.seed), seed_(input.seed) {
  queues_.reserve(input.answers.size());
  for (const auto& [question, number] : input.answers)
    queues_.push_back({question, queues_.size(), number});
  std::ranges::sort(queues_, {},
                    [](const Queued& it) { return std::pair(it.question, it.position); });
}

uint64_t InputChoices::answer(const Question& question) {
  const uint16_t key = key_of(question.label.name);
  auto first = std::ranges::lower_bound(queues_, key, {}, &Queued::question);
  if (first == queues_.end() || first->question != key) first = queues_.insert(first, {key});
  const uint32_t turn = first->asked++;
  if (turn < queues_.end() - first && first[turn].question == key) {
    if (const std::optional<int64_t> number = first[turn].number) {
      const uint64_t given = question.ruler.answer_for(*number);
      if (given <= question.max || question.about == About::size) return given;
    }
  }
  // So that an outline, which asks for no values, has the form of its case.
  reseed(mix(mix(seed_, key), turn));
  if (question.about == About::size && question.bands.empty())
    return answer_within({0, kLongestUnansweredExtent});
  return SeededChoices::answer(question);
}

void InputChoices::answer_many(const Question& question, std::span<uint64_t> answers) {
  reseed(upto("the elements' seed", UINT16_MAX));
  SeededChoices::answer_many(question, answers);
}

Bytes with_its_tail(ByteView input) {
  constexpr uint8_t kLowestMark = 0xF0;
  constexpr size_t kTailBytes = 256;
  Bytes bytes(input.begin(), input.end());
  if (bytes.empty() || bytes.back() < kLowestMark) return bytes;
  Random random(stable_hash(text_of(input.last(std::min<size_t>(input.size(), 2)))));
  for (size_t i = 0; i < kTailBytes; ++i) bytes.push_back(static_cast<uint8_t>(random.upto(0xFF)));
  return bytes;
}

}  // namespace tensorvet
