#include <cmath>

#include "state/mxnet/layers/families.hpp"

// A loss head outputs a prediction. Its gradient is that of a loss which is never computed.

namespace tensorvet {
namespace {

// How many are true, and at least 1. A 16-bit float could not count them.
Term count_at_least_one(Term mask) {
  const Term count = mask.as(DType::float64).reshaped({mask.size()}).sum({0}).reshaped({});
  return pick(count < 1, 1, count);
}

std::string_view normalization_of(Parameters& p) {
  return p.word_or_first("normalization", {"null", "batch", "valid"});
}

struct SoftmaxOutputSettings {
  double scale;
  int64_t ignored;
  double smoothing;
  std::string_view normalization;
  bool is_multi;
  bool preserves_shape;
  bool uses_ignore;
  bool uses_head;

  // A label is a class for each position, or has the data's shape and holds probabilities.
  void infer_shapes(ShapeFacts& facts) const {
    facts.keep();
    const Shape& x = facts.inputs[0];
    const Shape& label = facts.inputs[1];
    require_min_rank("data", x, 2);
    if (!x.has_rank()) return;
    const int64_t rank = label.has_rank() ? label.rank() : -1;
    Dims classes = x.extents();
    classes.erase(is_multi ? classes.begin() + 1 : classes.end() - 1);
    if (rank == x.rank()) {
      const bool may_be_classes = is_multi && merge_extents(label[1], 1);
      facts.learn_input(1, may_be_classes ? with_extent(x, 1, Shape::kUnknown) : x);
    } else if (is_multi && rank != x.rank() - 1) {
      facts.learn_input(1, Shape({x[0], product_of(std::span(classes).subspan(1))}));
    } else if (!is_multi && !preserves_shape && rank <= 1) {
      facts.learn_input(1, Shape({x[0]}));  // MXNet infers `classes`, which its gradient misreads.
    } else {
      facts.learn_input(1, Shape(classes));
    }
    facts.learn_input(0, with_extent(x, 0, label[0]));
  }

  // [rows, classes, positions]
  Dims arrangement(const Dims& x) const {
    if (is_multi || preserves_shape) return around_axis(x, is_multi ? 1 : -1);
    return {x[0], around_axis(x, 0)[2], 1};
  }

  Term from_classes(Term probabilities, Term given) const {
    const Dims dims = probabilities.dims();
    if (given.size() != dims[0] * dims[2])
      fail("label has shape {}, which needs multi_output or preserve_shape",
           bracketed(given.dims()));
    const Term label = given.as(DType::int64).reshaped({dims[0], 1, dims[2]});
    const double alpha = is_multi || dims[1] < 2 ? 0 : smoothing;
    const double spread = alpha == 0 ? 0 : alpha / static_cast<double>(dims[1] - 1);
    const Term is_true = is_equal(label, numbering(label.owner(), {dims[1], 1}));
    const Term counts = is_equal(label, static_cast<double>(ignored)).then("Not");
    Term gradient = probabilities - pick(is_true, like(probabilities, 1 - alpha), spread);
    if (uses_ignore) gradient = pick(counts, gradient, 0);
    if (normalization == "valid")
      return gradient * (scale / count_at_least_one(counts)).as(gradient.dtype());
    const int64_t divisor = dims[2] * (normalization == "batch" ? dims[0] : 1);
    return gradient * (scale / static_cast<double>(divisor));
  }

