#include "case/expect.hpp"
#include "ops/core/registry.hpp"
#include "properties/tests/reference.hpp"
#include "properties/tests/support.hpp"
#include "triage/explain.hpp"

namespace tensorvet {
namespace {

Verdict judge_refusal(Case the_case, Strings words) {
  the_case.refusal = std::move(words);
  return property_named(all_properties(), "operator_rejects").check(the_case, *reference_backend());
}

TEST(Rejects, EachOperatorsOwnRulesAreAllBrokenAndAllRefused) {
  const auto reference = reference_backend();
  for (const Task& task : select_tasks(all_properties(), reference->capabilities(),
                                       {.properties = {"operator_rejects"}})) {
    std::vector<Breach> unbroken = task.domain.operators.front().op->breaches;
    for (uint64_t seed = 0; seed < 40 || (seed < 1000 && !unbroken.empty()); ++seed) {
      SeededChoices choices(seed);
      const Case the_case = task.generate(choices);
      const Verdict verdict = task.property->check(the_case, *reference);
      ASSERT_FALSE(verdict.failure) << verdict.failure.value_or(Failure{}).summary << "\n"
                                    << explain_case(the_case);
      std::erase_if(unbroken,
                    [&](const Breach& breach) { return breach.rule == the_case.refusal[1]; });
    }
    for (const Breach& breach : unbroken)
      ADD_FAILURE() << task.subject << " never breaks: " << breach.rule;
  }
}

TEST(Rejects, FailsOnAcceptanceAndOnARefusalThatSaysTooLittle) {
  const auto summary = [](int64_t axis, const std::string& value) {
    return judge_refusal(case_of("Softmax", {floats({1}, {1})}, {{"axis", axis}}),
                         {"Softmax", "out of range", value})
        .failure.value_or(Failure{})
        .summary;
  };
  EXPECT_EQ(summary(7, "7"), "");
  EXPECT_TRUE(contains(summary(7, "8"), "the refusal lacks '8'"));
  EXPECT_TRUE(contains(summary(0, "0"), "the reference accepts"));
}

TEST(Rejects, WhatWouldExhaustTheMachineOrHasNoShapeYet) {
  const Attributes huge{{"kernel_shape", Dims{30000, 30000}}, {"auto_pad", "SAME_UPPER"}};
  EXPECT_REFUSED(expect(case_of("MaxPool", {floats({1, 1, 1, 1}, {1})}, huge)), "above the limit");
  EXPECT_REFUSED(expect(case_of("Constant", {}, {{"value_floats", Reals{1e300}}})),
                 "beyond float32");

  Case squeeze = case_of("Squeeze", {floats({1}, {1}), list({0})});
  squeeze.steps.insert(squeeze.steps.begin(), Step{"Identity", {}, {"x1"}, {"axes"}});
  squeeze.steps.back() = {"Squeeze", {}, {"x0", "axes"}, {"out"}, {}, {""}, {"d_x0", ""}};
  EXPECT_REFUSED(expect(squeeze), "the shape of 'out' is unknown");
}

TEST(Rejects, ExtentsWhoseSumWouldOverflow) {
  const auto of = [](int64_t extent, int64_t last) {
    return TensorType{DType::float32, Shape({1, 1, extent, last})};
  };
  const Attributes window{{"kernel_shape", Dims{2, 1}}, {"pads", Dims{1, 0, 1, 0}}};
  EXPECT_REFUSED(infer(operator_named("MaxPool"), {of(INT64_MAX, 1)}, window), "an extent above");
  const TensorType keys = of(int64_t{1} << 62, 1);
  EXPECT_REFUSED(
      infer(operator_named("Attention"), {of(1, 1), keys, keys, std::nullopt, keys, keys}, {}),
      "the count of tokens");
}

TEST(Rejects, NotAWindowThatFitsOnlyByRoundingUp) {
  const Attributes window{{"kernel_shape", Dims{3}}, {"strides", Dims{2}}, {"ceil_mode", 1}};
  EXPECT_EQ(shown(rounded(expect(case_of("MaxPool", {floats({1, 1, 2}, {1, 2})}, window)).front())),
            "float32[1, 1, 1] 2");
}

TEST(Rejects, TypesOutOfScopeAreNamed) {
  for (const char* name : {"string", "complex64", "complex128"}) {
    EXPECT_REFUSED(parse_dtype(name), formatted("out-of-scope dtype '{}'", name));
  }
  EXPECT_REFUSED(dtype_of_onnx_code(14), "14 (complex64)");
}

}  // namespace
}  // namespace tensorvet
