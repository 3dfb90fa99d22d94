#include <algorithm>
#include <cmath>

#include "ops/core/axes.hpp"
#include "ops/core/body.hpp"
#include "ops/draw/draw.hpp"
#include "ops/sampling/taps.hpp"

// Runtimes work out coordinates in float32, whatever the dtype. So each coordinate has a bound, and
// each weight has what follows from that.

namespace tensorvet::ops {
namespace {

enum ResizeInput : uint8_t { kRoi = 1, kScales, kSizes };

constexpr std::string_view kTransformation = "coordinate_transformation_mode";
constexpr std::string_view kCropping = "tf_crop_and_resize";

struct ResizedAxis {
  int64_t axis;
  int64_t from;
  int64_t to = 0;
  Bounded scale;
  double start = 0;  // Of the region, as shares of the extent.
  double end = 1;
};

Bounded whole_number(int64_t n) { return {static_cast<double>(n)}; }

class Resizer {
 public:
  explicit Resizer(Call& in) : in_(in), math_(DType::float32, {}), reading_(in.reading) {}

  Term resized() {
    const DType dtype = in_[0].dtype();
    const bool interpolates = in_.word("mode") != "nearest";
    if (interpolates && dtype == DType::boolean) fail("bool takes only the mode nearest");
    Term x = interpolates && !is_float(dtype) ? in_[0].widened() : in_[0];
    const std::vector<ResizedAxis> axes = planned_axes();
    if (interpolates && is_float(dtype)) x = x + doubt_of_overflow(x, kMostOvershoot);
    // A kernel for images also blends along an axis that stays, with weights of 0 that keep a NaN.
    for (int64_t axis = std::max<int64_t>(x.rank() - 3, 0); axis < x.rank(); ++axis) {
      const bool stays = std::ranges::count(axes, axis, &ResizedAxis::axis) == 0;
      if (interpolates && is_float(dtype) && stays && x.extent(axis) > 1)
        x = x + doubt_along(x, axis);
    }
    for (const ResizedAxis& it : axes) x = interpolates ? interpolated(x, it) : nearest(x, it);
    for (const ResizedAxis& it : axes) x = extrapolated(x, it);
    if (x.dtype() == dtype) return x;
    // ONNX does not say how an integer result is rounded.
    return (x + in_.g.number(0, x.dtype(), 1))
        .then("Clip", {like(x, static_cast<double>(lowest_integer(dtype))),
                       like(x, static_cast<double>(highest_integer(dtype)))})
        .as(dtype);
  }

 private:
  // A whole number that rounding may have changed is a convention.
  template <class Rule>
  int64_t settled(const Bounded& x, double tie, Rule rule, Certainty& certainty) {
    const double low = rule(x.value - x.radius);
    const double high = rule(x.value + x.radius);
    if (!(std::abs(high) < 0x1p40)) fail("{} is no extent or coordinate", x.value);
    if (low == high) return static_cast<int64_t>(low);
    certainty = Certainty::conventional;
    const double usual = rule(tie);
    return static_cast<int64_t>(reading_.pick({usual, usual == low ? high : low}));
  }

  int64_t extent_from(const Bounded& x) {
    return settled(x, x.value, [](double v) { return std::floor(v); }, in_.shape_certainty);
  }

