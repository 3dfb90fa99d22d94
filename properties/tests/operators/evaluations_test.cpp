#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "case/expect.hpp"
#include "judge/compare.hpp"
#include "ops/core/axes.hpp"
#include "ops/draw/draw.hpp"
#include "properties/tests/support.hpp"
#include "triage/explain.hpp"

// The operators' bounds against real evaluations: this machine's float32 arithmetic, and float16
// arithmetic as that rounded after every step, which is exact for these operations.

namespace tensorvet {
namespace {

struct Machine {
  DType dtype;
  Arithmetic declared;
  bool fuses;
  int order;  // 0 is one after another, 1 is in pairs, and any other is that many tasks.

  float round(double x) const {
    return static_cast<float>(
        (declared.accumulate == DType::float16 ? kFloat16 : kFloat32).round(x));
  }
  float add(float a, float b) const { return round(a + b); }
  float multiply(float a, float b) const { return round(a * b); }
  float divide(float a, float b) const { return round(a / b); }

  float multiply_add(float a, float b, float c) const {
    if (!fuses) return add(multiply(a, b), c);
    return declared.accumulate == DType::float16 ? round(std::fma(double{a}, double{b}, double{c}))
                                                 : std::fma(a, b, c);
  }

  float dot(std::span<const float> a, std::span<const float> b) const {
    if (order == 1 && a.size() > 1) {
      const size_t half = a.size() / 2;
      return add(dot(a.first(half), b.first(half)), dot(a.subspan(half), b.subspan(half)));
    }
    std::vector<float> tasks(std::max(order, 1));
    for (size_t i = 0; i < a.size(); ++i)
      tasks[i % tasks.size()] = multiply_add(a[i], b[i], tasks[i % tasks.size()]);
    float total = 0;
    for (const float task : tasks) total = add(total, task);
    return total;
  }

  float sum(std::span<const float> x) const { return dot(x, std::vector<float>(x.size(), 1)); }
};

struct Statistics {
  float mean = 0;
  float variance = 0;
};

Statistics in_two_passes(const Machine& machine, std::vector<float> x) {
  const auto n = static_cast<float>(x.size());
  const float mean = machine.divide(machine.sum(x), n);
  for (float& each : x) each = machine.add(each, -mean);
  return {mean, machine.divide(machine.dot(x, x), n)};
}

Statistics by_welford(const Machine& machine, const std::vector<float>& x) {
  float mean = 0;
  float squares = 0;
  float count = 0;
  for (const float each : x) {
    const float gap = machine.add(each, -mean);
    mean = machine.add(mean, machine.divide(gap, ++count));
    squares = machine.multiply_add(gap, machine.add(each, -mean), squares);
  }
  return {mean, machine.divide(squares, count)};
}

class RowTrial {
 public:
  explicit RowTrial(uint64_t seed)
      : choices_(seed),
        machine_{seed % 3 == 0 ? DType::float32 : DType::float16,
                 {seed % 3 == 2 ? DType::float16 : DType::float32},
                 choices_.chance("fused", 50),
                 choices_.pick("order", std::array{0, 1, 2, 4, 8, 32})} {
    Draw draw(choices_, machine_.dtype);
    const int64_t count = choices_.between("count", 1, choices_.chance("long", 5) ? 300 : 20);
    for (int i = 0; i < 3; ++i)
      tensors_.push_back(
          draw.tensor(machine_.dtype, {count},
                      i == 0 || choices_.chance("any", 40) ? Values::any : Values::moderate)
              .tensor);
    order_ = draw.shuffled(counting(count));
  }

  void check_sums_and_products() const {
    const std::vector<float> x = shuffled(0);
    holds("ReduceSum", 1, {machine_.sum(x)});
    holds("ReduceMean", 1, {machine_.divide(machine_.sum(x), static_cast<float>(x.size()))});
    holds("MatMul", 2, {machine_.dot(x, shuffled(1))});
    float product = 1;
    for (const float each : x) product = machine_.multiply(product, each);
    holds("ReduceProd", 1, {product});
  }

  void check_normalizations() const {
    const std::vector<float> row = shuffled(0);
    const auto inverse = [&](float variance) {
      return machine_.divide(
          1, machine_.round(std::sqrt(machine_.add(variance, machine_.round(1e-5F)))));
    };
    const auto each_element = [&](auto normalize) {
      std::vector<double> y = tensors_[0].reals();
      const std::vector<double> scales = tensors_[1].reals();
      const std::vector<double> biases = tensors_[2].reals();
      for (size_t i = 0; i < y.size(); ++i)
        y[i] = normalize(static_cast<float>(y[i]), static_cast<float>(scales[i]),
                         static_cast<float>(biases[i]));
      return y;
    };
    for (const auto& [mean, variance] : {in_two_passes(machine_, row), by_welford(machine_, row)}) {
      const float r = inverse(variance);
      holds("LayerNormalization", 3, each_element([&](float x, float scale, float bias) {
              return machine_.multiply_add(machine_.multiply(machine_.add(x, -mean), r), scale,
                                           bias);
            }));
      holds("LayerNormalization", 3, each_element([&](float x, float scale, float bias) {
              const float s = machine_.multiply(r, scale);
              return machine_.multiply_add(x, s, machine_.multiply_add(-mean, s, bias));
            }));
    }
    const float r =
        inverse(machine_.divide(machine_.dot(row, row), static_cast<float>(row.size())));
    holds("RMSNormalization", 2, each_element([&](float x, float scale, float /*bias*/) {
            return machine_.multiply(machine_.multiply(x, r), scale);
          }));
  }

 private:
  std::vector<float> shuffled(size_t input) const {
    const std::vector<double> values = tensors_[input].reals();
    std::vector<float> result(values.size());
    for (size_t i = 0; i < result.size(); ++i) result[i] = static_cast<float>(values[order_[i]]);
    return result;
  }

  void holds(const std::string& op, ptrdiff_t inputs, const std::vector<double>& results) const {
    const Case the_case = case_of(op, {tensors_.begin(), tensors_.begin() + inputs});
    const ReferenceTensor expected =
        expect(the_case, [&](const Step&, DType) { return machine_.declared; }).front();
    const Tensor actual = floats(expected.dims, results, machine_.dtype);
    const Comparison comparison = compare_elements(expected, actual);
    EXPECT_FALSE(comparison.is_wrong())
        << describe_difference("y", expected, actual, comparison) << "\n"
        << explain_case(the_case);
  }

  SeededChoices choices_;
  Machine machine_;
  std::vector<Tensor> tensors_;
  Dims order_;
};

// Each trial makes nine comparisons.
TEST(Evaluations, LieWithinTheBoundsInAnyOrderFusedOrNot) {
  const char* asked = std::getenv("TENSORVET_TRIALS");
  const uint64_t trials = parse_integer<uint64_t>(asked == nullptr ? "" : asked).value_or(1500);
  for (uint64_t seed = 0; seed < trials && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const RowTrial trial(seed);
    trial.check_sums_and_products();
    trial.check_normalizations();
  }
}

}  // namespace
}  // namespace tensorvet
