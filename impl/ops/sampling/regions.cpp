#include <algorithm>
#include <cmath>

#include "ops/core/body.hpp"
#include "ops/draw/draw.hpp"

// Pooling over regions of interest. The regions are measured, so they have no gradient.

namespace tensorvet::ops {
namespace {

// Adds x, and gives the corners of some regions: left, top, right and bottom.
Reals draw_image_and_regions(Draw& draw, int64_t regions) {
  Choices& choices = draw.choices();
  draw.few("room for samples", 8);
  Dims x = draw.shape(4, 4);
  for (int64_t& extent : x) extent = std::max<int64_t>(extent, 1);
  draw.data(x);
  draw.real("spatial_scale", {0.5, 0.0625, 2});
  const double scale = draw.attributes.over({{"spatial_scale", 1.0}}).real("spatial_scale");
  Reals corners;
  for (int64_t region = 0; region < regions; ++region) {
    Reals own(4);
    for (const int axis : {0, 1}) {
      const int64_t quarters = 4 * std::min<int64_t>(x[3 - axis], 30);
      const int64_t start = choices.between("start", 0, quarters - 1);
      own[axis] = static_cast<double>(start) / 4 / scale;
      own[2 + axis] =
          static_cast<double>(start + choices.between("length", 1, quarters - start + 6)) / 4 /
          scale;
    }
    corners.insert(corners.end(), own.begin(), own.end());
  }
  return corners;
}

Term image_of(const Call& in, double sample) {
  const int64_t batch = in.extents(0, 4)[0];
  if (const bool is_valid = sample >= 0 && sample < static_cast<double>(batch); !is_valid)
    fail("sample {} is out of range for a batch of {}", sample, batch);
  return in[0].at(0, static_cast<int64_t>(sample));
}

Term regions_together(const Call& in, const std::vector<Term>& pooled, const Dims& bins) {
  return pooled.empty() ? in.g.filled({0, in.extents(0, 4)[1], bins[0], bins[1]}, 0, in[0].dtype())
                        : stacked(pooled, 0);
}

// The samples of one region along one axis. Each reads two elements, an even one and an odd one.
class RegionAxis {
 public:
  RegionAxis(const Call& in, double from, double to, int64_t bins, int64_t extent) {
    const RealMath math(DType::float32, {});
    const Bounded scale{kFloat32.round(in.attributes.real("spatial_scale"))};
    const bool is_centred = in.word("coordinate_transformation_mode") == "half_pixel";
    const auto placed = [&](double x) {
      return math.subtract(math.multiply(rounded_in(kFloat32, {x}), scale), {is_centred ? 0.5 : 0});
    };
    const Bounded length = math.subtract(placed(to), placed(from));
    const Bounded bin =
        math.divide(is_centred ? length : math.maximum(length, {1}), {static_cast<double>(bins)});
    if (!(std::abs(bin.value) < 0x1p20)) fail("a region from {} to {} is too large", from, to);
    samples = in.attributes.integer("sampling_ratio");
    const bool is_open =
        samples <= 0 && std::ceil(bin.value - bin.radius) != std::ceil(bin.value + bin.radius);
    if (samples <= 0) samples = std::max<int64_t>(std::llround(std::ceil(bin.value)), 0);
    require_a_modest_table(bins, samples);
    const auto last = static_cast<double>(extent - 1);
    for (int64_t i = 0; i < bins * samples; ++i) {
      const Bounded share =
          math.divide({static_cast<double>(i) + 0.5}, {static_cast<double>(samples)});
      Bounded c = math.add(placed(from), math.multiply(share, bin));
      c.radius +=
          4 * kFloat32.unit_roundoff() * (std::abs(placed(from).value) + std::abs(c.value) + 1);
      const auto is_outside = [&](double v) { return v < -1 || v > last + 1; };
      if (is_open || is_outside(c.value - c.radius) != is_outside(c.value + c.radius))
        c.certainty = Certainty::undetermined;
      is_read_.push_back(!is_outside(c.value));
      c.value = std::clamp(c.value, 0.0, last);
      places_.push_back(c);
      begin = std::min(begin, std::max<int64_t>(std::llround(c.value) - 1, 0));
      end = std::max(end, std::min<int64_t>(std::llround(c.value) + 2, extent));
    }
  }

