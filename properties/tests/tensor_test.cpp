#include "tensor/tensor.hpp"

#include <bit>
#include <cmath>

#include "base/random.hpp"
#include "properties/tests/support.hpp"

namespace tensorvet {
namespace {

TEST(Tensor, ViewsShareTheirStorage) {
  const Tensor base = integers({2, 3}, {0, 1, 2, 3, 4, 5});
  const auto view = [&](const Dims& dims, const Dims& strides, int64_t offset) {
    return Tensor(DType::int64, dims, strides, offset, base.storage());
  };
  EXPECT_EQ(view({3, 2}, {1, 3}, 0).integers(), (Dims{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(view({3}, {-2}, 5).integers(), (Dims{5, 3, 1}));
  EXPECT_EQ(view({2, 2}, {0, 1}, 1).integers(), (Dims{1, 2, 1, 2}));
  EXPECT_TRUE(view({2, 2}, {1, 1}, 0).overlaps_itself());
  EXPECT_FALSE(view({3, 2}, {1, 3}, 0).overlaps_itself());
  view({}, {}, 4).assign(std::vector<uint64_t>{9});
  EXPECT_EQ(base.integers(), (Dims{0, 1, 2, 3, 9, 5}));

  EXPECT_REFUSED(view({4}, {2}, 0), "reaches element 6 of a storage that has 6");
  EXPECT_REFUSED(view({2}, {-1}, 0), "reaches element -1");
  EXPECT_REFUSED(view({3}, {INT64_MAX}, 0), "overflows");
  EXPECT_EQ(view({0, INT64_MAX}, {7, 7}, 6).size(), 0);
}

TEST(FloatFormat, EverySixteenBitValueSurvivesAndTiesGoToEven) {
  for (const FloatFormat& format : {kFloat16, kBFloat16}) {
    for (uint64_t bits = 0; bits < format.encode(HUGE_VAL); ++bits) {
      const double value = format.decode(bits);
      ASSERT_EQ(format.encode(value), bits);
      ASSERT_EQ(format.encode(-value), bits | 0x8000);
      ASSERT_EQ(format.encode(value + format.ulp(value) / 2), bits + bits % 2);
    }
  }
  EXPECT_EQ(kFloat16.decode(0x7bff), 65504);
  EXPECT_EQ(kFloat16.decode(0x0001), 0x1p-24);
  EXPECT_EQ(kBFloat16.decode(0x3fc0), 1.5);
}

TEST(FloatFormat, AgreesWithTheHardware) {
  Random random(1);
  for (int i = 0; i < 50'000; ++i) {
    const uint64_t bits = random.next();
    const auto value = std::bit_cast<double>(bits);
    if (std::isnan(value)) continue;
    ASSERT_EQ(kFloat64.encode(value), bits);
    ASSERT_EQ(kFloat64.decode(bits), value);
    const double near_float32 = std::ldexp(value, i % 290 - 155 - std::ilogb(value));
    ASSERT_EQ(kFloat32.encode(near_float32),
              std::bit_cast<uint32_t>(static_cast<float>(near_float32)));
  }
}

TEST(DType, ElementsReadAsTheyWouldBeTyped) {
  EXPECT_EQ(shown(floats({5}, {0.1, -0.0, NAN, -HUGE_VAL, 1e30})),
            "float32[5] 0.1, -0.0, nan, -inf, 1e+30");
  EXPECT_EQ(element_text(DType::float32, 0x7f800001), "nan(0x7f800001)");
  EXPECT_EQ(element_text(DType::int8, 0x80), "-128");
  EXPECT_EQ(element_text(DType::uint64, UINT64_MAX), "18446744073709551615");
  // Its shortest digits, 7.038531e-26, come back as its neighbour by way of a double.
  EXPECT_EQ(kFloat32.encode(std::stod(element_text(DType::float32, 0x15ae43fd))), 0x15ae43fdU);
}

}  // namespace
}  // namespace tensorvet
