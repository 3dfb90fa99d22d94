#include <algorithm>
#include <cmath>

#include "ops/core/axes.hpp"
#include "ops/core/operator.hpp"
#include "ops/core/order.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

enum SuppressionInput : uint8_t { kBoxes, kScores, kMostBoxes, kMostOverlap, kLeastScore };

// Each reading settles the close calls one way: a tie of scores, a score at its threshold, and an
// overlap within rounding of its own.
class Suppression {
 public:
  Suppression(std::span<const ReferenceTensor* const> inputs, bool is_centred, Reading reading)
      : math_(DType::float32, {}), reading_(reading) {
    const auto setting = [&](size_t input, double fallback) {
      return input < inputs.size() && inputs[input] != nullptr ? inputs[input]->reals().at(0).value
                                                               : fallback;
    };
    most_boxes_ = setting(kMostBoxes, 0);
    most_overlap_ = setting(kMostOverlap, 0);
    least_score_ = setting(kLeastScore, -HUGE_VAL);
    if (const bool is_valid = most_overlap_ >= 0 && most_overlap_ <= 1; !is_valid)
      fail("iou_threshold must lie between 0 and 1, not be {}", most_overlap_);
    const Dims& dims = inputs[kScores]->dims;
    require_affordable(element_count(dims), static_cast<int64_t>(std::clamp<double>(
                                                most_boxes_, 0, static_cast<double>(dims[2]))));
    const std::span<const Bounded> corners = inputs[kBoxes]->as<Bounded>();
    for (size_t i = 0; i < corners.size(); i += 4)
      boxes_.push_back({side_of(corners[i], corners[i + 2], is_centred),
                        side_of(corners[i + 1], corners[i + 3], is_centred)});
    const std::span<const Bounded> scores = inputs[kScores]->as<Bounded>();
    for (int64_t line = 0; dims[2] > 0 && line < dims[0] * dims[1]; ++line) {
      for (const int64_t box : choose(scores.subspan(line * dims[2], dims[2]), line / dims[1]))
        selected.insert(selected.end(), {{line / dims[1]}, {line % dims[1]}, {box}});
    }
  }

  std::vector<Signed> selected;
  bool had_a_close_call = false;

 private:
  struct Side {
    Bounded low;
    Bounded high;
  };
  using Box = std::array<Side, 2>;

  Side side_of(const Bounded& a, const Bounded& b, bool is_centred) const {
    if (!is_centred) return {math_.minimum(a, b), math_.maximum(a, b)};
    const Bounded half = math_.multiply(b, {0.5});
    return {math_.subtract(a, half), math_.add(a, half)};
  }

  bool settle(bool is_close, bool usual, unsigned question) {
    had_a_close_call = had_a_close_call || is_close;
    return is_close && reading_.after(question).pick({false, true}) ? !usual : usual;
  }

  bool overlaps(const Box& a, const Box& b) {
    const auto area = [&](const Box& box) {
      const auto length = [&](const Side& it) {
        return math_.maximum(math_.subtract(it.high, it.low), {});
      };
      return math_.multiply(length(box[0]), length(box[1]));
    };
    const auto shared = [&](size_t axis) {
      return Side{math_.maximum(a[axis].low, b[axis].low),
                  math_.minimum(a[axis].high, b[axis].high)};
    };
    const Bounded both = area({shared(0), shared(1)});
    if (both.is_zero()) return false;
    const Bounded share = math_.divide(both, math_.subtract(math_.add(area(a), area(b)), both));
    return settle(
        share.certainty != Certainty::specified || may_compare_otherwise(share, {most_overlap_}),
        kFloat32.round(share.value) > most_overlap_, 1);
  }

