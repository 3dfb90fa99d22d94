// allclose RIGHT_PROGRAM RIGHT_LIBRARY PROGRAM LIBRARY [SUBJECT...]
//
// The usual gate: five runs at one shape, on inputs in [0, 1), under allclose. It does so for each
// subject and dtype, and holds a mutant's worker to the unmutated one. Exit status 1 is a failure.
//
// A GPU would not report a race, so kernels run on past one. A stray access counts, though a GPU
// would let most of them pass.

#include <cmath>
#include <cstdio>

#include "choices/fuzz_input.hpp"
#include "ops/core/registry.hpp"
#include "properties/registry.hpp"
#include "runner/worker/worker.hpp"
#include "search/plan.hpp"

namespace tensorvet {
namespace {

constexpr int kRuns = 5;
constexpr int64_t kExtent = 64;

Case one_call(const Task& task, int64_t dtype) {
  Survey answers{{kDTypeQuestion, 0, dtype}, {kRankQuestion, 0, 1}, {"scalar", 0, 0}};
  for (const char* question : {"other layouts", "an empty extent", "masked", "mixed dtypes"})
    answers.push_back({question, 0, 0});
  answers.insert(answers.end(), kMaxDrawnRank, {kExtentQuestion, 0, kExtent});
  InputChoices choices({.seed = static_cast<uint32_t>(dtype), .answers = answers_in(answers)});
  return task.generate(choices);
}

Case with_uniform_inputs(Case the_case, Random& random) {
  for (Input& input : the_case.inputs) {
    if (!is_float(input.tensor.dtype())) continue;
    Reals values(input.tensor.size());
    for (double& value : values)
      value = std::ldexp(static_cast<double>(random.upto(0xFFFFFF)), -24);
    input.tensor = Tensor::from_reals(input.tensor.dtype(), input.tensor.dims(), values);
  }
  return the_case;
}

// With KernelBench's tolerances.
bool are_close(const Value& right, const Value& given) {
  const auto* expected = std::get_if<Tensor>(&right);
  const auto* actual = std::get_if<Tensor>(&given);
  if (expected == nullptr || actual == nullptr) return right.index() == given.index();
  const double tolerance = size_of(expected->dtype()) < 4 ? 1e-2 : 1e-4;
  return std::ranges::equal(expected->reals(), actual->reals(), [&](double a, double b) {
    return a == b || std::abs(a - b) <= tolerance * (1 + std::abs(a)) ||
           (std::isnan(a) && std::isnan(b));
  });
}

Outcome past_its_races(Backend& backend, const Case& the_case) {
  for (Strings races;;) {
    Outcome outcome = backend.run(the_case);
    if (!outcome.fault || outcome.fault->kind != Kind::race ||
        std::ranges::count(races, outcome.fault->signature) > 0)
      return outcome;
    races.push_back(outcome.fault->signature);
    backend.tolerate(races);
  }
}

bool passes(Backend& right, Backend& mutant, const Strings& subjects) {
  const Properties properties = all_properties();
  const bool is_of_state = !subjects.empty() && find_operator(subjects.front()) == nullptr;
  Random random(0);
  for (const Task& task :
       select_tasks(properties, right.capabilities(),
                    is_of_state ? Selection{{}, subjects} : Selection{subjects})) {
    if (task.copy > 0 || (task.property->rungs == 0 && !is_of_state) ||
        task.property->name == "operator_layouts")
      continue;
    const DTypeSet dtypes = task.domain.kernel || is_of_state
                                ? task.domain.dtypes
                                : task.domain.operators.front().dtypes;
    for (int64_t dtype = 0; dtype < std::ssize(dtypes.members()); ++dtype) {
      const Case call = one_call(task, dtype);
      for (int run = 0; run < kRuns && !right.why_unsupported(call); ++run) {
        const Case the_case = with_uniform_inputs(call, random);
        const Outcome expected = right.run(the_case);
        if (expected.values.empty()) break;
        if (!std::ranges::equal(expected.values, past_its_races(mutant, the_case).values,
                                are_close))
          return false;
      }
    }
  }
  return true;
}

}  // namespace
}  // namespace tensorvet

int main(int count, char** arguments) {
  using namespace tensorvet;
  try {
    if (count < 5) fail("it needs two programs, each with its library");
    WorkerLog log;
    const auto start = [&](int at) {
      return start_worker({{arguments[at], "worker", "--", "cuda-host", arguments[at + 1]}},
                          {.case_seconds = 2, .may_compile = false}, log);
    };
    return passes(*start(1), *start(3), {arguments + 5, arguments + count}) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tensorvet_allclose: %s\n", error.what());
    return 2;
  }
}
