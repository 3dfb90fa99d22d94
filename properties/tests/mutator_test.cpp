#include "search/mutator.hpp"

#include <set>

#include "properties/fuzz_targets.hpp"
#include "properties/registry.hpp"
#include "properties/tests/support.hpp"

namespace tensorvet {
namespace {

Survey extents(const Dims& dims) {
  Survey survey;
  for (const int64_t extent : dims) survey.push_back({kExtentQuestion, INT32_MAX, extent});
  return survey;
}

std::set<Dims> aimed_from(const Dims& dims, const Aim& aim) {
  std::set<Dims> all;
  Random random(0);
  for (int i = 0; i < 200; ++i) {
    Survey survey = extents(dims);
    if (aim_at(survey, aim, random))
      all.insert({survey[0].number.value_or(-1), survey[1].number.value_or(-1)});
  }
  return all;
}

TEST(FuzzInputs, HaveTheDocumentedBytes) {
  const FuzzInput input{0x04030201, true, 7, {{0x1234, 300}, {0x0001, std::nullopt}, {2, -1}}};
  const Bytes bytes =
      from_hex("8954564901 01020304 01 07000000 3412 ac02 0180 0200 ffffffffffffffffff01");
  EXPECT_EQ(write_fuzz_input(input), bytes);
  EXPECT_EQ(read_fuzz_input(bytes), input);
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_EQ(read_fuzz_input(std::span(bytes).first(size)).has_value(), size >= 14) << size;
}

TEST(FuzzInputs, AnExtentIsHeldAsItsNumberWhateverItsRuler) {
  for (const Ruler ruler : {Ruler{.none = 6}, Ruler{0, 8, 6}, Ruler{128, 64}, Ruler{-3}}) {
    for (uint64_t answer = 0; answer < 20; ++answer)
      EXPECT_EQ(ruler.answer_for(ruler.number_of(answer)), answer);
  }
  InputChoices choices({.answers = answers_in(extents({3072, 100}))});
  EXPECT_EQ(choices.upto(kExtentQuestion.with({128, 64}), 1000), 46U);
  EXPECT_EQ(choices.upto(kExtentQuestion.with({0, 8, 6}), 1000), 13U);
}

TEST(FuzzInputs, TheAnswersOfACaseGiveThatCaseAgain) {
  for (const Property& property : all_properties()) {
    const FuzzCases cases = own_cases(property);
    for (uint32_t seed = 0; seed < 3; ++seed) {
      const FuzzCase first = cases.read(FuzzInput{.task = seed, .seed = seed});
      const FuzzInput again{id_of(*first.task), false, seed + 9, answers_in(first.survey)};
      EXPECT_TRUE(identical(cases.read(again).the_case, first.the_case)) << property.name;
    }
  }
}

TEST(Leads, AComparedValueIsTracedToTheExtentThatExplainsIt) {
  EXPECT_TRUE(aimed_from({5, 33}, {33, 3072}).contains({5, 3072}));
  EXPECT_TRUE(aimed_from({5, 33}, {4L * 5 * 33, 4L * 3072}).contains({1, 3072}));  // Bytes.
  EXPECT_TRUE(aimed_from({5, 300}, {3, 23}).contains({5, 23L * 128}));             // Tiles.
  EXPECT_TRUE(aimed_from({5, 300}, {300 % 256, 177}).contains({5, 256 + 177}));
  EXPECT_TRUE(aimed_from({5, 96}, {96, 1001, true}).contains({5, 11L * 96}));
  EXPECT_TRUE(aimed_from({9, 9}, {9, 601}).contains({601, 601}));
}

TEST(Leads, OneEndsWhenItsComparisonHasComeOutEveryWay) {
  const std::vector<Feedback::Comparison> compared{{7, 33, 3072}};
  Leads leads;
  Random random(0);
  for (const auto order : {Feedback::kLess, Feedback::kEqual, Feedback::kGreater}) {
    Survey survey = extents({33});
    EXPECT_TRUE(leads.follow(compared, survey, random, 100));
    EXPECT_EQ(leads.note({{{Feedback::place_of(7, order), 1}}}).size(), 1U);
  }
  Survey survey = extents({33});
  EXPECT_FALSE(leads.follow(compared, survey, random, 100));
}

// As an engine would, with no coverage: each mutant is the next parent.
TEST(Mutator, EveryMutantOfEveryPropertyIsAValidCase) {
  for (const Property& property : all_properties()) {
    const FuzzCases cases = own_cases(property);
    Mutator mutator(cases);
    Bytes input{1, 2, 3, 0xF1};
    std::set<uint64_t> distinct;
    for (uint64_t seed = 0; seed < 30; ++seed) {
      FuzzCase drawn = cases.read(input);
      EXPECT_NO_THROW(validate_structure(drawn.the_case)) << property.name;
      distinct.insert(fingerprint_of(drawn.the_case));
      mutator.learn(input, std::move(drawn), {});
      input = mutator.mutate(input, seed);
    }
    EXPECT_GT(distinct.size(), 15U) << property.name;
  }
}

}  // namespace
}  // namespace tensorvet
