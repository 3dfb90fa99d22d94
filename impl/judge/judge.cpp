#include "judge/judge.hpp"

#include <algorithm>

#include "bounds/distribution.hpp"
#include "case/expect.hpp"
#include "judge/advice.hpp"
#include "judge/compare.hpp"
#include "judge/conventions.hpp"
#include "judge/picture.hpp"
#include "ops/core/registry.hpp"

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

// Only what ONNX marks optional.
bool may_be_left_off(const Case& the_case, const std::string& name) {
  return std::ranges::any_of(the_case.steps, [&](const Step& step) {
    const Operator* op = operator_of(step);
    return op != nullptr && op->has_optional_outputs && step.outputs.front() != name &&
           std::ranges::count(step.outputs, name) > 0;
  });
}

class OutputJudge {
 public:
  OutputJudge(const Case& the_case, const std::vector<Value>& values, const ExpectWith& expect_with,
              const Origins& origins)
      : case_(the_case),
        values_(values),
        expect_with_(expect_with),
        origins_(origins),
        readings_(the_case, values, expect_with) {}

  Verdict judge(const Expected& expected) && {
    const Step& call = case_.steps.back();
    const bool has_parts = call.runs_backward() || (call.body && expected.size() > 1);
    verdict_.vacuous = verdict_.is_all_coarse = true;
    for (size_t i = 0; i < expected.size(); ++i) {
      const std::string& name = case_.observe[i];
      const bool is_left_off = std::holds_alternative<LeftOff>(values_[i]);
      JudgedPart part{name};
      if (is_left_off && std::ranges::count(call.gradients, name) > 0) {
        // Autograd gives none where it would be zeros.
        part.is_left_off =
            !compare_elements(expected[i], Tensor(expected[i].dtype, expected[i].dims))
                 .zeros_would_pass;
      } else if (!is_left_off || !may_be_left_off(case_, name)) {
        const Comparison comparison = judge_output(i, expected[i]);
        part.is_telling = !comparison.zeros_would_pass;
        part.is_coarse = comparison.is_coarse;
      }
      if (has_parts) verdict_.parts.push_back(std::move(part));
    }
    verdict_.is_loose = verdict_.is_loose && verdict_.vacuous;
    const auto is_absent = [](const Value& value) {
      return std::holds_alternative<LeftOff>(value);
    };
    if (call.runs_backward() && std::ranges::all_of(values_, is_absent))
      verdict_.unsupported = "it gives none of the gradients that are wanted";
    return std::move(verdict_);
  }

 private:
  Dims origin_of(size_t output) const { return origins_.empty() ? Dims() : origins_[output]; }

  void report(Failure failure) {
    if (!verdict_.has_a_defect()) verdict_.failure = std::move(failure);
  }

  Comparison judge_output(size_t output, const ReferenceTensor& expected) {
    auto failure =
        compare_type(case_.observe[output], expected.dtype, expected.dims, values_[output]);
    if (!failure) return judge_elements(output, expected);
    const bool may_differ = failure->kind == Kind::shape &&
                            expected.shape_certainty != Certainty::specified &&
                            std::get<Tensor>(values_[output]).dtype() == expected.dtype;
    const ReferenceTensor* other =
        may_differ ? readings_.with_dims(output, std::get<Tensor>(values_[output]).dims())
                   : nullptr;
    if (other != nullptr || (failure->kind == Kind::error && may_be_refused(case_, expected) &&
                             std::holds_alternative<Refusal>(values_[output])))
      failure->kind = Kind::convention;
    // The shape is what is reported, unless the elements are wrong even by that reading.
    const Comparison comparison = other != nullptr ? judge_elements(output, *other) : Comparison();
    report(std::move(*failure));
    return comparison;
  }

  Comparison judge_elements(size_t output, const ReferenceTensor& expected) {
    const auto& actual = std::get<Tensor>(values_[output]);
    Comparison comparison = compare_elements(expected, actual);
    if (expected.lots && comparison.worst == Difference::none) {
      if (auto summary = describe_bias(case_.observe[output], expected, actual))
        report({Kind::value, std::move(*summary), "moments"});
      if (describe_bias("", expected, Tensor(expected.dtype, expected.dims)))
        comparison.zeros_would_pass = comparison.is_coarse = false;
    }
    verdict_.undetermined_elements += comparison.undetermined;
    verdict_.judged_elements += actual.size() - comparison.undetermined;
    verdict_.margin += comparison.margin;
    verdict_.vacuous = verdict_.vacuous && comparison.zeros_would_pass;
    verdict_.is_all_coarse = verdict_.is_all_coarse && comparison.is_coarse;
    verdict_.is_loose = verdict_.is_loose || !comparison.expects_zeros;
    if (comparison.worst != Difference::none && !verdict_.has_a_defect()) {
      Failure failure = failure_of(output, expected, actual, comparison);
      failure.picture = picture_of(case_.observe[output],
                                   failure.expected ? *failure.expected : expected, actual);
      report(std::move(failure));
    }
    if (comparison.undetermined > 0) {
      if (auto summary =
              describe_unwritten(case_.observe[output], expected, actual, origin_of(output)))
        report({Kind::value, std::move(*summary)});
    }
    return comparison;
  }

