#include <algorithm>
#include <cmath>

#include "ops/core/backward.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

// By elimination with partial pivoting, in extended precision.
double determinant_of(std::span<const Bounded> matrix, int64_t n) {
  std::vector<long double> a(matrix.size());
  std::ranges::transform(matrix, a.begin(), &Bounded::value);
  long double product = 1;
  for (int64_t k = 0; k < n && product != 0; ++k) {
    int64_t pivot = k;
    for (int64_t row = k; row < n; ++row)
      pivot = std::abs(a[row * n + k]) > std::abs(a[pivot * n + k]) ? row : pivot;
    if (pivot != k) std::swap_ranges(&a[k * n], &a[k * n] + n, &a[pivot * n]);
    product *= pivot == k ? a[k * n + k] : -a[k * n + k];
    for (int64_t row = k + 1; row < n && product != 0; ++row) {
      const long double factor = a[row * n + k] / a[k * n + k];
      for (int64_t column = k; column < n; ++column)
        a[row * n + column] -= factor * a[k * n + column];
    }
  }
  return static_cast<double>(product);
}

// Elimination gives the determinant of a matrix whose columns are off by about n² roundoffs, or its
// rows, if it is transposed first. Hadamard's inequality bounds what that changes.
Bounded bounded_determinant(const RealMath& math, std::span<const Bounded> matrix, int64_t n) {
  Bounded result{determinant_of(matrix, n)};
  const double share = static_cast<double>(n * n) * math.working().unit_roundoff();
  for (const auto& [between, along] : {std::pair<int64_t, int64_t>(n, 1), {1, n}}) {
    std::vector<Bounded> norms(n);
    double logarithm = 0;
    for (int64_t line = 0; line < n; ++line) {
      Bounded& norm = norms[line];
      for (int64_t i = 0; i < n; ++i) {
        const Bounded& x = matrix[line * between + i * along];
        norm = {std::hypot(norm.value, std::abs(x.value) + x.radius),
                std::hypot(norm.radius, x.radius)};
        result.certainty = loosest(result.certainty,
                                   std::isfinite(x.value) ? x.certainty : Certainty::undetermined);
      }
      if (norm.value > 0)
        logarithm +=
            share + math.underflow() / norm.value + std::exchange(norm.radius, 0) / norm.value;
    }
    const Bounded most = math.product(norms);
    result.radius = std::max(result.radius, most.value * std::expm1(2 * logarithm) + most.radius);
    result.certainty = loosest(result.certainty, most.certainty);
  }
  return within_range(math.working(), result);
}

void draw_det(Draw& draw) {
  const int64_t n = draw.few("order", 6);
  draw.few("room for columns", 6);
  Dims dims = draw.choices().chance("batched", 50) ? draw.shape(1, 4) : Dims{};
  dims.insert(dims.end(), {n, n});
  draw.tensor(draw.dtype(), dims, draw.mostly(Values::moderate));
}

std::vector<TensorType> infer_det(const Inference& in) {
  require_min_rank("x", in[0].shape, 2);
  if (!in[0].shape.has_rank()) return {{in[0].dtype, in[0].shape}};
  const Dims& x = in[0].shape.extents();
  if (!merge_extents(x.back(), x[x.size() - 2]))
    fail("x must hold square matrices, not have shape {}", to_string(in[0].shape));
  return {{in[0].dtype, Shape(Dims(x.begin(), x.end() - 2))}};
}

void evaluate_det(const Evaluation& in) {
  const int64_t n = in[0].dims.back();
  require_affordable(element_count(in[0].dims), n);
  const RealMath math(in[0].dtype, in.arithmetic);
  const std::vector<Bounded> x = in.loaded(0);
  std::vector<Bounded> results(element_count(in.output().dims));
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = math.store(bounded_determinant(math, std::span(x).subspan(i * n * n, n * n), n));
  in.output().elements = std::move(results);
}

// The cofactors. A runtime that multiplies the inverse by the determinant has none at a singular
// matrix.
void gradient_of_det(Backward& g) {
  const int64_t n = g[0].extent(-1);
  if (g[0].size() == 0) return;
  Dims others;
  Dims signs;
  for (int64_t i = 0; i < n * n; ++i) {
    if (i / n != i % n) others.push_back(i % n);
    signs.push_back((i / n + i % n) % 2 == 0 ? 1 : -1);
  }
  const int64_t matrices = g[0].size() / n / n;
  const Term without = g.integers({n, n - 1}, others);
  const Term minors = g[0].reshaped({matrices, n, n})
                          .gathered(2, without)
                          .gathered(1, without)
                          .transposed({0, 1, 3, 2, 4});
  const Term determinant = g.output().reshaped({matrices, 1, 1});
  Term cofactors = minors.then("Det") * g.integers({n, n}, signs).as(g[0].dtype());
  if (n > 1) {
    // Through an inverse, each is off by a share of the largest that any could be.
    const Term rows = g[0].widened().reshaped({matrices, n, n}).then("ReduceL2", {g.list({2})});
    const Term longest = rows.then("ReduceMax", {g.list({1})});
    const double share =
        4 * static_cast<double>(n * n) * float_format(rows.dtype()).unit_roundoff();
    const Term largest = longest.then("Pow", {like(longest, static_cast<double>(n - 1))});
    cofactors = cofactors + anything_within(largest * share).as(g[0].dtype());
  }
  g.give(0, (g.head().reshaped({matrices, 1, 1}) * g.unless_overflow(cofactors, 1 / determinant))
                .reshaped(g[0].dims()));
}

}  // namespace

Operator det() {
  return {.name = "Det",
          .dtypes = kFloats,
          .operands = {{"x"}},
          .draw = draw_det,
          .infer = infer_det,
          .evaluate = evaluate_det,
          .gradient = gradient_of_det,
          .breaches = {breach::rank(0, 1, "rank 2 or more"), breach::longer(0, -1, "square")},
          .cost_of_an_element = 10};
}

}  // namespace tensorvet::ops
