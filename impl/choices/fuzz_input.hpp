#pragma once

#include "choices/choices.hpp"

namespace tensorvet {

inline constexpr size_t kMaxFuzzInputBytes = 4096;

// A fuzzer's input that holds answers. docs/fuzzing.md has the format.
struct FuzzInput {
  struct Answer {
    uint16_t question;  // A hash of its name.
    std::optional<int64_t> number;

    bool operator==(const Answer&) const = default;
  };

  uint32_t task = 0;
  bool is_large = false;
  uint32_t seed = 0;  // For the questions that it does not answer.
  std::vector<Answer> answers;

  bool operator==(const FuzzInput&) const = default;
};

std::vector<FuzzInput::Answer> answers_in(const Survey& survey);

// Answers that do not fit are left out.
Bytes write_fuzz_input(const FuzzInput& input);

// Empty if it is plain bytes. One that is cut short or garbled still reads, as some other input.
std::optional<FuzzInput> read_fuzz_input(ByteView bytes);

// Each question takes the input's answers to it in turn, so one that is changed disturbs no other.
class InputChoices final : public SeededChoices {
 public:
  explicit InputChoices(const FuzzInput& input);

 private:
  struct Queued {
    uint16_t question;
    size_t position = 0;  // In the input.
    std::optional<int64_t> number;
    uint32_t asked = 0;  // Counted in the first of a question's.
  };

  uint64_t answer(const Question& question) override;
  void answer_many(const Question& question, std::span<uint64_t> answers) override;

  uint64_t seed_;
  std::vector<Queued> queues_;  // Sorted.
};

// What a generator reads for an input of plain bytes. The zeros that follow a short one never ask
// for a late step, so a high last byte stands for a random tail.
Bytes with_its_tail(ByteView input);

}  // namespace tensorvet
