// Prints the seconds that the reference takes for a float32 MatMul with its bounds: product M K N.

#include <cstdio>

#include "base/interrupt.hpp"
#include "base/memory.hpp"
#include "base/random.hpp"
#include "case/expect.hpp"

namespace tensorvet {
namespace {

constexpr int kTimedProducts = 7;

Tensor random_matrix(int64_t rows, int64_t columns) {
  Random random(rows);
  Reals values(rows * columns);
  for (double& x : values) x = static_cast<double>(random.next()) * 0x1p-63 - 1;
  return Tensor::from_reals(DType::float32, {rows, columns}, values);
}

double median_seconds(int64_t m, int64_t k, int64_t n) {
  const Case product{.inputs = {{"a", random_matrix(m, k)}, {"b", random_matrix(k, n)}},
                     .steps = {{.op = "MatMul", .inputs = {"a", "b"}, .outputs = {"c"}}},
                     .observe = {"c"}};
  std::array<double, kTimedProducts> seconds{};
  for (double& each : seconds) {
    const Clock::time_point start = Clock::now();
    expect(product);
    each = seconds_since(start);
  }
  std::ranges::sort(seconds);
  return seconds[kTimedProducts / 2];
}

}  // namespace
}  // namespace tensorvet

int main(int count, char** arguments) {
  if (count != 4) return 2;
  tensorvet::keep_freed_memory();  // As the command does.
  const auto extent = [&](int i) { return std::stoll(arguments[i]); };
  std::printf("%f\n", tensorvet::median_seconds(extent(1), extent(2), extent(3)));
}
