#include <cmath>
#include <complex>
#include <numbers>

#include "ops/core/axes.hpp"
#include "ops/core/body.hpp"
#include "ops/draw/draw.hpp"

// The last axis holds a real number, or a real part and an imaginary one.

namespace tensorvet::ops {
namespace {

// The reference multiplies by a table that grows with the square of the length.
constexpr int64_t kLongestDrawn = 130;

struct Transform {
  int64_t length;
  bool is_inverse;
  bool is_one_sided;

  int64_t half() const { return length / 2 + 1; }
  bool gives_reals() const { return is_inverse && is_one_sided; }
  int64_t results() const { return is_one_sided && !is_inverse ? half() : length; }

  // [terms · parts, results · parts]. A fast transform rounds a factor in each of its stages, even
  // where their product is 0 or 1.
  Term table(Composer& g, int64_t terms, int64_t parts, DType dtype) const {
    const int64_t result_parts = gives_reals() ? 1 : 2;
    require_a_modest_table(terms * parts, results() * result_parts);
    const auto n = static_cast<double>(length);
    const double radius = 8 * (1 + std::log2(n)) * float_format(dtype).unit_roundoff();
    std::vector<std::complex<double>> turns(length);
    for (int64_t i = 0; i < length; ++i)
      turns[i] =
          std::polar(1.0, (is_inverse ? 2 : -2) * std::numbers::pi * static_cast<double>(i) / n);
    std::vector<Bounded> factors;
    for (int64_t row = 0; row < terms * parts; ++row) {
      const int64_t term = row / parts;
      const bool stands_for_two = gives_reals() && term > 0 && 2 * term != length;
      const double scale = (stands_for_two ? 2 : 1) / (is_inverse ? n : 1);
      for (int64_t k = 0; k < results(); ++k) {
        const auto factor = turns[term * k % length] *
                            (row % parts == 0 ? std::complex(scale) : std::complex(0.0, scale));
        factors.push_back({factor.real(), scale * radius});
        if (result_parts == 2) factors.push_back({factor.imag(), scale * radius});
      }
    }
    return g.reals({terms * parts, results() * result_parts}, std::move(factors), dtype);
  }

