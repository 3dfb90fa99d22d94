// What an H200 gave, where the manual is silent or says otherwise.

#include "properties/tests/gpu/instructions/expect.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

TEST(Instructions, FlushAsAnH200Does) {
  EXPECT_EQ(answer_of("mul.ftz.f32", {0x3f7fffff, 0x800000}), 0U);
  EXPECT_EQ(answer_of("div.rp.ftz.f32", {0x800000, 0x3f800001}), 0U);
  EXPECT_EQ(answer_of("fma.rn.ftz.f16", {0x88bf, 0x8bf, 0x400}), 0U);
  EXPECT_EQ(answer_of("cvt.rn.ftz.f32.f64", {0x380fffffe0000000}), 0U);
  EXPECT_EQ(answer_of("cvt.rp.ftz.f16.f32", {1}), 1U);
  EXPECT_EQ(answer_of("rcp.rn.ftz.f64", {0xfffffffffffff}), 0x7fd0000000000001U);
}

TEST(Instructions, HandOnNansAsAnH200Does) {
  constexpr uint64_t kFirst = 0x7ff0000000000001;
  EXPECT_EQ(answer_of("add.f64", {kFirst, INT64_MAX}), uint64_t{INT64_MAX});
  EXPECT_EQ(answer_of("fma.rn.f64", {kFirst, 0x8000000000000000, UINT64_MAX}), UINT64_MAX);
  EXPECT_EQ(answer_of("cvt.f64.f64", {kFirst}), kFirst);
  EXPECT_EQ(answer_of("cvt.ftz.f64.f32", {0x7f800001}), 0x7fffffffe0000000U);
  EXPECT_EQ(answer_of("cvt.rn.f32.bf16", {0x7fff}), 0x7fff0000U);
}

TEST(Instructions, TakeLongBitFieldsAsAnH200Does) {
  EXPECT_EQ(answer_of("bfe.u64", {UINT64_MAX - 1, 0, 0xfffffe00}), UINT64_MAX - 1);
  EXPECT_EQ(answer_of("bfi.b64", {UINT64_MAX, 0, 3, 0xf0001}), UINT64_MAX - 7);
}

}  // namespace
}  // namespace tensorvet::gpu::arithmetic
