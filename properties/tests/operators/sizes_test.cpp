#include <set>

#include "case/cost.hpp"
#include "case/expect.hpp"
#include "case/pieces.hpp"
#include "judge/referee/referee.hpp"
#include "ops/core/registry.hpp"
#include "properties/tests/operators/answers.hpp"
#include "properties/tests/reference.hpp"
#include "search/campaign/pace.hpp"

// Large cases: which are drawn, and how they are judged.

namespace tensorvet {
namespace {

Plan values_plan(std::string_view op, CaseSizes sizes) {
  const DTypeSet dtypes = operator_named(op).dtypes;
  return reference_plan({{std::string(op)},
                         {"operator_values"},
                         dtypes.contains(DType::float32) ? DTypeSet{DType::float32} : dtypes,
                         sizes});
}

Tensor normal_floats(uint64_t seed, const Dims& dims, DType dtype) {
  Random random(seed);
  std::vector<double> values(element_count(dims));
  for (double& x : values) {
    for (int i = 0; i < 3; ++i) x += static_cast<double>(random.next() >> 11) * 0x1p-52 - 1;
  }
  return floats(dims, values, dtype);
}

// The part of a call that gives the last slice of its result along this axis.
std::optional<Case> last_slice_of(Case call, int64_t axis) {
  const CaseTypes types(call, Knowledge::full);
  const Step& step = call.steps.front();
  const Dims result = types.of(step.outputs.front()).shape.extents();
  const std::optional<InputAxes> axes = operator_named(step.op).independence(
      {types.inputs_of(step), types.attributes_of(step)}, result, axis);
  if (!axes) return std::nullopt;
  for (const auto& [position, own] : *axes) {
    if (position >= step.inputs.size() || step.inputs[position].empty()) continue;
    Input& input = *std::ranges::find(call.inputs, step.inputs[position], &Input::name);
    input.tensor = stretch_of(input.tensor, own, result[axis] - 1, result[axis]);
  }
  call.steps.front().in_place.clear();
  return call;
}

TEST(Pace, OneSlowCallIsFollowedByItsLikeButByNothingLarger) {
  constexpr double kLoad = 1e6;
  Pace pace(2);
  pace.answered({}, kLoad, 5);
  EXPECT_FALSE(pace.would_be_too_slow({}, kLoad));
  EXPECT_TRUE(pace.would_be_too_slow({}, 10 * kLoad));
  pace.answered({}, kLoad, 5);
  EXPECT_TRUE(pace.would_be_too_slow({}, kLoad));
}

TEST(Pieces, AnIndependentAxisGivesTheSameValuesInSlices) {
  for (const Operator& op : all_operators()) {
    if (op.independence == nullptr) continue;
    const Plan plan = values_plan(op.name, CaseSizes::tiny);
    int compared = 0;
    for (uint64_t index = 1000; index < 1150; ++index) {
      const Case call = plan.generate(index);
      if (call.steps.front().outputs.size() > 1) continue;
      const Tensor whole = rounded(expect(call).front());
      for (int64_t axis = 0; axis < whole.rank() && whole.size() > 0; ++axis) {
        const int64_t extent = whole.dims()[axis];
        const std::optional<Case> slice = extent > 1 ? last_slice_of(call, axis) : std::nullopt;
        if (!slice) continue;
        ++compared;
        ASSERT_EQ(judged(*slice, stretch_of(whole, axis, extent - 1, extent)), "passed")
            << op.name << ", case " << index << ", axis " << axis;
      }
    }
    EXPECT_GT(compared, 0) << op.name;
  }
}

TEST(Pieces, AWrongElementIsNamedByItsPlaceInTheWhole) {
  const Tensor x = normal_floats(1, {801, 701}, DType::float32);
  const Case call = case_of("Identity", {x});
  ASSERT_GT(Pieces(call).count(), 2);
  const Tensor answer = x.copy();
  stretch_of(stretch_of(answer, 0, 433, 434), 1, 650, 651).assign(floats({1, 1}, {9}));
  EXPECT_TRUE(contains(judged(call, answer), "[433, 650] is 9"));

  const Verdict right = verdict_on(call, x);
  EXPECT_FALSE(right.failure || right.is_sampled);
  EXPECT_EQ(right.judged_elements, x.size());
}

TEST(Pieces, ASampleHasTheEndsAndThePowersOfTwo) {
  const Case call = case_of("Relu", {Tensor(DType::float16, {(1 << 24) + 1001})});
  const Pieces pieces(call);
  const Dims sample = pieces.sample(0);
  EXPECT_LT(std::ssize(sample), pieces.count() / 2);
  EXPECT_NE(sample, pieces.sample(1));
  for (const int64_t position : {0, 1 << 22, 1 << 23, 1 << 24, (1 << 24) + 1000}) {
    EXPECT_TRUE(std::ranges::any_of(sample, [&](int64_t piece) {
      const int64_t within = position - pieces.origin(piece, call.observe.front(), 1).front();
      return within >= 0 && within < pieces.at(piece).inputs.front().tensor.size();
    })) << position;
  }
}

TEST(Ladder, AProductMeetsTilesALongReductionAndLargeTensors) {
  const Plan plan = values_plan("MatMul", CaseSizes::large);
  std::set<std::string> met;
  for (uint64_t index = 0; index < plan.default_cases(); ++index) {
    const Case call = plan.generate(index);
    const Dims& a = call.inputs[0].tensor.dims();
    const Dims& b = call.inputs[1].tensor.dims();
    const double largest = cost_of(call).largest;
    if (largest > 1 << 20) met.insert(largest > 1 << 24 ? "2^24" : "2^20");
    if (a.size() < 2 || b.size() < 2) continue;
    const Dims axes{a.end()[-2], a.back(), b.back()};
    for (const int64_t tile : {64, 128, 256}) {
      if (std::ranges::min(axes) <= tile) continue;
      const auto whole = std::ranges::count_if(axes, [&](int64_t n) { return n % tile == 0; });
      if (whole == 0) met.insert(formatted("ragged {}", tile));
      if (whole == 3) met.insert("whole");
    }
    if (axes[1] >= 4096 && std::ranges::min(axes) > 128) met.insert("long");
  }
  EXPECT_EQ(joined(met), "2^20, 2^24, long, ragged 128, ragged 256, ragged 64, whole");
}

TEST(Ladder, SmallCasesComeFirst) {
  const Plan plan = values_plan("Relu", CaseSizes::all);
  EXPECT_FALSE(plan.is_large(499));
  EXPECT_TRUE(plan.is_large(500));
  EXPECT_TRUE(plan.is_large(plan.default_cases() - 1));
  EXPECT_FALSE(plan.is_large(plan.default_cases()));
}

TEST(Pace, SparesOnlyWhatWouldBeSlow) {
  Pace pace(2);
  EXPECT_FALSE(pace.would_be_too_slow({"Conv"}, 1e9));
  pace.answered({"Conv"}, 1e6, 30);  // It had to compile.
  pace.answered({"Conv"}, 1e6, 1);
  EXPECT_FALSE(pace.would_be_too_slow({"Conv"}, 1.9e6));
  EXPECT_TRUE(pace.would_be_too_slow({"Conv"}, 2.1e6));
  EXPECT_FALSE(pace.would_be_too_slow({"Relu"}, 2.1e6));
  pace.gave_up({"Relu"}, 1e6);
  EXPECT_TRUE(pace.would_be_too_slow({"Relu"}, 0.6e6));
}

// A float32 product, each of whose terms is first multiplied by `factor`.
class ScaledProduct final : public Backend {
 public:
  ScaledProduct(float factor, int spoilt_runs) : factor_(factor), spoilt_runs_(spoilt_runs) {}

