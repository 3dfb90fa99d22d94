#include "harness/judge.hpp"

#include <cmath>

#include "harness/results.hpp"
#include "properties/tests/support.hpp"

namespace tensorvet {
namespace {

class FixedAnswer final : public Backend {
 public:
  FixedAnswer(Value answer, const Arithmetic& declared)
      : answer_(std::move(answer)), capabilities_{.operators = {{"*", kCommonDTypes, declared}}} {}

  const Capabilities& capabilities() const override { return capabilities_; }
  Outcome run(const Case& /*the_case*/) override { return {{answer_}}; }

 private:
  Value answer_;
  Capabilities capabilities_;
};

Verdict verdict_on(const Case& the_case, const Value& answer, const Arithmetic& declared = {}) {
  FixedAnswer backend(answer, declared);
  return judge_values(the_case, backend);
}

std::string judged(const Case& the_case, const Value& answer, const Arithmetic& declared = {}) {
  const std::optional<Failure> failure = verdict_on(the_case, answer, declared).failure;
  return failure ? formatted("{}: {}", name_of(failure->kind), failure->summary) : "passed";
}

TEST(Judge, SaysWhatIsWrongAndWhere) {
  const Case sum = case_of("Add", {floats({2}, {1, 2}), floats({}, {1})});
  EXPECT_EQ(judged(sum, floats({2}, {2, 3})), "passed");
  EXPECT_EQ(judged(sum, floats({2}, {2, 4})), "value: out[1] is 4, expected 3");
  EXPECT_EQ(judged(sum, floats({2}, {NAN, 3})), "value: out[0] is nan, expected 2");
  EXPECT_EQ(judged(sum, floats({1, 2}, {2, 3})), "shape: out has shape [1, 2], expected [2]");
  EXPECT_EQ(judged(sum, list({2, 3})), "dtype: out has dtype int64, expected float32");
  EXPECT_EQ(judged(sum, Refusal{"no"}), "error: refused, where out should be float32[2]: no");
  EXPECT_EQ(judged(sum, LeftOff{}), "error: no tensor came back for out");
}

TEST(Judge, MovementKeepsTheSignOfZeroAndArithmeticNeedNot) {
  const Tensor minus_zero = floats({1}, {-0.0});
  EXPECT_EQ(judged(case_of("Transpose", {minus_zero}), floats({1}, {0})),
            "value: out[0] is 0, expected -0.0");
  EXPECT_EQ(judged(case_of("ReduceSum", {minus_zero}), minus_zero), "passed");
  EXPECT_TRUE(contains(judged(case_of("Abs", {minus_zero}), minus_zero), "convention"));
}

TEST(Judge, NamesTheDeclarationThatWouldExplainAnInaccuracy) {
  const auto expect_explained = [](const Case& the_case, const Tensor& answer,
                                   const Arithmetic& declared, const std::string& declaration) {
    EXPECT_TRUE(contains(judged(the_case, answer), "accuracy: "));
    EXPECT_TRUE(contains(judged(the_case, answer), "declaring " + declaration));
    EXPECT_EQ(judged(the_case, answer, declared), "passed");
  };
  expect_explained(case_of("MatMul", {floats({1}, {2049}), floats({1}, {1})}), floats({}, {2048}),
                   {.tf32 = true}, "tf32=True");
  expect_explained(case_of("Add", {floats({}, {1e-40}), floats({}, {0})}), floats({}, {0}),
                   {.flush_to_zero = true}, "flush_to_zero=True");
  expect_explained(
      case_of("ReduceSum", {floats({3000}, std::vector<double>(3000, 1), DType::float16)}),
      floats({1}, {2048}, DType::float16), {.accumulate = DType::float16},
      "accumulate=\"float16\"");
  expect_explained(case_of("Exp", {floats({}, {0})}), floats({}, {1 + 7 * 0x1p-23}), {.ulps = 8},
                   "ulps=8");
}

TEST(Judge, OnlyAJudgedCaseCountsAsPassed) {
  const Verdict overflow =
      verdict_on(case_of("ReduceSum", {floats({3}, {3e38, 3e38, -3e38})}), floats({1}, {7}));
  const Verdict convention = verdict_on(case_of("Neg", {list({INT64_MIN})}), list({INT64_MAX}));
  Tally tally;
  tally.count(overflow, false);
  tally.count(convention, false);
  tally.count({.unsupported = "no"}, false);
  EXPECT_EQ(tally.judged(), 0U);
  EXPECT_EQ(tally.undetermined, 2U);
  tally.count(convention, true);
  EXPECT_EQ(tally.failed, 1U);
  tally.count(verdict_on(case_of("Relu", {list({-1})}), list({0})), false);
  EXPECT_EQ(tally.vacuous, 1U);
}

TEST(Judge, AConventionExcusesOnlyWhatIsOpen) {
  const Case mean = case_of("ReduceMean", {list({1, 2})});
  EXPECT_TRUE(contains(judged(mean, list({2})), "convention: "));
  EXPECT_EQ(judged(mean, list({3})), "value: out[0] is 3, expected 1");
  const Tensor nan = floats({1}, {NAN});
  EXPECT_TRUE(contains(judged(case_of("Max", {nan}), floats({1}, {0})), "convention: "));
  EXPECT_TRUE(contains(judged(case_of("Relu", {nan}), Refusal{"NaN"}), "error: "));
  EXPECT_TRUE(
      contains(judged(case_of("Neg", {list({INT64_MIN})}), Refusal{"overflow"}), "convention: "));
}

TEST(Judge, AProductThatMayBeFusedNeedNotOverflow) {
  const Case gemm =
      case_of("Gemm", {floats({1, 1}, {-1}), floats({1, 1}, {INFINITY}), floats({1, 1}, {3e38})},
              {{"beta", 2.0}});
  EXPECT_FALSE(verdict_on(gemm, floats({1, 1}, {-INFINITY})).failure);
}

TEST(Judge, WhereEditionsOfOnnxDifferEitherIsAConvention) {
  const Tensor one = floats({1, 1, 1, 1}, {1});
  const auto scores = [&](const Attributes& attributes) {
    Case attention = case_of("Attention", {one, one, one}, attributes);
    attention.steps[0].outputs = {"y", "", "", "out"};
    return judged(attention, floats({1, 1, 1, 1}, {2 * std::tanh(0.5)}));
  };
  EXPECT_TRUE(contains(scores({{"qk_matmul_output_mode", 1}, {"softcap", 2.0}}), "convention: "));
  EXPECT_TRUE(contains(scores({{"qk_matmul_output_mode", 1}}), "value: "));
}

TEST(Judge, MessagesOfOneCauseShareASignature) {
  EXPECT_EQ(signature_of("cannot reshape [2, 3] of float32 on axis 1 (op.py:12)"),
            signature_of("cannot reshape [0] of double on axis 17 (op.py:40)"));
  EXPECT_NE(signature_of("left operand is empty"), signature_of("right operand is empty"));
}

}  // namespace
}  // namespace tensorvet
