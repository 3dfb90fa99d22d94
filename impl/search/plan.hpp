#pragma once

#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "choices/sweep.hpp"
#include "search/ladder.hpp"
#include "search/property.hpp"

namespace tensorvet {

// Of a run's cases. The last is Scale::tiny.
TV_ENUM(inline, CaseSizes, all, small, large, tiny)

// What a user asks to have checked. An empty list means all.
struct Selection {
  Strings ops;
  Strings properties;
  DTypeSet dtypes = kAllDTypes;
  CaseSizes sizes = CaseSizes::all;
};

// No names select all.
bool is_selected(const Strings& names, std::string_view name);

// No names mean every dtype.
DTypeSet parse_dtypes(const Strings& names);

// The reference's operators that a backend has, forward or backward, and in which dtypes.
std::map<std::string, DTypeSet> offered_operators(const Capabilities& capabilities);

// Whether a backend has all the hooks that a property of state needs.
bool has_hooks_for(const Property& property, const Capabilities& capabilities);

// One property on one operator, or one property that has no operator.
struct Task {
  const Property* property;
  Domain domain;
  std::string subject;  // The operator's name, or else the property's.
  size_t copy = 0;      // Some subjects have several tasks, for a fair share of a run.

  // Each attribute's values that the operator's bindings list, or a spec's declared extents.
  std::set<std::pair<std::string, std::string>> listed_values;

  Case generate(Choices& choices) const { return property->generate(choices, domain); }
  Case generate_large(Choices& choices) const;
  bool has_one_shape() const;

  // Empty if it would take more effort, or is past one of the reference's limits.
  std::optional<Case> generate_large_within(double effort, Choices& choices,
                                            bool may_be_giant = false) const;

  // Both are for a failure of this case. The task must outlast them.
  Generator generator_near(const Case& the_case, bool is_large) const;
  Source source_of(const Case& the_case, bool is_large, Backend& backend) const;
};

// Throws if the backend has nothing of what is asked for, or lacks something asked for by name.
std::vector<Task> select_tasks(Properties properties, const Capabilities& capabilities,
                               const Selection& selection);

// Numbers the cases of a run. Tasks take turns. Each begins with a sweep, and goes on with random
// search, among which come the large cases of its ladder. A task's cases depend on the seed and on
// nothing else in the run.
class Plan {
 public:
  Plan(std::vector<Task> tasks, uint64_t seed, CaseSizes sizes = CaseSizes::all);

  const std::vector<Task>& tasks() const { return tasks_; }
  const Task& task_of(uint64_t index) const { return tasks_[index % tasks_.size()]; }
  Case generate(uint64_t index, Recording* recording = nullptr) const;

  bool is_large(uint64_t index) const { return turn_of(index).is_large; }

  // The choices of a turn of a task's sweep. Null once that has ended.
  std::unique_ptr<Choices> swept_choices(size_t task, uint64_t turn) const;

  // How many small cases a default run gives that task.
  uint64_t small_cases_of(size_t task) const { return shares_[task].small; }

  // The latest small cases of this operator or kernel that come before that one, the oldest first.
  std::vector<Case> calls_before(uint64_t index, const std::string& op) const;

  // Enough for most tasks' sweeps, some search after them, and every rung of the ladders.
  uint64_t default_cases() const { return default_turns_ * tasks_.size(); }

  // A kernel whose smallest call is costly sits out some turns of a default run.
  bool sits_out(uint64_t index) const;
  // Likewise in a longer run, in which a task's own shape would otherwise take nearly all the time.
  bool always_sits_out(uint64_t index) const;
  uint64_t cases_sat_out() const;

 private:
  struct LazySweep {
    std::once_flag found;
    Sweep sweep;
  };

  // Of one task, in a default run.
  struct Share {
    Ladder ladder;
    uint64_t small;
    uint64_t large;
  };

  struct Turn {
    bool is_large;
    uint64_t number;  // Among the task's cases of that size.
  };

  Turn turn_of(uint64_t index) const;
  uint64_t turns_of(const Share& share) const;
  const Sweep& sweep_of(size_t position) const;
  uint64_t seed_of(const Task& task) const;
  Case attempt_at(uint64_t index, uint64_t attempt, Recording* recording) const;

  std::vector<Task> tasks_;
  uint64_t seed_;
  std::vector<Share> shares_;
  uint64_t default_turns_ = 0;
  mutable std::vector<LazySweep> sweeps_;  // Found when first needed, and so by all jobs together.
};

}  // namespace tensorvet
