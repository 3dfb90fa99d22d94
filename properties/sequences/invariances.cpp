#include <algorithm>
#include <cmath>

#include "case/bodies.hpp"
#include "case/expect.hpp"
#include "case/fused_kernel.hpp"
#include "case/pieces.hpp"
#include "case/sequence.hpp"
#include "ops/core/registry.hpp"
#include "properties/operators/draw_layout.hpp"
#include "properties/registry.hpp"
#include "properties/sequences/calls.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

constexpr size_t kRungsOfAnInvariance = 8;

// The batch is the first axis of the results, if no row along it depends on another.
std::optional<Seam> batch_of(const Case& call) {
  std::optional<Seam> seam = seam_along(inlined(call), 0);
  const auto is_cut = [&](const Input& input) { return seam->axes.contains(input.name); };
  return seam && std::ranges::any_of(call.inputs, is_cut) ? seam : std::nullopt;
}

Tensor rows_of(const Seam& batch, const Input& input, int64_t first, int64_t count) {
  const auto axis = batch.axes.find(input.name);
  return axis == batch.axes.end() ? input.tensor
                                  : stretch_of(input.tensor, axis->second, first, first + count);
}

// The kernel's call for these inputs, if a change of one extent gives that.
std::optional<Step> call_for(const FusedKernel& kernel, const Case& cut, int64_t was,
                             int64_t rows) {
  const Step& call = cut.steps.front();
  const Attributes symbols = call.body->fixed_symbols().over(call.attributes);
  for (auto [name, value] : symbols) {
    const auto symbol = std::ranges::find(kernel.spec.symbols, name, &Graph::Symbol::name);
    if (auto* leading = std::get_if<Dims>(&value); leading != nullptr && !leading->empty()) {
      leading->front() = rows;
    } else if (value == Attribute(was) && symbol != kernel.spec.symbols.end() &&
               symbol->is_extent && symbol->allows(rows)) {
      value = rows;
    } else {
      continue;
    }
    try {
      Case outline =
          kernel.outline(dtypes_of(cut).members().front(), Attributes{{name, value}}.over(symbols))
              .the_case;
      if (std::ranges::equal(outline.inputs, cut.inputs, {}, &Input::dims, &Input::dims))
        return std::move(outline.steps.front());
    } catch (const Error&) {
      continue;  // That extent is not the batch.
    }
  }
  return std::nullopt;
}

// Kernels are chosen by the size of a batch, so the fewest rows that it takes are the likeliest to
// differ. Empty if it has no batch.
std::optional<Case> with_fewer_rows(Choices& choices, const Case& call, const Domain& domain) {
  const std::optional<Seam> batch = batch_of(call);
  if (!batch || batch->extent < 2) return std::nullopt;
  const int64_t wanted =
      choices.chance("several rows", 40) ? choices.between("rows", 1, batch->extent - 1) : 1;
  const int64_t from_the_end = choices.between("rows after them", 0, batch->extent - 1);
  for (int64_t rows = wanted; rows < batch->extent;
       rows = static_cast<int64_t>(std::bit_floor<uint64_t>(rows)) * 2) {
    const int64_t first = std::max<int64_t>(batch->extent - rows - from_the_end, 0);
    Case cut = call;
    for (Input& input : cut.inputs) input.tensor = rows_of(*batch, input, first, rows).copy();
    if (!domain.kernel) {
      if (!domain.backend->why_unsupported(cut)) return cut;
    } else if (std::optional<Step> step = call_for(*domain.kernel, cut, batch->extent, rows)) {
      cut.steps = {std::move(*step)};
      return cut;
    }
  }
  return std::nullopt;
}

// An input that is written over keeps its layout.
Case in_other_layouts(Choices& choices, Case call, const Limits& limits) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Choices::Scope scope(choices, call.inputs.size() + i);
    const Tensor view = draw_layout(choices, call.inputs[i].tensor, false, limits.layouts);
    if (call.steps.front().in_place.empty() || limits.can_write(view)) call.inputs[i].tensor = view;
  }
  return call;
}

const OperatorSupport* support_for(const Case& call, const Capabilities& backend) {
  const Step& step = call.steps.front();
  return backend.find(step, CaseTypes(call, Knowledge::full).data_dtype(step));
}

Case draw_twins(Choices& choices, const Domain& domain) {
  Case first = draw_call(choices, domain).the_case;
  if (domain.scale == Scale::outline) return first;
  // A case that is only to be stored may have an operator that the backend lacks.
  const Step& step = first.steps.front();
  const OperatorSupport& support =
      domain.kernel ? domain.kernel->support
                    : domain.support_of(operator_named(step.op),
                                        CaseTypes(first, Knowledge::full).data_dtype(step), false);
  using enum Invariance;
  // A fuzzer of the project's own code draws all three.
  const Invariance promise = choices.pick(
      "promise", support.same_bits.empty() ? std::vector{runs, rows, layouts} : support.same_bits);
  const Case second = promise == rows      ? with_fewer_rows(choices, first, domain).value_or(first)
                      : promise == layouts ? in_other_layouts(choices, first, support.limits)
                                           : first;
  return sequence_of(std::array{first, second});
}

