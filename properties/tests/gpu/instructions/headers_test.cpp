// The narrow formats, against the host functions in CUDA's own headers.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cstring>
#include <utility>

#include "properties/tests/gpu/instructions/expect.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

template <class T>
T host_value(uint64_t bits) {
  T value;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

template <class Result, class... Sources, size_t... Index>
Result call_on_bits(Result (*function)(Sources...), const Words& bits,
                    std::index_sequence<Index...>) {
  return function(host_value<Sources>(bits[Index])...);
}

// The host's NaNs are not the device's, so any two are equal here.
template <class Result, class... Sources>
void expect_as_host(const char* opcode, Result (*function)(Sources...)) {
  const Form form{opcode, 1, sizeof...(Sources)};
  const NamedType type = types_named_by(form).front();
  expect_each(
      form,
      [&](const Words& sources, const Words& results) {
        const Result result =
            call_on_bits(function, sources, std::index_sequence_for<Sources...>{});
        uint64_t bits = 0;
        std::memcpy(&bits, static_cast<const void*>(&result), sizeof result);
        if (bits == results[0]) return true;
        const auto agrees = [&](int index) {
          const uint64_t ours = type.element(results[0], index);
          const uint64_t theirs = type.element(bits, index);
          return ours == theirs || (type.format.is_nan(ours) && type.format.is_nan(theirs));
        };
        return type.is_real() && !std::is_same_v<Result, bool> && agrees(0) &&
               agrees(type.count - 1);
      },
      4 * kTestedSamples);
}

TEST(HalfInstructions, ConvertAsCudasHeadersDo) {
  expect_as_host("cvt.f32.f16", __half2float);
  expect_as_host("cvt.rn.f16.f32", __float2half_rn);
  expect_as_host("cvt.rz.f16.f32", __float2half_rz);
  expect_as_host("cvt.rm.f16.f32", __float2half_rd);
  expect_as_host("cvt.rp.f16.f32", __float2half_ru);
  expect_as_host("cvt.rn.f16.f64", __double2half);
  expect_as_host("cvt.rn.f16.s64", __ll2half_rn);
  expect_as_host("cvt.rzi.s16.f16", __half2short_rz);
  expect_as_host("cvt.rzi.u64.f16", __half2ull_rz);
  expect_as_host("cvt.rn.f16x2.f32", +[](float a, float b) { return __floats2half2_rn(b, a); });
  expect_as_host("cvt.f32.bf16", __bfloat162float);
  expect_as_host("cvt.rn.bf16.f32", __float2bfloat16_rn);
  expect_as_host("cvt.rz.bf16.f32", __float2bfloat16_rz);
  expect_as_host("cvt.rm.bf16.f32", __float2bfloat16_rd);
  expect_as_host("cvt.rp.bf16.f32", __float2bfloat16_ru);
  expect_as_host("cvt.rn.bf16.f64", __double2bfloat16);
  expect_as_host("cvt.rn.bf16.s32", __int2bfloat16_rn);
  expect_as_host("cvt.rzi.s32.bf16", __bfloat162int_rz);
  expect_as_host(
      "cvt.rn.bf16x2.f32", +[](float a, float b) { return __floats2bfloat162_rn(b, a); });
}

template <__nv_fp8_interpretation_t Kind>
void expect_fp8_as_host(std::string_view type) {
  expect_as_host(
      formatted("cvt.rn.satfinite.{}.f32", type).c_str(),
      +[](float a, float b) { return __nv_cvt_float2_to_fp8x2({b, a}, __NV_SATFINITE, Kind); });
  expect_as_host(
      formatted("cvt.rn.satfinite.{}.f16x2", type).c_str(),
      +[](__half2_raw a) { return __nv_cvt_halfraw2_to_fp8x2(a, __NV_SATFINITE, Kind); });
  expect_as_host(
      formatted("cvt.rn.f16x2.{}", type).c_str(),
      +[](uint16_t a) { return __nv_cvt_fp8x2_to_halfraw2(a, Kind); });
}

TEST(HalfInstructions, ConvertEightBitsAsCudasHeadersDo) {
  expect_fp8_as_host<__NV_E4M3>("e4m3x2");
  expect_fp8_as_host<__NV_E5M2>("e5m2x2");
}

TEST(HalfInstructions, ComputeAsCudasHeadersDo) {
  using Half = __half;
  using Pair = __nv_bfloat162;
  expect_as_host<Half, Half, Half>("add.sat.f16", __hadd_sat);
  expect_as_host<Half, Half, Half>("mul.f16", __hmul);
  expect_as_host<Half, Half, Half>("max.f16", __hmax);
  expect_as_host<Half, Half, Half>("min.NaN.f16", __hmin_nan);
  expect_as_host<bool, Half, Half>("setp.leu.f16", __hleu);
  expect_as_host<Half, Half>("neg.f16", __hneg);
  expect_as_host<Pair, Pair, Pair>("sub.bf16x2", __hsub2);
  expect_as_host<Pair, Pair, Pair>("min.bf16x2", __hmin2);
  expect_as_host<Pair, Pair, Pair>("set.gt.bf16x2.bf16x2", __hgt2);
  expect_as_host<unsigned, Pair, Pair>("set.neu.u32.bf16x2", __hneu2_mask);
  expect_as_host<Pair, Pair>("abs.bf16x2", __habs2);
}

}  // namespace
}  // namespace tensorvet::gpu::arithmetic
