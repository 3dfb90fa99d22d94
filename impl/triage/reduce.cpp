#include "triage/reduce.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>

#include "case/bodies.hpp"
#include "case/expect.hpp"

namespace tensorvet {
namespace {

constexpr size_t kAxesInEveryCombination = 6;

struct InputAxis {
  size_t input;
  int64_t axis;
};

// Axes of one extent may have to shrink together, and nothing here knows which. All of them come
// first, and then fewer and fewer.
std::vector<std::vector<InputAxis>> combinations_of(const std::vector<InputAxis>& axes) {
  std::vector<std::vector<InputAxis>> all{axes};
  if (axes.size() > kAxesInEveryCombination) {
    for (const InputAxis& each : axes) all.push_back({each});
    return all;
  }
  for (auto count = std::ssize(axes) - 1; count > 0; --count) {
    for (uint32_t mask = 1; mask < 1U << axes.size(); ++mask) {
      if (std::popcount(mask) != count) continue;
      all.emplace_back();
      for (size_t i = 0; i < axes.size(); ++i) {
        if ((mask >> i & 1) != 0) all.back().push_back(axes[i]);
      }
    }
  }
  return all;
}

// Only what the observed values need.
Case pruned(Case graph) {
  std::set<std::string> needed(graph.observe.begin(), graph.observe.end());
  const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
  const std::vector<Step> steps = std::exchange(graph.steps, {});
  for (const Step& step : std::views::reverse(steps)) {
    if (std::ranges::none_of(step.named_outputs(), is_needed)) continue;
    needed.insert(step.inputs.begin(), step.inputs.end());
    graph.steps.insert(graph.steps.begin(), step);
  }
  std::erase_if(graph.inputs, [&](const Input& input) { return !is_needed(input.name); });
  validate_structure(graph);
  return graph;
}

Case ending_at(Case graph, const Step& last) {
  graph.observe = last.named_outputs();
  return pruned(std::move(graph));
}

Case fed_the_results_of(Case graph, const Step& step) {
  const Strings names = step.named_outputs();
  if (std::ranges::find_first_of(names, graph.observe) != names.end()) fail("it is observed");
  const std::vector<ReferenceTensor> values = expect(ending_at(graph, step));
  for (size_t i = 0; i < names.size(); ++i) graph.inputs.push_back({names[i], rounded(values[i])});
  std::erase_if(graph.steps, [&](const Step& it) { return it.outputs == step.outputs; });
  return pruned(std::move(graph));
}

}  // namespace

Recording shrink_case(Recording recording, const Generator& generate, const CaseTrial& trial) {
  return shrink(std::move(recording), [&](Choices& choices) {
    Case the_case = generate(choices);
    int64_t largest = 0;
    for (const Input& input : the_case.inputs) largest = std::max(largest, input.tensor.size());
    return Candidate{fingerprint_of(the_case), largest,
                     [&trial, kept = std::move(the_case)] { return trial(kept); }};
  });
}

bool CaseReducer::attempt(const std::function<Case()>& make) {
  if (has_stopped_) return false;
  try {
    Case candidate = make();
    for (Input& input : candidate.inputs) {
      if (input.declared && !input.declared->admits(input.tensor.dims())) input.declared.reset();
    }
    const Trial result = trial_(candidate);
    has_stopped_ = result == Trial::stop;
    if (result == Trial::still_fails) best_ = std::move(candidate);
    return result == Trial::still_fails;
  } catch (const WorkerLost&) {
    throw;
  } catch (const Error&) {
    return false;
  }
}

bool CaseReducer::drop_steps(ptrdiff_t length, const Mend& mend) {
  const size_t before = best_.steps.size();
  for (auto end = std::ssize(best_.steps); end > 0 && !has_stopped_; end -= length) {
    Case rest = best_;
    rest.steps.erase(rest.steps.begin() + std::max<ptrdiff_t>(end - length, 0),
                     rest.steps.begin() + end);
    if (!rest.steps.empty()) attempt([&] { return mend(std::move(rest)); });
  }
  return best_.steps.size() < before;
}

void CaseReducer::cut_graph() {
  if (has_control_steps(best_)) return;  // Their bodies read values that are not their inputs.
  const std::vector<Step> steps = best_.steps;
  for (const Step& last : std::span(steps).first(steps.size() - 1)) {
    if (attempt([&] { return ending_at(best_, last); })) break;
  }
  for (const Step& step : std::views::reverse(steps)) {
    if (std::ranges::count(best_.steps, step.outputs, &Step::outputs) > 0)
      attempt([&] { return fed_the_results_of(best_, step); });
  }
}

// Those that decide no shape.
std::vector<size_t> CaseReducer::free_inputs() const {
  std::vector<size_t> free(best_.inputs.size());
  std::iota(free.begin(), free.end(), 0);
  for_each_use(best_, [&](const Input& input, const Operand& operand) {
    if (operand.decides_shape()) std::erase(free, &input - best_.inputs.data());
  });
  return free;
}

void CaseReducer::cut_axes() {
  std::set<std::string> tried;  // A cut that did not work seldom does after others.
  while (cut_once(tried)) continue;
}

// To either half, or else to all but a quarter.
bool CaseReducer::cut_once(std::set<std::string>& tried) {
  std::map<int64_t, std::vector<InputAxis>, std::greater<>> by_extent;
  for (const size_t input : free_inputs()) {
    const Dims& dims = best_.inputs[input].tensor.dims();
    for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
      if (dims[axis] > 1) by_extent[dims[axis]].push_back({input, axis});
    }
  }
  for (const auto& [extent, axes] : by_extent) {
    for (const std::vector<InputAxis>& together : combinations_of(axes)) {
      const auto spelt = [&](const InputAxis& it) {
        return formatted("{} {} {},", it.input, it.axis, extent);
      };
      if (!tried.insert(joined(together, "", spelt)).second) continue;
      const auto cut = [&](int64_t begin, int64_t end) {
        return attempt([&] {
          Case candidate = best_;
          for (const auto& [input, axis] : together)
            candidate.inputs[input].tensor =
                stretch_of(candidate.inputs[input].tensor, axis, begin, end);
          return candidate;
        });
      };
      for (const int64_t kept : std::set{extent / 2, extent - (extent + 3) / 4}) {
        if (cut(0, kept) || cut(extent - kept, extent)) return true;
      }
    }
  }
  return false;
}

