#pragma once

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "ir/attributes.hpp"
#include "state/optimizers/schedule.hpp"

namespace tensorvet {

// Names a parameter. It is as wide as Scala's Int.
using Key = int32_t;

enum class Rule : uint8_t {
  sgd,
  nag,
  adam,
  adamw,
  adagrad,
  adadelta,
  rmsprop,
  ftrl,
  signum,
  lamb,
  dcasgd,
  sgld,
};

// Whose definition: that of MXNet's native operators, of its Scala package, or of PyTorch.
enum class Variant : uint8_t { mxnet, scala, torch };

std::string_view name_of(Rule rule);
std::string_view name_of(Variant variant);

// A rule as one library defines it.
struct OptimizerDefinition {
  Rule rule;
  Variant variant;
  Attributes defaults;  // Also the list of its settings, apart from those of the schedule.
};

std::span<const OptimizerDefinition> all_optimizers();

inline constexpr std::string_view kMasterSlot = "master";

// A definition with its settings, which docs/optimizers.md lists. It holds no state.
struct Optimizer {
  // Throws on a setting that the definition lacks, or that is out of range.
  explicit Optimizer(const Attributes& given);

  double lr_multiplier(Key key) const;
  double wd_multiplier(Key key) const;

  // A key's state is a tensor for each slot, and then its master weights if it has them.
  std::string_view slot_name(size_t position) const {
    return position < slots.size() ? slots[position] : kMasterSlot;
  }

  // Whether an update depends on more than the tensors: on a step count, or on the random stream.
  bool needs_counts() const;

  // What its library keeps the settings in.
  FloatFormat setting_format() const { return variant == Variant::torch ? kFloat64 : kFloat32; }

  Attributes settings;  // With the defaults filled in.
  Rule rule;
  Variant variant;
  Schedule schedule;
  std::vector<std::string_view> slots;

  // Those that the definition lacks keep these values. A negative limit is no limit.
  double lr = 0;
  double wd = 0;
  double rescale = 1;
  double clip = -1;
  double momentum = 0;
  double dampening = 0;
  double beta1 = 0;
  double beta2 = 0;
  double beta1_decay = 1;
  double rho = 0;
  double epsilon = 0;
  double eta = 1;
  double lambda = 0;
  double beta = 0;
  double wd_lh = 0;
  double clip_weights = -1;
  double lower_bound = -1;
  double upper_bound = -1;
  bool centered = false;
  bool bias_correction = false;
  bool lazy = false;
  bool master_weights = false;
  uint64_t seed = 0;

 private:
  void read_setting(const std::string& name);

  std::map<Key, double> lr_multipliers_;
  std::map<Key, double> wd_multipliers_;
};

}  // namespace tensorvet