  void differentiate(Lowering& node) const {
    if (!node.inputs[0].wants_gradient) return;
    const Dims dims = node[0].dims();
    const Term gradient =
        node[1].dims() == dims
            ? (node.output() - node[1]) * scale
            : from_classes(node.output().reshaped(arrangement(dims)), node[1]).reshaped(dims);
    node.inputs[0].gradient = uses_head ? gradient * node.head() : gradient;
  }
};

Layer softmax_output_layer(Parameters& p) {
  const double ignored = p.real("ignore_label", -1);
  if (std::abs(ignored) > INT32_MAX)
    fail("attribute ignore_label is {}, which is no class", ignored);
  const SoftmaxOutputSettings settings{
      p.real("grad_scale", 1),     static_cast<int64_t>(ignored), p.real("smooth_alpha", 0),
      normalization_of(p),         p.flag("multi_output", false), p.flag("preserve_shape", false),
      p.flag("use_ignore", false), p.flag("out_grad", false)};
  return {.inputs = {"data", "label"},
          .shapes = [=](ShapeFacts& facts) { settings.infer_shapes(facts); },
          .forward =
              [=](Lowering& node) {
                const Term x = node[0].reshaped(settings.arrangement(node[0].dims()));
                node.set_output(x.then("Softmax", {}, {{"axis", 1}}));
              },
          .backward = [=](Lowering& node) { settings.differentiate(node); },
          .takes_head = settings.uses_head};
}

// A label has the data's elements in any shape. That of one column is a vector unless told.
void infer_regression(ShapeFacts& facts) {
  facts.keep();
  const Shape& x = facts.inputs[0];
  const Shape& label = facts.inputs[1];
  require_min_rank("data", x, 1);
  require_min_rank("label", label, 1);
  if (!x.has_rank()) return;
  if (x.is_known() && label.is_known() && x.element_count() == label.element_count()) return;
  const bool may_be_column = x.rank() == 2 && merge_extents(x[1], 1);
  if (!label.has_rank() && may_be_column && x[1] == Shape::kUnknown) return;
  if (may_be_column && (!label.has_rank() || label.rank() == 1)) {
    facts.learn_input(1, Shape({x[1] == 1 ? x[0] : Shape::kUnknown}));
  } else if (!label.is_known() || x.is_known()) {
    facts.learn_input(1, x);
  }
}

enum class Regression : uint8_t { linear, logistic, absolute };

template <Regression kKind>
Layer regression_layer(Parameters& p) {
  return {.inputs = {"data", "label"},
          .shapes = infer_regression,
          .forward =
              [](Lowering& node) {
                node.set_output(kKind == Regression::logistic ? node[0].then("Sigmoid") : node[0]);
              },
          .backward =
              [scale = p.real("grad_scale", 1)](Lowering& node) {
                const Term error = node.output() - node[1].reshaped(node.output_dims());
                const auto per_sample = static_cast<double>(around_axis(node[1].dims(), 0)[2]);
                node.inputs[0].gradient =
                    (kKind == Regression::absolute ? error.then("Sign") : error) *
                    (scale / per_sample);
              },
          .takes_head = false};
}

Layer make_loss_layer(Parameters& p) {
  return {.forward = lower_as_view,
          .backward =
              [scale = p.real("grad_scale", 1), threshold = p.real("valid_thresh", 0),
               normalization = normalization_of(p)](Lowering& node) {
                const Term x = node[0];
                Term each = node.terms.number(scale, DType::float64);
                if (normalization == "valid") each = each / count_at_least_one(x > threshold);
                if (normalization == "batch" && x.rank() > 0)
                  each = each / static_cast<double>(around_axis(x.dims(), -1)[0]);
                node.inputs[0].gradient = each.as(x.dtype()).expanded(x.dims());
              },
          .takes_head = false};
}

Layer block_gradient_layer(Parameters& /*p*/) {
  return {.forward = lower_as_view, .backward = give_no_gradient, .takes_head = false};
}

}  // namespace

std::vector<LayerKind> loss_layers() {
  return {{"SoftmaxOutput Softmax", softmax_output_layer},
          {"LinearRegressionOutput", regression_layer<Regression::linear>},
          {"LogisticRegressionOutput", regression_layer<Regression::logistic>},
          {"MAERegressionOutput", regression_layer<Regression::absolute>},
          {"MakeLoss", make_loss_layer},
          {"BlockGrad stop_gradient", block_gradient_layer}};
}

}  // namespace tensorvet
