#include <algorithm>

#include "base/memory.hpp"
#include "bounds/product.hpp"
#include "ops/core/backward.hpp"
#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"
#include "ops/product/summed_product.hpp"
#include "tensor/strides.hpp"

namespace tensorvet::ops {
namespace {

// An operand as a stack of matrices. A vector is one row on the left, and one column on the right.
struct MatrixStack {
  Dims batch;
  int64_t rows;
  int64_t columns;
};

MatrixStack as_matrices(const Dims& dims, bool left) {
  if (dims.empty()) fail("an operand must have rank 1 or more, not shape []");
  if (dims.size() == 1) return {{}, left ? 1 : dims[0], left ? dims[0] : 1};
  return {Dims(dims.begin(), dims.end() - 2), dims[dims.size() - 2], dims.back()};
}

// Apart from the matrices' own extents, so that a shrinker can cut out a batch axis.
std::pair<Dims, Dims> draw_batches(Draw& draw) {
  const Choices::Scope scope(draw.choices(), 0);
  const Dims left =
      draw.choices().chance("batched", 40) ? draw.shape(1, kMaxDrawnRank - 2) : Dims{};
  Dims joint = left;
  return {left, draw.partner(joint, kMaxDrawnRank - 2)};
}

// The other operand is a matrix or a stack, on either side of the one that exists.
void draw_around(Draw& draw, const Dims& given) {
  const bool on_the_right = draw.choices().chance("given on the right", 35);
  const MatrixStack stack = as_matrices(given, !on_the_right);
  Dims joint = stack.batch;
  Dims other =
      draw.choices().chance("batched", 50) ? draw.partner(joint, kMaxDrawnRank - 2) : Dims{};
  const int64_t inner = on_the_right ? stack.rows : stack.columns;
  const int64_t outer = draw.extent();
  other.insert(other.end(), {on_the_right ? outer : inner, on_the_right ? inner : outer});
  draw.data(on_the_right ? other : given);
  draw.data(on_the_right ? given : other);
}

void draw_matmul(Draw& draw) {
  Choices& choices = draw.choices();
  if (const auto anchor = draw.take_anchor(1, kMaxDrawnRank)) {
    draw_around(draw, *anchor);
    return;
  }
  const int64_t inner = draw.extent();
  const bool left_is_vector = choices.chance("left is a vector", 18);
  const bool right_is_vector = choices.chance("right is a vector", 18);
  const int64_t rows = left_is_vector ? 1 : draw.extent();
  const int64_t columns = right_is_vector ? 1 : draw.extent();
  auto [a, b] = draw_batches(draw);
  a.insert(a.end(), {rows, inner});
  b.insert(b.end(), {inner, columns});
  draw.data(left_is_vector ? Dims{inner} : a);
  draw.data(right_is_vector ? Dims{inner} : b);
}

std::vector<TensorType> infer_matmul(const Inference& in) {
  const Shape& left = in[0].shape;
  const Shape& right = in[1].shape;
  if (!left.has_rank() || !right.has_rank()) return {{in[0].dtype, Shape::unknown_rank()}};
  const MatrixStack a = as_matrices(left.extents(), true);
  const MatrixStack b = as_matrices(right.extents(), false);
  if (!merge_extents(a.columns, b.rows)) {
    fail("the inner extents of {} and {} must match", to_string(left), to_string(right));
  }
  Dims extents = broadcast(Shape(a.batch), Shape(b.batch)).extents();
  if (left.rank() > 1) extents.push_back(a.rows);
  if (right.rank() > 1) extents.push_back(b.columns);
  return {{in[0].dtype, Shape(extents)}};
}

void evaluate_matmul(const Evaluation& in) {
  const MatrixStack a = as_matrices(in[0].dims, true);
  const MatrixStack b = as_matrices(in[1].dims, false);
  const int64_t results = element_count(in.output().dims);
  require_affordable(results, a.columns);
  const Dims batch = broadcast(Shape(a.batch), Shape(b.batch)).extents();
  const auto a_matrices = results == 0 ? Dims{} : broadcast_offsets(a.batch, batch);
  const auto b_matrices = results == 0 ? Dims{} : broadcast_offsets(b.batch, batch);

  in.output().elements = with_math(in[0].dtype, in.arithmetic, [&]<class Math>(const Math& math) {
    using Number = typename Math::Number;
    const Loaded lefts(math, in[0].as<Number>());
    const Loaded rights(math, in[1].as<Number>());
    std::vector<Number> products;
    make_room(products, results);
    for (int64_t matrix = 0; matrix < std::ssize(a_matrices); ++matrix) {
      const Number* left = lefts.data() + a_matrices[matrix] * a.rows * a.columns;
      const Number* right = rights.data() + b_matrices[matrix] * b.rows * b.columns;
      matrix_product(math, Vectors<Number>::rows(left, a.rows, a.columns),
                     Vectors<Number>::columns(right, b.rows, b.columns),
                     [&](int64_t i, int64_t j, const auto& sum) {
                       products[(matrix * a.rows + i) * b.columns + j] = math.store(sum.total());
                     });
    }
    return products;
  });
}

Strings matmul_paths(const Inference& in) {
  const auto [lower, higher] = std::minmax({in[0].shape.rank(), in[1].shape.rank()});
  Strings paths;
  if (lower == 1) paths.emplace_back("a vector operand");
  if (higher > 2) paths.emplace_back("a batch");
  return paths;
}

std::optional<InputAxes> axis_of_matmul(const Inference& in, const Dims& result, int64_t axis) {
  const Dims& a = in[0].shape.extents();
  const Dims& b = in[1].shape.extents();
  const int64_t batched = std::ssize(result) - (a.size() > 1 ? 1 : 0) - (b.size() > 1 ? 1 : 0);
  if (axis == batched && a.size() > 1) return InputAxes{{0, std::ssize(a) - 2}};
  if (axis >= batched) return InputAxes{{1, std::ssize(b) - 1}};
  InputAxes axes;
  const Dims batch(result.begin(), result.begin() + batched);
  add_if_it_spans(axes, 0, as_matrices(a, true).batch, batch, axis);
  add_if_it_spans(axes, 1, as_matrices(b, false).batch, batch, axis);
  return axes;
}

void gradient_of_matmul(Backward& g) {
  const auto stacked = [&](size_t input) {
    MatrixStack stack = as_matrices(g[input].dims(), input == 0);
    stack.batch.insert(stack.batch.end(), {stack.rows, stack.columns});
    return g[input].reshaped(stack.batch);
  };
  const Term a = stacked(0);
  const Term b = stacked(1);
  const Term head = g.head().reshaped(a.then("MatMul", {b}).dims());
  g.give(0, product_summed_to(head, b.flipped(), a.dims()).reshaped(g[0].dims()));
  g.give(1, product_summed_to(a.flipped(), head, b.dims()).reshaped(g[1].dims()));
}

}  // namespace

Operator matmul() {
  return {
      .name = "MatMul",
      .dtypes = kFloats | kWideIntegers,
      .operands = {{"a"}, {"b"}},
      .draw = draw_matmul,
      .infer = infer_matmul,
      .evaluate = evaluate_matmul,
      .special_paths = matmul_paths,
      .gradient = gradient_of_matmul,
      .breaches = {breach::longer(0, -1, "inner extents"), breach::rank(1, 0, "rank 1 or more")},
      .cost = cost_of_a_product,
      .independence = axis_of_matmul};
}

}  // namespace tensorvet::ops
