#include <algorithm>

#include "choices/choices.hpp"
#include "properties/tests/support.hpp"
#include "triage/deduplicate.hpp"
#include "triage/reduce.hpp"

namespace tensorvet {
namespace {

// From so few parts that many are related.
Finding drawn_finding(Choices& choices) {
  Tensor x(
      choices.pick("dtype", std::array{DType::float32, DType::float16, DType::int32}),
      choices.pick("shape", std::array{Dims{1}, Dims{1}, Dims{9}, Dims{2, 2}, Dims{0}, Dims{}}));
  x.assign(
      Tensor::from_integers(DType::int32, x.dims(), Dims(x.size(), choices.between("value", -1, 1)))
          .bits());
  Case the_case = case_of(choices.pick("op", std::array{"Abs", "Abs", "Neg"}), {x});
  if (choices.chance("a graph", 25)) the_case.steps.push_back({"Neg", {}, the_case.observe, {"z"}});
  const Kind kind = choices.pick(
      "kind", std::array{Kind::value, Kind::value, Kind::accuracy, Kind::crash, Kind::convention});
  Finding finding(the_case, {kind, "", choices.chance("signed", 15) ? "a signature" : ""}, {"one"});
  if (choices.chance("varied", 50)) finding.cause.plain_conditions = Conditions::plain_of(the_case);
  if (choices.chance("needed", 50)) finding.needed_conditions = finding.cause.plain_conditions;
  return finding;
}

std::vector<Finding> drawn_findings(uint64_t seed, int count) {
  SeededChoices choices(seed);
  std::vector<Finding> findings;
  while (count-- > 0) add_finding(findings, drawn_finding(choices));
  return findings;
}

Strings ids_of(const std::vector<Finding>& findings) {
  Strings ids(findings.size());
  std::ranges::transform(findings, ids.begin(), &Finding::id);
  return ids;
}

// Neg(Gemm(Abs(x), weights, bias)), where the last two are dequantized.
Case quantized_product(DType weights, DType bias) {
  return {.inputs = {{"x", floats({1, 1}, {-3})},
                     {.name = "w", .tensor = integers({1, 1}, {2}, weights), .constant = true},
                     {.name = "b", .tensor = integers({1}, {4}, bias), .constant = true},
                     {.name = "scale", .tensor = floats({}, {0.5}), .constant = true}},
          .steps = {{"Abs", {}, {"x"}, {"a"}},
                    {"DequantizeLinear", {}, {"w", "scale"}, {"real_w"}},
                    {"DequantizeLinear", {}, {"b", "scale"}, {"real_b"}},
                    {"Gemm", {}, {"a", "real_w", "real_b"}, {"y"}},
                    {"Neg", {}, {"y"}, {"z"}}},
          .observe = {"z"}};
}

TEST(Reduce, AGraphIsCutFromBothEndsToTheStepsThatFail) {
  CaseReducer reducer(quantized_product(DType::int8, DType::int32), [](const Case& graph) {
    const bool is_fused = Conditions::edges_of(graph).has("int8 weights");
    return is_fused ? Trial::still_fails : Trial::does_not;
  });
  reducer.cut_graph();
  const Case& cut = reducer.best();
  EXPECT_EQ(joined(cut.steps, " ", [](const Step& it) { return it.op; }), "DequantizeLinear Gemm");
  EXPECT_EQ(cut.observe, Strings{"y"});
  ASSERT_NE(cut.find_input("a"), nullptr);
  EXPECT_EQ(cut.find_input("a")->tensor.reals(), Reals{3});
}

TEST(SameDefect, AFaultOfInt8WeightsHidesNoneOfAnInt32Bias) {
  const Finding weights(quantized_product(DType::int8, DType::uint8), {Kind::value}, {"one"});
  const Finding bias(quantized_product(DType::uint8, DType::int32), {Kind::value}, {"one"});
  EXPECT_FALSE(accounts_for(weights, bias));
  EXPECT_FALSE(accounts_for(bias, weights));
}

TEST(SameDefect, CoveringIsReflexiveAndTransitive) {
  const std::vector<Finding> all = drawn_findings(1, 150);
  int chains = 0;
  for (const Finding& a : all) {
    EXPECT_TRUE(a.cause.covers(a.cause));
    EXPECT_TRUE(accounts_for(a, a));
    for (const Finding& b : all) {
      if (&a == &b || !a.cause.covers(b.cause)) continue;
      for (const Finding& c : all) {
        if (&b == &c || !b.cause.covers(c.cause)) continue;
        ++chains;
        ASSERT_TRUE(a.cause.covers(c.cause)) << a.key() << "\n" << b.key() << "\n" << c.key();
      }
    }
  }
  EXPECT_GT(chains, 100);
}

TEST(SameDefect, ALesserFailureOfAnOperatorNeverAccountsForAWorseOne) {
  const std::vector<Finding> all = drawn_findings(2, 150);
  for (const Finding& general : all) {
    for (const Finding& special : all) {
      if (!accounts_for(general, special)) continue;
      ASSERT_LE(general.failure.kind, special.failure.kind) << general.key() << "\n"
                                                            << special.key();
      ASSERT_TRUE(std::ranges::includes(special.cause.ops, general.cause.ops));
    }
  }
}

TEST(Deduplication, LosesNoCaseAndNoDefectAndIsDoneAtOnce) {
  size_t merged = 0;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    const std::vector<Finding> all = drawn_findings(seed, 20);
    const std::vector<Finding> distinct = distinct_findings(all);
    merged += all.size() - distinct.size();
    uint64_t cases = 0;
    for (const Finding& finding : distinct) cases += finding.cases;
    EXPECT_EQ(cases, 20U) << seed;
    for (const Finding& finding : all) {
      const auto has_it = [&](const Finding& kept) { return accounts_for(kept, finding); };
      EXPECT_TRUE(std::ranges::any_of(distinct, has_it)) << seed << ": " << finding.key();
    }
    EXPECT_EQ(ids_of(distinct_findings(distinct)), ids_of(distinct)) << seed;
    EXPECT_EQ(ids_of(distinct_findings({all.rbegin(), all.rend()})), ids_of(distinct)) << seed;
    EXPECT_TRUE(
        std::ranges::is_sorted(distinct, {}, [](const Finding& it) { return it.failure.kind; }));
  }
  EXPECT_GT(merged, 40U);
}

TEST(Conditions, AnIdDependsOnTheKeyAndAnExplanationOnTheWording) {
  Finding finding(case_of("Abs", {floats({1}, {0.5})}), {Kind::value}, {});
  finding.needed_conditions = Conditions::plain_of(finding.the_case);
  EXPECT_EQ(finding.explanation(), "a value that is fractional or above 80");
  EXPECT_EQ(finding.id(),
            formatted("abs-value-{:08x}",
                      stable_hash("value|Abs||a large or fractional value|float") >> 32));
}

}  // namespace
}  // namespace tensorvet
