#include "search/campaign/pursuit.hpp"

#include <set>

#include "properties/fuzz_targets.hpp"
#include "properties/registry.hpp"
#include "properties/tests/support.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kPatience = 200;

struct Seen {
  DType dtype;
  int64_t elements;
  int64_t width;
};

// The inputs of a pursuit of Neg, whose kernel compares its last extent with a constant.
std::vector<Seen> pursue(std::optional<int64_t> constant) {
  const FuzzCases cases = own_cases(*fuzz_target_named("operator_values").property);
  Pursuit pursuit(*std::ranges::find(cases.tasks(), "Neg", &Task::subject), 0, kPatience);
  std::vector<Seen> seen;
  while (const FuzzCase* drawn = pursuit.next()) {
    const Tensor& x = drawn->the_case.inputs[0].tensor;
    const int64_t width = x.dims().empty() ? 1 : x.dims().back();
    seen.push_back({x.dtype(), x.size(), width});
    Feedback feedback{{{1, 1}}};
    if (constant) {
      const auto order = width < *constant    ? Feedback::kLess
                         : width == *constant ? Feedback::kEqual
                                              : Feedback::kGreater;
      feedback.visits.push_back({Feedback::place_of(7, order), 1});
      feedback.comparisons.push_back({7, width, *constant});
    }
    pursuit.learn(std::move(feedback));
  }
  return seen;
}

TEST(Pursuit, EndsOnceItsCasesReachNothingNew) {
  EXPECT_EQ(pursue(std::nullopt).size(), 1 + kPatience);
}

TEST(Pursuit, RunsTheCodeOfARareWidthInSeveralDtypesAndOnOneRow) {
  std::set<DType> dtypes;
  for (const Seen& each : pursue(3072)) {
    if (each.width == 3072 && each.elements == 3072) dtypes.insert(each.dtype);
  }
  EXPECT_GE(dtypes.size(), 4U);
}

}  // namespace
}  // namespace tensorvet
