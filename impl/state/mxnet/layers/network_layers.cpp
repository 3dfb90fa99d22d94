#include <algorithm>

#include "base/checked.hpp"
#include "base/random.hpp"
#include "state/mxnet/layers/families.hpp"

// Layers with weights or state, other than those that slide a window.

namespace tensorvet {
namespace {

void infer_fully_connected(ShapeFacts& facts, int64_t units, bool flattens) {
  const Shape& x = facts.inputs[0];
  require_min_rank("data", x, 1);
  const int64_t features =
      flattens && x.has_rank() ? product_of(std::span(x.extents()).subspan(1)) : extent_of(x, -1);
  facts.learn_input(1, Shape({units, features}));
  if (facts.inputs.size() > 2) facts.learn_input(2, Shape({units}));
  if (flattens) {
    facts.learn_output(Shape({Shape::kUnknown, units}));
    share_extent(facts, 0);
  } else {
    facts.learn_output(with_extent(x, -1, units));
  }
  if (!flattens || (x.has_rank() && x.rank() == 2))
    facts.learn_input(0, with_extent(facts.outputs[0], -1, facts.inputs[1][1]));
}

Layer fully_connected_layer(Parameters& p) {
  const int64_t units = p.count("num_hidden");
  Layer layer{.inputs = {"data", "weight", "bias"},
              .shapes = [=, flattens = p.flag("flatten", true)](
                            ShapeFacts& facts) { infer_fully_connected(facts, units, flattens); },
              .forward =
                  [=](Lowering& node) {
                    const Dims rows{element_count(node.output_dims()) / units, node[1].dims()[1]};
                    node.set_output(
                        node[0].reshaped(rows).then("Gemm", node.inputs_from(1), {{"transB", 1}}));
                  }};
  if (p.flag("no_bias", false)) layer.inputs.pop_back();
  return layer;
}

struct BatchNormSettings {
  enum Input : uint8_t { kData, kGamma, kBeta, kMovingMean, kMovingVariance };

  int64_t axis;
  double epsilon;
  double momentum;
  bool fixes_gamma;
  bool uses_global_stats;

  void infer_shapes(ShapeFacts& facts) const {
    facts.keep();
    facts.learn_output(Shape({extent_of(facts.inputs[kData], axis)}), 1);
    for (size_t i = kGamma; i <= kMovingVariance; ++i) {
      facts.learn_input(i, facts.outputs[1]);
      facts.learn_output(facts.inputs[i], 1);
    }
    facts.learn_output(facts.outputs[1], 2);
    facts.learn_input(kData, with_extent(facts.inputs[kData], axis, facts.outputs[1][0]));
  }

  // 16-bit data has float32 statistics.
  static void infer_dtypes(DTypeFacts& facts) {
    if (std::ranges::count(facts.inputs, DType::float64) > 0)
      facts.learn_input(kData, DType::float64);
    facts.keep();
    const MaybeDType data = facts.inputs[kData];
    if (!data) return;
    const DType wide = size_of(*data) < 4 ? DType::float32 : *data;
    for (size_t i = kGamma; i <= kMovingVariance; ++i) facts.learn_input(i, wide);
    for (const size_t i : {1, 2}) facts.learn_output(wide, i);
  }

