#include <cmath>
#include <numeric>

#include "judge/compare.hpp"
#include "properties/tests/support.hpp"
#include "state/optimizers/updater.hpp"

// MXNet's and PyTorch's variants are held to the libraries themselves, in trajectories_test.cpp.

namespace tensorvet {
namespace {

// A weight of 1 after the gradients 3 and -1, with a rate of 0.1 and a decay of 0.5.
double after_two_steps(const Attributes& settings) {
  Updater updater(Optimizer(settings.over({{"lr", 0.1}, {"wd", 0.5}})));
  const Tensor weight = floats({}, {1}, DType::float64);
  for (const double gradient : {3, -1})
    updater.update(0, weight, floats({}, {gradient}, DType::float64));
  return weight.reals().front();
}

// The recurrences of MXNet's Scala package, written out apart from the reference.
TEST(Optimizers, TheScalaVariantsFollowTheirRecurrences) {
  const auto expect_rule = [](const char* rule, const Attributes& settings, auto step) {
    double weight = 1;
    for (const int t : {1, 2}) step(weight, t == 1 ? 3.0 : -1.0, t);
    EXPECT_NEAR(after_two_steps(settings.over({{"rule", rule}, {"variant", "scala"}})), weight,
                1e-12)
        << rule;
  };
  expect_rule(
      "sgd", {{"momentum", 0.9}, {"clip", 0.0}},
      [m = 0.0](double& w, double g, int) mutable { w += m = 0.9 * m - 0.1 * (g + 0.5 * w); });
  expect_rule("nag", {{"momentum", 0.9}, {"clip", 2.0}},
              [m = 0.0](double& w, double g, int) mutable {
                const double h = std::min(g, 2.0) + 0.5 * w;
                m = 0.9 * m + h;
                w -= 0.1 * (h + 0.9 * m);
              });
  expect_rule("adam", {{"beta1_decay", 0.5}},
              [m = 0.0, v = 0.0](double& w, double g, int t) mutable {
                const double b = 0.9 * std::pow(0.5, t - 1);
                m = b * m + (1 - b) * g;
                v = 0.999 * v + 0.001 * g * g;
                w -= 0.1 * std::sqrt(1 - std::pow(0.999, t)) / (1 - std::pow(0.9, t)) * m /
                         (std::sqrt(v) + 1e-8) +
                     0.05 * w;
              });
  expect_rule("adagrad", {}, [h = 0.0](double& w, double g, int) mutable {
    h += g * g;
    w -= 0.1 * (g / std::sqrt(h + 1e-7) + 0.5 * w);
  });
  expect_rule("adadelta", {}, [a = 0.0, d = 0.0](double& w, double g, int) mutable {
    a = 0.05 * a + 0.95 * g * g;
    const double delta = g * std::sqrt(d + 1e-8) / std::sqrt(a + 1e-8);
    d = 0.05 * d + 0.95 * delta * delta;
    w = 0.5 * w - delta;
  });
  expect_rule("rmsprop", {}, [n = 0.0, a = 0.0, delta = 0.0](double& w, double g, int) mutable {
    n = 0.95 * n + 0.05 * g * g;
    a = 0.95 * a + 0.05 * g;
    w += delta = 0.9 * delta - 0.1 * (g / std::sqrt(n - a * a + 1e-4) + 0.5 * w);
  });
  expect_rule("dcasgd", {{"momentum", 0.9}},
              [m = 0.0, previous = 1.0](double& w, double g, int) mutable {
                m = 0.9 * m - 0.1 * (g + 0.5 * w + 0.04 * g * g * (w - previous));
                previous = w;
                w += m;
              });
}

// MXNet's in-place update would decay the momentum by the new weight.
TEST(Optimizers, NagDecaysItsMomentumByTheOldWeight) {
  EXPECT_NEAR(after_two_steps({{"rule", "nag"}, {"momentum", 0.9}}),
              after_two_steps({{"rule", "nag"}, {"momentum", 0.9}, {"variant", "torch"}}), 1e-12);
}

TEST(Optimizers, ALazyUpdateTouchesOnlyTheListedRows) {
  const SparseTensor gradient(StorageType::row_sparse, {3}, floats({2}, {2, 0}), {list({0, 1})});
  for (const int64_t lazy : {0, 1}) {
    Updater updater(Optimizer({{"rule", "sgd"}, {"lr", 1.0}, {"wd", 0.5}, {"lazy", lazy}}));
    const Tensor weight = floats({3}, {8, 8, 8});
    updater.update(0, weight, gradient);
    EXPECT_EQ(shown(weight), lazy == 1 ? "float32[3] 2, 4, 8" : "float32[3] 2, 4, 4");
  }
}

TEST(Optimizers, MasterWeightsKeepStepsTooSmallForSixteenBits) {
  for (const int64_t master : {0, 1}) {
    Updater updater(Optimizer({{"rule", "sgd"}, {"lr", 0x1p-13}, {"master_weights", master}}));
    const Tensor weight = floats({}, {1}, DType::float16);
    for (int step = 0; step < 64; ++step)
      updater.update(0, weight, floats({}, {1}, DType::float16));
    EXPECT_EQ(weight.reals().front(), master == 1 ? 1 - 0x1p-7 : 1);
  }
}

TEST(Optimizers, SgldAddsNormalNoiseWithTheRateAsItsVariance) {
  const Tensor zeros(DType::float64, {20'000});
  Updater updater(Optimizer({{"rule", "sgld"}, {"lr", 0.25}}));
  const Tensor weight = zeros.copy();
  updater.update(0, weight, zeros);
  const auto moment = [&](int power) {
    double sum = 0;
    for (const double x : weight.reals()) sum += std::pow(x / 0.5, power);
    return sum / 20'000;
  };
  // Four standard errors.
  EXPECT_NEAR(moment(1), 0, 0.03);
  EXPECT_NEAR(moment(2), 1, 0.04);
  EXPECT_NEAR(moment(4), 3, 0.28);
  const Tensor next = zeros.copy();
  updater.update(1, next, zeros);
  EXPECT_FALSE(same_contents(next, weight));
}

TEST(Optimizers, BoundsAreTightOnOrdinaryValues) {
  for (const OptimizerDefinition& definition : all_optimizers()) {
    Updater updater(Optimizer(definition.defaults));
    const Tensor weight = floats({2}, {0.7, -1.3});
    updater.update(0, weight, floats({2}, {0.3, 1.7}));
    const auto expected = updater.begin_update(0, weight, floats({2}, {-1.1, 0.6})).expected();
    for (const Bounded& bound : expected.front().as<Bounded>()) {
      EXPECT_EQ(bound.certainty, Certainty::specified) << name_of(definition.rule);
      EXPECT_LT(bound.radius, 3e-6) << name_of(definition.rule) << name_of(definition.variant);
    }
  }
}

// What MXNet 1.9.1 gives: its settings are floats, and so is 1 - lr·wd.
TEST(Optimizers, ADecayFactorMayBeRoundedLikeASetting) {
  Updater updater(Optimizer({{"rule", "sgd"}, {"lr", 1.0}, {"wd", 0.01}}));
  const auto wide = [](double x) { return floats({}, {x}, DType::float64); };
  const ReferenceTensor expected = updater.begin_update(0, wide(1), wide(0)).expected().front();
  EXPECT_FALSE(compare_elements(expected, wide(1 - 0.01F)).is_wrong());
  EXPECT_TRUE(compare_elements(expected, wide(0.9900003)).is_wrong());
}

TEST(Optimizers, BadSettingsAreRefusedByName) {
  const auto make = [](const Attributes& settings) {
    return Optimizer(settings.over({{"rule", "adam"}}));
  };
  EXPECT_REFUSED(make({{"rule", "adma"}}), "unknown rule 'adma'; the rules are sgd, nag");
  EXPECT_REFUSED(make({{"rule", "lamb"}, {"variant", "torch"}}),
                 "lamb has no variant 'torch'; it has mxnet");
  EXPECT_REFUSED(make({{"momentum", 0.9}}), "has no setting 'momentum'; it has beta1");
  EXPECT_REFUSED(make({{"beta2", 1.0}}), "beta2 is 1, and must be below 1");
  EXPECT_REFUSED(make({{"lr", "fast"}}), "lr must be a real number");
  EXPECT_REFUSED(make({{"lr_mult.x", 1.0}}), "does not end in a 32-bit key");
  EXPECT_REFUSED(make({{"schedule", "cosine"}, {"warmup_steps", int64_t{5}}}),
                 "decay_steps is 1, and must exceed 5");
}

TEST(Optimizers, ARefusedUpdateChangesNothing) {
  Updater updater(Optimizer({{"rule", "adagrad"}, {"wd", 0.5}}));
  const Tensor pair = floats({2}, {1, 2});
  updater.update(0, pair, pair.copy());
  const std::string before = shown(pair);
  EXPECT_REFUSED(updater.update(0, pair, floats({1}, {1})), "key 0: the gradient is float32[1]");
  EXPECT_REFUSED(updater.update(0, floats({1}, {1}), floats({1}, {1})),
                 "its state of [float32[2]]");
  EXPECT_REFUSED(updater.update(1, list({1}), list({1})), "not a float");
  EXPECT_REFUSED(updater.update(1, pair, SparseTensor::from_dense(StorageType::row_sparse, pair)),
                 "without weight decay");
  EXPECT_EQ(shown(pair), before);
  EXPECT_EQ(updater.states().size(), 1U);
  EXPECT_EQ(updater.states().at(0).steps, 1);
}

}  // namespace
}  // namespace tensorvet