// How the second of two calls repeats the first.
struct Twins {
  Invariance promise;
  int64_t first_row = 0;
};

Twins twins_of(const Case& first, const Case& second) {
  const auto all_inputs = [&](auto are_alike) {
    return std::ranges::equal(first.inputs, second.inputs, are_alike);
  };
  const auto have_one_value = [](const Input& a, const Input& b) {
    return same_contents(a.tensor, b.tensor);
  };
  const auto are_the_same = [](const Input& a, const Input& b) { return same(a.tensor, b.tensor); };
  if (first.steps.front().op == second.steps.front().op &&
      first.steps.front().attributes == second.steps.front().attributes) {
    if (all_inputs(are_the_same)) return {Invariance::runs};
    if (all_inputs(have_one_value)) return {Invariance::layouts};
    const std::optional<Seam> batch = batch_of(first);
    const std::optional<Seam> part = batch_of(second);
    for (int64_t row = 0; batch && part && row + part->extent <= batch->extent; ++row) {
      const auto begin_alike = [&](const Input& a, const Input& b) {
        return !batch->axes.contains(a.name) ||
               same_contents(rows_of(*batch, a, row, 1), rows_of(*part, b, 0, 1));
      };
      const auto are_alike = [&](const Input& a, const Input& b) {
        return same_contents(rows_of(*batch, a, row, part->extent), b.tensor);
      };
      if (part->extent > 0 && all_inputs(begin_alike) && all_inputs(are_alike))
        return {Invariance::rows, row};
    }
  }
  fail("invariances needs a second call with the inputs of the first, or with some of their rows");
}

// One NaN is as good as another.
std::optional<Failure> other_bits(const Twins& twins, const std::string& name, const Tensor& whole,
                                  const std::string& twin, const Tensor& again) {
  const DType dtype = whole.dtype();
  const bool is_of_rows = twins.promise == Invariance::rows;
  const std::vector<uint64_t> first =
      (is_of_rows ? stretch_of(whole, 0, twins.first_row, twins.first_row + again.dims().front())
                  : whole)
          .bits();
  const std::vector<uint64_t> second = again.bits();
  const auto are_one = [&](uint64_t a, uint64_t b) {
    return a == b || (std::isnan(real_value(dtype, a)) && std::isnan(real_value(dtype, b)));
  };
  const auto [a, b] = std::ranges::mismatch(first, second, are_one);
  if (a == first.end() || b == second.end()) return std::nullopt;
  const Dims index = unravel(b - second.begin(), again.dims());
  Dims in_the_whole = index;
  if (is_of_rows) in_the_whole.front() += twins.first_row;
  constexpr std::array kBreaches{"another run", "the row in another batch", "another layout"};
  const std::string breach = kBreaches[static_cast<size_t>(twins.promise)];
  return Failure{.kind = Kind::nondeterminism,
                 .summary = formatted("{}{} is {}, and {}{} is {}: {} gives other bits", twin,
                                      bracketed(index), element_text(dtype, *b), name,
                                      bracketed(in_the_whole), element_text(dtype, *a), breach),
                 .signature = breach,
                 .twins = {{twin, index}, {name, in_the_whole}}};
}

Verdict check_twins(const Case& sequence, Backend& backend) {
  if (sequence.steps.size() != 2) fail("invariances needs two calls");
  const Case first = call_in(sequence, 0);
  const size_t results = first.observe.size();
  if (sequence.observe.size() != 2 * results) fail("invariances must observe both calls alike");
  const Twins twins = twins_of(first, call_in(sequence, 1));
  return judge_calls(sequence, backend, [&](const std::vector<Value>& values, Verdict& verdict) {
    const Capabilities& offered = backend.capabilities();
    const std::vector<Invariance>& promises = support_for(first, offered)->same_bits;
    // Each promise implies the first. The reference's large products depend on their size.
    const bool is_promised =
        promises.empty()
            ? offered.validates && twins.promise != Invariance::rows
            : twins.promise == Invariance::runs || std::ranges::count(promises, twins.promise) > 0;
    bool has_elements = false;
    for (size_t i = 0; is_promised && i < results && !verdict.failure; ++i) {
      const auto* whole = std::get_if<Tensor>(&values[i]);
      const auto* again = std::get_if<Tensor>(&values[results + i]);
      if (whole == nullptr || again == nullptr) continue;
      has_elements = has_elements || again->size() > 0;
      verdict.failure =
          other_bits(twins, sequence.observe[i], *whole, sequence.observe[results + i], *again);
    }
    for (const Invariance promise : promises) {
      verdict.parts.push_back(
          {formatted("same_bits={}", StoredAs<Invariance>::names()[static_cast<size_t>(promise)]),
           has_elements && promise == twins.promise});
    }
  });
}

}  // namespace

Property invariances() {
  return {.name = "invariances",
          .claim = "a binding gives the same bits where it promises them: run, batch or layout",
          .subject = Subject::invariances,
          .draw = draw_twins,
          .check = check_twins,
          .rungs = kRungsOfAnInvariance};
}

}  // namespace tensorvet
