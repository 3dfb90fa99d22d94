#pragma once

#include "choices/fuzz_input.hpp"
#include "search/plan.hpp"

namespace tensorvet {

// The case that an input stands for.
struct FuzzCase {
  const Task* task;
  bool is_large;
  Case the_case;
  Survey survey;
};

// Its name in an input, which stays as other tasks come and go.
uint32_t id_of(const Task& task);

// The product of the extents that it gives.
double volume_of(const FuzzInput& input);

// Those of `check`, less any that has one shape and so nothing to mutate. Throws if none is left.
std::vector<Task> fuzzed_tasks(Properties properties, const Capabilities& capabilities,
                               const Selection& selection = {});

// Reads a target's inputs.
class FuzzCases {
 public:
  // An input that asks for a large case of more effort gets a small one. Plain bytes first pick a
  // task, unless there is one for them.
  FuzzCases(std::vector<Task> tasks, double most_effort,
            std::optional<Task> task_of_bytes = std::nullopt);

  // Less the one for plain bytes.
  std::span<const Task> tasks() const { return std::span(tasks_).first(count_); }

  FuzzCase read(ByteView input, Recording* recording = nullptr) const;
  FuzzCase read(const FuzzInput& input, Recording* recording = nullptr) const;

 private:
  bool is_affordable(const Task& task, const FuzzInput& input) const;

  std::vector<Task> tasks_;
  size_t count_;
  std::vector<uint32_t> ids_;
  double most_effort_;
};

}  // namespace tensorvet