  // [samples, elements from `begin` to `end`], on the elements of one parity or on all.
  Term weights(const Call& in, std::optional<int> parity) const {
    require_a_modest_table(std::ssize(places_), end - begin);
    std::vector<Bounded> table;
    for (size_t i = 0; i < places_.size(); ++i) {
      const Bounded& c = places_[i];
      for (int64_t at = begin; at < end; ++at) {
        const double weight = 1 - std::abs(c.value - static_cast<double>(at));
        const bool is_used = is_read_[i] && weight > -c.radius && parity.value_or(at % 2) == at % 2;
        table.push_back({is_used ? std::max(weight, 0.0) : 0, is_used ? c.radius : 0, c.certainty});
      }
    }
    return in.g.reals({std::ssize(places_), end - begin}, table, in[0].dtype());
  }

  int64_t samples;  // In each bin.
  int64_t begin = INT64_MAX;
  int64_t end = 0;

 private:
  std::vector<Bounded> places_;
  std::vector<bool> is_read_;
};

Term aligned_region(Call& in, Term image, std::span<const double> corners, const Dims& bins) {
  const RegionAxis rows(in, corners[1], corners[3], bins[0], image.extent(1));
  const RegionAxis columns(in, corners[0], corners[2], bins[1], image.extent(2));
  const Dims pooled{image.extent(0), bins[0], bins[1]};
  if (rows.samples == 0 || columns.samples == 0) return in.g.filled(pooled, 0, image.dtype());
  const Term part = image.slice(1, rows.begin, rows.end).slice(2, columns.begin, columns.end);
  const auto sampled = [&](std::optional<int> row, std::optional<int> column) {
    return matrix_product(matrix_product(rows.weights(in, row), part),
                          columns.weights(in, column).flipped())
        .reshaped({pooled[0], bins[0], rows.samples, bins[1], columns.samples});
  };
  if (in.word("mode") == "avg") return sampled({}, {}).mean({2, 4}).reshaped(pooled);
  // ONNX's own test takes the largest of a sample's four terms. Others take the samples whole.
  in.certainty = Certainty::conventional;
  const Term candidates =
      in.reading.pick({true, false})
          ? sampled(0, 0).then("Max", {sampled(0, 1), sampled(1, 0), sampled(1, 1)})
          : sampled({}, {});
  return candidates.then("ReduceMax", {in.g.list({2, 4})}).reshaped(pooled);
}

void draw_roi_align(Draw& draw) {
  const int64_t regions = draw.few("regions", 3);
  draw.set("output_height", draw.choices().between("bins", 1, 4), 1);
  draw.set("output_width", draw.choices().between("bins", 1, 4), 1);
  draw.reals(draw.dtype(), {regions, 4}, draw_image_and_regions(draw, regions));
  draw.indices(DType::int64, {regions}, draw.input_at(0).tensor.dims()[0]);
  draw.set("sampling_ratio", draw.choices().between("sampling_ratio", 0, 3), 0);
  draw.word("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"});
  if (!draw.style().needs_gradient) draw.word("mode", {"avg", "max"});
}

std::vector<Term> aligned_regions(Call& in) {
  const int64_t regions = in.extents(2, 1)[0];
  in.shaped(1, {regions, 4});
  if (in.extents(0, 4)[2] == 0 || in[0].extent(3) == 0)
    fail("x must have an element on each spatial axis, not shape {}", bracketed(in[0].dims()));
  const Dims bins{integer_at_least(in.attributes, "output_height", 1),
                  integer_at_least(in.attributes, "output_width", 1)};
  const Reals corners = in.reals(1);
  std::vector<Term> pooled;
  for (const double sample : in.reals(2))
    pooled.push_back(aligned_region(in, image_of(in, sample),
                                    std::span(corners).subspan(4 * pooled.size(), 4), bins));
  return {regions_together(in, pooled, bins)};
}

void draw_max_roi_pool(Draw& draw) {
  const int64_t regions = draw.few("regions", 3);
  draw.attributes.set("pooled_shape", Dims{draw.choices().between("bins", 1, 4),
                                           draw.choices().between("bins", 1, 4)});
  Reals rows = draw_image_and_regions(draw, regions);
  const int64_t batch = std::min<int64_t>(draw.input_at(0).tensor.dims()[0], 100);
  for (int64_t region = 0; region < regions; ++region)
    rows.insert(rows.begin() + 5 * region,
                static_cast<double>(draw.choices().between("sample", 0, batch - 1)));
  draw.reals(draw.dtype(), {regions, 5}, rows);
}

// Caffe's bins, along axis 1. Their borders come from a quotient in float32, which can round past a
// whole number.
Term maxima_of_bins(Call& in, Term x, double from, double to, int64_t bins) {
  const auto placed = [&](double v) {
    return std::round(kFloat32.round(v * kFloat32.round(in.attributes.real("spatial_scale"))));
  };
  const double length = std::max(placed(to) - placed(from) + 1, 1.0);
  if (!std::isfinite(placed(from) + length)) fail("a region from {} to {} is too large", from, to);
  const auto border = [&](int64_t bin, double (*rule)(double)) {
    const auto count = static_cast<double>(bins);
    const double exact = rule(static_cast<double>(bin) * length / count);
    const double usual =
        rule(kFloat32.round(static_cast<double>(bin) * kFloat32.round(length / count)));
    if (usual != exact) in.certainty = Certainty::conventional;
    return std::llround(std::clamp(placed(from) + in.reading.pick({usual, exact}), 0.0,
                                   static_cast<double>(x.extent(1))));
  };
  std::vector<Term> maxima;
  for (int64_t bin = 0; bin < bins; ++bin) {
    const Term part = x.slice(1, border(bin, std::floor), border(bin + 1, std::ceil));
    maxima.push_back(part.extent(1) == 0 ? part.sum({1})
                                         : part.then("ReduceMax", {in.g.list({1})}));
  }
  return concatenated(maxima, 1);
}

std::vector<Term> pooled_regions(Call& in) {
  in.shaped(1, {in.extents(1, 2)[0], 5});
  const Dims& bins = in.attributes.get<Dims>("pooled_shape");
  if (bins.size() != 2 || std::ranges::min(bins) < 1 || std::ranges::max(bins) > 1024)
    fail("pooled_shape must be two extents from 1 to 1,024, not {}", bracketed(bins));
  const Reals rows = in.reals(1);
  std::vector<Term> pooled;
  for (size_t i = 0; i < rows.size(); i += 5) {
    const Term strips =
        maxima_of_bins(in, image_of(in, rows[i]), rows[i + 2], rows[i + 4], bins[0]);
    pooled.push_back(
        maxima_of_bins(in, strips.flipped(), rows[i + 1], rows[i + 3], bins[1]).flipped());
  }
  return {regions_together(in, pooled, bins)};
}

}  // namespace

