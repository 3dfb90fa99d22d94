// Launches of which only some blocks run.

#include <set>

#include "gpu/machine/scheduling/picker.hpp"
#include "properties/tests/gpu/ptx_program.hpp"
#include "properties/tests/support.hpp"

namespace tensorvet::gpu {
namespace {

constexpr uint32_t kManyBlocks = 50'000;

struct SampledProgram : PtxProgram {
  explicit SampledProgram(const Strings& lines) : PtxProgram(lines) {
    most_steps = 10'000;
    is_read_back = false;
  }
};

TEST(Sampling, TakesEachBlockOnceAndTheEndsFirst) {
  for (uint64_t seed = 0; seed < kSchedules; ++seed) {
    Random random(seed);
    Picker picker({7, 5, 3}, seed, random);
    std::set<uint64_t> taken;
    while (picker.has_more()) {
      if (taken.size() == seed) picker.begin_sample(random);
      const uint64_t index = picker.next();
      picker.start(index);
      ASSERT_TRUE(taken.insert(index).second);
      EXPECT_TRUE(taken.size() != seed + 2 || picker.has_sampled_the_ends());
    }
    ASSERT_EQ(taken.size(), 7U * 5 * 3);
    EXPECT_EQ(*taken.rbegin(), 7U * 5 * 3 - 1);
  }
}

TEST(Sampling, BeginsOnlyPastTheLimit) {
  SampledProgram program({"st.u32 [own], b;"});
  EXPECT_EQ(program.verdict({{100}, {1}}), "");
  EXPECT_EQ(program.machine.share().blocks_run, 100U);
  EXPECT_EQ(program.verdict({{kManyBlocks}, {1}}, kManyBlocks), "");
  EXPECT_EQ(program.machine.share().blocks, kManyBlocks);
  EXPECT_LT(program.machine.share().blocks_run, kManyBlocks / 4);
}

TEST(Sampling, FindsAFaultOfTheFirstOrLastBlock) {
  for (uint64_t seed = 0; seed < kSchedules; ++seed) {
    for (const char* store : {"st.u32 [own+4], b;", "st.u32 [own+-4], b;"}) {
      EXPECT_TRUE(contains(SampledProgram({store}).verdict({{kManyBlocks}, {1}, seed}, kManyBlocks),
                           "memory: "));
    }
  }
}

TEST(Sampling, LeavesTheHostInDoubt) {
  SampledProgram program({"st.u32 [own], b;"});
  program.is_read_back = true;
  EXPECT_TRUE(
      contains(program.verdict({{kManyBlocks}, {1}}, kManyBlocks), "undetermined: the host reads"));
}

// A block reads a word of another's from the first launch, and traps unless it is as expected.
TEST(Sampling, RaisesNoAlarmOverWhatASkippedBlockWouldHaveWritten) {
  const auto verdict = [](int expected) {
    SampledProgram program(
        {formatted("sub.u32 r1, {}, b; mad.wide.u32 a0, r1, 4, m;", kManyBlocks - 1),
         "mov.u32 r2, %nctaid.y; setp.eq.u32 p0, r2, 1; @p0 st.u32 [own], 7; @p0 ret;",
         formatted("ld.u32 r0, [a0]; setp.ne.u32 p1, r0, {}; @p1 trap;", expected)});
    program.run(Words(kManyBlocks), {{kManyBlocks}, {1}});
    program.launch.grid.y = 2;
    program.machine.launch(program.launch, program.stream);
    return program.verdict();
  };
  EXPECT_EQ(verdict(7), "");
  EXPECT_TRUE(contains(verdict(8), "trap"));
}

}  // namespace
}  // namespace tensorvet::gpu
