// Measures small cases a second on cuda-host, from drawing to verdict. Exit status 1 is a missed
// target.

#include <cstdio>

#include "backends/built_in.hpp"
#include "properties/registry.hpp"
#include "search/plan.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kMostElementsInASmallCase = 256;
constexpr uint64_t kDrawnCases = 10'000;
constexpr double kTargetCasesASecond = 1000;

bool measure_cases() {
  const std::unique_ptr<Backend> backend = find_built_in_backend(kCudaHostBackend)->make();
  const Plan plan(
      select_tasks(all_properties(), backend->capabilities(), {.properties = {"operator_values"}}),
      0);
  double seconds = 0;
  uint64_t small_cases = 0;
  for (uint64_t i = 0; i < kDrawnCases; ++i) {
    int64_t elements = 0;
    for (const Input& input : plan.generate(i).inputs) elements += input.tensor.size();
    if (elements > kMostElementsInASmallCase) continue;
    ++small_cases;
    const Clock::time_point start = Clock::now();
    TV_ASSERT(!plan.task_of(i).property->check(plan.generate(i), *backend).failure);
    seconds += seconds_since(start);
  }
  const double rate = static_cast<double>(small_cases) / seconds;
  std::puts(formatted("{} of {} cases have at most {} input elements: {:.0f} a second",
                      with_commas(small_cases), with_commas(kDrawnCases), kMostElementsInASmallCase,
                      rate)
                .c_str());
  return rate >= kTargetCasesASecond;
}

}  // namespace
}  // namespace tensorvet

int main() { return tensorvet::measure_cases() ? 0 : 1; }