  const Capabilities& capabilities() const override { return capabilities_; }
  Outcome run(const Case& call) override {
    const Reals a = call.inputs[0].tensor.reals();
    const Reals b = call.inputs[1].tensor.reals();
    const float factor = spoilt_runs_-- > 0 ? factor_ : 1;
    Reals out;
    for (int64_t at = 0; at < kSide * kSide; ++at) {
      float sum = 0;
      for (int64_t k = 0; k < kDepth; ++k)
        sum += static_cast<float>(a[at / kSide * kDepth + k] * b[k * kSide + at % kSide]) * factor;
      out.push_back(sum);
    }
    return {{floats({kSide, kSide}, out)}};
  }

  static constexpr int64_t kSide = 32;
  static constexpr int64_t kDepth = 512;

 private:
  float factor_;
  int spoilt_runs_;
  Capabilities capabilities_{.operators = {{"MatMul", {DType::float32}}}};
};

TEST(TypicalError, ShowsWhatNoElementsBoundDoes) {
  const Case call = case_of(
      "MatMul", {normal_floats(1, {ScaledProduct::kSide, ScaledProduct::kDepth}, DType::float32),
                 normal_floats(2, {ScaledProduct::kDepth, ScaledProduct::kSide}, DType::float32)});
  const auto failure_of = [&](ScaledProduct backend) {
    return judge_values(call, backend).failure;
  };
  EXPECT_FALSE(failure_of({1, 0}));
  const Failure failure = failure_of({1.00005F, 4}).value_or(Failure());
  EXPECT_TRUE(failure.is_of_typical_error()) << failure.summary;
  EXPECT_FALSE(failure_of({1.00005F, 3})) << "The last fresh inputs did not confirm it.";
}

}  // namespace
}  // namespace tensorvet
