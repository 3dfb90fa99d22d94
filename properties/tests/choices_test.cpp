#include "choices/choices.hpp"

#include <array>
#include <set>

#include "choices/sweep.hpp"
#include "properties/tests/support.hpp"

namespace tensorvet {
namespace {

TEST(Choices, TheGeneratorIsSplitMix64) {
  Random random(0);
  EXPECT_EQ(random.next(), 0xe220a8397b1dcdafU);
  EXPECT_EQ(random.next(), 0x6e789e6aa1b965f4U);
}

TEST(Choices, AnExhaustedSourceGivesTheSimplestAnswers) {
  ByteChoices choices({});
  EXPECT_EQ(choices.upto("a", UINT64_MAX), 0U);
  EXPECT_EQ(choices.between("b", -3, 9), -3);
  EXPECT_FALSE(choices.chance("c", 99));
  EXPECT_EQ(choices.many("d", 100, 7), std::vector<uint64_t>(100));
}

TEST(Choices, ARecordingAnswersByQuestionAndNotByOrder) {
  Recording recording;
  SeededChoices seeded(7);
  seeded.record_into(recording);
  const uint64_t first = seeded.upto("first", 1'000'000);
  const std::vector<uint64_t> elements = seeded.many("element", 3, 1'000'000);

  RecordedChoices replayed(recording);
  EXPECT_EQ(replayed.upto("never asked", 9), 0U);
  EXPECT_EQ(replayed.many("element", 3, 1'000'000), elements);
  {
    const Choices::Scope other_item(replayed, 0);
    EXPECT_EQ(replayed.upto("first", 1'000'000), 0U);
  }
  EXPECT_EQ(replayed.upto("first", 1'000'000), first);
  EXPECT_EQ(replayed.upto("first", 1'000'000), 0U);
}

TEST(Choices, BandsAboveTheLimitAreNeverDrawn) {
  constexpr std::array<Band, 3> kBands{{{0, 1, 1}, {5, 6, 1}, {100, 200, 1000}}};
  SeededChoices choices(1);
  std::set<uint64_t> seen;
  for (int i = 0; i < 200; ++i) seen.insert(choices.banded("x", kBands, 50));
  EXPECT_EQ(seen, (std::set<uint64_t>{0, 1, 5, 6}));
}

TEST(Choices, ASwarmSwitchesTheSameOptionsOffForEverySeed) {
  const auto options_under = [](uint64_t swarm) {
    std::set<size_t> seen;
    for (uint64_t seed = 0; seed < 500; ++seed) {
      seen.insert(SeededChoices(seed, swarm).weighted("x", {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}));
    }
    return seen;
  };
  EXPECT_EQ(options_under(0).size(), 12U);
  EXPECT_LT(options_under(1).size(), 12U);
  EXPECT_NE(options_under(1), options_under(2));
}

TEST(Sweep, AnEdgeThatItsCaseHasNoRoomForTakesTheLargestOption) {
  constexpr std::array<Band, 3> kBands{{{0, 1, 1000}, {2, 9, 1000}, {10, 99, 1}}};
  const auto ask = [&](Choices& choices) {
    const bool is_usual = choices.upto({"dtype", About::type}, 1) == 0;
    return choices.banded("extent", kBands, is_usual ? 9 : 99);
  };
  const Sweep sweep(ask, 0, 100);
  std::set<uint64_t> rare;
  for (uint64_t turn = 0; const Edge* edge = sweep.at(turn); ++turn) {
    if (edge->is_rare) rare.insert(ask(*choices_at(*edge)));
  }
  EXPECT_EQ(rare, (std::set<uint64_t>{9, 99}));
}

}  // namespace
}  // namespace tensorvet
