#include <algorithm>

#include "properties/operators/finite_differences.hpp"
#include "properties/registry.hpp"
#include "properties/tests/planted/plant.hpp"
#include "runner/cpu_device.hpp"
#include "triage/explain.hpp"

namespace tensorvet {
namespace {

// An optimiser that takes Abs(Neg(x)) for Neg(x), where nothing else sees the Neg.
void drop_abs_after_neg(const Case& graph, std::vector<Value>& values) {
  Case rewritten = graph;
  for (Step& step : rewritten.steps) {
    const auto feeds_it = [&](const Step& other) {
      return other.op == "Neg" && other.outputs == step.inputs;
    };
    if (step.op == "Abs" && std::ranges::any_of(graph.steps, feeds_it) &&
        std::ranges::count(graph.observe, step.inputs.front()) == 0)
      step.op = "Identity";
  }
  values = Interpreter(std::make_unique<CpuDevice>()).run(rewritten).values;
}

void spoil_sigmoid(const OperatorCall& call) {
  if (call.op.name == "Sigmoid") call.output().assign(call.input(0).bits());
}

const Selection kSmallGraphs{
    {"Abs", "Neg", "Add", "Sigmoid", "Transpose", "Sqrt"}, {"graph_modes"}, {DType::float32}};

TEST(PlantedGraphFaults, AWrongRewriteIsShrunkToItsTwoSteps) {
  const Results results = results_for({.on_outcome = drop_abs_after_neg}, kSmallGraphs, 1000);
  const std::vector<Finding> findings = distinct_findings(results.findings);
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(explain_case(findings.front().the_case),
            "    x_0: float32[1] = 1\n    t0 = Neg(x_0)\n    t1 = Abs(t0)\n");
}

TEST(PlantedGraphFaults, AStepThatIsWrongAloneIsItsOperatorsFinding) {
  const Results results = results_for({spoil_sigmoid}, kSmallGraphs, 200);
  ASSERT_EQ(results.findings.size(), 1U);
  EXPECT_EQ(results.findings.front().cause.ops, Strings{"Sigmoid"});
  ASSERT_EQ(results.wrong_alone.size(), 1U);
  EXPECT_GT(results.wrong_alone.at("Sigmoid").count, 20U);
  EXPECT_GE(results.total.undetermined, results.wrong_alone.at("Sigmoid").count);
}

// Carried through all of this chain, the bound would admit anything.
TEST(PlantedGraphFaults, AnObservedStepIsJudgedFromTheBackendsOwnInputs) {
  Case graph{
      .property = "graph_modes",
      .inputs = {
          {"t0", floats({1}, {0.3})}, {"four", floats({}, {3.9})}, {"one", floats({}, {1})}}};
  // The logistic map, which doubles an error each time round.
  for (int i = 0; i < 40; ++i) {
    const auto name = [&](const char* stem, int offset = 0) {
      return formatted("{}{}", stem, i + offset);
    };
    graph.steps.push_back({"Sub", {}, {"one", name("t")}, {name("a")}});
    graph.steps.push_back({"Mul", {}, {name("a"), name("t")}, {name("b")}});
    graph.steps.push_back({"Mul", {}, {name("b"), "four"}, {name("t", 1)}});
    graph.observe.push_back(name("t", 1));
  }
  const auto spoil_the_last = [](const Case& the_case, std::vector<Value>& values) {
    auto& last = std::get<Tensor>(values.back());
    if (the_case.steps.size() > 1) last = floats({1}, {last.reals().front() * 1.0001});
  };
  const Verdict verdict = property_named(all_properties(), "graph_modes")
                              .check(graph, *faulty_backend({.on_outcome = spoil_the_last}));
  EXPECT_TRUE(contains(verdict.failure.value_or(Failure{}).summary, "t40[0] is"));
}

Selection gradient_of(const std::string& op) {
  return {{op}, {"operator_gradients"}, {DType::float32}};
}

// For an elementwise operator of one input.
Plant with_slope(std::function<double(double)> slope) {
  return {
      .on_outcome = [slope = std::move(slope)](const Case& the_case, std::vector<Value>& values) {
        const Tensor& x = the_case.inputs.front().tensor;
        const std::vector<double> heads = the_case.inputs.back().tensor.reals();
        std::vector<double> gradient = x.reals();
        for (size_t i = 0; i < gradient.size(); ++i) gradient[i] = heads[i] * slope(gradient[i]);
        values.front() = floats(x.dims(), gradient);
      }};
}

TEST(PlantedGradientFaults, AnySlopeAtAKinkPassesAndNoOther) {
  const auto at_zero = [](double slope) {
    return with_slope([slope](double x) { return x == 0 ? slope : x > 0 ? 1 : 0; });
  };
  for (const double valid : {0.0, 0.5, 1.0})
    EXPECT_EQ(findings_for(at_zero(valid), gradient_of("Relu")), Strings{});
  expect_one_finding(at_zero(1.25), gradient_of("Relu"),
                     {"x: float32[1] = 0\n", "needs: the gradient, a zero"});
}

TEST(PlantedGradientFaults, FiniteDifferencesCatchAWrongReference) {
  Case square =
      case_of("Mul", {floats({1}, {3}, DType::float64), floats({1}, {5}, DType::float64)});
  square.inputs.push_back({"head", floats({1}, {2}, DType::float64)});
  square.steps.front().heads = {"head"};
  square.steps.front().gradients = {"d_x0", ""};
  const auto is_refused = [&](double claimed) {
    return check_finite_differences(square, 0, to_reference(floats({1}, {claimed}, DType::float64)))
        .has_value();
  };
  EXPECT_FALSE(is_refused(10));
  EXPECT_TRUE(is_refused(10.01));
}

}  // namespace
}  // namespace tensorvet
