#include "choices/leads.hpp"

#include <algorithm>

namespace tensorvet {
namespace {

// A case that passes a larger number could not be held.
constexpr int64_t kLargestAim = 1 << 24;

// Of a launch that sizes its grid by cuda-host's multiprocessors.
constexpr int64_t kLargestGrid = 256;

bool is_within_reach(int64_t value, int64_t other) {
  return value >= -kLargestAim && value <= INT32_MAX && other >= 0 && other <= kLargestAim;
}

}  // namespace

std::vector<uint32_t> Leads::note(const Feedback& feedback) {
  std::vector<uint32_t> first_reached;
  for (const Feedback::Visit& visit : feedback.visits) {
    uint8_t& cases = cases_[visit.place % Feedback::kPlaces];
    if (cases == 0) first_reached.push_back(visit.place);
    cases += cases < UINT8_MAX ? 1 : 0;
  }
  return first_reached;
}

std::vector<Aim> Leads::aims_of(const Feedback::Comparison& comparison) const {
  const int64_t value = comparison.value;
  const int64_t other = comparison.other;
  std::vector<Aim> aims;
  if (!is_within_reach(value, other)) return aims;
  const auto is_unseen = [&](Feedback::Order order) {
    return cases_[Feedback::place_of(comparison.site, order)] == 0;
  };
  if (is_unseen(Feedback::kEqual)) aims.push_back({value, other});
  // Two variables are listed both ways round, so the aim is whichever side this one is not on.
  if (!is_unseen(Feedback::kLess) && !is_unseen(Feedback::kGreater)) return aims;
  if (value < 0 && is_unseen(Feedback::kLess)) {
    aims.push_back({value, 0});  // It is below a range, which is tested by a subtraction.
    return aims;
  }
  if (value <= other) aims.push_back({value, other + 1, true});
  if (value >= other && other > 0) aims.push_back({value, other - 1});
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
    Aim aim = aims[tries % 2 == 0 ? 0 : (1 + tries / 2) % aims.size()];
    // The other side may grow with it for a while, as a grid does until it fills the device.
    if (aim.may_exceed && tries > 1 && aim.wanted < kLargestGrid && random.upto(2) > 0)
      aim.wanted = std::max<int64_t>(aim.wanted, (kLargestGrid >> random.upto(3)) + 1);
    if (!aim_at(survey, aim, random)) continue;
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
