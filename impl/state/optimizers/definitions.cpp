#include "state/optimizers/optimizer.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kOff = 0;
constexpr int64_t kOn = 1;
constexpr double kNoLimit = -1;

struct Row {
  Rule rule;
  Variant variant;
  double lr;
  double wd;
  std::vector<std::pair<std::string_view, double>> reals;
  std::vector<std::pair<std::string_view, int64_t>> integers;
};

// Each library's own defaults. MXNet's are those of its Python classes, where there is one.
std::vector<Row> definition_rows() {
  using enum Rule;
  using enum Variant;
  const std::pair beta1{"beta1", 0.9};
  const std::pair beta2{"beta2", 0.999};
  const std::pair epsilon{"epsilon", 1e-8};
  const std::pair momentum{"momentum", 0.0};
  const std::pair lazy{"lazy", kOn};
  const std::pair plain{"centered", kOff};
  // clang-format off
  return {
      {sgd,      mxnet, 0.01,  0,    {momentum}, {lazy}},
      {sgd,      scala, 0.01,  1e-4, {momentum}},
      {sgd,      torch, 0.001, 0,    {momentum, {"dampening", 0}}},
      {nag,      mxnet, 0.01,  0,    {momentum}},
      {nag,      scala, 0.01,  1e-4, {momentum}},
      {nag,      torch, 0.001, 0,    {momentum}},
      {adam,     mxnet, 0.001, 0,    {beta1, beta2, epsilon}, {lazy}},
      {adam,     scala, 0.002, 0,    {beta1, beta2, epsilon, {"beta1_decay", 1 - 1e-8}}},
      {adam,     torch, 0.001, 0,    {beta1, beta2, epsilon}},
      {adamw,    mxnet, 0.001, 0,    {beta1, beta2, epsilon, {"eta", 1}}},
      {adamw,    torch, 0.001, 0.01, {beta1, beta2, epsilon}},
      {adagrad,  mxnet, 0.01,  0,    {{"epsilon", 1e-7}}, {lazy}},
      {adagrad,  scala, 0.05,  0,    {{"epsilon", 1e-7}}},
      {adagrad,  torch, 0.01,  0,    {{"epsilon", 1e-10}}},
      {adadelta, mxnet, 1,     0,    {{"rho", 0.9}, {"epsilon", 1e-5}}},
      {adadelta, scala, 1,     0,    {{"rho", 0.05}, epsilon}},
      {adadelta, torch, 1,     0,    {{"rho", 0.9}, {"epsilon", 1e-6}}},
      {rmsprop,  mxnet, 0.001, 0,    {{"rho", 0.9}, {"momentum", 0.9}, epsilon,
                                      {"clip_weights", kNoLimit}}, {plain}},
      {rmsprop,  scala, 0.002, 0,    {{"rho", 0.95}, {"momentum", 0.9}, {"epsilon", 1e-4}}},
      {rmsprop,  torch, 0.01,  0,    {{"rho", 0.99}, momentum, epsilon}, {plain}},
      {ftrl,     mxnet, 0.1,   0,    {{"lambda", 0.01}, {"beta", 1}}, {lazy}},
      {signum,   mxnet, 0.01,  0,    {{"momentum", 0.9}, {"wd_lh", 0}}},
      {lamb,     mxnet, 0.001, 0,    {beta1, beta2, {"epsilon", 1e-6}, {"lower_bound", kNoLimit},
                                      {"upper_bound", kNoLimit}}, {{"bias_correction", kOn}}},
      {dcasgd,   mxnet, 0.01,  0,    {momentum, {"lambda", 0.04}}},
      {dcasgd,   scala, 0.01,  0,    {momentum, {"lambda", 0.04}}},
      {sgld,     mxnet, 0.01,  0,    {}, {{"seed", 0}}},
      {sgld,     scala, 0.01,  1e-4, {}, {{"seed", 0}}},
  };
  // clang-format on
}

OptimizerDefinition definition_of(const Row& row) {
  Attributes defaults{{"rule", std::string(name_of(row.rule))},
                      {"variant", std::string(name_of(row.variant))},
                      {"lr", row.lr},
                      {"wd", row.wd},
                      {"rescale", 1.0},
                      {"master_weights", kOff}};
  if (row.rule != Rule::adagrad || row.variant != Variant::scala) defaults.set("clip", kNoLimit);
  // LAMB's norms are of the whole parameter.
  if (row.rule != Rule::lamb) defaults.set("lazy", kOff);
  for (const auto& [name, value] : row.reals) defaults.set(name, value);
  for (const auto& [name, value] : row.integers) defaults.set(name, value);
  return {row.rule, row.variant, defaults};
}

}  // namespace

std::span<const OptimizerDefinition> all_optimizers() {
  static const auto kDefinitions = [] {
    std::vector<OptimizerDefinition> definitions;
    for (const Row& row : definition_rows()) definitions.push_back(definition_of(row));
    return definitions;
  }();
  return kDefinitions;
}

}  // namespace tensorvet
