#include "harness/prune.hpp"

#include <algorithm>
#include <set>

#include "harness/backend.hpp"

namespace tensorvet {
namespace {

Case without_step(const Case& whole, size_t position) {
  Case rest = whole;
  rest.steps.clear();
  std::set<std::string_view> lost;
  std::set<std::string_view> read;
  const auto is_lost = [&](const std::string& name) { return lost.contains(name); };
  for (const Step& step : whole.steps) {
    if (&step == &whole.steps[position] || std::ranges::any_of(step.inputs, is_lost)) {
      lost.insert(step.outputs.begin(), step.outputs.end());
    } else {
      read.insert(step.inputs.begin(), step.inputs.end());
      rest.steps.push_back(step);
    }
  }
  std::erase_if(rest.observe, is_lost);
  std::erase_if(rest.inputs, [&](const Input& input) { return !read.contains(input.name); });
  return rest;
}

Trial trial_if_valid(const Case& candidate, const std::function<Trial(const Case&)>& trial) {
  try {
    validate_structure(candidate);
    return trial(candidate);
  } catch (const WorkerLost&) {
    throw;
  } catch (const Error&) {
    return Trial::does_not;
  }
}

}  // namespace

void prune_steps(Case the_case, const std::function<Trial(const Case&)>& trial) {
  for (size_t position = the_case.steps.size(); position-- > 0;) {
    Case rest = without_step(the_case, position);
    const Trial result = trial_if_valid(rest, trial);
    if (result == Trial::stop) return;
    if (result == Trial::still_fails) the_case = std::move(rest);
  }
}

}  // namespace tensorvet
