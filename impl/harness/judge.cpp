#include "harness/judge.hpp"

#include <algorithm>

#include "harness/compare.hpp"
#include "harness/expect.hpp"

namespace tensorvet {
namespace {

// Refusing an integer overflow, or the mean of nothing, is as good as the usual answer. Refusing a
// NaN is not: it is a valid input, whatever becomes of it.
bool may_be_refused(const Case& the_case, const ReferenceTensor& expected) {
  const auto is_empty = [](const Input& input) { return input.tensor.size() == 0; };
  if (is_float(expected.dtype) && (the_case.inputs.empty() || !is_empty(the_case.inputs.front())))
    return false;
  return std::visit(
      [](const auto& elements) {
        return std::ranges::any_of(
            elements, [](const auto& x) { return x.certainty == Certainty::conventional; });
      },
      expected.elements);
}

std::optional<Failure> compare_output_type(const Case& the_case, size_t output,
                                           const ReferenceTensor& expected, const Value& actual) {
  auto failure = compare_type(the_case.observe[output], expected.dtype, expected.dims, actual);
  if (!failure) return failure;
  if ((failure->kind == Kind::error && may_be_refused(the_case, expected)) ||
      (failure->kind == Kind::shape && expected.shape_certainty != Certainty::specified)) {
    failure->kind = Kind::convention;
  }
  return failure;
}

// The declaration under which this output would pass, if there is one.
std::optional<std::string> explaining_declaration(const ExpectWith& expect_with, size_t output,
                                                  const Tensor& actual) {
  const auto passes_with = [&](const Loosen& loosen) {
    return !compare_elements(expect_with(loosen)[output], actual).is_wrong();
  };
  const DType dtype = actual.dtype();
  // Past half of the bits, an allowance would hide more than it explains.
  const int most = 1 << std::min(float_format(dtype).precision / 2 - 1, 12);
  // Most wrong values are beyond all declarations together, which one evaluation shows.
  const Arithmetic loosest{dtype, static_cast<double>(most), true, true};
  if (!passes_with([&](Arithmetic& a) { a = loosest; })) return std::nullopt;

  if (passes_with([](Arithmetic& a) { a.flush_to_zero = true; })) return "flush_to_zero=True";
  if (dtype == DType::float32 && passes_with([](Arithmetic& a) { a.tf32 = true; })) {
    return "tf32=True";
  }
  if (size_of(dtype) == 2 && passes_with([&](Arithmetic& a) { a.accumulate = dtype; })) {
    return formatted("accumulate=\"{}\"", name_of(dtype));
  }

  if (!passes_with([&](Arithmetic& a) { a.ulps = most; })) return std::nullopt;
  int ulps = 1;
  while (ulps < most && !passes_with([&](Arithmetic& a) { a.ulps = ulps; })) ulps *= 2;
  return formatted("ulps={}", ulps);
}

Failure failure_of(const Case& the_case, const ExpectWith& expect_with, size_t output,
                   const ReferenceTensor& expected, const Tensor& actual,
                   const Comparison& comparison) {
  const std::string summary =
      describe_difference(the_case.observe[output], expected, actual, comparison);
  switch (comparison.worst) {
    case Difference::conventional_sign: return {Kind::convention, summary, "sign of zero"};
    case Difference::conventional: return {Kind::convention, summary};
    case Difference::sign_of_zero: return {Kind::value, summary, "sign of zero"};
    default: break;
  }
  if (!kFloats.contains(actual.dtype())) return {Kind::value, summary};
  if (const auto declaration = explaining_declaration(expect_with, output, actual)) {
    return {Kind::accuracy, formatted("{}; declaring {} would explain it", summary, *declaration)};
  }
  return {comparison.worst == Difference::slight ? Kind::accuracy : Kind::value, summary};
}

void keep_the_worse(Verdict& verdict, std::optional<Failure> failure) {
  if (failure && (!verdict.failure || verdict.failure->kind == Kind::convention))
    verdict.failure = std::move(failure);
}

// A backend need not give an operator's later outputs, or any one gradient.
bool is_excused(const Case& the_case, size_t output, const Value& value) {
  return std::holds_alternative<LeftOff>(value) &&
         ((output > 0 && !the_case.fused) || the_case.calls().back().runs_backward());
}

}  // namespace

ArithmeticOf declared_by(const Backend& backend, Loosen loosen) {
  return [&backend, loosen = std::move(loosen)](const Step& step, DType dtype) {
    const OperatorSupport* support = backend.capabilities().find(step, dtype);
    Arithmetic arithmetic = support == nullptr ? Arithmetic{} : support->arithmetic;
    if (loosen) loosen(arithmetic);
    return arithmetic;
  };
}

Verdict compare_outputs(const Case& the_case, const Expected& expected,
                        const std::vector<Value>& values, const ExpectWith& expect_with) {
  Verdict verdict;
  bool zeros_would_pass = true;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (is_excused(the_case, i, values[i])) continue;
    if (auto failure = compare_output_type(the_case, i, expected[i], values[i])) {
      keep_the_worse(verdict, std::move(failure));
      continue;
    }
    const auto& actual = std::get<Tensor>(values[i]);
    const Comparison comparison = compare_elements(expected[i], actual);
    verdict.undetermined_elements += comparison.undetermined;
    verdict.judged_elements += actual.size() - comparison.undetermined;
    zeros_would_pass = zeros_would_pass && comparison.zeros_would_pass;
    if (comparison.worst != Difference::none &&
        (!verdict.failure || verdict.failure->kind == Kind::convention)) {
      verdict.failure = failure_of(the_case, expect_with, i, expected[i], actual, comparison);
      verdict.failure->picture = picture_of(the_case.observe[i], expected[i], actual);
    }
  }
  verdict.vacuous = verdict.judged_elements > 0 && zeros_would_pass;
  return verdict;
}

std::optional<Failure> compare_type(const std::string& name, DType dtype, const Dims& dims,
                                    const Value& actual) {
  if (const auto* refusal = std::get_if<Refusal>(&actual)) {
    const std::string summary = formatted("refused, where {} should be {}{}: {}", name,
                                          name_of(dtype), bracketed(dims), refusal->message);
    return Failure{Kind::error, summary, signature_of(refusal->message)};
  }
  const auto* tensor = std::get_if<Tensor>(&actual);
  if (std::holds_alternative<Handle>(actual)) {
    return Failure{Kind::error,
                   formatted("an object came back for {}; several tensors are a tuple", name)};
  }
  if (tensor == nullptr) return Failure{Kind::error, formatted("no tensor came back for {}", name)};
  if (tensor->dims() != dims) {
    return Failure{
        Kind::shape,
        formatted("{} has shape {}, expected {}", name, bracketed(tensor->dims()), bracketed(dims)),
        "shape"};
  }
  if (tensor->dtype() != dtype) {
    return Failure{Kind::dtype, formatted("{} has dtype {}, expected {}", name,
                                          name_of(tensor->dtype()), name_of(dtype))};
  }
  return std::nullopt;
}

Verdict judge_values(const Case& the_case, Backend& backend) {
  const auto expect_with = [&](const Loosen& loosen) {
    return expect(the_case, declared_by(backend, loosen));
  };
  // First, so that a backend never sees a case that the reference refuses.
  const Expected expected = expect_with({});
  return run_and_judge(backend, the_case, [&](const std::vector<Value>& values) {
    return compare_outputs(the_case, expected, values, expect_with);
  });
}

}  // namespace tensorvet