  Failure failure_of(size_t output, const ReferenceTensor& expected, const Tensor& actual,
                     const Comparison& comparison) {
    const std::string& name = case_.observe[output];
    const std::string summary =
        describe_difference(name, expected, actual, comparison, origin_of(output));
    switch (comparison.worst) {
      case Difference::conventional_sign: return {Kind::convention, summary, "sign of zero"};
      case Difference::conventional:
        return outside_every_reading(output, expected, actual)
            .value_or(Failure{Kind::convention, summary});
      case Difference::sign_of_zero: return {Kind::value, summary, "sign of zero"};
      default: break;
    }
    return wrong_value(output, expected, actual, comparison, summary);
  }

  Failure wrong_value(size_t output, const ReferenceTensor& expected, const Tensor& actual,
                      const Comparison& comparison, std::string summary) const {
    const Advice advice = advice_on(expect_with_, output, expected, actual, comparison);
    if (advice.declaration)
      summary += formatted("; declaring {} would explain it", *advice.declaration);
    const bool is_slight = advice.declaration || comparison.worst == Difference::slight;
    return {.kind = is_slight ? Kind::accuracy : Kind::value,
            .summary = std::move(summary),
            .fits_a_narrow_accumulator = advice.fits_a_narrow_accumulator,
            .diagnosis = advice.diagnosis};
  }

  std::optional<Failure> outside_every_reading(size_t output, const ReferenceTensor& usual,
                                               const Tensor& actual) {
    const std::string& name = case_.observe[output];
    const ReferenceTensor closed = readings_.closed(output, usual, actual);
    const Comparison comparison = compare_elements(closed, actual);
    if (!comparison.is_wrong()) return std::nullopt;
    std::string summary = describe_difference(name, closed, actual, comparison, origin_of(output));
    const auto others = std::make_shared<std::vector<Tensor>>(
        readings_.other_answers(output, usual, comparison.position));
    if (!others->empty()) {
      summary += "; by another convention, " + joined(*others, " or ", [&](const Tensor& other) {
                   return element_text(other.dtype(), other.bits()[comparison.position]);
                 });
    }
    Failure failure = wrong_value(output, closed, actual, comparison, summary).about(name, closed);
    failure.others = others;
    return failure;
  }

  const Case& case_;
  const std::vector<Value>& values_;
  const ExpectWith& expect_with_;
  const Origins& origins_;
  OtherReadings readings_;
  Verdict verdict_;
};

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
                        const std::vector<Value>& values, const ExpectWith& expect_with,
                        const Origins& origins) {
  return OutputJudge(the_case, values, expect_with, origins).judge(expected);
}

Verdict compare_with_free_ties(const Case& the_case, const std::vector<Value>& values,
                               const ExpectWith& expect_with, const Origins& origins) {
  const std::map<std::string, Dims> chosen = chosen_indices(the_case, values);
  const auto follow = [&](const Loosen& loosen) {
    return expect_with([&](Arithmetic& it) {
      it.chosen = &chosen;
      if (loosen) loosen(it);
    });
  };
  const Expected followed = follow({});
  Verdict verdict = compare_outputs(the_case, followed, values, follow, origins);
  // A reproducer is held to these, since the case alone does not say which were chosen.
  if (verdict.failure && verdict.failure->picture && !verdict.failure->expected) {
    const std::string name = verdict.failure->picture->name;
    const auto output = std::ranges::find(the_case.observe, name) - the_case.observe.begin();
    verdict.failure = std::move(*verdict.failure).about(name, followed[output]);
  }
  return verdict;
}

std::optional<Failure> compare_type(const std::string& name, DType dtype, const Dims& dims,
                                    const Value& actual) {
  if (const auto* refusal = std::get_if<Refusal>(&actual)) {
    const std::string summary = formatted("refused, where {} should be {}{}: {}", name,
                                          name_of(dtype), bracketed(dims), refusal->message);
    return Failure{Kind::error, summary, signature_of(refusal->message), refusal->traceback};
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

}  // namespace tensorvet