Operator roi_align() {
  return differentiable(
      {.name = "RoiAlign",
       .dtypes = kFloats,
       .operands = {{"x"},
                    {.name = "rois", .is_measured = true},
                    measured_operand("batch_indices", {DType::int64})},
       .attributes = {word_spec("coordinate_transformation_mode",
                                {"half_pixel", "output_half_pixel"}),
                      word_spec("mode", {"avg", "max"}), integer_spec("output_height", 1),
                      integer_spec("output_width", 1), integer_spec("sampling_ratio", 0),
                      real_spec("spatial_scale", 1)},
       .draw = draw_roi_align,
       .breaches = {breach::first_element(2, -3, "out of range"),
                    breach::longer(1, 1, "rois must have shape")}},
      aligned_regions);
}

Operator max_roi_pool() {
  return differentiable(
      {.name = "MaxRoiPool",
       .dtypes = kFloats,
       .operands = {{"x"}, {.name = "rois", .is_measured = true}},
       .attributes = {{"pooled_shape", AttributeType::integers}, real_spec("spatial_scale", 1)},
       .draw = draw_max_roi_pool,
       .breaches = {breach::first_entry("pooled_shape", -3, "must be two extents"),
                    breach::longer(1, 1, "rois must have shape")}},
      pooled_regions);
}

}  // namespace tensorvet::ops
