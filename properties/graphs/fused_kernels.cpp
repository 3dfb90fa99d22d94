#include <algorithm>
#include <cmath>

#include "case/bodies.hpp"
#include "judge/fused.hpp"
#include "judge/referee/referee.hpp"
#include "properties/graphs/draw_fused.hpp"
#include "properties/graphs/explain_fused.hpp"
#include "properties/operators/tie_shares.hpp"
#include "properties/registry.hpp"
#include "search/ladder.hpp"

namespace tensorvet {
namespace {

// The project's own backends run these one step at a time. That rounds every intermediate, and so
// holds the bound to the loosest evaluation that it must admit.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kSampleSpecs{{
    {"swiglu", "x, y: [...]; return Mul(Mul(x, Sigmoid(x)), y)"},
    {"add_rms_norm",
     "x, residual: [rows, n]; weight: [n]; eps: 1e-5 | 1e-3; sum = Add(x, residual);"
     "return RMSNormalization(sum, weight, epsilon=eps), sum"},
    {"masked_attention",
     "q: [queries, size]; k, v: [keys, size]; mask: bool[queries, keys]; size: 1..16;"
     "scores = Where(mask, Mul(MatMul(q, Transpose(k)), 0.3), -inf);"
     "return MatMul(Softmax(scores), v)"},
    {"packed_gate",
     "x: [rows, 2*n]; n: 1..; a, b = Split(x, axis=1, num_outputs=2); return Mul(Gelu(a), b)"},
    {"pooled_embedding",
     "ids: int64[tokens] below words; table: [words, n];"
     "return Div(ReduceSum(Gather(table, ids), axes=[0]), tokens)"},
}};

const std::vector<FusedKernel>& sample_kernels() {
  static const std::vector<FusedKernel> kKernels = [] {
    std::vector<FusedKernel> kernels;
    for (const bool is_backward : {false, true}) {
      for (const auto& [name, spec] : kSampleSpecs)
        kernels.emplace_back(OperatorSupport{.op = std::string(name), .spec = std::string(spec)},
                             is_backward);
    }
    return kernels;
  }();
  return kKernels;
}

Case draw_fused_case(Choices& choices, const Domain& domain) {
  if (domain.kernel) {
    const DType dtype = draw_dtype(choices, kDTypeQuestion, domain.dtypes);
    return domain.scale < Scale::large
               ? draw_fused(choices, *domain.kernel, dtype)
               : draw_large_fused(choices, *domain.kernel, dtype, domain.scale);
  }
  const FusedKernel& kernel = sample_kernels()[choices.upto("sample", sample_kernels().size() - 1)];
  return draw_fused(choices, kernel, draw_dtype(choices, kDTypeQuestion, domain.dtypes & kFloats));
}

// Empty unless it is the backward pass of a spec that is one operator on distinct inputs.
std::optional<Case> as_one_backward_step(const Case& the_case) {
  const Step& call = the_case.steps.front();
  if (!call.runs_backward() || call.body->steps.size() > 1) return std::nullopt;
  Case alone = inlined_forward(the_case);
  alone.observe = the_case.observe;
  Step& step = alone.steps.front();
  if (step.outputs != call.outputs) return std::nullopt;
  step.heads = call.heads;
  for (const std::string& name : step.inputs) {
    if (!name.empty() && std::ranges::count(step.inputs, name) > 1) return std::nullopt;
    const auto input = std::ranges::find(call.inputs, name) - call.inputs.begin();
    step.gradients.push_back(input < std::ssize(call.inputs) ? call.gradients[input] : "");
  }
  return alone;
}

// The backend's own checks are all that there is.
Verdict judge_without_reference(const Case& the_case, Backend& backend) {
  const CaseTypes types(the_case, Knowledge::full);
  return run_and_judge(
      backend, the_case,
      [&](const std::vector<Value>& values) {
        Verdict verdict{.vacuous = true};
        for (size_t i = 0; i < values.size() && !verdict.failure; ++i) {
          const TensorType& type = types.of(the_case.observe[i]);
          verdict.failure =
              compare_type(the_case.observe[i], type.dtype, type.shape.extents(), values[i]);
          verdict.vacuous = verdict.vacuous && type.shape.element_count() == 0;
        }
        return verdict;
      },
      [](const Sample& sample) { return Verdict{.vacuous = sample.blocks_run == 0}; });
}

