#include <set>

#include "backends/built_in.hpp"
#include "harness/plan.hpp"
#include "harness/traits.hpp"
#include "harness/wire.hpp"
#include "ops/registry.hpp"
#include "properties/registry.hpp"
#include "properties/tests/support.hpp"

namespace tensorvet {
namespace {

Plan plan_for(const Selection& selection, uint64_t seed = 0) {
  const auto reference = find_built_in_backend(kReferenceBackend)->make();
  return {select_lanes(all_properties(), reference->capabilities(), selection), seed};
}

struct Reached {
  void add(const Case& the_case) {
    const Traits of_case = Traits::of(the_case);
    traits.insert(of_case.names().begin(), of_case.names().end());
    dtypes = dtypes | dtypes_of(the_case);
    for (const Input& input : the_case.inputs) {
      ranks.insert(input.tensor.rank());
      extents.insert(input.tensor.dims().begin(), input.tensor.dims().end());
    }
  }

  bool has_extent_around(int64_t extent) const {
    return extents.lower_bound(extent - 1) != extents.upper_bound(extent + 1);
  }

  std::set<std::string> traits;
  std::set<int64_t> ranks;
  std::set<int64_t> extents;
  DTypeSet dtypes;
};

Reached reached_by_default(const Operator& op, const std::string& property) {
  const Plan plan = plan_for({{std::string(op.name)}, {property}});
  Reached reached;
  for (uint64_t i = 0; i < plan.default_cases(); ++i) reached.add(plan.generate(i));
  return reached;
}

TEST(Generators, ADefaultRunReachesEveryOperatorsEdges) {
  for (const Operator& op : all_operators()) {
    SCOPED_TRACE(op.name);
    const Reached reached = reached_by_default(op, "operator_layouts");
    EXPECT_EQ(reached.dtypes, op.dtypes);
    EXPECT_TRUE(reached.ranks.contains(1) && reached.ranks.contains(6));
    for (const int64_t extent : {8, 16, 32, 256, 1024, 4096, 65536}) {
      EXPECT_TRUE(reached.has_extent_around(extent)) << extent;
    }
    for (const char* trait : {"an empty input", "NaN or infinity", "a subnormal", "a strided input",
                              "an input at an offset"}) {
      EXPECT_TRUE(reached.traits.contains(trait)) << trait;
    }
    EXPECT_EQ(reached.traits.contains("running in place"), op.elementwise);
  }
}

TEST(Generators, ALanesCasesDependOnTheSeedAlone) {
  const Plan alone = plan_for({{"Gather"}, {"operator_values"}});
  const Plan second_of_two = plan_for({{"Add", "Gather"}, {"operator_values"}});
  const Plan other_seed = plan_for({{"Gather"}, {"operator_values"}}, 1);
  for (const uint64_t turn : {0, 10, 1000, 1040}) {
    EXPECT_EQ(encode_case(alone.generate(turn)), encode_case(second_of_two.generate(2 * turn + 1)));
    EXPECT_NE(encode_case(alone.generate(turn)), encode_case(other_seed.generate(turn)));
  }
}

TEST(Generators, ARecordingMakesItsCaseAgain) {
  const Plan plan = plan_for({});
  for (uint64_t index = 0; index < 100'000; index += 101) {
    Recording recording;
    const Case the_case = plan.generate(index, &recording);
    RecordedChoices choices(recording);
    ASSERT_TRUE(identical(plan.lane_of(index).generate(choices), the_case)) << index;
  }
}

}  // namespace
}  // namespace tensorvet
