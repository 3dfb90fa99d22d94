#include "choices/leads.hpp"

#include <algorithm>

namespace tensorvet {
namespace {

// A case that passes a larger number could not be held.
constexpr int64_t kLargestAim = 1 << 24;

bool is_within_reach(int64_t value, int64_t other) {
  return value >= -kLargestAim && value <= INT32_MAX && other >= 0 && other <= kLargestAim;
}

}  // namespace

bool Leads::note(const Feedback& feedback) {
  bool is_new = false;
  for (const Feedback::Visit& visit : feedback.visits) {
    uint8_t& cases = cases_[visit.place % Feedback::kPlaces];
    is_new = is_new || cases == 0;
    cases += cases < UINT8_MAX ? 1 : 0;
  }
  return is_new;
}

std::vector<Aim> Leads::aims_of(const Feedback::Comparison& comparison) const {
  const auto [site, value, other] = comparison;
  std::vector<Aim> aims;
  if (!is_within_reach(value, other)) return aims;
  for (const auto order : {Feedback::kEqual, Feedback::kGreater, Feedback::kLess}) {
    // Below a range, which is tested by a subtraction, the aim is its first number.
    const int64_t wanted =
        order == Feedback::kLess && value < 0 ? 0 : other + order - Feedback::kEqual;
    if (cases_[Feedback::place_of(site, order)] == 0 && wanted >= 0)
      aims.push_back({value, wanted, order == Feedback::kGreater});
  }
  return aims;
}

bool Leads::follow(std::span<const Feedback::Comparison> comparisons, Survey& survey,
                   Random& random, uint32_t most_tries) {
  std::vector<std::pair<uint64_t, const Feedback::Comparison*>> open;
  for (const Feedback::Comparison& each : comparisons) {
    const uint64_t tries = tries_[each.site];
    if (tries < most_tries && !aims_of(each).empty())
      open.emplace_back(tries << 32 | random.upto(UINT32_MAX), &each);
  }
  std::ranges::sort(open);
  for (const auto& [rank, lead] : open) {
    const std::vector<Aim> aims = aims_of(*lead);
    // Equality comes first, and gets every other try.
    const uint32_t tries = tries_[lead->site];
    if (!aim_at(survey, aims[tries % 2 == 0 ? 0 : (1 + tries / 2) % aims.size()], random)) continue;
    ++tries_[lead->site];
    return true;
  }
  return false;
}

bool Leads::revisit(std::span<const Feedback::Comparison> comparisons, Survey& survey,
                    Random& random) const {
  std::vector<Aim> aims;
  for (const auto& [site, value, other] : comparisons) {
    const auto cases = [&](Feedback::Order order) {
      return int{cases_[Feedback::place_of(site, order)]};
    };
    const int equal = cases(Feedback::kEqual);
    if (value != other && is_within_reach(value, other) && equal > 0 &&
        4 * equal < cases(Feedback::kLess) + cases(Feedback::kGreater))
      aims.push_back({value, other});
  }
  return !aims.empty() && aim_at(survey, aims[random.upto(aims.size() - 1)], random);
}

}  // namespace tensorvet
