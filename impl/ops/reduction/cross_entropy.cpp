#include <cmath>

#include "ops/core/axes.hpp"
#include "ops/core/body.hpp"
#include "ops/draw/draw.hpp"
#include "ops/reduction/softmax.hpp"

namespace tensorvet::ops {
namespace {

void draw_scores_and_labels(Draw& draw) {
  Choices& choices = draw.choices();
  Dims dims = draw.shape(2);
  const int64_t classes = dims[1] = std::max<int64_t>(dims[1], 1);
  draw.scores(dims, 1);
  dims.erase(dims.begin() + 1);
  const bool ignores = choices.chance("ignores a label", 40);
  const int64_t ignored =
      ignores ? choices.pick("ignore_index",
                             std::array<int64_t, 6>{-100, 0, -1, classes, classes - 1, 255})
              : 0;
  if (ignores) draw.set("ignore_index", ignored);
  Dims labels;
  for (const uint64_t word : choices.many("label", element_count(dims),
                                          classes - 1 + (ignores ? (classes + 1) / 2 : 0))) {
    labels.push_back(std::cmp_less(word, classes) ? static_cast<int64_t>(word) : ignored);
  }
  draw.integers(draw_dtype(choices, "index dtype", kIndexDTypes), dims, labels);
  if (choices.chance("weights given", 45))
    draw.positive(draw.dtype(), {classes}, true, Values::moderate);
  draw.word("reduction", {"mean", "none", "sum"});
}

void draw_cross_entropy(Draw& draw) {
  draw_scores_and_labels(draw);
  if (draw.choices().chance("log_prob wanted", 25)) draw.outputs = 2;
}

std::vector<TensorType> infer_cross_entropy(const Inference& in) {
  const Shape& scores = in[0].shape;
  require_min_rank("scores", scores, 2);
  Shape losses = scores;
  if (scores.has_rank()) {
    Dims extents = scores.extents();
    extents.erase(extents.begin() + 1);
    losses = Shape(extents);
    require_shape("labels", in[1].shape, losses);
    if (in.has(2)) require_shape("weights", in[2].shape, Shape({scores[1]}));
    if (scores[1] == 0) fail("scores must have a class, not shape {}", to_string(scores));
  }
  return {
      {in[0].dtype, in.attributes.get<std::string>("reduction") == "none" ? losses : Shape(Dims{})},
      {in[0].dtype, scores}};
}

// The weighted mean may also scale each term, or multiply by a reciprocal.
Bounded weighted_mean(const RealMath& math, const RealMath::Sum& losses,
                      const RealMath::Sum& weights) {
  const Bounded divisor = math.intermediate(weights.total());
  if (divisor.value == 0 && divisor.radius == 0)
    return {math.reading().pick({kNaN, 0.0}), 0,
            loosest(divisor.certainty, Certainty::conventional)};
  const Bounded mean = math.divide(math.intermediate(losses.total()), divisor);
  return math.smooth(mean.value, mean, 1, {4, math.working().smallest_normal()});
}

void evaluate_cross_entropy(const Evaluation& in) {
  const RealMath math(in[0].dtype, in.arithmetic);
  const int64_t classes = in[0].dims[1];
  std::vector<Bounded> log_probabilities = in.loaded(0);
  const std::vector<Bounded> weights = in.has(2) ? in.loaded(2) : std::vector<Bounded>();
  std::vector<Bounded> losses;
  RealMath::Sum total(math);
  RealMath::Sum total_weight(math);
  AroundAxis(in[0].dims, 1).for_each_line([&](const Dims& line) {
    std::vector<Bounded> row(line.size());
    for (size_t i = 0; i < line.size(); ++i) row[i] = log_probabilities[line[i]];
    const ShiftedExponentials exponentials(math, row);
    for (size_t i = 0; i < line.size(); ++i)
      log_probabilities[line[i]] = math.store(exponentials.log_softmax(row[i]));
    const int64_t label = in[1].as<Signed>()[losses.size()].value;
    Bounded& loss = losses.emplace_back();
    if (in.attributes.has("ignore_index") && label == in.attributes.integer("ignore_index")) return;
    if (label < 0 || label >= classes)
      fail("label {} is out of range for {} classes", label, classes);
    const Bounded weight = in.has(2) ? weights[label] : Bounded::exactly(1);
    loss = math.intermediate_product(
        RealMath::negate(math.intermediate(exponentials.log_softmax(row[label]))), weight);
    total.add(loss);
    total_weight.add(weight);
  });
  const auto& reduction = in.attributes.get<std::string>("reduction");
  if (reduction != "none")
    losses = {reduction == "sum" ? total.total() : weighted_mean(math, total, total_weight)};
  for (Bounded& loss : losses) loss = math.store(loss);
  in.outputs[0].elements = std::move(losses);
  in.outputs[0].loosen(in[1].least_certainty());
  in.outputs[1].elements = std::move(log_probabilities);
}

void gradient_of_cross_entropy(Backward& g) {
  if (g[0].size() == 0) return;
  const DType dtype = g[0].dtype();
  const Term labels = g[1].as(DType::int64).unsqueezed({1});
  Dims class_axis(g[0].rank(), 1);
  const int64_t classes = class_axis[1] = g[0].dims()[1];
  Term chosen = is_equal(labels, numbering(g, class_axis));
  if (g.attributes().has("ignore_index")) {
    chosen = chosen.then(
        "And",
        {is_equal(labels, g.integers({}, {g.attributes().integer("ignore_index")})).then("Not")});
  }
  const Term weights = pick(chosen, g.has(2) ? g[2].reshaped(class_axis) : g.number(1, dtype), 0);
  const auto& reduction = g.attributes().get<std::string>("reduction");
  Term head = reduction == "none" ? g.head().reshaped(labels.dims()) : g.head();
  if (reduction == "mean") head = head / weights.summed_to({});
  const Term log_probabilities = g[0].then("LogSoftmax", {}, {{"axis", 1}});
  g.give(0, head * (log_probabilities.then("Exp") * weights.sum({1}) - weights));
  const Term losses = reduction == "mean" ? -log_probabilities - g.output() : -log_probabilities;
  g.give(2, pick(chosen, head * losses, 0).summed_to(class_axis).reshaped({classes}));
}

std::vector<Term> likelihood_loss(Call& in) {
  const Term given = in[1].as(DType::int64);
  const Term is_ignored =
      in.attributes.has("ignore_index")
          ? is_equal(given, in.g.integers({}, {in.attributes.integer("ignore_index")}))
          : in.g.filled(given.dims(), 0, DType::boolean);
  const Term labels = pick(is_ignored, 0, given);
  const Term weights = pick(is_ignored, 0, in.has(2) ? in[2].gathered(0, labels) : like(in[0], 1));
  const Term chosen = in[0].then("GatherElements", {labels.unsqueezed({1})}, {{"axis", 1}});
  const Term losses = -pick(is_ignored, 0, chosen.reshaped(labels.dims())) * weights;
  if (in.word("reduction") == "none") return {losses};
  const Term total = losses.summed_to({});
  return {in.word("reduction") == "sum" ? total : total / weights.summed_to({})};
}

}  // namespace

Operator softmax_cross_entropy_loss() {
  return {
      .name = "SoftmaxCrossEntropyLoss",
      .dtypes = kFloats,
      .operands = {{"scores"}, index_operand("labels"), omissible({"weights"})},
      .attributes = {integer_spec("ignore_index"), word_spec("reduction", {"mean", "none", "sum"})},
      .draw = draw_cross_entropy,
      .infer = infer_cross_entropy,
      .evaluate = evaluate_cross_entropy,
      .has_optional_outputs = true,
      .takes_masks = true,
      .gradient = gradient_of_cross_entropy,
      .breaches = {breach::rank(0, 1, "rank 2 or more"),
                   breach::longer(1, 0, "labels must have shape"),
                   breach::longer(2, 0, "weights must have shape"),
                   breach::first_element(1, -7, "out of range")}};
}

Operator negative_log_likelihood_loss() {
  const Operator with_softmax = softmax_cross_entropy_loss();
  return differentiable(
      {.name = "NegativeLogLikelihoodLoss",
       .dtypes = kFloats,
       .operands = with_softmax.operands,
       .attributes = with_softmax.attributes,
       .draw = draw_scores_and_labels,
       .infer = [](const Inference& in) { return std::vector{infer_cross_entropy(in).front()}; },
       .breaches = {breach::rank(0, 1, "rank 2 or more"),
                    breach::longer(1, 0, "labels must have shape"),
                    breach::longer(2, 0, "weights must have shape")}},
      likelihood_loss);
}

}  // namespace tensorvet::ops
