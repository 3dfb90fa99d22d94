#include "judge/typical_error.hpp"

#include <algorithm>
#include <cmath>
#include <list>

#include "base/random.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kFewestElements = 1024;     // Of a result.
constexpr int64_t kFewestOfADenseInput = 32;  // A smaller one is a parameter, and may be anything.

constexpr uint64_t kEvaluations = 7;
constexpr double kAllowedRatio = 1.5;

bool is_data(const Input& input) {
  return kFloats.contains(input.tensor.dtype()) && !input.constant &&
         input.tensor.size() >= kFewestOfADenseInput;
}

// No element stands out, the mean is not far above the spread, and most need the last bits of their
// format. The infinities of a mask are passed over.
bool is_dense(const Tensor& tensor) {
  const FloatFormat format = float_format(tensor.dtype());
  double count = 0;
  double sum = 0;
  double squares = 0;
  double largest = 0;
  double full = 0;
  for (const double x : tensor.reals()) {
    if (x == -HUGE_VAL) continue;
    if (!std::isfinite(x)) return false;
    ++count;
    sum += x;
    squares += x * x;
    largest = std::max(largest, std::abs(x));
    if (x != 0 && lowest_bit(x) <= 2 * format.ulp(x)) ++full;
  }
  const double typical = std::sqrt(squares / count);
  return full > count / 2 && largest <= 8 * typical && std::abs(sum) / count <= 0.9 * typical &&
         typical >= 0x1p-4 && typical <= 4;
}

// The root mean square of the elements' errors. Each counts as a share of its own bound, which
// makes large and small results weigh alike.
class ErrorMeter {
 public:
  explicit ErrorMeter(const ReferenceTensor& expected) : expected_(expected.as<Bounded>()) {
    for (size_t i = 0; i < expected_.size(); ++i) {
      if (expected_[i].certainty == Certainty::specified && expected_[i].radius > 0)
        counted_.push_back(i);
    }
  }

  bool has_enough() const { return std::ssize(counted_) >= kFewestElements; }

  template <class ErrorAt>
  double of(ErrorAt error_at) const {
    double squares = 0;
    for (const size_t i : counted_) {
      const double share = error_at(i, expected_[i].value) / expected_[i].radius;
      squares += share * share;
    }
    return std::sqrt(squares / static_cast<double>(counted_.size()));
  }

 private:
  const std::vector<Bounded>& expected_;
  std::vector<size_t> counted_;
};

// An output whose error is beyond that of each evaluation so far.
struct Suspect {
  size_t output;
  ErrorMeter meter;
  double error;
  double rounding;  // The error of rounding the result once.
  double admitted;  // The largest of the evaluations'.

  bool is_cleared() const { return !(error > kAllowedRatio * admitted + rounding); }
};

}  // namespace

bool has_enough_elements(const Expected& expected) {
  return std::ranges::any_of(expected, [](const ReferenceTensor& it) {
    return kFloats.contains(it.dtype) && element_count(it.dims) >= kFewestElements;
  });
}

bool has_dense_inputs(const Case& the_case) {
  return std::ranges::any_of(the_case.inputs, is_data) &&
         std::ranges::all_of(the_case.inputs,
                             [](const Input& it) { return !is_data(it) || is_dense(it.tensor); });
}

Case with_fresh_inputs(Case the_case, uint64_t seed) {
  Random random(seed);
  std::map<const Storage*, std::shared_ptr<Storage>> copies;
  for (Input& input : the_case.inputs) {
    if (!is_data(input)) continue;
    Reals values = input.tensor.reals();
    const double scale = 1 - static_cast<double>(random.upto(1000)) / 4000;
    for (size_t i = values.size(); i-- > 0;) {
      double& other = values[random.upto(i)];
      if (std::isfinite(values[i]) && std::isfinite(other)) std::swap(values[i], other);
      values[i] *= scale;
    }
    std::shared_ptr<Storage>& storage = copies[input.tensor.storage().get()];
    if (!storage) storage = input.tensor.whole_storage().copy().storage();
    input.tensor = input.tensor.over(storage);
    input.tensor.assign(Tensor::from_reals(input.tensor.dtype(), input.tensor.dims(), values));
  }
  return the_case;
}

std::optional<Failure> excess_of_typical_error(const Strings& names, const Expected& expected,
                                               const std::vector<Value>& values,
                                               const ExpectWith& expect_with) {
  std::list<Suspect> suspects;
  for (size_t output = 0; output < expected.size(); ++output) {
    const auto* actual = std::get_if<Tensor>(&values[output]);
    if (actual == nullptr || !kFloats.contains(actual->dtype())) continue;
    const ErrorMeter meter(expected[output]);
    if (!meter.has_enough()) continue;
    const Reals given = actual->reals();
    const FloatFormat format = float_format(actual->dtype());
    const double rounding =
        meter.of([&](size_t, double x) { return format.ulp(x) / std::sqrt(12.0); });
    suspects.push_back({output, meter, meter.of([&](size_t i, double x) { return given[i] - x; }),
                        rounding, rounding});
  }
  suspects.remove_if(std::mem_fn(&Suspect::is_cleared));
  for (uint64_t seed = 1; seed <= kEvaluations && !suspects.empty(); ++seed) {
    const Expected evaluation = expect_with([&](Arithmetic& it) { it.noise = seed; });
    for (Suspect& suspect : suspects) {
      const ReferenceTensor& result = evaluation[suspect.output];
      if (result.dims != expected[suspect.output].dims) return std::nullopt;
      const double error = suspect.meter.of([&](size_t i, double x) {
        return std::abs(result.as<Bounded>()[i].value - x) + result.as<Bounded>()[i].radius;
      });
      suspect.admitted = std::isnan(error) ? HUGE_VAL : std::max(suspect.admitted, error);
    }
    suspects.remove_if(std::mem_fn(&Suspect::is_cleared));
  }
  if (suspects.empty()) return std::nullopt;
  const Suspect& worst = suspects.front();
  return Failure{
      .kind = Kind::accuracy,
      .summary = formatted("each element of {} is within its bound, but their typical error is "
                           "{:.2g} times that of rounding every step, and fresh inputs show it too",
                           names[worst.output], worst.error / worst.admitted),
      .is_of_typical_error = true};
}

}  // namespace tensorvet
