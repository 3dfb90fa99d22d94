#include "base/random.hpp"
#include "properties/tests/operators/answers.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kCount = 20000;

// `shaped` turns a uniform fraction into an element.
Tensor drawn(const std::function<double(double)>& shaped) {
  Random random(1);
  Reals values(kCount);
  for (double& x : values) x = shaped(static_cast<double>(random.next() >> 11) * 0x1p-53);
  return floats({kCount}, values);
}

TEST(RandomOperators, AreHeldToTheirRangeTheirMeanAndTheirVariance) {
  const Case uniform =
      case_of("RandomUniform", {}, {{"shape", Dims{kCount}}, {"low", 2.0}, {"high", 4.0}});
  const auto verdict = [&](double low, double width) {
    return judged(uniform, drawn([&](double u) { return low + width * u; }));
  };
  EXPECT_EQ(verdict(2, 2), "passed");
  EXPECT_TRUE(contains(verdict(1.99, 2.02), "expected"));
  EXPECT_TRUE(contains(verdict(2, 1.8), "the mean of"));
  EXPECT_TRUE(contains(verdict(2.2, 1.6), "the variance of"));
}

TEST(RandomOperators, BernoulliGivesOnesAtItsOdds) {
  const Case coins = case_of("Bernoulli", {drawn([](double) { return 0.2; })});
  const auto verdict = [&](double odds) {
    return judged(coins, drawn([&](double u) { return u < odds ? 1 : 0; }));
  };
  EXPECT_EQ(verdict(0.2), "passed");
  EXPECT_TRUE(contains(verdict(0.8), "the mean of"));
}

}  // namespace
}  // namespace tensorvet