// To whole numbers, or else to sixteenths, which print as short as they are.
void CaseReducer::round_values() {
  for (const size_t input : free_inputs()) {
    const Tensor tensor = best_.inputs[input].tensor;
    const auto round_to = [&](double grain) {
      return attempt([&] {
        Reals values = tensor.reals();
        for (double& x : values) x = std::copysign(std::ceil(std::abs(x) / grain) * grain, x);
        Case candidate = best_;
        candidate.inputs[input].tensor = Tensor::from_reals(tensor.dtype(), tensor.dims(), values);
        return candidate;
      });
    };
    if (is_float(tensor.dtype()) && !round_to(1)) round_to(0.0625);
  }
}

Case without_orphans(Case rest) {
  std::set<std::string> defined{""};
  std::set<std::string> read;
  for (const Input& input : rest.inputs) defined.insert(input.name);
  const auto is_lost = [&](const std::string& name) { return !defined.contains(name); };
  for (Step& step : std::exchange(rest.steps, {})) {
    if (std::ranges::any_of(step.inputs, is_lost)) continue;
    read.insert(step.inputs.begin(), step.inputs.end());
    defined.insert(step.outputs.begin(), step.outputs.end());
    rest.steps.push_back(std::move(step));
  }
  std::erase_if(rest.observe, is_lost);
  std::erase_if(rest.inputs, [&](const Input& input) { return !read.contains(input.name); });
  validate_structure(rest);
  return rest;
}

Case with_data_changed(const Case& the_case, double (*change)(double)) {
  Case changed = the_case;
  for_each_use(the_case, [&](const Input& input, const Operand& operand) {
    if (operand.role != Operand::Role::data || operand.decides_shape() ||
        !is_float(input.tensor.dtype()))
      return;
    Reals values = input.tensor.reals();
    for (double& x : values) x = change(x);
    changed.inputs[&input - the_case.inputs.data()].tensor =
        Tensor::from_reals(input.tensor.dtype(), input.tensor.dims(), values);
  });
  return changed;
}

}  // namespace tensorvet
