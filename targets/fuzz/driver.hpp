#pragma once

#include <functional>

#include "search/fuzz_cases.hpp"

// What all targets that run cases have in common: libFuzzer's entry points, but for the first. It
// speaks fuzzing/protocol.hpp.

namespace tensorvet {

struct Judged {
  Verdict verdict;
  std::optional<Failure> broken;  // Not every failure is one.
  Backend& backend;
  const BackendChoice& choice;
};

// Checks the case on the backend that it is given.
using Checker = std::function<Verdict(Backend&)>;

struct Fuzzed {
  FuzzCases cases;
  std::function<Judged(const Property&, const Case&, const Checker&)> judge;
  std::function<void()> on_new_code;
};

// `set_up` is called at the first input, which under AFL++ is after the fork: a worker belongs to
// the process that started it. If it throws, the target exits with status 2.
void start_driver(std::function<Fuzzed()> set_up);

// For a user's backend, in which a convention breaks nothing.
std::optional<Failure> defect_in(const Verdict& verdict);

}  // namespace tensorvet