// Empty if no input has a NaN or an infinity.
std::optional<Case> with_finite_inputs(Case the_case) {
  bool has_changed = false;
  for (Input& input : the_case.inputs) {
    if (!is_float(input.tensor.dtype())) continue;
    Reals values = input.tensor.reals();
    const auto is_special = [](double x) { return !std::isfinite(x); };
    if (std::ranges::none_of(values, is_special)) continue;
    std::ranges::replace_if(values, is_special, 1);
    input.tensor = Tensor::from_reals(input.tensor.dtype(), input.tensor.dims(), values);
    has_changed = true;
  }
  return has_changed ? std::optional(std::move(the_case)) : std::nullopt;
}

// A whole network may be past the reference's limits. Its kernels are watched all the same.
Verdict judge_within_limits(const Case& the_case, Backend& backend) {
  try {
    return judge_values(the_case, backend);
  } catch (const WorkerLost&) {
    throw;
  } catch (const Error&) {
    Verdict verdict = judge_without_reference(the_case, backend);
    if (!verdict.failure && !verdict.unsupported)
      verdict.unsupported = "it is too large for the reference, which cannot cut it into pieces";
    return verdict;
  }
}

// A solution has nowhere to declare its arithmetic.
void drop_advice(Failure& failure) {
  const bool uses_tf32 = failure.summary.find("; this is TF32") != std::string::npos;
  const size_t advice = failure.summary.find("; declaring ");
  if (advice == std::string::npos) return;
  failure.summary.erase(advice, failure.summary.find(';', advice + 1) - advice);
  if (uses_tf32) failure.summary += ", which --set tf32=true allows";
}

// A solution calls torch's operators too, and is not to answer for their defects.
bool is_as_wrong_in_torch(Case the_case, const Failure& failure, Backend& backend) {
  const auto is_of_values = [](const Failure& it) {
    return it.kind == Kind::value || it.kind == Kind::accuracy;
  };
  if (!is_of_values(failure) || the_case.is_giant) return false;
  the_case.steps.front().attributes.set("by_the_task", 1);  // As in _registry.py.
  const std::optional<Failure> own = judge_within_limits(the_case, backend).failure;
  return own && is_of_values(*own) && own->kind <= failure.kind;
}

// A task has no NaN or infinity among its inputs, and says nothing of them.
Verdict judge_a_solution(const Case& the_case, Backend& backend) {
  Verdict verdict = judge_within_limits(the_case, backend);
  if (!verdict.failure) return verdict;
  if (is_as_wrong_in_torch(the_case, *verdict.failure, backend))
    return {.unsupported = "torch's own run of the task is wrong there too"};
  drop_advice(*verdict.failure);
  const std::optional<Case> finite = with_finite_inputs(the_case);
  if (!finite) return verdict;
  const std::optional<Failure> plain = judge_within_limits(*finite, backend).failure;
  if (plain && plain->kind <= std::max(verdict.failure->kind, Kind::accuracy)) return verdict;
  verdict.failure->kind = Kind::convention;
  verdict.failure->signature = kOnlyForSpecialInputs;
  verdict.failure->diagnosis.clear();
  verdict.failure->summary += formatted("; {}", kOnlyForSpecialInputs);
  return verdict;
}

Verdict check_fused(const Case& the_case, Backend& backend) {
  if (the_case.steps.size() != 1 || !the_case.has_a_body())
    fail("fused_kernels needs a case that is one fused call");
  const Step& call = the_case.steps.front();
  Strings results = call.runs_backward() ? call.gradients : call.outputs;
  std::erase(results, "");
  if (results != the_case.observe) fail("the case must observe just what {} gives", call.op);
  if (the_case.lacks_a_reference()) return judge_without_reference(the_case, backend);
  if (is_of_a_task(the_case, backend)) return judge_a_solution(the_case, backend);
  return judge_case(the_case, backend,
                    [&](const Expected& expected, const std::vector<Value>& values) {
                      const std::optional<Case> alone = as_one_backward_step(the_case);
                      return alone ? check_shares(*alone, expected, values) : std::nullopt;
                    });
}

}  // namespace

Property fused_kernels() {
  return {
      .name = "fused_kernels",
      .claim = "a fused kernel gives what its spec does, with intermediates rounded or kept wide",
      .subject = Subject::kernels,
      .dtypes = kFloats,
      .draw = draw_fused_case,
      .check = check_fused,
      .explain = explain_fused,
      .rungs = kAllRungs};
}

}  // namespace tensorvet
