#include <algorithm>
#include <utility>

#include "base/checked.hpp"
#include "ops/core/axes.hpp"
#include "ops/core/backward.hpp"
#include "ops/core/operator.hpp"
#include "ops/core/remap.hpp"
#include "ops/draw/draw.hpp"
#include "ops/draw/values.hpp"

namespace tensorvet::ops {
namespace {

enum PadInput : uint8_t { kPadded, kPads, kPadValue, kPadAxes };

// A negative pad crops. What is left is then padded.
struct AxisPads {
  int64_t before = 0;
  int64_t after = 0;

  int64_t kept(int64_t extent) const {
    return checked_add(extent + std::min<int64_t>(before, 0), std::min<int64_t>(after, 0),
                       "an extent");
  }

  bool adds() const { return before > 0 || after > 0; }

  bool crops_and_adds() const { return adds() && (before < 0 || after < 0); }

  // Had it padded first, and cropped afterwards.
  int64_t late_source(int64_t i, int64_t extent, std::string_view mode) const {
    const AxisPads growth{std::max<int64_t>(before, 0), std::max<int64_t>(after, 0)};
    return growth.source(i - std::min<int64_t>(before, 0), extent, mode);
  }

  int64_t source(int64_t i, int64_t extent, std::string_view mode) const {
    const int64_t length = kept(extent);
    const auto wrapped = [](int64_t x, int64_t period) { return (x % period + period) % period; };
    i -= std::max<int64_t>(before, 0);
    if (i < 0 || i >= length) {
      if (mode == "constant") return kNoSource;
      if (mode == "edge" || length == 1) {
        i = std::clamp<int64_t>(i, 0, length - 1);
      } else {
        i = mode == "wrap" ? wrapped(i, length)
                           : length - 1 - std::abs(length - 1 - wrapped(i, 2 * length - 2));
      }
    }
    return i - std::min<int64_t>(before, 0);
  }
};

std::vector<AxisPads> pads_by_axis(int64_t rank, const Dims& pads,
                                   const std::optional<Dims>& given_axes) {
  Dims axes = counting(rank);
  if (given_axes) axes = normalize_axes(*given_axes, rank);
  if (pads.size() != 2 * axes.size())
    fail("pads must have {} entries, two for each axis, not {}", 2 * axes.size(), pads.size());
  std::vector<AxisPads> result(rank);
  for (size_t i = 0; i < axes.size(); ++i) result[axes[i]] = {pads[i], pads[axes.size() + i]};
  return result;
}

void draw_pad(Draw& draw) {
  Choices& choices = draw.choices();
  const Dims dims = draw.shape(1);
  const int64_t rank = std::ssize(dims);
  draw.data(dims);
  const std::string_view mode = draw.word("mode", {"constant", "edge", "reflect", "wrap"});
  const bool has_axes = choices.chance("axes given", 35);
  Dims axes = counting(rank);
  if (has_axes) axes = draw.some_axes(rank);

  constexpr std::array<int64_t, 7> kAmounts{0, 1, 2, 5, -1, -2, 33};
  Dims pads(2 * axes.size());
  Dims padded = dims;
  // Programs mostly pad the last axis or two, and by little.
  const auto untouched =
      std::ssize(axes) - std::array{2, 1, 6}[choices.weighted("padded axes", {3, 2, 5})];
  const bool is_even = !choices.chance("uneven", 80);
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto amount = [&](std::string_view side) {
      return kAmounts[choices.weighted(side, {12, 8, 4, 2, 2, 1, 1})];
    };
    AxisPads each{amount("before"), amount("after")};
    if (is_even) each = {1, 1};
    if (std::cmp_less(i, untouched)) each = {};
    const int64_t extent = dims[axes[i]];
    padded[axes[i]] = extent + each.before + each.after;
    // Only a constant can pad nothing.
    const bool is_valid = each.kept(extent) >= (each.adds() && mode != "constant" ? 1 : 0);
    if (!is_valid || element_count(padded) > 2 * element_count(dims) + 20'000) {
      each = {};
      padded[axes[i]] = extent;
    }
    pads[i] = each.before;
    pads[axes.size() + i] = each.after;
    if (has_axes) axes[i] = draw.spelled(axes[i], rank);
  }
  draw.list(pads);
  const bool has_value = choices.chance("value given", 50);
  if (has_value) draw.scalar();
  if (has_axes && !has_value) draw.omit();
  if (has_axes) draw.list(axes, draw_dtype(choices, "index dtype", kIndexDTypes));
}

std::vector<TensorType> infer_pad(const Inference& in) {
  const Shape& shape = in[kPadded].shape;
  const std::optional<Dims>& amounts = in[kPads].values;
  if (!shape.has_rank()) return {{in[kPadded].dtype, shape}};
  if (!amounts || (in.has(kPadAxes) && !in[kPadAxes].values))
    return {{in[kPadded].dtype, Shape::of_rank(shape.rank())}};
  const auto pads =
      pads_by_axis(shape.rank(), *amounts, in.has(kPadAxes) ? in[kPadAxes].values : std::nullopt);
  const auto& mode = in.attributes.get<std::string>("mode");
  Dims extents = shape.extents();
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] == Shape::kUnknown) continue;
    const AxisPads& each = pads[axis];
    const int64_t kept = each.kept(extents[axis]);
    const int64_t padded =
        checked_add(checked_add(extents[axis], each.before, "an extent"), each.after, "an extent");
    // A crop may go on into the constants that the other end adds.
    if ((mode == "constant" ? padded : kept) < 0)
      fail("pads {} and {} crop more than the extent {} of axis {}", each.before, each.after,
           extents[axis], axis);
    if (kept == 0 && each.adds() && mode != "constant")
      fail("mode {} needs an element on axis {}, which has 0", mode, axis);
    extents[axis] = padded;
  }
  return {{in[kPadded].dtype, Shape(extents)}};
}