  void lower(Lowering& node) const {
    const Term x = node[kData].reshaped(around_axis(node[kData].dims(), axis));
    const auto all = [&](double value) {
      return node.terms.filled(node[kBeta].dims(), value, node[kBeta].dtype());
    };
    const bool measures = node.is_training && !uses_global_stats && x.size() > 0;
    Term mean = measures ? all(0) : node[kMovingMean];
    Term variance = measures ? mean : node[kMovingVariance];
    // With no momentum, the operator's running statistics are those of the batch.
    const std::vector<Term> results = node.terms.call(
        "BatchNormalization", {x, fixes_gamma ? all(1) : node[kGamma], node[kBeta], mean, variance},
        {{"epsilon", epsilon}, {"momentum", 0.0}, {"training_mode", measures ? 1 : 0}});
    if (measures) {
      mean = results[1];
      variance = results[2];
      node.inputs[kMovingMean].value = node[kMovingMean] * momentum + mean * (1 - momentum);
      node.inputs[kMovingVariance].value =
          node[kMovingVariance] * momentum + variance * (1 - momentum);
    }
    node.set_output(results[0]);
    node.set_output(mean, 1);
    node.set_output(1 / (variance + epsilon).then("Sqrt"), 2);  // Which MXNet calls var.
  }
};

Layer batch_norm_layer(Parameters& p) {
  p.ignore({"cudnn_off"});
  const BatchNormSettings settings{p.integer("axis", 1), p.real("eps", 1e-3),
                                   p.real("momentum", 0.9), p.flag("fix_gamma", true),
                                   p.flag("use_global_stats", false)};
  return {.inputs = {"data", "gamma", "beta", "moving_mean", "moving_var"},
          .outputs = {"output", "mean", "var"},
          .auxiliary = 2,
          .hidden = p.flag("output_mean_var", false) ? 0U : 2U,
          .shapes = [=](ShapeFacts& facts) { settings.infer_shapes(facts); },
          .dtypes = BatchNormSettings::infer_dtypes,
          .forward = [=](Lowering& node) { settings.lower(node); }};
}

void draw_dropout_mask(const HostCall& call, double rate) {
  const Tensor& mask = call.outputs.front();
  const uint64_t kept = float_format(mask.dtype()).encode(1 / (1 - rate));
  Random random(call.seed);
  std::vector<uint64_t> bits(mask.size());
  for (uint64_t& each : bits)
    each = static_cast<double>(random.next() >> 11) * 0x1p-53 < rate ? 0 : kept;
  mask.assign(bits);
}

// The mask is shared along `axes`.
Layer dropout_layer(Parameters& p) {
  p.ignore({"cudnn_off"});
  const double rate = p.real("p", 0.5);
  if (rate < 0 || rate > 1) fail("attribute p must lie between 0 and 1, not be {}", rate);
  const bool always = p.word_or_first("mode", {"training", "always"}) == "always";
  return {.outputs = {"output", "mask"},
          .hidden = 1,
          .shapes =
              [axes = p.tuple("axes")](ShapeFacts& facts) {
                facts.keep();
                Shape mask = facts.inputs[0];
                for (const int64_t axis : axes) mask = with_extent(mask, axis, 1);
                facts.learn_output(mask, 1);
              },
          .forward =
              [=](Lowering& node) {
                const Port& port = node.outputs[1];
                if (!is_float(port.dtype))
                  fail("data must be a float, not {}", name_of(port.dtype));
                const bool drops = (node.is_training || always) && rate > 0;
                const Term mask = drops ? node.on_host({}, {{port.dtype, Shape(port.dims)}},
                                                       [=](const HostCall& call) {
                                                         draw_dropout_mask(call, rate);
                                                       })[0]
                                        : node.terms.filled(port.dims, 1, port.dtype);
                node.set_output(drops ? node[0] * mask : node[0]);
                node.set_output(mask, 1);
              }};
}

// Indices have any dtype, and are clipped to the table.
Layer embedding_layer(Parameters& p) {
  const int64_t rows = p.count("input_dim");
  const int64_t width = p.count("output_dim");
  const MaybeDType dtype = p.has("dtype") ? MaybeDType(p.dtype("dtype")) : std::nullopt;
  Layer layer{.inputs = {"data", "weight"},
              .shapes =
                  [=](ShapeFacts& facts) {
                    facts.learn_input(1, Shape({rows, width}));
                    if (!facts.inputs[0].has_rank()) return;
                    Dims y = facts.inputs[0].extents();
                    y.push_back(width);
                    facts.learn_output(Shape(y));
                    y = facts.outputs[0].extents();
                    facts.learn_input(0, Shape(Dims(y.begin(), y.end() - 1)));
                  },
              .dtypes =
                  [=](DTypeFacts& facts) {
                    facts.learn_input(1, dtype);
                    facts.learn_output(facts.inputs[1]);
                    facts.learn_input(1, facts.outputs[0]);
                  },
              .forward =
                  [=](Lowering& node) {
                    const Term indices = node[0].as(DType::int64);
                    const Term last = node.terms.integers({}, {rows - 1});
                    node.set_output(
                        node[1].then("Gather", {indices.then("Clip", {like(indices, 0), last})}));
                  }};
  if (p.flag("sparse_grad", false)) {
    layer.gradient_storage = [](const StorageFacts& /*forward*/, StorageFacts& gradients) {
      gradients.inputs[1] = gradients.inputs[1].value_or(StorageType::row_sparse);
    };
  }
  return layer;
}

// It only infers, so that models with it load. The data is [steps, batch, features].
Layer rnn_layer(Parameters& p) {
  const std::string_view mode = p.word("mode", {"lstm", "gru", "rnn_relu", "rnn_tanh"});
  const int64_t gates = mode == "lstm" ? 4 : mode == "gru" ? 3 : 1;
  const int64_t units = p.count("state_size", {}, kMaxEvaluatedElements);
  const int64_t layers = p.count("num_layers", {}, kMaxLayerPorts);
  const int64_t directions = p.flag("bidirectional", false) ? 2 : 1;
  p.ignore({"p", "lstm_state_clip_min", "lstm_state_clip_max", "lstm_state_clip_nan"});
  if (p.has("projection_size") || p.flag("use_sequence_length", false))
    fail("projection_size and use_sequence_length are not supported");
  Layer layer{.inputs = {"data", "parameters", "state", "state_cell"},
              .outputs = {"output", "state", "state_cell"}};
  if (mode != "lstm") layer.inputs.pop_back();
  layer.outputs.resize(p.flag("state_outputs", false) ? layer.inputs.size() - 1 : 1);
  layer.shapes = [=](ShapeFacts& facts) {
    facts.learn_input(0, Shape::of_rank(3));
    const Dims x = facts.inputs[0].extents();
    const Shape state({layers * directions, x[1], units});
    for (size_t i = 2; i < facts.inputs.size(); ++i) facts.learn_input(i, state);
    for (size_t i = 1; i < facts.outputs.size(); ++i) facts.learn_output(state, i);
    facts.learn_output(Shape({x[0], x[1], directions * units}));
    if (x[2] == Shape::kUnknown) return;
    // A gate's unit has a weight for each input and each unit, and two biases.
    const int64_t weights =
        checked_add(x[2], (layers - 1) * directions * units + layers * (units + 2), "an extent");
    facts.learn_input(1, Shape({product_of(Dims{weights, gates * units * directions})}));
  };
  return layer;
}

// Likewise.
Layer box_nms_layer(Parameters& p) {
  p.ignore({"overlap_thresh", "valid_thresh", "topk", "coord_start", "score_index", "id_index",
            "background_id", "force_suppress", "in_format", "out_format"});
  return {.outputs = {"output", "record"}, .hidden = 1, .shapes = [](ShapeFacts& facts) {
            facts.keep();
            facts.learn_output(with_extent(facts.inputs[0], -1, 1), 1);
          }};
}

}  // namespace

std::vector<LayerKind> network_layers() {
  return {{"FullyConnected", fully_connected_layer},
          {"BatchNorm", batch_norm_layer},
          {"Dropout", dropout_layer},
          {"Embedding", embedding_layer},
          {"RNN", rnn_layer},
          {"_contrib_box_nms", box_nms_layer}};
}

}  // namespace tensorvet
