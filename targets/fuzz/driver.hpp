#pragma once

#include <functional>

#include "search/plan.hpp"

// What the project's fuzz targets and a plugin's have in common. It speaks fuzz_protocol.hpp.

namespace tensorvet {

struct Judged {
  Verdict verdict;
  std::optional<Failure> broken;  // Not every failure is one.
  Backend& backend;
  const BackendChoice& choice;
};

using Judge = std::function<Judged(const Property&, const Case&)>;

// Reads the environment, and exits if it cannot be followed.
void start_driver(std::span<const Task> tasks);

// Draws a case of one of the tasks, and aborts if it breaks its property.
void run_tasks(std::span<const Task> tasks, ByteView input, const Judge& judge);

// Counts a parser's input, or aborts with the account of its broken property.
void conclude_input(const std::optional<std::string>& broken_property);

}  // namespace tensorvet