  std::vector<ResizedAxis> planned_axes() {
    const auto is_given = [&](size_t input) { return in_.has(input) && in_[input].size() > 0; };
    if (is_given(kScales) == is_given(kSizes)) fail("takes either scales or sizes");
    const int64_t rank = in_[0].rank();
    const Dims listed = in_.attributes.has("axes")
                            ? normalize_axes(in_.attributes.get<Dims>("axes"), rank)
                            : counting(rank);
    const int64_t count = std::ssize(listed);
    const size_t source = is_given(kSizes) ? kSizes : kScales;
    in_.shaped(source, {count});
    const Reals given = source == kScales ? in_.reals(kScales) : [&] {
      const Dims sizes = in_.integers(kSizes);
      return Reals(sizes.begin(), sizes.end());
    }();
    const bool crops = in_.word(kTransformation) == kCropping;
    if (crops && !in_.shaped(kRoi, {2 * count})) fail("{} needs roi", kCropping);

    std::vector<ResizedAxis> axes;
    for (int64_t i = 0; i < count; ++i) {
      ResizedAxis& it = axes.emplace_back(ResizedAxis{listed[i], in_[0].extent(listed[i])});
      if (const bool is_valid = given[i] > 0 || (source == kSizes && given[i] == 0); !is_valid)
        fail("{} must be positive, not {}", in_.op.operands[source].name, given[i]);
      it.scale = source == kScales ? Bounded{given[i]}
                 : it.from == 0    ? Bounded{1}
                                   : math_.divide({given[i]}, whole_number(it.from));
      it.to = extent_from(source == kSizes ? Bounded{given[i]}
                                           : math_.multiply(it.scale, whole_number(it.from)));
      if (crops)
        std::tie(it.start, it.end) = std::pair(in_.reals(kRoi)[i], in_.reals(kRoi)[count + i]);
    }
    if (source == kSizes) keep_aspect_ratio(axes);
    std::erase_if(axes, [](const ResizedAxis& it) {
      if (it.from == 0 && it.to > 0) fail("an empty axis cannot be resized to {}", it.to);
      require_a_modest_table(it.to, 1);
      return it.from == it.to && it.scale.value == 1 && it.start == 0 && it.end == 1;
    });
    return axes;
  }

  void keep_aspect_ratio(std::vector<ResizedAxis>& axes) {
    const std::string& policy = in_.word("keep_aspect_ratio_policy");
    if (policy == "stretch") return;
    const auto [least, most] =
        std::ranges::minmax(axes, {}, [](const ResizedAxis& it) { return it.scale.value; });
    for (ResizedAxis& it : axes) {
      it.scale = (policy == "not_larger" ? least : most).scale;
      it.to = extent_from(math_.add(math_.multiply(it.scale, whole_number(it.from)), {0.5}));
    }
  }

  Bounded coordinate(const ResizedAxis& it, int64_t position) const {
    const std::string& mode = in_.word(kTransformation);
    const Bounded i = whole_number(position);
    const Bounded span = whole_number(it.from - 1);
    if (mode == "asymmetric") return math_.divide(i, it.scale);
    if (mode == "align_corners" || mode == kCropping) {
      const Bounded start = rounded_in(kFloat32, {it.start});
      const Bounded length = math_.subtract(rounded_in(kFloat32, {it.end}), start);
      const Bounded within =
          it.to > 1 ? math_.divide(math_.multiply(math_.multiply(i, length), span),
                                   whole_number(it.to - 1))
                    : math_.multiply(math_.multiply(length, span), {mode == kCropping ? 0.5 : 0});
      return math_.add(math_.multiply(start, span), within);
    }
    if (mode == "pytorch_half_pixel" && it.to == 1) return {};
    const Bounded centre = math_.subtract(math_.divide(math_.add(i, {0.5}), it.scale), {0.5});
    if (mode != "half_pixel_symmetric") return centre;
    const Bounded kept =
        math_.divide(whole_number(it.to), math_.multiply(it.scale, whole_number(it.from)));
    return math_.add(centre,
                     math_.multiply({static_cast<double>(it.from) / 2}, math_.subtract({1}, kept)));
  }

  Term nearest(Term x, const ResizedAxis& it) {
    const std::string& mode = in_.word("nearest_mode");
    const auto rule = [&](double c) {
      const double chosen = mode == "floor"               ? std::floor(c)
                            : mode == "ceil"              ? std::ceil(c)
                            : mode == "round_prefer_ceil" ? std::floor(c + 0.5)
                                                          : std::ceil(c - 0.5);
      return std::clamp(chosen, 0.0, static_cast<double>(it.from - 1));
    };
    Dims sources(it.to);
    Certainty certainty = Certainty::specified;
    for (int64_t i = 0; i < it.to; ++i) {
      const Bounded c = coordinate(it, i);
      sources[i] = settled(c, std::round(2 * c.value) / 2, rule, certainty);
    }
    // Each axis with a tie is a question of its own.
    if (certainty != Certainty::specified) reading_ = reading_.after(2);
    in_.certainty = loosest(in_.certainty, certainty);
    return x.gathered(it.axis, in_.g.list(sources));
  }

