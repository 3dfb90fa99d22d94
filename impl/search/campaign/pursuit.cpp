#include "search/campaign/pursuit.hpp"

#include <algorithm>

#include "case/cost.hpp"
#include "case/fused_kernel.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kFirstCases = 16;
constexpr uint32_t kTriesOfAPursuedLead = 8;
constexpr uint64_t kPatience = 64;
constexpr double kEffortOfAPursuedCase = 1 << 22;
constexpr double kEffortOfAPursuit = 1 << 24;

bool is_backward(const Task& task) { return task.domain.kernel && task.domain.kernel->is_backward; }

}  // namespace

bool Pursuit::suits(const Plan& plan, size_t task) {
  const Task& it = plan.tasks()[task];
  if (it.property->rungs == 0 || it.has_one_shape() || plan.small_cases_of(task) < 2 * kFirstCases)
    return false;
  return std::ranges::none_of(std::span(plan.tasks()).first(task), [&](const Task& earlier) {
    return earlier.property->rungs > 0 && earlier.subject == it.subject &&
           is_backward(earlier) == is_backward(it);
  });
}

Pursuit::Pursuit(const Task& task, uint64_t seed, uint64_t most_cases)
    : cases_({task}, kEffortOfAPursuedCase),
      random_(mix(seed, id_of(task))),
      most_cases_(most_cases) {}

const FuzzCase* Pursuit::next() {
  const std::optional<FuzzInput> input =
      count_ < most_cases_ && effort_ < kEffortOfAPursuit ? next_input() : std::nullopt;
  if (!input) return nullptr;
  ++count_;
  drawn_ = cases_.read(*input, &recording_);
  if (drawn_.is_large) effort_ += cost_of(drawn_.the_case).effort();
  return &drawn_;
}

std::optional<FuzzInput> Pursuit::next_input() {
  if (count_ < kFirstCases) return FuzzInput{.seed = static_cast<uint32_t>(random_.next())};
  // The newest first, since one condition often guards another.
  for (const uint32_t tries : {1U, 2U, kTriesOfAPursuedLead}) {
    const size_t first = tries == kTriesOfAPursuedLead ? random_.upto(parents_.size()) : 0;
    for (size_t i = 0; i < parents_.size(); ++i) {
      const Parent& parent =
          parents_.rbegin()[static_cast<ptrdiff_t>((first + i) % parents_.size())];
      if (std::optional<FuzzInput> aimed = parent.aimed(leads_, random_, tries)) return aimed;
    }
  }
  if (parents_.empty() || ++fruitless_ > kPatience) return std::nullopt;
  const auto any = [&]() -> const Parent& { return parents_[random_.upto(parents_.size() - 1)]; };
  const Parent& parent = fruitless_ % 3 == 1 ? parents_.back() : any();
  if (fruitless_ % 4 != 0) {
    if (std::optional<FuzzInput> aimed = parent.aimed_again(leads_, random_)) return aimed;
  }
  return parent.mutated(any(), random_);
}

void Pursuit::learn(Feedback feedback) {
  if (!leads_.note(feedback)) return;
  fruitless_ = 0;
  parents_.push_back(
      {drawn_.task, drawn_.is_large, std::move(drawn_.survey), std::move(feedback.comparisons)});
}

}  // namespace tensorvet
