#include "judge/fused.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/random.hpp"
#include "case/bodies.hpp"
#include "case/cost.hpp"
#include "judge/compare.hpp"
#include "judge/estimate.hpp"
#include "ops/core/axes.hpp"
#include "ops/core/registry.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

// A coarse bound on fewer comes of odd values, and not of long sums.
constexpr int64_t kFewestInputsOfAnEstimatedTask = 1 << 16;

// NaN and infinities depend on the formula and on where it rounds, and are left undetermined, with
// three exceptions: one that is only moved, one that the spec spells out as a mask, and a NaN or a
// mask of -inf that an elementwise step takes over from its operand.
class Doubter {
 public:
  explicit Doubter(const Case& plain) : plain_(plain) {
    for (const Input& input : plain.inputs) {
      if (is_all_finite(input.tensor)) continue;
      const ReferenceTensor value = to_reference(input.tensor);
      if (input.constant && std::ranges::any_of(value.as<Bounded>(), [](const Bounded& x) {
            return std::isinf(x.value);
          }))
        spelt_.insert(input.name);
      remember_specials(input.name, value);
    }
  }

  // For what later steps read.
  void operator()(const std::string& name, ReferenceTensor& value) {
    value.doubt_conventions();
    settle(name, value, [](Bounded& x) {
      if (std::isinf(x.value)) x.sign_of_zero = Certainty::specified;
    });
  }

  // For what the kernel gives. Another formula may turn a mask into NaN, but into nothing finite.
  // One that clamps may lose a NaN.
  void conclude(const std::string& name, ReferenceTensor& value, Reading reading) {
    settle(name, value, [&](Bounded& x) {
      x = std::isnan(x.value) ? Bounded::undetermined(kNaN)
                              : Bounded{reading.pick({x.value, kNaN}), 0, Certainty::conventional};
    });
    if (!is_float(value.dtype)) return;
    for (Bounded& x : std::get<std::vector<Bounded>>(value.elements))
      x.sign_of_zero = Certainty::undetermined;
  }

 private:
  static constexpr unsigned kMasked = 1;
  static constexpr unsigned kNotANumber = 2;

  struct Specials {
    Dims dims;
    std::vector<unsigned> kinds;
  };

  static unsigned kind_of(const Bounded& x) {
    if (x.certainty != Certainty::specified) return 0;
    return x.value == -HUGE_VAL ? kMasked : std::isnan(x.value) ? kNotANumber : 0;
  }

  // Arithmetic gives up the sign of a zero, so an element that has kept it was only moved.
  static bool was_moved(const Bounded& x) { return x.sign_of_zero == Certainty::specified; }

  void remember_specials(const std::string& name, const ReferenceTensor& value) {
    const std::vector<Bounded>& elements = value.as<Bounded>();
    if (std::ranges::none_of(elements, kind_of)) return;
    Specials& specials = specials_[name] = {value.dims};
    std::ranges::transform(elements, std::back_inserter(specials.kinds), kind_of);
  }

  std::vector<unsigned> special_operands(const Step& step, const Dims& dims) const {
    std::vector<unsigned> any(element_count(dims));
    if (!operator_named(step.op).elementwise || step.runs_backward()) return any;
    for (const std::string& input : step.inputs) {
      const auto operand = specials_.find(input);
      if (operand == specials_.end()) continue;
      const Dims sources = broadcast_offsets(operand->second.dims, dims);
      for (size_t i = 0; i < any.size(); ++i) any[i] |= operand->second.kinds[sources[i]];
    }
    return any;
  }

  template <class Keep>
  void settle(const std::string& name, ReferenceTensor& value, Keep keep) {
    const auto step = std::ranges::find_if(
        plain_.steps, [&](const Step& each) { return std::ranges::count(each.outputs, name) > 0; });
    if (!is_float(value.dtype) || step == plain_.steps.end()) return;  // A gradient doubts its own.
    const bool reads_spelt = std::ranges::any_of(
        step->inputs, [&](const std::string& input) { return spelt_.contains(input); });
    auto& elements = std::get<std::vector<Bounded>>(value.elements);
    if (std::ranges::all_of(elements, [](const Bounded& x) { return std::isfinite(x.value); }))
      return;
    const std::vector<unsigned> inherited = special_operands(*step, value.dims);
    for (size_t i = 0; i < elements.size(); ++i) {
      Bounded& x = elements[i];
      if (std::isfinite(x.value) || x.certainty != Certainty::specified) continue;
      if (reads_spelt && std::isinf(x.value)) {
        spelt_.insert(name);
      } else if (!was_moved(x) && (inherited[i] & kind_of(x)) != 0) {
        keep(x);
      } else if (!was_moved(x)) {
        x.certainty = Certainty::undetermined;
      }
    }
    remember_specials(name, value);
  }

