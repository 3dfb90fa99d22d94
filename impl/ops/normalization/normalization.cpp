#include "ops/normalization/normalization.hpp"

#include <algorithm>

#include "ops/core/axes.hpp"
#include "ops/elementwise/elementwise.hpp"
#include "ops/normalization/moments.hpp"

// The normalisations whose rows lie one after another: layer, RMS, group and instance.

namespace tensorvet {

NormalizedTerms through_normalization(Backward& g, Term x, Term head, const Dims& axes,
                                      bool centred) {
  if (g.attributes().has("stash_type")) {
    const FloatFormat stash = float_format(dtype_attribute(g.attributes(), "stash_type", kFloats));
    if (stash.precision < float_format(x.dtype()).precision)
      x = x * g.number(1, x.dtype(), 8 * stash.unit_roundoff());
  }
  const Term deviation = centred ? x - x.mean(axes) : x;
  const Term inverse =
      1 / ((deviation * deviation).mean(axes) + g.attribute("epsilon")).then("Sqrt");
  const Term normalized = deviation * inverse;
  const Term along = head - normalized * (head * normalized).mean(axes);
  return {normalized, inverse * (centred ? along - head.mean(axes) : along)};
}

namespace ops {
namespace {

// The statistics are computed in stash_type, or in the working format if that is narrower.
RealMath stage_one_math(const Evaluation& in) {
  const RealMath usual(in[0].dtype, in.arithmetic);
  if (!in.attributes.has("stash_type")) return usual;
  Arithmetic stashed = in.arithmetic;
  stashed.accumulate = dtype_attribute(in.attributes, "stash_type", kFloats);
  const RealMath narrow(stashed.accumulate, stashed);
  return narrow.working().precision < usual.working().precision ? narrow : usual;
}

// `scales` and `biases` have x's shape. Outputs after the first are the statistics of each row.
void normalize_rows(const Evaluation& in, int64_t rows, const std::vector<Bounded>& scales,
                    const std::vector<Bounded>& biases, bool centred) {
  const RealMath first = stage_one_math(in);
  const RealMath last(in.output().dtype, in.arithmetic);
  // With a stash_type, ONNX casts the normalised x back before it is scaled.
  FloatFormat between =
      in.attributes.has("stash_type") ? float_format(in[0].dtype) : first.working();
  if (last.working().precision < between.precision) between = last.working();
  std::vector<Bounded> x = in.loaded(0);
  for (Bounded& each : x) each = maybe_rounded(first.working(), each);
  const Bounded epsilon = in.real_attribute("epsilon");
  std::vector<Bounded> means;
  std::vector<Bounded> inverses;
  const size_t length = rows == 0 ? 0 : x.size() / rows;
  for (int64_t row = 0; row < rows && (length > 0 || in.outputs.size() > 1); ++row) {
    const Moments moments(first, std::span(x).subspan(row * length, length),
                          rounded_in(first.working(), epsilon), centred);
    for (size_t i = row * length; i < (row + 1) * length; ++i)
      x[i] = last.store(moments.normalized(x[i], scales[i], biases[i], between));
    means.push_back(moments.mean());
    inverses.push_back(moments.inverse_deviation());
  }
  in.output().elements = std::move(x);
  if (in.outputs.size() == 1) return;
  for (std::vector<Bounded>* statistics : {&means, &inverses}) {
    for (Bounded& each : *statistics) each = rounded_in(float_format(in.outputs[1].dtype), each);
  }
  in.outputs[1].elements = std::move(means);
  in.outputs[2].elements = std::move(inverses);
}

// An input, read as having `dims`, and broadcast to x. Zeros if it is omitted.
std::vector<Bounded> spread_over_x(const Evaluation& in, size_t input, const Dims& dims) {
  std::vector<Bounded> spread(element_count(in[0].dims));
  if (!in.has(input)) return spread;
  const std::vector<Bounded> given = in.loaded(input);
  std::ranges::transform(broadcast_offsets(dims, in[0].dims), spread.begin(),
                         [&](int64_t at) { return given[at]; });
  return spread;
}

void draw_stash_type(Draw& draw, std::initializer_list<DType> others) {
  const bool is_usual = !draw.choices().chance("another stash_type", 6);
  draw.set("stash_type",
           onnx_code(is_usual ? DType::float32 : draw.choices().pick("stash_type", others)), 1);
}

constexpr DTypeSet kLayerStashes{DType::float32, DType::bfloat16};

template <bool kCentred>
void draw_layer_norm(Draw& draw) {
  Choices& choices = draw.choices();
  const Dims dims = draw.shape(1);
  const int64_t rank = std::ssize(dims);
  const int64_t axis = rank - 1 - (choices.chance("several axes", 45) ? draw.axis(rank) : 0);
  draw.data(dims);
  draw.set("axis", choices.chance("axis from the front", 50) ? axis : axis - rank, -1);
  const Dims row(dims.begin() + axis, dims.end());
  const auto parameter_shape = [&] {
    return choices.chance("parameter broadcasts", 15) ? draw_narrower(draw, kCentred ? dims : row)
                                                      : row;
  };
  draw_parameter(draw,
                 kCentred ? draw.dtype() : draw.own_dtype("scale dtype", draw.dtype(), kFloats),
                 parameter_shape());
  draw_epsilon(draw);
  if (!kCentred) {
    draw_stash_type(draw, {DType::float64, DType::float16, DType::bfloat16});
    return;
  }
  if (choices.chance("bias given", 65)) draw_parameter(draw, draw.dtype(), parameter_shape());
  draw_stash_type(draw, {DType::bfloat16});
  const size_t statistics = choices.weighted("statistics", {12, 1, 4, 1});
  draw.outputs = std::min<size_t>(1 + statistics, 3);
  if (statistics == 3) draw.omitted_outputs = {1};
}

template <bool kCentred>
std::vector<TensorType> infer_layer_norm(const Inference& in) {
  Shape statistics = in[0].shape;
  if (statistics.has_rank()) {
    Dims extents = statistics.extents();
    std::fill(extents.begin() + normalize_axis(in.attributes.integer("axis"), statistics.rank()),
              extents.end(), 1);
    statistics = Shape(extents);
  }
  require_broadcast_to("scale", in[1].shape, in[0].shape);
  if (in.has(2)) require_broadcast_to("b", in[2].shape, in[0].shape);
  const DType stash =
      dtype_attribute(in.attributes, "stash_type", kCentred ? kLayerStashes : kFloats);
  if (!kCentred) return {{in[1].dtype, in[0].shape}};
  return {{in[0].dtype, in[0].shape}, {stash, statistics}, {stash, statistics}};
}

template <bool kCentred>
void evaluate_layer_norm(const Evaluation& in) {
  const int64_t axis = normalize_axis(in.attributes.integer("axis"), std::ssize(in[0].dims));
  normalize_rows(in, element_count(std::span(in[0].dims).first(axis)),
                 spread_over_x(in, 1, in[1].dims),
                 spread_over_x(in, 2, in.has(2) ? in[2].dims : Dims{}), kCentred);
}

template <bool kCentred>
void gradient_of_layer_norm(Backward& g) {
  Dims axes = counting(g[0].rank());
  axes.erase(axes.begin(),
             axes.begin() + normalize_axis(g.attributes().integer("axis"), g[0].rank()));
  const Term head = g.head().as(g[0].dtype());
  const auto [normalized, gradient] =
      through_normalization(g, g[0], head * g[1].as(g[0].dtype()), axes, kCentred);
  g.give(0, gradient);
  g.give(1, head * normalized);
  g.give(2, head);
}

template <bool kCentred>
Operator layer_norm(std::string_view name, const std::vector<Operand>& operands) {
  return {.name = name,
          .dtypes = kFloats,
          .operands = operands,
          .attributes = {integer_spec("axis", -1), epsilon_spec(), integer_spec("stash_type", 1)},
          .draw = draw_layer_norm<kCentred>,
          .infer = infer_layer_norm<kCentred>,
          .evaluate = evaluate_layer_norm<kCentred>,
          .has_optional_outputs = kCentred,
          .gradient = gradient_of_layer_norm<kCentred>,
          .breaches = {breach::axis(), breach::longer(1, -1, "must broadcast"),
                       breach::attribute("stash_type", 7, "ONNX number")},
          .independence = [](const Inference& in, const Dims& result,
                             int64_t axis) -> std::optional<InputAxes> {
            if (axis >= normalize_axis(in.attributes.integer("axis"), std::ssize(result)))
              return std::nullopt;
            return broadcast_axes(in, result, axis);
          }};
}

// GroupNormalization has a default for this attribute, and InstanceNormalization lacks it.
bool is_grouped(const Attributes& attributes) { return attributes.has("stash_type"); }

// InstanceNormalization has one group for each channel.
int64_t groups_of(const Attributes& attributes, int64_t channels) {
  return is_grouped(attributes) ? integer_at_least(attributes, "num_groups", 1) : channels;
}

void draw_per_channel(Draw& draw, const Dims& dims) {
  draw.data(dims);
  draw_parameter(draw, draw.dtype(), {dims[1]});
  draw_parameter(draw, draw.dtype(), {dims[1]});
  draw_epsilon(draw);
}

std::vector<TensorType> infer_group_norm(const Inference& in) {
  require_min_rank("x", in[0].shape, is_grouped(in.attributes) ? 2 : 3);
  const int64_t channels = in[0].shape.has_rank() ? in[0].shape[1] : Shape::kUnknown;
  require_shape("scale", in[1].shape, Shape({channels}));
  require_shape("bias", in[2].shape, Shape({channels}));
  const int64_t groups = groups_of(in.attributes, channels);
  if (channels > 0 && channels % groups != 0)
    fail("num_groups must divide the {} channels, not be {}", channels, groups);
  if (is_grouped(in.attributes)) dtype_attribute(in.attributes, "stash_type", kFloats);
  return {{in[0].dtype, in[0].shape}};
}

Dims on_the_channel_axis(const Dims& x) {
  Dims dims(x.size() - 1, 1);
  dims.front() = x[1];
  return dims;
}

void evaluate_group_norm(const Evaluation& in) {
  const Dims& x = in[0].dims;
  if (element_count(x) == 0) return;
  normalize_rows(in, x[0] * groups_of(in.attributes, x[1]),
                 spread_over_x(in, 1, on_the_channel_axis(x)),
                 spread_over_x(in, 2, on_the_channel_axis(x)), true);
}

void gradient_of_group_norm(Backward& g) {
  const Dims x = g[0].dims();
  if (g[0].size() == 0) return;
  const Dims channels = on_the_channel_axis(x);
  const Dims rows{x[0] * groups_of(g.attributes(), x[1]), -1};
  const auto [normalized, gradient] = through_normalization(
      g, g[0].reshaped(rows), (g.head() * g[1].reshaped(channels)).reshaped(rows), {1}, true);
  g.give(0, gradient.reshaped(x));
  g.give(1, (g.head() * normalized.reshaped(x)).summed_to(channels).reshaped({x[1]}));
  g.give(2, g.head().summed_to(channels).reshaped({x[1]}));
}

Operator group_norm(std::string_view name, std::vector<AttributeSpec> attributes,
                    void (*draw)(Draw&), std::vector<Breach> breaches) {
  breaches.insert(breaches.end(),
                  {breach::rank(0, 1, "or more"), breach::longer(1, 0, "scale must have shape"),
                   breach::longer(2, 0, "bias must have shape")});
  return {.name = name,
          .dtypes = kFloats,
          .operands = {{"x"}, {"scale"}, {"bias"}},
          .attributes = std::move(attributes),
          .draw = draw,
          .infer = infer_group_norm,
          .evaluate = evaluate_group_norm,
          .gradient = gradient_of_group_norm,
          .breaches = std::move(breaches),
          .independence = [](const Inference& in, const Dims&,
                             int64_t axis) -> std::optional<InputAxes> {
            if (axis == 0) return InputAxes{{0, 0}};
            if (axis > 1 || is_grouped(in.attributes)) return std::nullopt;
            return InputAxes{{0, 1}, {1, 0}, {2, 0}};
          }};
}

}  // namespace

Operator layer_normalization() {
  return layer_norm<true>("LayerNormalization", {{"x"}, {"scale"}, omissible({"b"})});
}

Operator rms_normalization() {
  return layer_norm<false>("RMSNormalization", {{"x"}, parameter_operand("scale", kFloats)});
}

Operator group_normalization() {
  const auto draw = [](Draw& call) {
    const Dims dims = call.shape(2);
    draw_per_channel(call, dims);
    call.set("num_groups", call.divisor("num_groups", dims[1]));
    draw_stash_type(call, {DType::float64, DType::float16, DType::bfloat16});
  };
  Operator op =
      group_norm("GroupNormalization",
                 {epsilon_spec(), integer_spec("num_groups"), integer_spec("stash_type", 1)}, draw,
                 {breach::missing_attribute("num_groups"),
                  breach::attribute("num_groups", 1000003, "must divide").when(has_results)});
  op.since = 21;  // Until then the scale was for each group.
  return op;
}

Operator instance_normalization() {
  return group_norm("InstanceNormalization", {epsilon_spec()},
                    [](Draw& draw) { draw_per_channel(draw, draw.shape(3)); }, {});
}

}  // namespace ops
}  // namespace tensorvet
