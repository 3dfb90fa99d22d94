#include "judge/judge.hpp"

#include <cmath>

#include "properties/tests/operators/answers.hpp"
#include "search/results.hpp"

namespace tensorvet {
namespace {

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
  expect_explained(case_of("ReduceSum", {floats({3}, {2048, 1, 1}, DType::float16)}),
                   floats({1}, {2048}, DType::float16), {.accumulate = DType::float16},
                   "accumulate=\"float16\"");
  expect_explained(case_of("Exp", {floats({}, {0})}), floats({}, {1 + 7 * 0x1p-23}), {.ulps = 8},
                   "ulps=8");
}

// alpha times a is below float16's normal range, but it is held in float32.
TEST(Judge, FlushingAppliesToOperandsAndNotToWiderIntermediates) {
  const Case scaled = case_of("Gemm", {halves({1, 2}, {0x1p-7, 1}), halves({2, 1}, {32768, 1024})},
                              {{"alpha", 0x1p-8}});
  EXPECT_EQ(judged(scaled, halves({1, 1}, {5}), {.flush_to_zero = true}), "passed");
  EXPECT_TRUE(
      contains(judged(scaled, halves({1, 1}, {4}), {.flush_to_zero = true}), "is 4, expected 5"));

  // Small enough to go term by term, and then large enough to be dense.
  for (const int64_t n : {1, 32}) {
    const Tensor tiny = filled({n, n}, 1e-40);
    const Tensor large = filled({n, n}, 1e30);
    for (const std::string op : {"MatMul", "Gemm"}) {
      for (const Case& product : {case_of(op, {tiny, large}), case_of(op, {large, tiny})})
        EXPECT_EQ(judged(product, Tensor(DType::float32, {n, n}), {.flush_to_zero = true}),
                  "passed");
    }
  }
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

TEST(Judge, GivesNoAdviceThatWouldHideAWrongResult) {
  const DType half = DType::bfloat16;
  const Case sum = case_of("ReduceSum", {filled({1024}, 1, half)});
  EXPECT_EQ(judged(sum, floats({1}, {2048}, half)), "value: out[0] is 2048, expected 1024");
  const Case product = case_of("MatMul", {filled({8}, 1), filled({8}, 1)});
  EXPECT_EQ(judged(product, floats({}, {7})), "value: out is 7, expected 8");
  const Case small = case_of("Add", {floats({}, {1e-30}), floats({}, {0})});
  EXPECT_FALSE(contains(judged(small, floats({}, {0})), "declaring"));
}

TEST(Judge, AFastGeluIsInaccurateEvenNearZero) {
  const double x = -3;
  EXPECT_TRUE(contains(
      judged(case_of("Gelu", {floats({}, {x})}), floats({}, {x / (1 + std::exp(-1.702 * x))})),
      "accuracy: "));
}

TEST(Judge, AnElementWithNoBoundMustStillBeWritten) {
  const Case overflow = case_of("ReduceSum", {floats({3}, {3e38, 3e38, -3e38})});
  EXPECT_TRUE(contains(
      judged(overflow, Tensor::from_bits(DType::float32, {1}, std::vector<uint64_t>{0xcbcbcbcb})),
      "never written"));
}

TEST(Judge, OnlyAnOptionalOutputMayBeLeftOff) {
  const Tensor x = floats({1, 1, 2}, {1, 2});
  Case split = case_of("Split", {x}, {{"axis", 2}, {"num_outputs", 2}});
  Case pool = case_of("MaxPool", {x}, {{"kernel_shape", Dims{1}}});
  split.steps[0].outputs = pool.steps[0].outputs = {"first", "out"};
  EXPECT_EQ(judged(split, LeftOff{}), "error: no tensor came back for out");
  EXPECT_EQ(judged(pool, LeftOff{}), "passed");
  EXPECT_TRUE(verdict_on(pool, LeftOff{}).vacuous);
}

TEST(Judge, AnIntegerMeanIsNotThatOfAWrappedSum) {
  const Case mean = case_of("ReduceMean", {list({INT64_MAX, INT64_MAX})});
  EXPECT_EQ(judged(mean, list({INT64_MAX})), "passed");
  EXPECT_TRUE(contains(judged(mean, list({-1})), "value: "));
}

TEST(Judge, OnlyAnOpenQuestionAboutIntegersMayBeRefused) {
  EXPECT_TRUE(contains(judged(case_of("Relu", {floats({1}, {NAN})}), Refusal{"NaN"}), "error: "));
  EXPECT_TRUE(
      contains(judged(case_of("Neg", {list({INT64_MIN})}), Refusal{"overflow"}), "convention: "));
}

TEST(Judge, AProductThatMayBeFusedNeedNotOverflow) {
  const Case gemm =
      case_of("Gemm", {floats({1, 1}, {-1}), floats({1, 1}, {INFINITY}), floats({1, 1}, {3e38})},
              {{"beta", 2.0}});
  EXPECT_FALSE(verdict_on(gemm, floats({1, 1}, {-INFINITY})).failure);
}

TEST(Judge, AttentionCapsBeforeItMasks) {
  const Tensor ones = floats({1, 1, 2, 1}, {1, 1});
  const Tensor values = floats({1, 1, 2, 1}, {1, 3});
  const Attributes capped{{"is_causal", 1}, {"softcap", 2.0}};
  const Case causal = case_of("Attention", {ones, ones, values}, capped);
  EXPECT_EQ(judged(causal, floats({1, 1, 2, 1}, {1, 2})), "passed");
  // A mask that is capped lets the first query see the second key.
  const double score = 2 * std::tanh(0.5);
  const double leak = 1 + 2 / (1 + std::exp(score + 2));
  EXPECT_TRUE(contains(judged(causal, floats({1, 1, 2, 1}, {leak, 2})), "value: "));

  const auto scores = [&](int64_t mode, double future) {
    Attributes attributes = capped;
    attributes.set("qk_matmul_output_mode", mode);
    Case shown = case_of("Attention", {ones, ones, values}, attributes);
    shown.steps[0].outputs = {"y", "", "", "out"};
    return judged(shown, floats({1, 1, 2, 2}, {score, future, score, score}));
  };
  EXPECT_EQ(scores(1, score), "passed");
  EXPECT_EQ(scores(2, -HUGE_VAL), "passed");
  EXPECT_TRUE(contains(scores(2, -2), "value: "));
}

TEST(Judge, MessagesOfOneCauseShareASignature) {
  EXPECT_EQ(signature_of("cannot reshape [2, 3] of float32 on axis 1 (op.py:12)"),
            signature_of("cannot reshape [0] of double on axis 17 (op.py:40)"));
  EXPECT_NE(signature_of("left operand is empty"), signature_of("right operand is empty"));
}

// The call with its backward pass, of which one input's gradient is observed.
Case with_gradient(Case call, const Tensor& head, size_t wanted = 0) {
  call.inputs.push_back({"head", head});
  Step& step = call.steps.front();
  step.heads = {"head"};
  step.gradients.resize(step.inputs.size());
  call.observe = {step.gradients[wanted] = "gradient"};
  return call;
}

TEST(Judge, AGradientMayBeOneLongSum) {
  struct Row {
    const char* op;
    Dims x, w, head;
    size_t wanted;
  };
  float sum = 0;
  for (int term = 0; term < 64 * 64; ++term) sum += 0.1F;
  for (const auto& [op, x, w, head, wanted] :
       {Row{"MatMul", {64, 64, 1}, {1, 1}, {64, 64, 1}, 1},
        Row{"Conv", {64, 1, 64}, {1, 1, 1}, {64, 1, 64}, 1},
        Row{"Conv", {1, 1, 1}, {64, 1, 64}, {1, 64, 64}, 0}}) {
    const Case forward = case_of(op, {filled(x, 1), filled(w, 1)},
                                 wanted == 0 ? Attributes{{"pads", Dims{63, 63}}} : Attributes());
    const Case call = with_gradient(forward, filled(head, 0.1), wanted);
    EXPECT_EQ(judged(call, filled(wanted == 0 ? x : w, sum)), "passed") << op << wanted;
  }
}

TEST(Judge, AMeanMayHaveMoreTermsThanFloat16CanCount) {
  constexpr int64_t kCount = 70'000;
  const DType half = DType::float16;
  const Dims row{1, 1, kCount};
  for (const auto& [op, attributes] : {std::pair{"ReduceMean", Attributes()},
                                       {"GlobalAveragePool", {}},
                                       {"AveragePool", {{"kernel_shape", Dims{kCount}}}}}) {
    const Case call = with_gradient(case_of(op, {filled(row, 1, half)}, attributes),
                                    filled({1, 1, 1}, 700, half));
    EXPECT_EQ(judged(call, filled(row, 0.01, half)), "passed") << op;
    EXPECT_TRUE(judged(call, filled(row, 0, half)).starts_with("value")) << op;
  }

  const Tensor labels = list(Dims(kCount, 0));
  const Case loss =
      with_gradient(case_of("SoftmaxCrossEntropyLoss", {filled({kCount, 2}, 0, half), labels}),
                    filled({}, 1400, half));
  Reals slopes(2 * kCount, 0.01);
  for (size_t i = 0; i < slopes.size(); i += 2) slopes[i] = -0.01;
  EXPECT_EQ(judged(loss, halves({kCount, 2}, slopes)), "passed");
}

TEST(Judge, FastMathAdmitsTheDocumentedErrorsAndNoMore) {
  struct Row {
    const char* op;
    double x;
    double right;
    double documented;
  };
  for (const auto& [op, x, right, documented] :
       {Row{"Log", 1.0078125, std::log(1.0078125), 0x1p-22},
        Row{"Sin", 0.0078125, std::sin(0.0078125), 0x1p-22},
        Row{"Exp", 40, std::exp(40), 40 * kFloat32.ulp(std::exp(40))},
        Row{"Tanh", 0.5, std::tanh(0.5), std::tanh(0.5) / 2100},
        Row{"Reciprocal", 3, 1.0 / 3, 1.4 * kFloat32.ulp(1.0 / 3)}}) {
    const Case call = case_of(op, {floats({1}, {x})});
    const Tensor fast = floats({1}, {right + documented});
    EXPECT_NE(judged(call, fast), "passed") << op;
    EXPECT_EQ(judged(call, fast, {.fast_math = true}), "passed") << op;
    EXPECT_NE(judged(call, floats({1}, {right + 3 * documented}), {.fast_math = true}), "passed")
        << op;
  }
}

}  // namespace
}  // namespace tensorvet
