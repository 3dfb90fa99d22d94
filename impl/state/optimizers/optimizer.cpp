#include "state/optimizers/optimizer.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace tensorvet {
namespace {

constexpr std::array<std::string_view, 12> kRuleNames{"sgd",     "nag",      "adam",    "adamw",
                                                      "adagrad", "adadelta", "rmsprop", "ftrl",
                                                      "signum",  "lamb",     "dcasgd",  "sgld"};
constexpr std::array<std::string_view, 3> kVariantNames{"mxnet", "scala", "torch"};

constexpr std::string_view kLrMultiplier = "lr_mult.";
constexpr std::string_view kWdMultiplier = "wd_mult.";

enum class Range : uint8_t { any, not_negative, up_to_one, below_one };

struct RealSetting {
  std::string_view name;
  double Optimizer::* member;
  Range range;
};

constexpr std::array<RealSetting, 18> kRealSettings{{
    {"lr", &Optimizer::lr, Range::not_negative},
    {"wd", &Optimizer::wd, Range::not_negative},
    {"rescale", &Optimizer::rescale, Range::any},
    {"clip", &Optimizer::clip, Range::any},
    {"momentum", &Optimizer::momentum, Range::not_negative},
    {"dampening", &Optimizer::dampening, Range::up_to_one},
    {"beta1", &Optimizer::beta1, Range::below_one},
    {"beta2", &Optimizer::beta2, Range::below_one},
    {"beta1_decay", &Optimizer::beta1_decay, Range::up_to_one},
    {"rho", &Optimizer::rho, Range::up_to_one},
    {"epsilon", &Optimizer::epsilon, Range::not_negative},
    {"eta", &Optimizer::eta, Range::not_negative},
    {"lambda", &Optimizer::lambda, Range::not_negative},
    {"beta", &Optimizer::beta, Range::not_negative},
    {"wd_lh", &Optimizer::wd_lh, Range::not_negative},
    {"clip_weights", &Optimizer::clip_weights, Range::any},
    {"lower_bound", &Optimizer::lower_bound, Range::any},
    {"upper_bound", &Optimizer::upper_bound, Range::any},
}};

double real_within(const Attributes& settings, std::string_view name, Range range) {
  const double value = settings.real(name);
  // Every library here keeps its settings in float32 at some point.
  if (!std::isfinite(static_cast<float>(value))) fail("{} is {}, beyond float32", name, value);
  if (range != Range::any && value < 0) fail("{} is {}, and must not be negative", name, value);
  if (range == Range::up_to_one && value > 1) fail("{} is {}, and must be at most 1", name, value);
  if (range == Range::below_one && value >= 1) fail("{} is {}, and must be below 1", name, value);
  return value + 0.0;  // Without a negative zero, which a checkpoint would not keep.
}

const OptimizerDefinition& definition_for(const Attributes& given) {
  const Attributes named = given.over({{"variant", "mxnet"}});
  const auto& rule = named.get<std::string>("rule");
  const auto& variant = named.get<std::string>("variant");
  Strings variants;
  for (const OptimizerDefinition& each : all_optimizers()) {
    if (name_of(each.rule) != rule) continue;
    if (name_of(each.variant) == variant) return each;
    variants.emplace_back(name_of(each.variant));
  }
  if (variants.empty()) fail("unknown rule '{}'; the rules are {}", rule, joined(kRuleNames));
  fail("{} has no variant '{}'; it has {}", rule, variant, joined(variants));
}

bool is_multiplier(std::string_view name) {
  return name.starts_with(kLrMultiplier) || name.starts_with(kWdMultiplier);
}

Attributes with_every_default(const Attributes& given) {
  const OptimizerDefinition& definition = definition_for(given);
  const std::string schedule =
      !given.has("schedule") ? "constant" : given.get<std::string>("schedule");
  const Attributes defaults = definition.defaults.over(Schedule::defaults_of(schedule));
  for (const auto& [name, value] : given) {
    if (is_multiplier(name) || defaults.has(name)) continue;
    fail("{} ({}) with a {} schedule has no setting '{}'; it has {}, lr_mult.KEY and wd_mult.KEY",
         name_of(definition.rule), name_of(definition.variant), schedule, name,
         joined(defaults, ", ", [](const Attributes::Entry& entry) { return entry.first; }));
  }
  return given.over(defaults);
}

std::vector<std::string_view> slots_of(const Optimizer& optimizer) {
  std::vector<std::string_view> slots;
  const auto add_if = [&](bool present, std::string_view name) {
    if (present) slots.push_back(name);
  };
  switch (optimizer.rule) {
    case Rule::adam:
    case Rule::adamw:
    case Rule::lamb: return {"mean", "variance"};
    case Rule::adagrad: return {"sum_of_squares"};
    case Rule::adadelta: return {"mean_square", "mean_square_step"};
    case Rule::ftrl: return {"z", "sum_of_squares"};
    case Rule::rmsprop:
      slots = {"mean_square"};
      add_if(optimizer.centered, "mean");
      add_if(optimizer.variant == Variant::torch ? optimizer.momentum != 0 : optimizer.centered,
             "momentum");
      return slots;
    default:
      add_if(optimizer.momentum != 0, "momentum");
      add_if(optimizer.rule == Rule::dcasgd, "previous_weight");
      return slots;
  }
}

double multiplier_in(const std::map<Key, double>& multipliers, Key key) {
  const auto found = multipliers.find(key);
  return found == multipliers.end() ? 1 : found->second;
}

}  // namespace

