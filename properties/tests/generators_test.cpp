#include <set>

#include "backends/built_in.hpp"
#include "harness/expect.hpp"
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
    const Step& step = the_case.steps.front();
    outputs =
        outputs | DTypeSet{CaseTypes(the_case, Knowledge::full).of(step.outputs.front()).dtype};
    for (const auto& [name, value] : step.attributes) attributes[name].insert(to_string(value));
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
  std::map<std::string, std::set<std::string>> attributes;
  DTypeSet dtypes;
  DTypeSet outputs;
};

Reached reached_by_default(const Operator& op, const std::string& property) {
  const Plan plan = plan_for({{std::string(op.name)}, {property}});
  Reached reached;
  for (uint64_t i = 0; i < plan.default_cases(); ++i) reached.add(plan.generate(i));
  return reached;
}

void expect_edges_reached(const Operator& op) {
  const Reached reached = reached_by_default(op, "operator_layouts");
  EXPECT_EQ(reached.dtypes, op.dtypes);
  for (int64_t rank = op.name == "Trilu" ? 2 : 1; rank <= (op.name == "Gemm" ? 2 : 6); ++rank) {
    EXPECT_TRUE(reached.ranks.contains(rank)) << rank;
  }
  for (const int64_t extent : {8, 16, 32, 256, 1024, 4096, 65536}) {
    EXPECT_TRUE(reached.has_extent_around(extent)) << extent;
  }
  for (const char* trait : {"an empty input", "a strided input", "an input at an offset"}) {
    EXPECT_TRUE(reached.traits.contains(trait)) << trait;
  }
  for (const char* trait : {"NaN or infinity", "a subnormal"}) {
    EXPECT_EQ(reached.traits.contains(trait), !(op.dtypes & kFloats).empty()) << trait;
  }
  // A bool cannot be written over a number.
  const bool gives_bool = reached.outputs == DTypeSet{DType::boolean};
  EXPECT_EQ(reached.traits.contains("running in place"),
            op.elementwise && (!gives_bool || op.dtypes.contains(DType::boolean)));
  for (const AttributeSpec& spec : op.attributes) {
    // These two concern only 8-bit floats.
    if (spec.name == "saturate" || spec.name == "round_mode") continue;
    const auto values = reached.attributes.find(std::string(spec.name));
    ASSERT_NE(values, reached.attributes.end()) << spec.name;
    EXPECT_GE(values->second.size(), std::max<size_t>(spec.words.size(), 2)) << spec.name;
  }
}

class EachOperator : public testing::TestWithParam<size_t> {};

TEST_P(EachOperator, ADefaultRunReachesItsEdges) {
  expect_edges_reached(all_operators()[GetParam()]);
}

INSTANTIATE_TEST_SUITE_P(Generators, EachOperator,
                         testing::Range<size_t>(0, all_operators().size()), [](const auto& each) {
                           return std::string(all_operators()[each.param].name);
                         });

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
