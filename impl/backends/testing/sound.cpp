#include "backends/testing/sound.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

#include "backends/testing/formulas.hpp"
#include "base/random.hpp"

namespace tensorvet::faulty {
namespace {

template <class Real>
using Row = std::vector<Real>;

constexpr auto kInOrder = []<class Real>(const Row<Real>& row) {
  return std::accumulate(row.begin(), row.end(), Real{0});
};

constexpr auto kBackwards = []<class Real>(const Row<Real>& row) {
  return std::accumulate(row.rbegin(), row.rend(), Real{0});
};

constexpr auto kInPairs = []<class Real>(Row<Real> row) {
  for (size_t gap = 1; gap < row.size(); gap *= 2) {
    for (size_t i = 0; i + gap < row.size(); i += 2 * gap) row[i] += row[i + gap];
  }
  return row.empty() ? 0 : row.front();
};

constexpr auto kInLanes = []<class Real>(const Row<Real>& row) {
  Row<Real> lanes(8);
  for (size_t i = 0; i < row.size(); ++i) lanes[i % lanes.size()] += row[i];
  return kInPairs(lanes);
};

// As atomic additions arrive.
constexpr auto kShuffled = []<class Real>(Row<Real> row) {
  Random random(row.size());
  for (size_t i = row.size(); i > 1; --i) std::swap(row[i - 1], row[random.upto(i - 1)]);
  return kInOrder(row);
};

constexpr auto kCompensated = []<class Real>(const Row<Real>& row) {
  Real sum = 0;
  Real lost = 0;
  for (const Real x : row) {
    const Real next = sum + x;
    lost += std::abs(sum) >= std::abs(x) ? sum - next + x : x - next + sum;
    sum = next;
  }
  return std::isfinite(sum) ? sum + lost : sum;
};

constexpr auto kExtended = []<class Real>(const Row<Real>& row) {
  return static_cast<Real>(std::accumulate(row.begin(), row.end(), 0.0L));
};

template <class Real, class Change>
Row<Real> each_of(Row<Real> row, Change change) {
  std::ranges::transform(row, row.begin(), change);
  return row;
}

template <class Real>
Row<Real> products_of(Row<Real> a, const Row<Real>& b) {
  std::ranges::transform(a, b, a.begin(), std::multiplies());
  return a;
}

template <class Sum>
SoundWay summing(std::string_view name, Sum sum) {
  const auto total = [=](const auto& row, const OperatorCall&) { return sum(row); };
  const auto mean = [=]<class Real>(const Row<Real>& row, const OperatorCall&) {
    return sum(row) / static_cast<Real>(row.size());
  };
  const auto dot = [=](const auto& a, const auto& b) { return sum(products_of(a, b)); };
  return {name,
          {{"ReduceSum", folding_rows(total)},
           {"ReduceMean", folding_rows(mean)},
           {"MatMul", multiplying_rows(dot)}}};
}

constexpr auto kMeanOfShares = []<class Real>(const Row<Real>& row, const OperatorCall&) {
  const Real share = 1 / static_cast<Real>(row.size());
  return kInOrder(each_of(row, [&](Real x) { return x * share; }));
};

constexpr auto kFusedDot = []<class Real>(const Row<Real>& a, const Row<Real>& b) {
  Real sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum = std::fma(a[i], b[i], sum);
  return sum;
};

constexpr auto kFlushedDot = []<class Real>(const Row<Real>& a, const Row<Real>& b) {
  const auto flushed = [](Real x) { return std::fpclassify(x) == FP_SUBNORMAL ? x * 0 : x; };
  Real sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum = flushed(sum + flushed(flushed(a[i]) * flushed(b[i])));
  return sum;
};

void multiply_on_tensor_cores(const OperatorCall& call) {
  const auto dot = []<class Real>(const Row<Real>& a, const Row<Real>& b) {
    const auto narrowed = [](Real x) { return static_cast<Real>(kTensorFloat32.round(x)); };
    return kFusedDot(each_of(a, narrowed), each_of(b, narrowed));
  };
  call.data_dtype() == DType::float32 ? multiplying_rows(dot)(call) : run_rightly(call);
}

// The maximum, and the sum of exp(x - maximum), in one pass.
template <class Real>
std::pair<Real, Real> online_total(const Row<Real>& row) {
  Real highest = -std::numeric_limits<Real>::infinity();
  Real sum = 0;
  for (const Real x : row) {
    if (std::isinf(x) && x < 0) continue;
    const Real raised = std::max(highest, x);
    sum = sum * std::exp(highest - raised) + std::exp(x - raised);
    highest = raised;
  }
  return {highest, sum};
}

constexpr auto kOnlineSoftmax = []<class Real>(Row<Real>& row, const OperatorCall&) {
  const auto [highest, sum] = online_total(row);
  for (Real& x : row) x = std::exp(x - highest) / sum;
};

constexpr auto kOnlineLogSoftmax = []<class Real>(Row<Real>& row, const OperatorCall&) {
  const auto [highest, sum] = online_total(row);
  for (Real& x : row) x -= highest + std::log(sum);
};

constexpr auto kBaseTwoSoftmax = []<class Real>(Row<Real>& row, const OperatorCall&) {
  const Real highest = std::ranges::max(row);
  for (Real& x : row) x = std::exp2((x - highest) * std::numbers::log2e_v<Real>);
  const Real share = 1 / kInLanes(row);
  for (Real& x : row) x *= share;
};

constexpr auto kWelford = []<class Real>(Row<Real>& row, Real epsilon, auto affine) {
  Real mean = 0;
  Real squares = 0;
  Real count = 0;
  for (const Real x : row) {
    const Real step = x - mean;
    mean += step / ++count;
    squares += step * (x - mean);
  }
  const Real deviation = std::sqrt(squares / count + epsilon);
  for (size_t i = 0; i < row.size(); ++i)
    row[i] = (row[i] - mean) / deviation * affine(i).first + affine(i).second;
};

constexpr auto kCancelLate = []<class Real>(Row<Real>& row, Real epsilon, auto affine) {
  const auto count = static_cast<Real>(row.size());
  const Real mean = kInLanes(row) / count;
  const Row<Real> centred = each_of(row, [&](Real x) { return x - mean; });
  const Real inverse = 1 / std::sqrt(kFusedDot(centred, centred) / count + epsilon);
  for (size_t i = 0; i < row.size(); ++i)
    row[i] = (row[i] * inverse - mean * inverse) * affine(i).first + affine(i).second;
};

constexpr auto kScaledNorm = []<class Real>(const Row<Real>& row, const OperatorCall&) {
  return std::accumulate(row.begin(), row.end(), Real{0}, [](Real norm, Real x) {
    return std::isnan(norm + x * 0) && !std::isinf(x) ? Real{NAN}
           : std::isnan(norm)                         ? norm
                                                      : std::hypot(norm, x);
  });
};

constexpr auto kParallelScan = []<class Real>(Row<Real>& row, const OperatorCall& call) {
  const bool reverses = call.attributes.flag("reverse");
  if (reverses) std::ranges::reverse(row);
  if (call.attributes.flag("exclusive")) {
    row.insert(row.begin(), 0);
    row.pop_back();
  }
  for (size_t gap = 1; gap < row.size(); gap *= 2) {
    for (size_t i = row.size(); i-- > gap;) row[i] += row[i - gap];
  }
  if (reverses) std::ranges::reverse(row);
};

constexpr auto kSigmoidByTanh = [](auto x) { return (1 + std::tanh(x / 2)) / 2; };
constexpr auto kSplitSoftplus = []<class Real>(Real x) {
  return (x < 0 ? 0 : x) + std::log1p(std::exp(-std::abs(x)));
};

// ONNX does not say what a maximum makes of NaN.
constexpr auto kMaxOfNumbers = []<class Real>(const Row<Real>& row, const OperatorCall&) {
  return std::accumulate(row.begin(), row.end(), row.front(),
                         [](Real a, Real b) { return std::fmax(a, b); });
};

}  // namespace

std::unique_ptr<Backend> SoundWay::make() const {
  Capabilities offered{.description = formatted("correct, by the way {}", name)};
  for (const auto& [op, kernel] : kernels)
    offered.operators.push_back({std::string(op), kFloats, declared});
  const auto run = [this](const OperatorCall& call) {
    const auto is_for_it = [&](const auto& entry) { return entry.first == call.op.name; };
    std::ranges::find_if(kernels, is_for_it)->second(call);
  };
  return altered_reference({.kernel = run}, offered);
}

std::span<const SoundWay> all_sound_ways() {
  static const std::vector<SoundWay> kWays{
      summing("backwards", kBackwards),
      summing("pairwise", kInPairs),
      summing("eight_lanes", kInLanes),
      summing("shuffled", kShuffled),
      summing("compensated", kCompensated),
      summing("extended_precision", kExtended),
      {"mean_of_shares", {{"ReduceMean", folding_rows(kMeanOfShares)}}},
      {"16_bit_accumulator",
       {{"ReduceSum", folding_rows(kNarrowSum)}},
       {.accumulate = DType::float16}},
      {"fused_multiply_add", {{"MatMul", multiplying_rows(kFusedDot)}}},
      {"flush_to_zero", {{"MatMul", multiplying_rows(kFlushedDot)}}, {.flush_to_zero = true}},
      {"tf32", {{"MatMul", multiply_on_tensor_cores}}, {.tf32 = true}},
      {"online_softmax",
       {{"Softmax", changing_rows(kOnlineSoftmax)},
        {"LogSoftmax", changing_rows(kOnlineLogSoftmax)}}},
      {"base_two_softmax", {{"Softmax", changing_rows(kBaseTwoSoftmax)}}},
      {"welford", {{"LayerNormalization", normalising_rows(kWelford)}}},
      {"late_cancellation", {{"LayerNormalization", normalising_rows(kCancelLate)}}},
      {"scaled_norm", {{"ReduceL2", folding_rows(kScaledNorm)}}},
      {"parallel_scan", {{"CumSum", changing_rows(kParallelScan)}}},
      {"other_identities",
       {{"Sigmoid", each_element(kSigmoidByTanh)}, {"Softplus", each_element(kSplitSoftplus)}}},
      {"nan_ignored", {{"ReduceMax", folding_rows(kMaxOfNumbers)}}},
  };
  return kWays;
}

const SoundWay& sound_way_named(std::string_view name) {
  const auto found = std::ranges::find(all_sound_ways(), name, &SoundWay::name);
  if (found != all_sound_ways().end()) return *found;
  fail("there is no way '{}'; the ways are {}", printable(name),
       joined(all_sound_ways(), ", ", [](const SoundWay& way) { return way.name; }));
}

}  // namespace tensorvet::faulty