void evaluate_pad(const Evaluation& in) {
  const Dims& dims = in[kPadded].dims;
  const auto pads =
      pads_by_axis(std::ssize(dims), in[kPads].integers(),
                   in.has(kPadAxes) ? std::optional(in[kPadAxes].integers()) : std::nullopt);
  const auto& mode = in.attributes.get<std::string>("mode");
  const Dims positions = remap_axes(dims, in.output().dims, [&](int64_t axis, int64_t i) {
    return in.reading().pick({false, true}) ? pads[axis].late_source(i, dims[axis], mode)
                                            : pads[axis].source(i, dims[axis], mode);
  });
  in.output().elements =
      take_or_fill(in[kPadded], positions, in.has(kPadValue) ? &in[kPadValue] : nullptr);
  // ONNX does not say whether what is cropped can still be reflected or wrapped.
  if ((mode == "reflect" || mode == "wrap") && std::ranges::any_of(pads, &AxisPads::crops_and_adds))
    in.output().loosen(Certainty::conventional);
}

Strings pad_paths(const Inference& in) {
  const Dims pads = in[kPads].values.value_or(Dims{});
  return std::ranges::any_of(pads, [](int64_t pad) { return pad < 0; }) ? Strings{"a negative pad"}
                                                                        : Strings{};
}

}  // namespace

Operator pad() {
  return {
      .name = "Pad",
      .dtypes = kCommonDTypes,
      .operands = {{"x"},
                   steering_operand("pads"),
                   {.name = "constant_value", .arity = Operand::Arity::optional, .is_scalar = true},
                   omissible(steering_operand("axes", kIndexDTypes))},
      .attributes = {word_spec("mode", {"constant", "edge", "reflect", "wrap"})},
      .draw = draw_pad,
      .infer = infer_pad,
      .evaluate = evaluate_pad,
      .special_paths = pad_paths,
      .gradient = gradient_of_copying,
      .breaches = {breach::longer(kPads, 0, "two for each axis"),
                   breach::first_element(kPads, -1000000, "crop more"),
                   breach::first_element(kPadAxes, -40, "out of range"),
                   breach::repeated_axis(kPadAxes)},
      .moves = Moves::copying,
      .call_since = [](const Inference& in) -> int64_t {
        return in.attributes.get<std::string>("mode") == "wrap" ? 19 : 0;
      }};
}

}  // namespace tensorvet::ops