  // Along the axis before the last.
  Term of(Term signal) const {
    if (length < 1) fail("the length of a transform must be at least 1, not {}", length);
    require_a_modest_table(length, 1);
    Dims dims = signal.dims();
    const int64_t parts = dims.back();
    if (parts != 1 && parts != 2) fail("the last extent must be 1 or 2, not {}", parts);
    const int64_t terms = std::min(signal.extent(-2), gives_reals() ? half() : length);
    dims.resize(dims.size() - 2);
    const Term rows =
        signal.slice(-2, 0, terms).reshaped({element_count(dims), terms * parts}).widened();
    dims.insert(dims.end(), {results(), gives_reals() ? 1 : 2});
    // The convolutions inside a fast transform grow that much.
    const auto n = static_cast<double>(length);
    const Term doubt = doubt_of_overflow(rows.then("Abs").sum({1}), 16 * n * n);
    return (matrix_product(rows, table(signal.owner(), terms, parts, rows.dtype())) + doubt)
        .reshaped(dims)
        .as(signal.dtype());
  }
};

void draw_dft(Draw& draw) {
  Choices& choices = draw.choices();
  draw.few("room for parts", 4);
  Dims dims = draw.shape(1, 4);
  const int64_t rank = std::ssize(dims) + 1;
  const bool names_axis = choices.chance("axis given", 60);
  const int64_t axis = names_axis ? draw.axis(rank - 1) : rank - 2;
  const bool is_inverse = draw.flag("inverse", false);
  const bool is_one_sided = draw.flag("onesided", false);
  dims[axis] = std::clamp<int64_t>(dims[axis], is_inverse && is_one_sided ? 2 : 1, kLongestDrawn);
  dims.push_back((is_one_sided ? is_inverse : choices.chance("complex", 50)) ? 2 : 1);
  draw.data(dims);
  if (draw.gives("dft_length given", 40)) {
    const int64_t usual = is_inverse && is_one_sided ? 2 * dims[axis] - 2 : dims[axis];
    draw.integers(
        draw.any_dtype("index dtype", kIndexDTypes), {},
        {std::max<int64_t>(usual + choices.pick("longer by", std::array{0, 1, -1, 3, -2}), 1)});
  }
  if (names_axis) draw.integers(DType::int64, {}, {draw.spelled(axis, rank)});
}

std::vector<Term> transformed(Call& in) {
  const int64_t rank = in[0].rank();
  require_min_rank("x", Shape(in[0].dims()), 2);
  const int64_t axis = normalize_axis(in.has(2) ? in.integers(2).front() : -2, rank);
  if (axis == rank - 1) fail("axis {} holds the parts of a number", axis);
  Transform transform{in[0].extent(axis), in.attributes.flag("inverse"),
                      in.attributes.flag("onesided")};
  if (transform.gives_reals()) transform.length = 2 * transform.length - 2;
  if (in.has(1)) transform.length = in.integers(1).front();
  Dims perm = counting(rank);
  std::swap(perm[axis], perm[rank - 2]);
  return {transform.of(in[0].transposed(perm)).transposed(perm)};
}

void draw_stft(Draw& draw) {
  Choices& choices = draw.choices();
  const int64_t frame = draw.few("frame length", 17);
  const int64_t step = choices.between("frame_step", 1, frame + 1);
  const Dims dims = draw.shape(2, 2);
  const bool is_complex = !draw.flag("onesided", true) && choices.chance("complex", 50);
  draw.data({dims[0], frame + dims[1], is_complex ? 2 : 1});
  const DType whole = draw.any_dtype("index dtype", kIndexDTypes);
  draw.integers(whole, {}, {step});
  const bool has_window = draw.gives("window given", 60);
  if (has_window) draw.tensor(draw.dtype(), {frame}, Values::moderate);
  if (choices.chance("frame_length given", 50) || !has_window) draw.integers(whole, {}, {frame});
}

std::vector<Term> transformed_frames(Call& in) {
  const int64_t length = in.extents(0, 3)[1];
  const int64_t step = in.integers(1).front();
  const int64_t frame = in.has(3)   ? in.integers(3).front()
                        : in.has(2) ? in.extents(2, 1)[0]
                                    : length;
  if (step < 1) fail("frame_step must be at least 1, not {}", step);
  if (frame < 1 || frame > length)
    fail("a frame must have 1 to {} elements, not {}", length, frame);
  const Term starts = numbering(in.g, {1 + (length - frame) / step, 1}) *
                      static_cast<double>(std::min(step, length));
  Term frames = in[0].gathered(1, starts + numbering(in.g, {frame}));
  if (in.has(2)) frames = frames * in.shaped(2, {frame}).unsqueezed({1});
  return {Transform{frame, false, in.attributes.flag("onesided")}.of(frames)};
}

}  // namespace

Operator dft() {
  return differentiable({.name = "DFT",
                         .dtypes = kFloats,
                         .operands = {{"x"},
                                      omissible(scalar_operand("dft_length", kIndexDTypes)),
                                      omissible(scalar_operand("axis", {DType::int64}))},
                         .attributes = {flag_spec("inverse", false), flag_spec("onesided", false)},
                         .draw = draw_dft,
                         .breaches = {breach::longer(0, -1, "must be 1 or 2"),
                                      breach::first_element(1, -3, "must be at least 1"),
                                      breach::first_element(2, -40, "out of range")}},
                        transformed);
}

Operator stft() {
  return differentiable({.name = "STFT",
                         .dtypes = kFloats,
                         .operands = {{"signal"},
                                      scalar_operand("frame_step", kIndexDTypes),
                                      omissible({"window"}),
                                      omissible(scalar_operand("frame_length", kIndexDTypes))},
                         .attributes = {flag_spec("onesided", true)},
                         .draw = draw_stft,
                         .breaches = {breach::first_element(1, -3, "must be at least 1"),
                                      breach::first_element(3, -3, "a frame must have")}},
                        transformed_frames);
}

}  // namespace tensorvet::ops
