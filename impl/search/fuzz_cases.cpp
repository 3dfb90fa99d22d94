#include "search/fuzz_cases.hpp"

#include <algorithm>

#include "case/cost.hpp"

namespace tensorvet {
namespace {

void watch(Choices& choices, Survey& survey, Recording* recording) {
  survey.clear();
  choices.survey_into(survey);
  if (recording == nullptr) return;
  recording->clear();
  choices.record_into(*recording);
}

}  // namespace

double volume_of(const FuzzInput& input) {
  static const uint16_t kExtent = answers_in({{kExtentQuestion}}).front().question;
  double volume = 1;
  for (const auto& [question, number] : input.answers) {
    if (question == kExtent) volume *= std::max<double>(number.value_or(4), 1);
  }
  return volume;
}

uint32_t id_of(const Task& task) {
  return mix(mix(stable_hash(task.property->name), stable_hash(task.subject)), task.copy);
}

std::vector<Task> fuzzed_tasks(Properties properties, const Capabilities& capabilities,
                               const Selection& selection) {
  std::vector<Task> tasks = select_tasks(properties, capabilities, selection);
  std::erase_if(tasks, std::mem_fn(&Task::has_one_shape));
  if (tasks.empty()) fail("it has one shape and nothing to fuzz; `check` judges that shape");
  return tasks;
}

FuzzCases::FuzzCases(std::vector<Task> tasks, double most_effort, std::optional<Task> task_of_bytes)
    : tasks_(std::move(tasks)), count_(tasks_.size()), most_effort_(most_effort) {
  if (task_of_bytes) tasks_.push_back(std::move(*task_of_bytes));
  for (const Task& task : tasks_) ids_.push_back(id_of(task));
}

FuzzCase FuzzCases::read(ByteView input, Recording* recording) const {
  if (const std::optional<FuzzInput> answers = read_fuzz_input(input))
    return read(*answers, recording);
  const Bytes bytes = with_its_tail(input);
  ByteChoices choices(bytes);
  FuzzCase drawn{&tasks_[count_ < tasks_.size() ? count_ : choices.upto("task", count_ - 1)]};
  watch(choices, drawn.survey, recording);
  drawn.the_case = drawn.task->generate(choices);
  return drawn;
}

FuzzCase FuzzCases::read(const FuzzInput& input, Recording* recording) const {
  const auto named = static_cast<size_t>(std::ranges::find(ids_, input.task) - ids_.begin());
  const Task& task = tasks_[named < ids_.size() ? named : input.task % count_];
  FuzzCase drawn{&task};
  drawn.survey.reserve(input.answers.size());
  if (input.is_large && is_affordable(task, input)) {
    InputChoices choices(input);
    watch(choices, drawn.survey, recording);
    if (std::optional<Case> large = task.generate_large_within(most_effort_, choices))
      return {&task, true, std::move(*large), std::move(drawn.survey)};
  }
  InputChoices choices(input);
  watch(choices, drawn.survey, recording);
  drawn.the_case = task.generate(choices);
  return drawn;
}

bool FuzzCases::is_affordable(const Task& task, const FuzzInput& input) const {
  const Domain& domain = task.domain;
  if (task.property->rungs == 0) return false;
  // Some operators' outlines are as dear as their cases. Only products cost less than their volume.
  if (!domain.kernel &&
      (domain.operators.size() != 1 ||
       (domain.operators.front().op->cost == nullptr && volume_of(input) > most_effort_)))
    return false;
  Domain outlines = domain;
  outlines.scale = Scale::outline;
  InputChoices choices(input);
  try {
    const Case outline = task.property->generate(choices, outlines);
    return !outline.is_giant && cost_of(outline).effort() <= most_effort_;
  } catch (const Error&) {
    return false;  // It is past one of the reference's limits.
  }
}

}  // namespace tensorvet
