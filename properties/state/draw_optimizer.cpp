#include "properties/state/draw_optimizer.hpp"

#include <array>

#include "ops/draw/values.hpp"
#include "properties/operators/draw_layout.hpp"
#include "properties/state/draw_sparse.hpp"

namespace tensorvet {
namespace {

// The values that a setting takes when it leaves its default.
struct SettingMenu {
  std::string_view name;
  uint32_t percent;
  std::vector<Attribute> values;
};

const std::vector<SettingMenu>& setting_menus() {
  const std::vector<Attribute> flag{int64_t{1}, int64_t{0}};
  static const std::vector<SettingMenu> kMenus{
      {"lr", 60, {0.5, 0.1, 1.0, 3e-4, 0.0}},
      {"wd", 50, {0.25, 0.01, 1e-4, 0.0}},
      {"rescale", 30, {0.5, 1.0 / 3, 1.0 / 1024, 4.0, -1.0, 0.0}},
      {"clip", 30, {1.0, 0.1, 5.0, 0.0}},
      {"momentum", 60, {0.5, 0.9, 0.99, 0.0}},
      {"dampening", 30, {0.5, 0.1, 1.0}},
      {"beta1", 30, {0.5, 0.99, 0.0}},
      {"beta2", 30, {0.5, 0.95, 0.0}},
      {"beta1_decay", 50, {0.5, 0.99, 1.0}},
      {"rho", 30, {0.5, 0.99, 0.0}},
      {"epsilon", 40, {0.25, 1e-3, 0.0}},
      {"eta", 50, {0.5, 0.1}},
      {"lambda", 50, {0.5, 2.0, 0.0}},
      {"beta", 40, {0.5, 0.0}},
      {"wd_lh", 50, {0.25, 0.01}},
      {"clip_weights", 30, {1.0, 0.1, 0.0}},
      {"lower_bound", 30, {8.0, 0.1}},
      {"upper_bound", 30, {0.5, 10.0}},
      {"centered", 50, {int64_t{1}}},
      {"bias_correction", 40, {int64_t{0}}},
      {"lazy", 40, flag},
      {"master_weights", 30, {int64_t{1}}},
      {"seed", 50, {int64_t{1}, int64_t{-1}}},
      {"warmup_steps", 15, {int64_t{2}, int64_t{4}}},
      {"warmup_lr", 10, {1e-4}},
      {"decay_factor", 90, {0.5, 0.1, 0.0}},
      {"decay_power", 40, {1.0, 0.5}},
      {"final_lr", 40, {1e-4}},
      {"milestones", 90, {Dims{1}, Dims{2, 3}, Dims{1, 5}}},
  };
  return kMenus;
}

}  // namespace

std::vector<Key> draw_keys(Choices& choices, size_t count) {
  constexpr std::array<std::pair<Key, Key>, 4> kStartAndStride{
      {{0, 1}, {7, 1000}, {-1, -1}, {INT32_MAX, -1}}};
  const auto [start, stride] = kStartAndStride[choices.weighted("keys", {7, 1, 1, 1})];
  std::vector<Key> keys(count);
  for (size_t i = 0; i < count; ++i) keys[i] = start + stride * static_cast<Key>(i);
  return keys;
}

Attributes draw_settings(Choices& choices, std::span<const Key> keys, const Domain& domain) {
  const auto allows = [&](std::string_view name, const Attribute& value) {
    return domain.allows("CreateUpdater", name, value);
  };
  std::vector<const OptimizerDefinition*> offered;
  for (const OptimizerDefinition& each : all_optimizers()) {
    if (allows("rule", std::string(name_of(each.rule))) &&
        (each.variant == Variant::mxnet || allows("variant", std::string(name_of(each.variant)))))
      offered.push_back(&each);
  }
  const OptimizerDefinition& definition =
      offered.empty() ? all_optimizers().front() : *choices.pick("optimizer", offered);
  Attributes settings{{"rule", std::string(name_of(definition.rule))}};
  if (definition.variant != Variant::mxnet)
    settings.set("variant", std::string(name_of(definition.variant)));

  constexpr std::array kSchedules{"constant", "step", "milestones", "polynomial", "cosine"};
  std::string schedule = kSchedules[choices.weighted("schedule", {8, 3, 2, 2, 2})];
  if (!allows("schedule", schedule)) schedule = "constant";
  if (schedule != "constant") settings.set("schedule", schedule);
  const Attributes defaults = definition.defaults.over(Schedule::defaults_of(schedule));
  for (const auto& [name, percent, values] : setting_menus()) {
    const Attribute* usual = defaults.find(name);
    if (usual == nullptr || (name == "wd_lh" && settings.over(defaults).real("momentum") == 0))
      continue;
    std::vector<uint32_t> weights(1 + values.size(), percent);
    weights.front() = (100 - percent) * values.size();
    const size_t choice = choices.weighted(name, weights);
    if (choice > 0 && values[choice - 1] != *usual && allows(name, values[choice - 1]))
      settings.set(name, values[choice - 1]);
  }
  if (defaults.has("decay_steps")) {
    const int64_t after = schedule == "step" ? 0 : settings.over(defaults).integer("warmup_steps");
    settings.set("decay_steps", after + choices.between("decay_steps", 1, 6));
  }
  // A learning rate multiplier of 0 freezes the parameter.
  for (const Key key : keys) {
    for (const std::string_view name : {"lr_mult", "wd_mult"}) {
      const double multiplier =
          std::array{1.0, 0.5, 0.1, 0.0}[choices.weighted(name, {15, 1, 1, 1})];
      if (multiplier != 1 && allows(name, multiplier))
        settings.set(formatted("{}.{}", name, key), multiplier);
    }
  }
  return settings;
}

Strings state_names_of(const Optimizer& optimizer, DType dtype) {
  Strings names(optimizer.slots.begin(), optimizer.slots.end());
  if (optimizer.master_weights && size_of(dtype) == 2) names.emplace_back(kMasterSlot);
  return names;
}

std::string add_drawn_input(Choices& choices, Case& the_case, std::string name, DType dtype,
                            const Dims& dims) {
  const int64_t first = 1 + 10 * std::ssize(the_case.inputs);
  Tensor tensor =
      Tensor::from_bits(dtype, dims, draw_values(choices, dtype, element_count(dims), first));
  if (choices.chance("view", 10)) tensor = draw_layout(choices, tensor, true);
  the_case.inputs.push_back({name, tensor});
  return name;
}

void draw_gradient(Choices& choices, Case& the_case, const std::string& name,
                   const Optimizer& optimizer, DType dtype, const Dims& dims,
                   const Domain& domain) {
  const bool is_sparse = domain.offers("Sparse") && choices.chance("row-sparse", 30);
  const bool is_refused = optimizer.rule == Rule::adagrad && optimizer.lazy && optimizer.wd != 0;
  if (is_sparse && !dims.empty() && !is_refused) {
    draw_sparse(choices, the_case, name, StorageType::row_sparse, dtype, dims);
  } else {
    add_drawn_input(choices, the_case, name, dtype, dims);
  }
}

}  // namespace tensorvet
