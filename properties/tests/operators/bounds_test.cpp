#include <algorithm>
#include <cmath>
#include <numeric>

#include "bounds/real_math.hpp"
#include "ops/draw/values.hpp"
#include "ops/reduction/softmax.hpp"
#include "properties/tests/support.hpp"

// The bounds against this machine's own arithmetic, on the generator's values.

namespace tensorvet {
namespace {

constexpr uint64_t kBoundTrials = 3000;

testing::AssertionResult admits(const Bounded& bound, double actual) {
  if (bound.certainty == Certainty::undetermined || actual == bound.value ||
      (std::isnan(actual) && std::isnan(bound.value)) ||
      std::abs(actual - bound.value) <= bound.radius) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << formatted("{} is outside {} ± {}", actual, bound.value, bound.radius);
}

template <class T>
constexpr DType kDTypeOf = sizeof(T) == 4 ? DType::float32 : DType::float64;

template <class T>
std::vector<T> drawn(Choices& choices, int64_t count) {
  std::vector<T> values;
  for (const uint64_t bits : draw_values(choices, kDTypeOf<T>, count)) {
    values.push_back(static_cast<T>(real_value(kDTypeOf<T>, bits)));
  }
  return values;
}

template <class T>
T pairwise_sum(std::span<const T> terms) {
  if (terms.size() == 1) return terms[0];
  return pairwise_sum(terms.first(terms.size() / 2)) +
         pairwise_sum(terms.subspan(terms.size() / 2));
}

template <class T>
class Bounds : public testing::Test {};

using RealTypes = testing::Types<float, double>;
TYPED_TEST_SUITE(Bounds, RealTypes, );

TYPED_TEST(Bounds, CoverSumsAndMeansInAnyOrder) {
  using T = TypeParam;
  const RealMath math(kDTypeOf<T>, {});
  for (uint64_t seed = 0; seed < kBoundTrials; ++seed) {
    SeededChoices choices(seed);
    std::vector<T> terms = drawn<T>(choices, choices.between("count", 1, 40));
    RealMath::Sum sum(math);
    for (const T term : terms) sum.add(Bounded::exactly(term));
    const auto count = static_cast<T>(terms.size());
    T divided_first = 0;
    for (const T term : terms) divided_first += term * (1 / count);
    ASSERT_TRUE(admits(sum.mean(), divided_first)) << seed;
    for (const T total :
         {std::accumulate(terms.begin(), terms.end(), T{0}),
          std::accumulate(terms.rbegin(), terms.rend(), T{0}), pairwise_sum<T>(terms)}) {
      ASSERT_TRUE(admits(sum.total(), total)) << seed;
      ASSERT_TRUE(admits(sum.mean(), total / count)) << seed;
    }
  }
}

TYPED_TEST(Bounds, CoverDotProductsFusedOrNot) {
  using T = TypeParam;
  const RealMath math(kDTypeOf<T>, {});
  for (uint64_t seed = 0; seed < kBoundTrials; ++seed) {
    SeededChoices choices(seed);
    const int64_t count = choices.between("count", 1, 20);
    const std::vector<T> a = drawn<T>(choices, count);
    const std::vector<T> b = drawn<T>(choices, count);
    RealMath::Sum sum(math);
    T plain = 0;
    T fused = 0;
    for (int64_t i = 0; i < count; ++i) {
      sum.add_product(Bounded::exactly(a[i]), Bounded::exactly(b[i]));
      plain += a[i] * b[i];
      fused = std::fma(a[count - 1 - i], b[count - 1 - i], fused);
    }
    ASSERT_TRUE(admits(sum.total(), plain)) << seed;
    ASSERT_TRUE(admits(sum.total(), fused)) << seed;
  }
}

TYPED_TEST(Bounds, AreCarriedThroughAChain) {
  using T = TypeParam;
  const RealMath math(kDTypeOf<T>, {});
  for (uint64_t seed = 0; seed < 4 * kBoundTrials; ++seed) {
    SeededChoices choices(seed);
    const std::vector<T> x = drawn<T>(choices, 4);
    const auto given = [&](size_t i) { return Bounded::exactly(x[i]); };
    const Bounded sum = math.add(math.multiply(given(0), given(1)), given(2));
    ASSERT_TRUE(admits(sum, x[0] * x[1] + x[2])) << seed;
    ASSERT_TRUE(admits(math.divide(given(3), sum), x[3] / (x[0] * x[1] + x[2]))) << seed;
    ASSERT_TRUE(admits(math.divide(sum, given(3)), (x[0] * x[1] + x[2]) / x[3])) << seed;
  }
}

TYPED_TEST(Bounds, DemandCorrectRoundingOfOneOperation) {
  using T = TypeParam;
  const Bounded third = RealMath(kDTypeOf<T>, {}).divide(Bounded::exactly(1), Bounded::exactly(3));
  EXPECT_TRUE(admits(third, T{1} / 3));
  EXPECT_FALSE(admits(third, std::nextafter(T{1} / 3, T{0})));
  EXPECT_FALSE(admits(third, std::nextafter(T{1} / 3, T{1})));
}

TYPED_TEST(Bounds, AreZeroWhereEveryPartialSumIsExact) {
  const RealMath math(kDTypeOf<TypeParam>, {});
  RealMath::Sum sum(math);
  for (int i = 0; i < 65537; ++i) sum.add(Bounded::exactly(i % 3 == 0 ? -1 : 1));
  EXPECT_EQ(sum.total().radius, 0);
  sum.add(Bounded::exactly(0x1p-60));
  EXPECT_GT(sum.total().radius, 0);
}

TEST(SoftmaxBound, HoldsWhereverItsInputsLie) {
  const RealMath math(DType::float32, {});
  for (uint64_t seed = 0; seed < kBoundTrials; ++seed) {
    Random random(seed);
    const auto within_one = [&] { return static_cast<double>(random.upto(2000)) / 1000 - 1; };
    const double spread = std::ldexp(1.0, static_cast<int>(seed % 8));
    const double doubt = std::ldexp(1.0, static_cast<int>(seed % 11) - 7);
    std::vector<Bounded> row(1 + random.upto(7));
    std::vector<double> moved;
    double sum = 0;
    for (Bounded& x : row) {
      x = {spread * within_one(), doubt * std::abs(within_one())};
      sum += std::exp(moved.emplace_back(x.value + x.radius * std::round(within_one())));
    }
    const ShiftedExponentials exponentials(math, row);
    for (size_t i = 0; i < row.size(); ++i) {
      const Bounded share = exponentials.softmax(row[i]);
      ASSERT_EQ(share.certainty, Certainty::specified) << seed;
      ASSERT_TRUE(admits(share, std::exp(moved[i]) / sum)) << seed;
      ASSERT_TRUE(admits(exponentials.log_softmax(row[i]), moved[i] - std::log(sum))) << seed;
    }
    ASSERT_TRUE(admits(exponentials.log_sum_exp(), std::log(sum))) << seed;
  }
}

}  // namespace
}  // namespace tensorvet
