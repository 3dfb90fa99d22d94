#pragma once

#include <string_view>

#include "ir/attributes.hpp"

namespace tensorvet {

// A learning rate as a function of the count of updates, so that it has no state of its own.
class Schedule {
 public:
  // The settings must have all that defaults_of names.
  explicit Schedule(const Attributes& settings);

  // The settings that a schedule of this name takes. Throws if there is none.
  static Attributes defaults_of(std::string_view name);

  // The first update has the number 1.
  double rate_at(int64_t update, double base_rate) const;

  bool is_constant() const { return kind_ == Kind::constant && warmup_steps_ == 0; }

 private:
  enum class Kind : uint8_t { constant, step, milestones, polynomial, cosine };

  static Kind kind_named(std::string_view name);

  Kind kind_ = Kind::constant;
  int64_t warmup_steps_ = 0;
  double warmup_rate_ = 0;
  int64_t decay_steps_ = 1;
  Dims milestones_;
  double factor_ = 1;
  double power_ = 1;
  double final_rate_ = 0;
};

}  // namespace tensorvet
