#include "state/optimizers/schedule.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace tensorvet {
namespace {

constexpr std::array<std::string_view, 5> kScheduleNames{"constant", "step", "milestones",
                                                         "polynomial", "cosine"};

}  // namespace

Schedule::Kind Schedule::kind_named(std::string_view name) {
  const auto* const found = std::ranges::find(kScheduleNames, name);
  if (found == kScheduleNames.end()) {
    fail("unknown schedule '{}'; the schedules are {}", name, joined(kScheduleNames));
  }
  return static_cast<Kind>(found - kScheduleNames.begin());
}

Attributes Schedule::defaults_of(std::string_view name) {
  Attributes common{
      {"schedule", std::string(name)}, {"warmup_steps", int64_t{0}}, {"warmup_lr", 0.0}};
  const Attributes::Entry steps{"decay_steps", int64_t{1}};
  switch (kind_named(name)) {
    case Kind::step: return common.over({steps, {"decay_factor", 1.0}, {"final_lr", 1e-8}});
    case Kind::milestones: return common.over({{"milestones", Dims{}}, {"decay_factor", 1.0}});
    case Kind::polynomial: return common.over({steps, {"decay_power", 2.0}, {"final_lr", 0.0}});
    case Kind::cosine: return common.over({steps, {"final_lr", 0.0}});
    case Kind::constant: break;
  }
  return common;
}

Schedule::Schedule(const Attributes& settings)
    : kind_(kind_named(settings.get<std::string>("schedule"))),
      warmup_steps_(settings.integer("warmup_steps")),
      warmup_rate_(settings.real("warmup_lr")) {
  if (settings.has("decay_steps")) decay_steps_ = settings.integer("decay_steps");
  if (settings.has("milestones")) milestones_ = settings.get<Dims>("milestones");
  if (settings.has("decay_factor")) factor_ = settings.real("decay_factor");
  if (settings.has("decay_power")) power_ = settings.real("decay_power");
  if (settings.has("final_lr")) final_rate_ = settings.real("final_lr");

  if (warmup_steps_ < 0) fail("warmup_steps is {}", warmup_steps_);
  const int64_t least = kind_ >= Kind::polynomial ? warmup_steps_ : 0;
  if (decay_steps_ <= least) fail("decay_steps is {}, and must exceed {}", decay_steps_, least);
  if (factor_ > 1) fail("decay_factor is {}, and must be at most 1", factor_);
  if (std::ranges::adjacent_find(milestones_, std::greater_equal()) != milestones_.end()) {
    fail("the milestones {} do not ascend", bracketed(milestones_));
  }
}

double Schedule::rate_at(int64_t update, double base_rate) const {
  const auto share = [](int64_t part, int64_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  if (update < warmup_steps_) {
    return std::lerp(warmup_rate_, base_rate, share(update, warmup_steps_));
  }
  if (kind_ == Kind::constant) return base_rate;
  if (kind_ == Kind::step) {
    const int64_t decays = (update - 1) / decay_steps_;
    return decays == 0 ? base_rate : std::max(base_rate * std::pow(factor_, decays), final_rate_);
  }
  if (kind_ == Kind::milestones) {
    return base_rate *
           std::pow(factor_, std::ranges::lower_bound(milestones_, update) - milestones_.begin());
  }
  const double done = std::min(share(update - warmup_steps_, decay_steps_ - warmup_steps_), 1.0);
  const double left = kind_ == Kind::cosine ? (1 + std::cos(std::numbers::pi * done)) / 2
                                            : std::pow(1 - done, power_);
  return std::lerp(final_rate_, base_rate, left);
}

}  // namespace tensorvet
