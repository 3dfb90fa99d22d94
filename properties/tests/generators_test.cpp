#include "properties/tests/reference.hpp"
#include "properties/tests/support.hpp"

namespace tensorvet {
namespace {

TEST(Generators, ATasksCasesDependOnTheSeedAlone) {
  const Plan alone = reference_plan({{"Gather"}, {"operator_values"}});
  const Plan second_of_two = reference_plan({{"Add", "Gather"}, {"operator_values"}});
  const Plan other_seed = reference_plan({{"Gather"}, {"operator_values"}}, 1);
  for (const uint64_t turn : {0, 10, 1000, 1040}) {
    EXPECT_EQ(fingerprint_of(alone.generate(turn)),
              fingerprint_of(second_of_two.generate(2 * turn + 1)));
    EXPECT_NE(fingerprint_of(alone.generate(turn)), fingerprint_of(other_seed.generate(turn)));
  }
}

TEST(Generators, ARecordingMakesItsCaseAgain) {
  const Plan plan = reference_plan({});
  for (uint64_t index = 0; index < 100'000; index += 101) {
    Recording recording;
    const Case the_case = plan.generate(index, &recording);
    RecordedChoices choices(recording);
    ASSERT_TRUE(identical(plan.task_of(index).generate(choices), the_case)) << index;
  }
}

}  // namespace
}  // namespace tensorvet
