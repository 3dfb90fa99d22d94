#include "search/campaign/pursuit.hpp"

#include <algorithm>

#include "case/cost.hpp"
#include "case/fused_kernel.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kFirstCases = 16;
constexpr uint32_t kTriesOfAPursuedLead = 6;
constexpr uint32_t kTriesInAll = 24;
constexpr uint64_t kPatienceWithTraces = 128;
constexpr uint64_t kLongestPursuit = 10;  // As a multiple of the task's small cases.
constexpr double kTrimmedVolume = 256;
constexpr double kEffortOfAPursuedCase = 1 << 22;
constexpr double kEffortOfAPursuit = 1 << 24;

bool is_backward(const Task& task) { return task.domain.kernel && task.domain.kernel->is_backward; }

// Each new shape of it then takes a trace, which is slow.
bool is_traced(const Task& task) {
  return task.domain.kernel && task.domain.kernel->support.source != OperatorSupport::Source::spec;
}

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

Pursuit::Pursuit(const Task& task, uint64_t seed, uint64_t small_cases)
    : cases_({task}, kEffortOfAPursuedCase),
      random_(mix(seed, id_of(task))),
      patience_(is_traced(task) ? kPatienceWithTraces : small_cases),
      most_cases_(is_traced(task) ? small_cases : kLongestPursuit * small_cases) {}

const FuzzCase* Pursuit::next() {
  const bool may_go_on = count_ < std::min(last_fruit_ + patience_, most_cases_);
  const std::optional<FuzzInput> input =
      may_go_on && effort_ < kEffortOfAPursuit ? next_input() : std::nullopt;
  if (!input) return nullptr;
  ++count_;
  drawn_ = cases_.read(*input, &recording_);
  if (drawn_.is_large) effort_ += cost_of(drawn_.the_case).effort();
  return &drawn_;
}

std::optional<FuzzInput> Pursuit::next_input() {
  if (count_ < kFirstCases) return FuzzInput{.seed = static_cast<uint32_t>(random_.next())};
  if (std::optional<FuzzInput> trimmed = next_trim()) return trimmed;
  // Code for a rare size has its own dtypes and attributes.
  if (count_ % 2 == 0 && !parents_.empty()) {
    const uint64_t age = random_.upto(random_.upto(parents_.size() - 1));
    return parents_[parents_.size() - 1 - age].varied(random_);
  }
  // The newest first, since one condition often guards another.
  for (const uint32_t tries : {1U, 2U, kTriesOfAPursuedLead}) {
    const size_t first = tries == kTriesOfAPursuedLead ? random_.upto(parents_.size()) : 0;
    for (size_t i = 0; i < parents_.size(); ++i) {
      const Parent& parent =
          parents_.rbegin()[static_cast<ptrdiff_t>((first + i) % parents_.size())];
      if (std::optional<FuzzInput> aimed = parent.aimed(leads_, random_, tries)) return aimed;
    }
  }
  // The case that first met a lead may lack the axis that it takes.
  if (last_) {
    if (std::optional<FuzzInput> aimed = last_->aimed(leads_, random_, kTriesInAll)) return aimed;
  }
  if (parents_.empty()) return std::nullopt;
  const auto any = [&]() -> const Parent& { return parents_[random_.upto(parents_.size() - 1)]; };
  const Parent& parent = random_.upto(2) == 0 ? parents_.back() : any();
  if (random_.upto(3) > 0) {
    if (std::optional<FuzzInput> aimed = parent.aimed_again(leads_, random_)) return aimed;
  }
  return parent.mutated(any(), random_);
}

// Each extent is tried at 1, and then halved for as long as that succeeds.
std::optional<FuzzInput> Pursuit::next_trim() {
  for (; trim_.parent < parents_.size(); trim_ = {trim_.parent + 1}) {
    const Parent& parent = parents_[trim_.parent];
    if (volume_of(parent.survey) <= kTrimmedVolume) continue;
    for (; trim_.step < 2 * parent.survey.size(); ++trim_.step) {
      const size_t position = trim_.step % parent.survey.size();
      const bool halves = trim_.step >= parent.survey.size();
      const Reply& reply = parent.survey[position];
      const int64_t extent = reply.prompt.about == About::size ? reply.number.value_or(0) : 0;
      if (extent < (halves ? 4 : 2) || extent == std::exchange(trim_.tried, 0)) continue;
      trim_.tried = extent;
      return parent.with(position, halves ? extent / 2 : 1, random_);
    }
  }
  return std::nullopt;
}

void Pursuit::learn(Feedback feedback) {
  last_ = {drawn_.task, drawn_.is_large, std::move(drawn_.survey), std::move(feedback.comparisons)};
  const auto has_reached = [&](uint32_t place) {
    return std::ranges::count(feedback.visits, place, &Feedback::Visit::place) > 0;
  };
  const double volume = volume_of(last_->survey);
  for (size_t i = 0; i < parents_.size(); ++i) {
    const double before = volume_of(parents_[i].survey);
    if (before > std::max(volume, kTrimmedVolume) && std::ranges::all_of(places_[i], has_reached))
      parents_[i] = *last_;
  }
  std::vector<uint32_t> places = leads_.note(feedback);
  if (places.empty()) return;
  last_fruit_ = count_;
  parents_.push_back(*last_);
  places_.push_back(std::move(places));
}

}  // namespace tensorvet
