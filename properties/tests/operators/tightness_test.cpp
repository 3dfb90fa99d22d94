#include <algorithm>
#include <cmath>

#include "ops/core/registry.hpp"
#include "ops/reduction/reduce.hpp"
#include "properties/tests/planted/plant.hpp"
#include "tensor/strides.hpp"

// Faults that a fixed tolerance would pass, and what a finding says of them.

namespace tensorvet {
namespace {

// `fold` replaces each result of a ReduceSum.
Plant summing_with(std::function<double(std::vector<double>)> fold) {
  return {
      .on_device =
          [fold = std::move(fold)](const OperatorCall& call) {
            const Tensor& x = call.input(0);
            const auto [kept, folded] = split_for_reduction(
                x.dims(), call.has(1) ? call.input(1).integers() : Dims{}, call.attributes);
            if (x.size() == 0) return;
            const std::vector<double> elements = x.reals();
            std::vector<double> results;
            for (const int64_t start : strided_offsets(kept, row_major_strides(x.dims()))) {
              std::vector<double> terms;
              for (const int64_t at : strided_offsets(folded, row_major_strides(x.dims()), start))
                terms.push_back(elements[at]);
              results.push_back(fold(terms));
            }
            call.output().assign(floats(call.output().dims(), results, x.dtype()));
          },
      .cases = 500};
}

double total_in(const FloatFormat& format, std::span<const double> terms) {
  double total = 0;
  for (const double term : terms) total = format.round(total + term);
  return total;
}

testing::AssertionResult some_contains(const Strings& findings, std::string_view words) {
  return contains(joined(findings, "\n"), words);
}

TEST(Tightness, AFloat16AccumulatorIsFound) {
  const Plant plant =
      summing_with([](const std::vector<double>& terms) { return total_in(kFloat16, terms); });
  EXPECT_TRUE(
      some_contains(findings_for(plant, {{"ReduceSum"}, {"operator_values"}, {DType::float16}}),
                    "declaring accumulate=\"float16\" would explain it"));
}

TEST(Tightness, TheLastOf4097TermsIsMissed) {
  const Plant plant = summing_with([](std::vector<double> terms) {
    if (terms.size() == 4097) terms.pop_back();
    return total_in(kFloat32, terms);
  });
  expect_one_finding(plant, {{"ReduceSum"}, {"operator_values"}, {DType::float32}},
                     {"4097", "needs: a long axis"});
}

TEST(Tightness, AOnePassVarianceIsFound) {
  const auto fault = [](const OperatorCall& call) {
    const Tensor& x = call.input(0);
    if (x.rank() != 1 || x.size() == 0 || call.input(1).size() != x.size() || call.has(2)) return;
    std::vector<double> y = x.reals();
    float sum = 0;
    float squares = 0;
    for (const double each : y) {
      if (!(std::abs(each) < 1e10)) return;
      sum += static_cast<float>(each);
      squares += static_cast<float>(each * each);
    }
    const auto n = static_cast<float>(y.size());
    const double variance = std::max(squares / n - sum / n * (sum / n), 0.0F);
    const std::vector<double> scales = call.input(1).reals();
    for (size_t i = 0; i < y.size(); ++i)
      y[i] = (y[i] - sum / n) / std::sqrt(variance + call.attributes.real("epsilon")) * scales[i];
    call.output().assign(floats(x.dims(), y));
  };
  EXPECT_TRUE(
      some_contains(findings_for({.on_device = fault, .cases = 1500},
                                 {{"LayerNormalization"}, {"operator_values"}, {DType::float32}}),
                    "layernormalization-"));
}

TEST(Tightness, FewCasesOfOneOperatorAreUndetermined) {
  // A formula says nothing where a NaN or an infinity passes through its steps.
  for (const auto& [is_a_formula, one_in] : {std::pair{false, 20U}, {true, 7U}}) {
    Selection selection{.properties = {"operator_values"}};
    for (const Operator& op : all_operators()) {
      if ((op.body != nullptr) == is_a_formula) selection.ops.emplace_back(op.name);
    }
    const Tally total = results_for({}, selection, is_a_formula ? 1500 : 4000).total;
    EXPECT_EQ(total.failed, 0U);
    EXPECT_LT(total.undetermined, total.total() / one_in);
  }
}

void start_from_zero(const OperatorCall& call) {
  std::vector<uint64_t> bits = call.output().bits();
  if (call.input(0).size() > 0)
    std::ranges::replace_if(
        bits, [&](uint64_t x) { return real_value(call.input(0).dtype(), x) <= -0.125; }, 0);
  call.output().assign(bits);
}

TEST(Explanations, SayWhatIsNeededAndInWhichDTypes) {
  expect_one_finding({start_from_zero}, {{"ReduceMax"}, {"operator_values"}, kFloats},
                     {"needs: a negative value; every dtype"});
  const auto in_half = [](const OperatorCall& call) {
    if (call.input(0).dtype() == DType::float16) start_from_zero(call);
  };
  expect_one_finding({in_half}, {{"ReduceMax"}, {"operator_values"}, kFloats},
                     {"needs: a 16-bit float, a negative value; only float16"});
}

TEST(Explanations, ACommonDefectDoesNotHideARareOne) {
  const auto both = [](const OperatorCall& call) {
    const Tensor& x = call.input(0);
    if (x.size() > 1000) {
      std::vector<uint64_t> bits = x.bits();
      bits.back() = bits.front();
      faulty::run_with(call, 0, Tensor::from_bits(x.dtype(), x.dims(), bits));
    }
    start_from_zero(call);
  };
  const Strings findings = findings_for({.on_device = both, .cases = 600},
                                        {{"ReduceMax"}, {"operator_values"}, {DType::float32}});
  EXPECT_EQ(findings.size(), 2U) << joined(findings, "\n");
  EXPECT_TRUE(some_contains(findings, "needs: a negative value\n"));
  EXPECT_TRUE(some_contains(findings, "1000") || some_contains(findings, "128 elements or more") ||
              some_contains(findings, "a long axis"));
}

}  // namespace
}  // namespace tensorvet
