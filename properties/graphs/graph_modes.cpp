#include <cmath>

#include "case/bodies.hpp"
#include "judge/judge.hpp"
#include "properties/graphs/draw_control.hpp"
#include "properties/graphs/draw_graph.hpp"
#include "properties/graphs/draw_quantized.hpp"
#include "properties/registry.hpp"
#include "triage/investigate.hpp"

namespace tensorvet {
namespace {

constexpr int kRerunsOfAGraph = 3;

// Where the reference had left room, later steps are judged from what the backend really gave. A
// fused step may have had that value before its last rounding.
template <class Number>
void rebase(std::vector<Number>& expected, const ReferenceTensor& observed) {
  for (size_t i = 0; i < expected.size(); ++i) {
    Number given = observed.as<Number>()[i];
    const bool has_room = expected[i].certainty != Certainty::specified || expected[i].radius > 0;
    if constexpr (std::is_same_v<Number, Bounded>) {
      if (std::isfinite(given.value))
        given.radius = float_format(observed.dtype).ulp(given.value) / 2;
    }
    if (has_room) expected[i] = given;
  }
}

Expected expect_from(const Case& graph, const Backend& backend, const std::vector<Value>& values,
                     const Loosen& loosen) {
  const auto regroup = [&](Arithmetic& arithmetic) {
    if (loosen) loosen(arithmetic);
    arithmetic.regrouped = true;
  };
  return expect(
      graph, declared_by(backend, regroup), [&](const std::string& name, ReferenceTensor& value) {
        if (graph.find_input(name) != nullptr) return;
        const auto position = std::ranges::find(graph.observe, name) - graph.observe.begin();
        const bool is_observed = position < std::ssize(values) &&
                                 !compare_type(name, value.dtype, value.dims, values[position]);
        if (is_observed) {
          const ReferenceTensor given = to_reference(std::get<Tensor>(values[position]));
          std::visit([&](auto& elements) { rebase(elements, given); }, value.elements);
        }
        value.doubt_conventions();  // Those are for operator_values to show.
        value.doubt_special_values();
      });
}

Case step_alone(const Case& graph, const Step& step, const std::map<std::string, Input>& known,
                uint64_t variant) {
  Case alone{.property = graph.property,
             .steps = {step},
             .observe = step.outputs,
             .variant = variant,
             .opset = graph.opset};
  std::erase(alone.observe, "");
  for (const std::string& name : step.inputs) {
    if (!name.empty() && alone.find_input(name) == nullptr) alone.inputs.push_back(known.at(name));
  }
  return alone;
}

// Runs the steps one at a time, each on the backend's own results. Empty if all are right.
std::optional<WrongAlone> step_wrong_alone(const Case& whole, Backend& backend, uint64_t variant) {
  const Case graph = unrolled(whole);
  std::map<std::string, Input> known;
  for (const Input& input : graph.inputs) known.emplace(input.name, input);
  for (const Step& step : graph.steps) {
    const Case alone = step_alone(graph, step, known, variant);
    Expected expected = expect(alone, declared_by(backend));
    bool gave_other_types = false;
    const Verdict verdict = run_and_judge(backend, alone, [&](const std::vector<Value>& values) {
      for (size_t i = 0; i < values.size(); ++i) {
        const std::string& name = alone.observe[i];
        if (compare_type(name, expected[i].dtype, expected[i].dims, values[i])) {
          gave_other_types = true;
        } else {
          known.emplace(name, Input{name, std::get<Tensor>(values[i])});
        }
      }
      return compare_outputs(alone, expected, values, [&](const Loosen& loosen) {
        return expect(alone, declared_by(backend, loosen));
      });
    });
    if (verdict.failure && (gave_other_types || verdict.failure->kind != Kind::convention))
      return WrongAlone{step.op, *verdict.failure, std::make_shared<Case>(alone)};
    for (size_t i = 0; i < expected.size(); ++i)
      known.emplace(alone.observe[i], Input{alone.observe[i], rounded(expected[i])});
  }
  return std::nullopt;
}

Verdict judge_whole(const Case& graph, Backend& backend) {
  const Case plain = unrolled(graph);
  return run_and_judge(backend, backend.capabilities().decomposes ? plain : graph,
                       [&](const std::vector<Value>& values) {
                         const auto expect_with = [&](const Loosen& loosen) {
                           return expect_from(plain, backend, values, loosen);
                         };
                         Expected expected = expect_with({});
                         for (ReferenceTensor& each : expected) each.doubt_special_values();
                         return compare_outputs(graph, expected, values, expect_with);
                       });
}

// A step that reads stray memory is wrong only now and then, alone as in the graph.
int runs_for_each_step(const Case& graph, Backend& backend, const Failure& failure) {
  if (failure.kind != Kind::value) return 1;
  for (int run = 0; run < kRerunsOfAGraph; ++run) {
    const Verdict again = judge_whole(graph, backend);
    if (!again.failure || again.failure->summary != failure.summary) return kRunsForAFlakyCase;
  }
  return 1;
}

Verdict check_graph(const Case& graph, Backend& backend) {
  if (std::ranges::any_of(graph.steps, &Step::runs_backward))
    fail("graph_modes takes no backward pass");
  // First, so that a backend never sees a case that the reference refuses.
  expect(graph);
  Verdict verdict = judge_whole(graph, backend);
  if (!verdict.failure) return verdict;
  if (verdict.failure->kind == Kind::convention)
    return {.undetermined_elements = 1, .vacuous = true};
  auto culprit = step_wrong_alone(graph, backend, graph.variant);
  // Together, the steps may have forced a backend off the variant and onto its default.
  for (int run = 0, runs = culprit ? 0 : runs_for_each_step(graph, backend, *verdict.failure);
       run < runs && !culprit; ++run) {
    culprit = step_wrong_alone(graph, backend, run % 2 == 0 ? 0 : graph.variant);
  }
  if (culprit) return {.vacuous = true, .wrong_alone = std::move(culprit)};
  // One wrong rewrite breaks whichever step comes next, each with a message of its own.
  if (verdict.failure->kind == Kind::error) verdict.failure->signature.clear();
  return verdict;
}

Case draw_any_graph(Choices& choices, const Domain& domain) {
  switch (choices.weighted("kind of graph", {16, 3, 1})) {
    case 1:
      if (can_quantize(domain)) return draw_quantized_graph(choices, domain);
      break;
    case 2:
      if (can_draw_control(domain)) return draw_control_graph(choices, domain);
      break;
    default: break;
  }
  return draw_graph(choices, domain);
}

}  // namespace

Property graph_modes() {
  return {.name = "graph_modes",
          .claim = "steps that are right one at a time are right as one graph",
          .subject = Subject::graphs,
          .dtypes = kCommonDTypes,
          .draw = draw_any_graph,
          .check = check_graph};
}

}  // namespace tensorvet
