#include "models/drift.hpp"

#include <cmath>

#include "models/range_loss.hpp"
#include "ops/control/unroll.hpp"

namespace tensorvet {
namespace {

Tensor converted(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  return is_float(dtype) ? Tensor::from_reals(dtype, x.dims(), x.reals())
                         : Tensor::from_integers(dtype, x.dims(), x.integers());
}

// A quantizer may keep a name for the integers that stand for a tensor.
const Tensor* partner_of(const Tensor& original, const std::string& name, const ModelRun& run) {
  const auto found = run.values.find(name);
  if (found == run.values.end()) return nullptr;
  const Tensor& tensor = found->second.tensor;
  const bool is_alike = kFloats.contains(original.dtype()) ? kFloats.contains(tensor.dtype())
                                                           : tensor.dtype() == original.dtype();
  return is_alike && tensor.dims() == original.dims() ? &tensor : nullptr;
}

}  // namespace

void DriftMeter::Distance::add(const Tensor& original, const Tensor& derived) {
  const Reals right = original.reals();
  const Reals given = derived.reals();
  for (size_t i = 0; i < right.size(); ++i) {
    if (!std::isfinite(right[i]) || right[i] <= kMaskLevel) continue;
    // A mask of a narrower dtype, and a score that it hides, may round to -inf.
    if (given[i] == -HUGE_VAL && right[i] <= -kFloat16.largest()) continue;
    differences +=
        std::isfinite(given[i]) ? (given[i] - right[i]) * (given[i] - right[i]) : HUGE_VAL;
    magnitudes += right[i] * right[i];
  }
}

double DriftMeter::Distance::error() const {
  return std::sqrt(differences / (magnitudes > 0 ? magnitudes : 1));
}

DriftMeter::DriftMeter(const Graph& model, const Graph& original, std::string_view property,
                       Backend& backend, StandIn& stand_in)
    : model_(model),
      original_(original),
      property_(property),
      backend_(backend),
      stand_in_(stand_in) {
  for (const Graph::Parameter& input : original.inputs) {
    const auto own = std::ranges::find(model.inputs, input.name, &Graph::Parameter::name);
    if (own == model.inputs.end() || own->shape.size() != input.shape.size() ||
        is_float(own->dtype.value_or(DType::float32)) !=
            is_float(input.dtype.value_or(DType::float32)))
      fail("the model has no input like the original's '{}'", input.name);
  }
  if (std::ranges::find_first_of(original.outputs, model.outputs) == original.outputs.end())
    fail("the model has none of the original's outputs: {}", joined(original.outputs));
}

void DriftMeter::run_node_of(ModelRun& run, const Step& node) {
  if (!run.has_inputs_of(node)) return;
  const bool takes_onnx = backend_.capabilities().onnx;
  Case foreign = run.alone(as_foreign(node));
  foreign.property = property_;
  std::vector<Tensor> results =
      takes_onnx ? tensors_in(run_unjudged(foreign, backend_)) : std::vector<Tensor>();
  if (results.empty()) results = tensors_in(run_unjudged(foreign, stand_in_.backend()));
  run.keep(foreign.observe, results);
}

void DriftMeter::measure(const ModelRun& run, const std::vector<Input>& inputs) {
  std::vector<Input> feeds;
  for (const Graph::Parameter& input : original_.inputs) {
    const Tensor& given = std::ranges::find(inputs, input.name, &Input::name)->tensor;
    feeds.push_back({input.name, converted(given, input.dtype.value_or(DType::float32))});
  }
  ModelRun free{original_};
  ModelRun led{original_};
  free.begin(feeds);
  led.begin(feeds);
  for (const Step& node : original_.steps) {
    run_node_of(free, node);
    const auto is_as_in_the_free_run = [&](const std::string& name) {
      return name.empty() ||
             (free.values.contains(name) && led.values.contains(name) &&
              (free.values.at(name).tensor.storage() == led.values.at(name).tensor.storage() ||
               same_contents(free.values.at(name).tensor, led.values.at(name).tensor)));
    };
    if (!std::ranges::all_of(reads_of(node), is_as_in_the_free_run)) run_node_of(led, node);
    for (const std::string& name : node.outputs) {
      if (!free.values.contains(name)) continue;
      Tensor& own = led.values.emplace(name, free.values.at(name)).first->second.tensor;
      const Tensor* partner = partner_of(own, name, run);
      if (partner == nullptr || free.values.at(name).dims() != own.dims()) continue;
      pairs_[name].so_far.add(free.values.at(name).tensor, *partner);
      pairs_[name].added.add(own, *partner);
      own = converted(*partner, own.dtype());
    }
  }
  find_causes(run);
}

// A loss in a node with no partner is carried to the next one that has one.
void DriftMeter::find_causes(const ModelRun& run) {
  std::map<std::string, std::string> carried;
  for (const Step& node : model_.steps) {
    std::string cause;
    if (const auto overflow = overflow_in(run, node))
      cause = formatted("'{}' overflows: it {}", name_of_node(node), *overflow);
    if (const auto saturation = saturation_in(run, node))
      cause = formatted("'{}' {}", name_of_node(node), *saturation);
    for (const std::string& name : node.inputs) {
      if (cause.empty() && carried.contains(name)) cause = carried.at(name);
    }
    for (const std::string& name : cause.empty() ? Strings() : node.outputs) {
      std::string& kept = pairs_.contains(name) ? pairs_.at(name).cause : carried[name];
      if (kept.empty()) kept = cause;
    }
  }
}

const Drift& DriftMeter::sum_up(const std::string& original_file, ModelCoverage& coverage) const {
  Drift& drift = coverage.drift.emplace(Drift{original_file});
  for (const Step& node : original_.steps) {
    const auto found = std::ranges::find_if(
        node.outputs, [&](const std::string& name) { return pairs_.contains(name); });
    if (found == node.outputs.end()) continue;
    const Pair& pair = pairs_.at(*found);
    drift.nodes.push_back(
        {name_of_node(node), op_of(node), pair.added.error(), pair.so_far.error(), pair.cause});
  }
  for (const std::string& name : original_.outputs) {
    if (pairs_.contains(name)) {
      drift.output_errors[name] = pairs_.at(name).so_far.error();
    } else if (std::ranges::count(model_.outputs, name) > 0) {
      coverage.open_differences.push_back(
          formatted("its output '{}' could not be compared with the original's", name));
    }
  }
  return drift;
}

std::optional<Failure> loss_of(const Drift& drift, std::optional<double> max_error,
                               bool has_overflowed) {
  const std::vector<NodeDrift> ranked = drift.ranked();
  const std::string culprit =
      ranked.empty() ? "" : formatted("; '{}' adds the most", ranked.front().node);
  for (const auto& [output, error] : drift.output_errors) {
    if (std::isinf(error) && !has_overflowed)
      return Failure{Kind::value,
                     formatted("'{}' is not finite where the original's is{}", output, culprit),
                     "not finite"};
    if (!std::isinf(error) && error > max_error.value_or(HUGE_VAL))
      return Failure{
          Kind::accuracy,
          formatted("the error of '{}' is {:.3g}, above --max-error{}", output, error, culprit),
          "drift"};
  }
  return std::nullopt;
}

}  // namespace tensorvet