  Dims choose(std::span<const Bounded> scores, int64_t sample) {
    Dims order = counting(std::ssize(scores));
    std::erase_if(order, [&](int64_t i) {
      const double score = scores[i].value;
      return !settle(score == least_score_ || std::isnan(score), score > least_score_, 2) ||
             std::isnan(score);
    });
    const int64_t ties = reading_.after(4).pick({1, -1});
    std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(-scores[i].value, ties * i); });
    const std::span boxes = std::span(boxes_).subspan(sample * scores.size());
    Dims kept;
    for (size_t i = 0; i < order.size() && static_cast<double>(kept.size()) < most_boxes_; ++i) {
      if (i + 1 < order.size() && scores[order[i]].value == scores[order[i + 1]].value)
        had_a_close_call = true;
      if (std::ranges::none_of(kept,
                               [&](int64_t it) { return overlaps(boxes[it], boxes[order[i]]); }))
        kept.push_back(order[i]);
    }
    return kept;
  }

  RealMath math_;
  Reading reading_;
  double most_boxes_;
  double most_overlap_;
  double least_score_;
  std::vector<Box> boxes_;
};

void draw_suppression(Draw& draw) {
  Choices& choices = draw.choices();
  const Dims scores = draw.shape(3, 3);
  draw.flag("center_point_box", false);
  draw.spread(DType::float32, {scores[0], scores[2], 4}, 0.5, 8.5, 16);
  draw.spread(DType::float32, scores, 0, 1, choices.chance("tied scores", 15) ? 4 : 1 << 20);
  if (draw.gives("max_output_boxes_per_class given", 90))
    draw.list({choices.pick("most boxes", std::array{3, 1, 20, 0})});
  if (draw.gives("iou_threshold given", 85))
    draw.reals(DType::float32, {1}, {choices.pick("overlap", std::array{0.45, 0.25, 0.0, 1.0})});
  if (draw.gives("score_threshold given"))
    draw.reals(DType::float32, {1}, {choices.pick("score", std::array{0.3, 0.5, -1.0})});
}

std::vector<TensorType> infer_suppression(const Inference& in) {
  const Dims scores = in.extents(kScores, "scores", 3);
  require_shape("boxes", in[kBoxes].shape, Shape({scores[0], scores[2], 4}));
  std::vector<const ReferenceTensor*> inputs(in.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!in.has(i)) continue;
    if (i >= kMostBoxes && !in[i].shape.admits({}))
      require_shape(in.op->operands[i].name, in[i].shape, Shape({1}));
    inputs[i] = in[i].contents.get();
    if (inputs[i] == nullptr) return {{DType::int64, Shape({Shape::kUnknown, 3})}};
  }
  const Suppression result(inputs, in.attributes.flag("center_point_box"), {});
  return {{DType::int64, Shape({std::ssize(result.selected) / 3, 3})}};
}

void evaluate_suppression(const Evaluation& in) {
  Suppression result(in.inputs, in.attributes.flag("center_point_box"), in.reading());
  ReferenceTensor& y = in.output();
  y = {DType::int64, {std::ssize(result.selected) / 3, 3}, std::move(result.selected)};
  if (!result.had_a_close_call) return;
  // Each tie may go its own way, which no reading lists.
  y.shape_certainty = Certainty::conventional;
  y.loosen(Certainty::undetermined);
}

}  // namespace

Operator non_max_suppression() {
  return {.name = "NonMaxSuppression",
          .dtypes = {DType::float32},
          .operands = {{.name = "boxes", .is_measured = true},
                       {.name = "scores", .is_measured = true},
                       omissible(measured_operand("max_output_boxes_per_class", {DType::int64})),
                       omissible(measured_operand("iou_threshold", {DType::float32})),
                       omissible(measured_operand("score_threshold", {DType::float32}))},
          .attributes = {flag_spec("center_point_box", false)},
          .draw = draw_suppression,
          .infer = infer_suppression,
          .evaluate = evaluate_suppression,
          .breaches = {breach::longer(kBoxes, 2, "boxes must have shape"),
                       breach::rank(kScores, 2, "must have rank 3")},
          .selects_by_value = true,
          .cost_of_an_element = 10};
}

}  // namespace tensorvet::ops