  const Case& plain_;
  std::set<std::string> spelt_;
  std::map<std::string, Specials> specials_;  // Of the values that have a certain -inf or NaN.
};

bool is_a_factor(const std::string& name, const Case& plain) {
  return std::ranges::any_of(plain.steps, [&](const Step& step) {
    return operator_named(step.op).is_a_product() &&
           std::ranges::count(std::span(step.inputs).first(2), name) > 0;
  });
}

// What a kernel gives, or gives to a tensor core, is rounded to its dtype, whatever the range of
// its steps.
void doubt_overflow(ReferenceTensor& value) {
  if (value.dtype != DType::float16) return;
  for (Bounded& x : std::get<std::vector<Bounded>>(value.elements)) x = within_range(kFloat16, x);
}

// A constant was rounded to its dtype, and a kernel may hold it wider.
void disturb_constant(uint64_t noise, ReferenceTensor& value) {
  if (noise == 0 || !kFloats.contains(value.dtype)) return;
  const FloatFormat format = float_format(value.dtype);
  for (Bounded& x : std::get<std::vector<Bounded>>(value.elements)) {
    if (!std::isfinite(x.value) || x.value == 0 || lowest_bit(x.value) == std::abs(x.value))
      continue;
    if (x.value == std::round(x.value) && format.ulp(x.value) <= 1) continue;
    x.value +=
        format.ulp(x.value) * (mix(noise, std::bit_cast<uint64_t>(x.value)) % 2 == 0 ? 0.5 : -0.5);
  }
}

Expected carried_through(const Case& the_case, const Case& plain, const Backend& backend,
                         const Loosen& loosen) {
  const Step& call = the_case.steps.front();
  const DType dtype = dtypes_of(the_case).members().front();
  Arithmetic arithmetic = declared_by(backend, loosen)(call, dtype);
  arithmetic.regrouped = true;
  arithmetic.has_free_ties = call.body->has_free_ties;
  // A backward pass hands its intermediates to tensor cores, and loss scaling answers for their
  // range. Where PyTorch's own step overflows, so may the kernel's.
  const OperatorSupport* support = backend.capabilities().find(call, dtype);
  const bool is_traced = support != nullptr && support->source != OperatorSupport::Source::spec;
  arithmetic.keeps_float32_range =
      !call.runs_backward() && !backend.capabilities().decomposes && !is_traced;
  Doubter doubt(plain);
  const auto carry = [&](const std::string& name, ReferenceTensor& value) {
    if (plain.find_input(name) != nullptr) return disturb_constant(arithmetic.noise, value);
    if (std::ranges::count(plain.observe, name) > 0 || is_a_factor(name, plain))
      doubt_overflow(value);
    doubt(name, value);
  };
  Expected expected = expect(
      plain, [&](const Step&, DType) { return arithmetic; }, carry,
      is_of_a_task(the_case, backend) ? kLimitsOfATask : WorkLimits());
  for (size_t i = 0; i < expected.size(); ++i) {
    doubt_overflow(expected[i]);
    doubt.conclude(plain.observe[i], expected[i], arithmetic.reading);
  }
  return expected;
}

}  // namespace

bool is_of_a_task(const Case& the_case, const Backend& backend) {
  if (!the_case.has_a_body()) return false;
  const OperatorSupport* support =
      backend.capabilities().find(the_case.steps.front(), dtypes_of(the_case).members().front());
  return support != nullptr && support->is_of_a_task();
}

Expected expect_fused(const Case& the_case, const Backend& backend, const Loosen& loosen) {
  return expect_fused(the_case, inlined(the_case), backend, loosen);
}

Expected expect_fused(const Case& the_case, const Case& plain, const Backend& backend,
                      const Loosen& loosen) {
  Arithmetic asked;
  if (loosen) loosen(asked);
  if (asked.values_only || asked.noise != 0)
    return carried_through(the_case, plain, backend, loosen);
  if (!is_deep(plain)) {
    Expected carried = carried_through(the_case, plain, backend, loosen);
    // Any other kernel has smaller cases to give evidence.
    const bool has_one_shape =
        the_case.steps.front().op == kTaskShape && is_of_a_task(the_case, backend);
    if (!has_one_shape || input_elements(the_case) < kFewestInputsOfAnEstimatedTask ||
        !needs_an_estimate(plain, carried))
      return carried;
  }
  const auto evaluate = [&](const Loosen& further) {
    return carried_through(the_case, plain, backend, [&](Arithmetic& it) {
      if (loosen) loosen(it);
      further(it);
    });
  };
  return with_estimated_radii(evaluate, cost_of(plain).effort());
}

}  // namespace tensorvet
