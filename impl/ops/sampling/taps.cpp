#include "ops/sampling/taps.hpp"

#include <cmath>

namespace tensorvet {
namespace {

constexpr std::string_view kNearby = "tensorvet.Nearby";

// Nothing depends on which whole number is taken, so it is exact. It comes as a real and as an
// index.
void evaluate_nearby(const Evaluation& in) {
  std::vector<Bounded> reals;
  std::vector<Signed> indices;
  for (const Bounded& x : in[0].as<Bounded>()) {
    const bool is_near = x.radius < 0.4 && std::abs(x.value) < 0x1p23;
    reals.push_back(is_near ? Bounded{std::round(x.value)} : Bounded::undetermined(0));
    indices.push_back({static_cast<int64_t>(reals.back().value)});
  }
  in.outputs[0].elements = std::move(reals);
  in.outputs[1].elements = std::move(indices);
}

Term weight_of(Term coordinate, Term tap, Interpolation interpolation) {
  if (interpolation == Interpolation::nearest)
    return is_equal(coordinate.then("Round"), tap).as(tap.dtype());
  const Term distance = (coordinate - tap).then("Abs");
  if (interpolation == Interpolation::linear) return (1 - distance).then("Relu");
  // Keys's kernel with a = -0.75. Each piece is zero where the other begins.
  const Term inner = distance.then("Min", {like(distance, 1)});
  const Term outer = distance.then("Clip", {like(distance, 1), like(distance, 2)});
  return (1.25 * inner - 2.25) * inner * inner + 1 - 0.75 * (((outer - 5) * outer + 8) * outer - 4);
}

Term brought_inside(Term taps, int64_t extent, Outside outside) {
  const auto last = static_cast<double>(extent - 1);
  if (outside == Outside::zeros || outside == Outside::border || extent == 1)
    return taps.then("Clip", {like(taps, 0), like(taps, last)});
  const double turn = outside == Outside::mirror_at_edge ? 2 * last + 1 : 2 * last;
  const Term phase =
      taps.then("Mod", {like(taps, outside == Outside::mirror_at_edge ? turn + 1 : turn)});
  return phase.then("Min", {turn - phase});
}

}  // namespace

Term sampled_at(Term x, const std::vector<Term>& coordinates, Interpolation interpolation,
                Outside outside) {
  Composer& g = x.owner();
  const int64_t samples = x.extent(0);
  const int64_t channels = x.extent(1);
  const int64_t points = coordinates.front().extent(1);
  if (x.size() == 0) return g.filled({samples, channels, points}, 0, x.dtype());
  const int64_t reach = interpolation == Interpolation::cubic ? 2 : 1;
  const Term offsets = numbering(g, {2 * reach + 1}, -reach);
  Term positions = g.filled({samples, points, 1}, 0, DType::int64);
  Term weights = g.filled({samples, points, 1}, 1, coordinates.front().dtype());
  for (int64_t axis = 0; axis < std::ssize(coordinates); ++axis) {
    const int64_t extent = x.extent(2 + axis);
    const Term coordinate = coordinates[axis].unsqueezed({2, 3});
    const std::vector<Term> nearby = g.call(kNearby, {coordinate});
    const Term taps = nearby[1] + offsets;
    const Term inside = brought_inside(taps, extent, outside);
    Term own = weight_of(coordinate, nearby[0] + offsets.as(coordinate.dtype()), interpolation);
    if (outside == Outside::zeros) own = own * is_equal(taps, inside).as(own.dtype());
    const Dims joint{samples, points, positions.extent(2) * offsets.size()};
    positions = (positions.unsqueezed({3}) * static_cast<double>(extent) + inside).reshaped(joint);
    weights = (weights.unsqueezed({3}) * own).reshaped(joint);
  }
  const int64_t taps = positions.extent(2);
  const Term flat = x.reshaped({samples, channels, x.size() / samples / channels});
  const Term read = flat.then("GatherElements",
                              {positions.reshaped({samples, 1, points * taps})
                                   .expanded({samples, channels, points * taps})},
                              {{"axis", 2}});
  return (read.reshaped({samples, channels, points, taps}) * weights.as(x.dtype()).unsqueezed({1}))
      .sum({3})
      .reshaped({samples, channels, points});
}

Operator ops::nearby() {
  return {.name = kNearby,
          .dtypes = kFloats,
          .operands = {{"x"}},
          .infer = [](const Inference& in) -> std::vector<TensorType> {
            return {{in[0].dtype, in[0].shape}, {DType::int64, in[0].shape}};
          },
          .evaluate = evaluate_nearby};
}

}  // namespace tensorvet
