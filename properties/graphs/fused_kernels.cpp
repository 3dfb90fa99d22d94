#include <algorithm>

#include "case/bodies.hpp"
#include "judge/fused.hpp"
#include "properties/graphs/draw_fused.hpp"
#include "properties/graphs/explain_fused.hpp"
#include "properties/operators/tie_shares.hpp"
#include "properties/registry.hpp"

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
  if (domain.kernel)
    return draw_fused(choices, *domain.kernel, draw_dtype(choices, kDTypeQuestion, domain.dtypes));
  const FusedKernel& kernel = sample_kernels()[choices.upto("sample", sample_kernels().size() - 1)];
  return draw_fused(choices, kernel, draw_dtype(choices, kDTypeQuestion, domain.dtypes & kFloats));
}

bool has_an_open_index(const Expected& expected) {
  return std::ranges::any_of(expected, [](const ReferenceTensor& it) {
    return is_signed_integer(it.dtype) && it.least_certainty() == Certainty::undetermined;
  });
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

Verdict check_fused(const Case& the_case, Backend& backend) {
  if (the_case.steps.size() != 1 || !the_case.has_a_body())
    fail("fused_kernels needs a case that is one fused call");
  const Step& call = the_case.steps.front();
  Strings results = call.runs_backward() ? call.gradients : call.outputs;
  std::erase(results, "");
  if (results != the_case.observe) fail("the case must observe just what {} gives", call.op);
  const auto expect_with = [&](const Loosen& loosen) {
    return expect_fused(the_case, backend, loosen);
  };
  // First, so that a backend never sees a case that the reference refuses.
  const Expected expected = expect_with({});
  const Case asked = backend.capabilities().decomposes ? inlined(the_case) : the_case;
  return run_and_judge(backend, asked, [&](const std::vector<Value>& values) {
    Verdict verdict = call.body->has_free_ties
                          ? Verdict()
                          : compare_outputs(the_case, expected, values, expect_with);
    // An index with no one right answer must still be one that could be chosen.
    if (call.body->has_free_ties || (!verdict.failure && has_an_open_index(expected)))
      verdict = compare_with_free_ties(the_case, values, expect_with);
    if (const auto alone = as_one_backward_step(the_case);
        alone && !verdict.failure && !verdict.unsupported)
      verdict.failure = check_shares(*alone, expected, values);
    return verdict;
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
      .explain = explain_fused};
}

}  // namespace tensorvet
