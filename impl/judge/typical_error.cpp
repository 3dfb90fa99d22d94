#include "judge/typical_error.hpp"

#include <algorithm>
#include <cmath>

#include "base/random.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kFewestOfADenseInput = 32;  // A smaller one is a parameter, and may be anything.
constexpr uint64_t kEvaluations = 7;

struct Standard {
  int64_t fewest_elements;  // Of a result.
  double allowed_ratio;
};

// For where many roundings count, and none much more than another.
constexpr Standard kOnDenseInputs{1024, 1.5};

// An estimated radius already rests on the evaluations, whatever the inputs.
constexpr Standard kWithEstimatedRadii{16, 3};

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

  int64_t count() const { return std::ssize(counted_); }

  template <class ErrorAt>
  double of(ErrorAt error_at) const {
    double squares = 0;
    for (const size_t i : counted_) {
      const double share = error_at(i, expected_[i].value) / expected_[i].radius;
      squares += share * share;
    }
    return counted_.empty() ? 0 : std::sqrt(squares / static_cast<double>(counted_.size()));
  }

 private:
  const std::vector<Bounded>& expected_;
  std::vector<size_t> counted_;
};

bool has_dense_inputs(const Case& the_case) {
  return std::ranges::any_of(the_case.inputs, is_data) &&
         std::ranges::all_of(the_case.inputs,
                             [](const Input& it) { return !is_data(it) || is_dense(it.tensor); });
}

// The typical errors of one output.
struct Errors {
  size_t output;
  double given;
  double if_too_large;  // By kTellingError.
  double rounding;      // Of rounding the result once.
  double admitted;      // The largest of the evaluations' so far.
  double allowed_ratio;

  double limit() const { return allowed_ratio * admitted + rounding; }
  bool is_excessive(double error) const { return error > limit(); }
  bool is_suspect() const { return is_excessive(given); }
};

std::optional<Errors> errors_of(size_t output, const Case& the_case,
                                const ReferenceTensor& expected, const Tensor& actual) {
  if (!kFloats.contains(actual.dtype()) || expected.lots ||
      (!expected.admitted_error && actual.size() < kOnDenseInputs.fewest_elements))
    return std::nullopt;
  const ErrorMeter meter(expected);
  const bool is_dense =
      meter.count() >= kOnDenseInputs.fewest_elements && has_dense_inputs(the_case);
  const Standard standard = is_dense ? kOnDenseInputs : kWithEstimatedRadii;
  if (!is_dense && (!expected.admitted_error || meter.count() < standard.fewest_elements))
    return std::nullopt;
  const Reals given = actual.reals();
  const auto scaled_by = [&](double factor) {
    return meter.of([&](size_t i, double x) { return factor * given[i] - x; });
  };
  const FloatFormat format = float_format(actual.dtype());
  const double rounding =
      meter.of([&](size_t, double x) { return format.ulp(x) / std::sqrt(12.0); });
  return Errors{output,
                scaled_by(1),
                scaled_by(1 + kTellingError),
                rounding,
                std::max(rounding, expected.admitted_error.value_or(0)),
                standard.allowed_ratio};
}

}  // namespace

double typical_error_of(const ReferenceTensor& evaluated, const ReferenceTensor& expected) {
  if (evaluated.dims != expected.dims) return HUGE_VAL;
  const std::vector<Bounded>& elements = evaluated.as<Bounded>();
  const double error = ErrorMeter(expected).of(
      [&](size_t i, double x) { return std::abs(elements[i].value - x) + elements[i].radius; });
  return std::isnan(error) ? HUGE_VAL : error;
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

void judge_typical_error(const Case& the_case, const Expected& expected,
                         const std::vector<Value>& values, const ExpectWith& expect_with,
                         Verdict& verdict) {
  std::vector<Errors> outputs;
  for (size_t i = 0; i < expected.size(); ++i) {
    const auto* actual = std::get_if<Tensor>(&values[i]);
    if (actual == nullptr) continue;
    if (auto errors = errors_of(i, the_case, expected[i], *actual)) outputs.push_back(*errors);
  }
  // What the test can tell is known only from an evaluation.
  const auto is_open = [&](const Errors& it) {
    return it.is_suspect() || (verdict.is_coarse(it.output) && it.admitted == it.rounding &&
                               it.is_excessive(it.if_too_large));
  };
  for (uint64_t seed = 1; seed <= kEvaluations && std::ranges::any_of(outputs, is_open); ++seed) {
    const Expected evaluation = expect_with([&](Arithmetic& it) { it.noise = seed; });
    for (Errors& it : outputs)
      it.admitted =
          std::max(it.admitted, typical_error_of(evaluation[it.output], expected[it.output]));
  }
  for (const Errors& it : outputs) {
    if (it.is_excessive(it.if_too_large)) verdict.count_as_sharp(it.output);
  }
  const auto worst = std::ranges::find_if(outputs, &Errors::is_suspect);
  if (worst == outputs.end()) return;
  verdict.excess =
      Failure{.kind = Kind::accuracy,
              .summary = formatted(
                  "each element of {} is within its bound, but their typical error is "
                  "{:.2g} times that of rounding every step, and fresh inputs show it too",
                  the_case.observe[worst->output], worst->given / worst->admitted),
              .typical_limit = worst->limit()}
          .about(the_case.observe[worst->output], expected[worst->output]);
}

}  // namespace tensorvet