  // Of the tap at this distance from the coordinate.
  Bounded weight(const Bounded& distance) const {
    const double d = std::abs(distance.value);
    const double u = kFloat32.unit_roundoff();
    if (in_.word("mode") == "linear")
      return d - distance.radius >= 1 ? Bounded{}
                                      : Bounded{std::max(1 - d, 0.0), distance.radius + 2 * u};
    const double a = kFloat32.round(in_.attributes.real("cubic_coeff_a"));
    if (d - distance.radius >= 2) return {};
    const double value = d <= 1  ? ((a + 2) * d - (a + 3)) * d * d + 1
                         : d < 2 ? a * (((d - 5) * d + 8) * d - 4)
                                 : 0;
    return {value, (2 + std::abs(a)) * (distance.radius + 16 * u)};
  }

  void normalize(std::span<Bounded> weights) const {
    RealMath::Sum sum(math_);
    for (const Bounded& each : weights) sum.add(each);
    for (Bounded& each : weights) each = math_.divide(each, sum.total());
  }

  Term interpolated(Term x, const ResizedAxis& it) const {
    const bool antialiases = in_.attributes.flag("antialias");
    const bool excludes = in_.attributes.flag("exclude_outside");
    const Bounded squeeze = antialiases && it.scale.value < 1 && it.to > 0 ? it.scale : Bounded{1};
    const double reach = std::ceil((in_.word("mode") == "linear" ? 1 : 2) / squeeze.value);
    const auto taps = 2 * static_cast<int64_t>(std::min(reach, 0x1p30)) + 1;
    require_a_modest_table(it.to, taps);
    Dims sources;
    std::vector<Bounded> weights;
    for (int64_t i = 0; i < it.to; ++i) {
      Bounded c = coordinate(it, i);
      // Another formula multiplies by the scale's reciprocal.
      c.radius += 4 * kFloat32.unit_roundoff() * (std::abs(c.value) + 1);
      const int64_t first = std::llround(std::clamp(c.value, -0x1p40, 0x1p40)) - taps / 2;
      for (int64_t tap = first; tap < first + taps; ++tap) {
        sources.push_back(std::clamp<int64_t>(tap, 0, it.from - 1));
        weights.push_back(
            excludes && sources.back() != tap
                ? Bounded{}
                : weight(math_.multiply(math_.subtract(whole_number(tap), c), squeeze)));
      }
      if (antialiases || excludes) normalize(std::span(weights).last(taps));
    }
    Dims table{it.to, taps};
    const Term gathered = x.gathered(it.axis, in_.g.integers(table, sources));
    table.resize(1 + x.rank() - it.axis, 1);
    Dims dims = x.dims();
    dims[it.axis] = it.to;
    return (gathered * in_.g.reals(table, weights, x.dtype())).sum({it.axis + 1}).reshaped(dims);
  }

  Term extrapolated(Term x, const ResizedAxis& it) const {
    if (in_.word(kTransformation) != kCropping) return x;
    std::vector<Unsigned> is_outside;
    for (int64_t i = 0; i < it.to; ++i) {
      const Bounded c = coordinate(it, i);
      const auto outside = [&](double v) { return v < 0 || v > static_cast<double>(it.from - 1); };
      const bool is_close = outside(c.value - c.radius) != outside(c.value + c.radius) ||
                            (it.from == 1 && c.radius > 0);
      is_outside.push_back({outside(c.value), is_close ? Certainty::undetermined : c.certainty});
    }
    Dims line{it.to};
    line.resize(x.rank() - it.axis, 1);
    return pick(in_.g.constant({DType::boolean, line, is_outside}),
                in_.real("extrapolation_value", x.dtype()), x);
  }

