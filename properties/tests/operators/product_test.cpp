#include "bounds/product.hpp"

#include <cmath>

#include "bounds/gemm/gemm.hpp"
#include "case/expect.hpp"
#include "ops/draw/draw.hpp"
#include "properties/tests/support.hpp"

// The dense product against the sums, term by term, that say what it means.

namespace tensorvet {
namespace {

// One side of a product, in any of the ways that an operator lays it out.
struct DrawnVectors {
  DrawnVectors(Choices& choices, DType dtype, int64_t count, int64_t depth, int64_t cells) {
    Draw draw(choices, dtype);
    const Values fill = choices.chance("any", 30) ? Values::any : Values::moderate;
    elements = to_reference(draw.tensor(dtype, {count * depth * cells}, fill).tensor).reals();
    const bool has_zeros = choices.chance("zeros", 40);
    const bool has_radii = choices.chance("radii", 25);
    for (Bounded& x : elements) {
      if (has_zeros && choices.chance("zero", 50)) x = {};
      if (has_radii && std::isfinite(x.value) && choices.chance("radius", 50))
        x.radius = std::abs(x.value) / 1024 + 0x1p-20;
    }
    if (!elements.empty() && choices.chance("doubt", 10))
      elements.back().certainty = Certainty::conventional;
    vectors = choices.chance("columns", 50)
                  ? Vectors<Bounded>{elements.data(), count, depth, count * cells, cells, cells}
                  : Vectors<Bounded>{elements.data(), count, depth, cells, depth * cells, cells};
    if (!choices.chance("padded", 25)) return;
    for (int64_t i = 0; i < count * cells; ++i)
      places.push_back(choices.chance("padding", 30) ? -1
                                                     : i / cells * vectors.between + i % cells);
    vectors.listed = places.data();
  }

  std::vector<Bounded> elements;
  Dims places;
  Vectors<Bounded> vectors{};
};

// The two add in other orders, so their float64 values may differ by their own roundings.
testing::AssertionResult is_the_same_bound(const Bounded& dense, const Bounded& plain,
                                           DType dtype) {
  const bool is_float64 = dtype == DType::float64;
  const bool agrees =
      dense.certainty == plain.certainty &&
      (plain.certainty == Certainty::undetermined ||
       (std::isnan(plain.value) && std::isnan(dense.value)) ||
       ((dense.value == plain.value ||
         std::abs(dense.value - plain.value) <= plain.radius * (is_float64 ? 1 : 1e-8)) &&
        dense.radius >= plain.radius * (1 - 1e-12) &&
        // Only the plain sum knows which float64 products were exact: one roundoff beside 2n.
        dense.radius <= plain.radius * (is_float64 ? 1.51 : 1 + 1e-8)));
  if (agrees) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << formatted("{} ± {} where the terms give {} ± {}", dense.value, dense.radius,
                      plain.value, plain.radius);
}

struct SumCounts {
  int64_t exact = 0;
  int64_t rounded = 0;
};

void compare_products(uint64_t seed, int64_t height, int64_t width, int64_t depth,
                      SumCounts& counts) {
  SeededChoices choices(seed);
  const DType dtype = choices.pick("dtype", kFloats.members());
  const RealMath math(dtype, {.accumulate = choices.chance("narrow", 20) ? dtype : DType::float32,
                              .flush_to_zero = choices.chance("flush", 15),
                              .tf32 = choices.chance("tf32", 15),
                              .regrouped = choices.chance("regrouped", 15)});
  const int64_t cells = choices.pick("cells", std::array{1, 1, 3});
  const DrawnVectors rows(choices, dtype, height, depth, cells);
  const DrawnVectors columns(choices, dtype, width, depth, cells);
  std::vector<int> visits(height * width);
  dense_product(math, rows.vectors, columns.vectors, [&](int64_t i, int64_t j, const auto& sum) {
    ++visits[i * width + j];
    if (testing::Test::HasFailure()) return;
    const Bounded plain = dot_product(math, rows.vectors, i, columns.vectors, j).total();
    EXPECT_TRUE(is_the_same_bound(sum.total(), plain, dtype)) << seed << ": " << i << ", " << j;
    if (plain.value != 0 && std::isfinite(plain.value))
      ++(plain.radius == 0 ? counts.exact : counts.rounded);
  });
  EXPECT_EQ(std::ranges::count(visits, 1), height * width) << seed;
}

TEST(Product, TheDenseOneGivesTheBoundsOfItsTerms) {
  SumCounts counts;
  for (int64_t seed = 0; seed < 1500; ++seed) {
    const int64_t depth = std::array{0, 1, 2, 3, 7, 21, 22, 64, 65, 130}[seed % 10];
    compare_products(seed, 1 + seed % 7, 1 + seed % 9, depth, counts);
  }
  EXPECT_GT(counts.exact, 1000);
  EXPECT_GT(counts.rounded, 1000);
}

TEST(Product, ItCrossesItsPanels) {
  SumCounts counts;
  for (uint64_t seed = 0; seed < 12; ++seed) {
    compare_products(seed, 515, 3, 5, counts);
    compare_products(seed, 3, 1027, 5, counts);
  }
  EXPECT_GT(counts.rounded, 1000);
}

TEST(Product, EachInstructionSetThatThisMachineHasAddsTheSameProducts) {
  std::vector kernels{run_gemm_baseline};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) kernels.push_back(run_gemm_avx2);
  if (__builtin_cpu_supports("avx512f")) kernels.push_back(run_gemm_avx512);
#endif
  constexpr int64_t kRows = 37;
  constexpr int64_t kColumns = 53;
  constexpr int64_t kDepth = 71;
  SeededChoices choices(1);
  Reals a(kRows * kDepth);
  Reals b(kColumns * kDepth);
  for (Reals* matrix : {&a, &b}) {
    for (double& x : *matrix) x = static_cast<double>(choices.between("x", -99, 99));
  }
  Reals expected(kRows * kColumns, 1);
  for (int64_t at = 0; at < kRows * kColumns; ++at) {
    for (int64_t k = 0; k < kDepth; ++k)
      expected[at] += a[at / kColumns * kDepth + k] * b[at % kColumns * kDepth + k];
  }
  for (const auto kernel : kernels) {
    Reals result(kRows * kColumns, 1);
    kernel({kRows, kColumns, kDepth, a.data(), b.data(), result.data()});
    EXPECT_EQ(result, expected);
  }
}

// More stops than are taken at a time.
TEST(Product, ALongConvolutionMeetsEachTapOnce) {
  constexpr int64_t kLength = 70'000;
  const Tensor x = filled({1, 1, kLength}, 1);
  const Tensor w = floats({1, 1, 5}, {1, 2, 4, 8, 16});
  for (const std::string op : {"Conv", "ConvTranspose"}) {
    Reals expected(kLength, 31);
    const Reals ends = op == "Conv" ? Reals{28, 30, 15, 7} : Reals{7, 15, 30, 28};
    std::ranges::copy(std::span(ends).first(2), expected.begin());
    std::ranges::copy(std::span(ends).last(2), expected.end() - 2);
    const ReferenceTensor y = expect(case_of(op, {x, w}, {{"pads", Dims{2, 2}}})).front();
    EXPECT_TRUE(rounded(y).reals() == expected) << op;
  }
}

}  // namespace
}  // namespace tensorvet
