#include <cfloat>
#include <cmath>

#include "properties/tests/operators/answers.hpp"

// Answers that real runtimes give by a right formula in another order.

namespace tensorvet {
namespace {

bool is_accepted(const Case& the_case, const Tensor& answer) {
  return !verdict_on(the_case, answer).failure;
}

TEST(OtherOrder, EinsumMaySumAnOperandFirst) {
  const auto product = [](double large) {
    return case_of("Einsum", {floats({1}, {0}), floats({2, 1}, {large, large})},
                   {{"equation", "j,ij->j"}});
  };
  EXPECT_TRUE(is_accepted(product(FLT_MAX), floats({1}, {NAN})));
  EXPECT_FALSE(is_accepted(product(1e30), floats({1}, {NAN})));
  EXPECT_TRUE(is_accepted(
      case_of("Einsum", {halves({1}, {0}), halves({2, 1}, {4e4, 4e4})}, {{"equation", "j,ij->j"}}),
      halves({1}, {NAN})));
}

TEST(OtherOrder, EinsumMaySaturateAPartialSumOfIntegers) {
  const auto product = [](int64_t large) {
    return case_of("Einsum",
                   {integers({1}, {2}, DType::int32), integers({2, 1}, {1, large}, DType::int32)},
                   {{"equation", "j,ij->j"}});
  };
  EXPECT_TRUE(is_accepted(product(INT32_MAX), integers({1}, {-2}, DType::int32)));
  EXPECT_FALSE(is_accepted(product(1000), integers({1}, {-2}, DType::int32)));
}

TEST(OtherOrder, FusedMatMulMayScaleLast) {
  const auto product = [](double b) {
    return case_of("com.microsoft.FusedMatMul", {floats({1, 1}, {4}), floats({1, 1}, {b})},
                   {{"alpha", 0.125}});
  };
  EXPECT_TRUE(is_accepted(product(0x1p126), floats({1, 1}, {HUGE_VAL})));
  EXPECT_FALSE(is_accepted(product(0x1p120), floats({1, 1}, {HUGE_VAL})));
}

TEST(OtherOrder, CubicSamplingMayOvershoot) {
  const auto sampled = [](double large) {
    return case_of("GridSample", {floats({1, 1, 2, 1}, {0, large}), floats({1, 1, 1, 2}, {-1, -1})},
                   {{"mode", "cubic"}, {"padding_mode", "reflection"}});
  };
  EXPECT_TRUE(is_accepted(sampled(FLT_MAX), floats({1, 1, 1, 1}, {-HUGE_VAL})));
  EXPECT_FALSE(is_accepted(sampled(1e30), floats({1, 1, 1, 1}, {-HUGE_VAL})));
}

TEST(OtherOrder, ResizeMayBlendAlongAnAxisThatStays) {
  const auto resized = [](double neighbour) {
    Case it = case_of("Resize", {floats({2, 1}, {1, neighbour}), floats({2}, {1, 2})},
                      {{"mode", "linear"}});
    it.steps[0].inputs.insert(it.steps[0].inputs.begin() + 1, "");
    return it;
  };
  EXPECT_TRUE(is_accepted(resized(NAN), floats({2, 2}, {NAN, NAN, NAN, NAN})));
  EXPECT_FALSE(is_accepted(resized(3), floats({2, 2}, {NAN, NAN, 3, 3})));
}

TEST(OtherOrder, SamplingAtTheBorderMayReadANeighbour) {
  const auto sampled = [](double neighbour) {
    return case_of("GridSample",
                   {floats({1, 1, 2, 1}, {0, neighbour}), floats({1, 1, 1, 2}, {-1, -1})},
                   {{"padding_mode", "border"}});
  };
  EXPECT_TRUE(is_accepted(sampled(NAN), floats({1, 1, 1, 1}, {NAN})));
  EXPECT_FALSE(is_accepted(sampled(5), floats({1, 1, 1, 1}, {NAN})));
}

TEST(OtherOrder, SeluMayHaveItsConstantsInFull) {
  const Case selu = case_of("Selu", {floats({1}, {1}, DType::float64)});
  EXPECT_TRUE(is_accepted(selu, floats({1}, {1.0507009873554805}, DType::float64)));
  EXPECT_FALSE(is_accepted(selu, floats({1}, {1.0507}, DType::float64)));
}

}  // namespace
}  // namespace tensorvet