  Call& in_;
  RealMath math_;
  Reading reading_;
};

// Images are resized on their last two axes, and runtimes have the most code for that.
Dims draw_resized_axes(Draw& draw, const Dims& dims) {
  const int64_t rank = std::ssize(dims);
  Dims axes = counting(rank);
  if (draw.choices().chance("any axes", 25)) axes = draw.some_axes(rank);
  if (axes.size() > 2)
    axes.erase(axes.begin(), axes.end() - (draw.choices().chance("three axes", 15) ? 3 : 2));
  if (axes.empty()) axes = {rank - 1};
  return axes;
}

void draw_resize_modes(Draw& draw) {
  const std::string_view mode = draw.dtype() == DType::boolean
                                    ? "nearest"
                                    : draw.word("mode", {"nearest", "linear", "cubic"});
  if (mode == "nearest") {
    draw.word("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    return;
  }
  if (draw.choices().chance("filtered", 50)) draw.flag("antialias", false);
  if (draw.choices().chance("excluding", 50)) draw.flag("exclude_outside", false);
  if (mode == "cubic") draw.real("cubic_coeff_a", {-0.5});
}

void draw_resize(Draw& draw) {
  Choices& choices = draw.choices();
  draw.few("room to grow", 4);
  Dims dims = choices.chance("any rank", 40) ? draw.shape(1) : draw.shape(4, 4);
  const int64_t rank = std::ssize(dims);
  const Dims resized = draw_resized_axes(draw, dims);
  Dims listed = choices.chance("axes given", 30) ? resized : counting(rank);
  draw_resize_modes(draw);
  const bool crops =
      draw.word(kTransformation, {"half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel",
                                  "half_pixel_symmetric", kCropping}) == kCropping;
  Reals scales;
  Dims sizes;
  Reals region(2 * listed.size());
  for (const int64_t axis : listed) {
    const bool changes = std::ranges::count(resized, axis) > 0;
    if (changes) dims[axis] = std::max<int64_t>(dims[axis], 1);
    const double scale =
        changes ? choices.pick("scale", std::array{2.0, 0.5, 1.5, 3.0, 0.6, 1.0, 0.8}) : 1;
    const auto extent = static_cast<double>(dims[axis]);
    region[scales.size()] = changes ? choices.pick("start", std::array{0.0, 0.25, 0.4, -0.25}) : 0;
    region[scales.size() + listed.size()] =
        changes ? choices.pick("end", std::array{1.0, 0.75, 1.25}) : 1;
    scales.push_back(scale * extent < 1 ? 1 : scale);
    sizes.push_back(static_cast<int64_t>(std::ceil(scale * extent)));
  }
  draw.data(dims);
  crops ? draw.reals(DType::float32, {std::ssize(region)}, region) : draw.omit();
  if (crops) draw.real("extrapolation_value", {10, 1});
  if (crops || choices.chance("sizes given", 50)) {
    draw.omit();
    draw.list(sizes);
    if (listed == resized && choices.chance("a policy", 50))
      draw.word("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  } else {
    draw.reals(DType::float32, {std::ssize(scales)}, scales);
  }
  if (listed == counting(rank)) return;
  for (int64_t& axis : listed) axis = draw.spelled(axis, rank);
  draw.attributes.set("axes", listed);
}

}  // namespace

Operator resize() {
  return differentiable(
      {.name = "Resize",
       .dtypes = kCommonDTypes,
       .operands = {{"x"},
                    omissible(measured_operand("roi", kFloats)),
                    omissible(measured_operand("scales", {DType::float32})),
                    omissible(steering_operand("sizes"))},
       .attributes = {flag_spec("antialias", false),
                      {"axes", AttributeType::integers},
                      word_spec(kTransformation,
                                {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                 "align_corners", "asymmetric", kCropping}),
                      real_spec("cubic_coeff_a", -0.75),
                      flag_spec("exclude_outside", false),
                      real_spec("extrapolation_value", 0),
                      word_spec("keep_aspect_ratio_policy",
                                {"stretch", "not_larger", "not_smaller"}),
                      word_spec("mode", {"nearest", "linear", "cubic"}),
                      word_spec("nearest_mode",
                                {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})},
       .draw = draw_resize,
       .breaches = {breach::first_element(kSizes, -3, "must be positive"),
                    breach::longer(kScales, 0, "scales must have shape"),
                    breach::first_entry("axes", -40, "out of range")}},
      [](Call& in) -> std::vector<Term> { return {Resizer(in).resized()}; });
}

}  // namespace tensorvet::ops