std::string_view name_of(Rule rule) { return kRuleNames[static_cast<size_t>(rule)]; }
std::string_view name_of(Variant variant) { return kVariantNames[static_cast<size_t>(variant)]; }

Optimizer::Optimizer(const Attributes& given)
    : settings(with_every_default(given)),
      rule(definition_for(given).rule),
      variant(definition_for(given).variant),
      schedule(settings) {
  for (const auto& [name, value] : settings) read_setting(name);
  if (variant == Variant::scala) {
    if (clip == 0) clip = -1;
    centered = rule == Rule::rmsprop;
  }
  if (wd_lh != 0 && momentum == 0) fail("signum takes wd_lh only with momentum");
  slots = slots_of(*this);
}

void Optimizer::read_setting(const std::string& name) {
  if (const auto* const real = std::ranges::find(kRealSettings, name, &RealSetting::name);
      real != kRealSettings.end()) {
    this->*real->member = real_within(settings, name, real->range);
    settings.set(name, this->*real->member);
  } else if (is_multiplier(name)) {
    const std::string digits = name.substr(kLrMultiplier.size());
    const std::optional<Key> key = parse_integer<Key>(digits);
    if (!key || std::to_string(*key) != digits) fail("'{}' does not end in a 32-bit key", name);
    const double multiplier = real_within(settings, name, Range::not_negative);
    (name.starts_with(kLrMultiplier) ? lr_multipliers_ : wd_multipliers_)[*key] = multiplier;
    settings.set(name, multiplier);
  } else if (name.ends_with("_lr") || name == "decay_factor" || name == "decay_power") {
    settings.set(name, real_within(settings, name, Range::not_negative));
  } else if (name == "seed") {
    seed = settings.integer(name);
  }
  if (name == "centered") centered = settings.flag(name);
  if (name == "bias_correction") bias_correction = settings.flag(name);
  if (name == "lazy") lazy = settings.flag(name);
  if (name == "master_weights") master_weights = settings.flag(name);
}

double Optimizer::lr_multiplier(Key key) const { return multiplier_in(lr_multipliers_, key); }
double Optimizer::wd_multiplier(Key key) const { return multiplier_in(wd_multipliers_, key); }

bool Optimizer::needs_counts() const {
  return !schedule.is_constant() || rule == Rule::adam || rule == Rule::sgld || bias_correction ||
         (rule == Rule::adamw && variant == Variant::torch) || dampening != 0;
}

}  // namespace tensorvet
