#include "properties/graphs/explain_fused.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "case/cost.hpp"
#include "judge/compare.hpp"
#include "judge/fused.hpp"
#include "properties/graphs/draw_fused.hpp"
#include "properties/graphs/draw_outline.hpp"
#include "properties/registry.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kLargestProbedTile = 1024;
constexpr int64_t kProbedAtEachEnd = 6;        // Elements of an input.
constexpr double kMostProbedEffort = 1 << 18;  // There are some thirty probes of each extent.
constexpr size_t kNamedElements = 3;

class FusedProbes {
 public:
  FusedProbes(const FusedKernel& kernel, Backend& backend, const Finding& finding)
      : kernel_(kernel),
        extents_(finding.the_case.steps.front().body->fixed_symbols()),
        backend_(backend),
        shrunk_(finding.the_case),
        failure_(finding.failure) {}

  SizeNeeds needs_of(const Graph::Symbol& extent) const {
    const int64_t own = extents_.integer(extent.name);
    // The failure may need the very values or layouts, which a probe does not have.
    if (own == 0 || fails_with(extent.name, own) != true) return {};
    std::set<int64_t> probes{own - extent.step, own + extent.step, 3, 5, 6, 7};
    for (int64_t tile = 1; tile <= kLargestProbedTile; tile *= 2)
      probes.insert({tile, tile + extent.step, 3 * tile});
    for (const Attribute& value : extent.listed) probes.insert(std::get<int64_t>(value));
    Dims failing{own};
    bool passes_below = false;
    int64_t multiple = 0;
    for (const int64_t probe : probes) {
      if (probe <= 0 || probe == own || !extent.allows(probe)) continue;
      const std::optional<bool> fails = fails_with(extent.name, probe);
      if (fails == true) failing.push_back(probe);
      if (fails == false && probe < own) passes_below = true;
      if (fails == false && probe > own) multiple = std::gcd(multiple, probe);
    }
    SizeNeeds needs;
    if (passes_below && std::ranges::min(failing) == own) needs.least = own;
    multiple &= -multiple;  // Any other factor is an accident of the few probes that passed.
    if (multiple > 1 && std::ranges::none_of(failing, [&](int64_t n) { return n % multiple == 0; }))
      needs.tile = multiple;
    return needs;
  }

  // Changes one input element at a time, and watches the first wrong result on both sides.
  std::string dependence() const {
    const std::optional<Place> wrong = first_wrong();
    const std::optional<Reading> before = wrong ? read(shrunk_, *wrong) : std::nullopt;
    if (!wrong || !before) return "";
    Strings followed;
    Strings ignored;
    for (const size_t i : nudgeable_inputs()) {
      const Tensor& tensor = shrunk_.inputs[i].tensor;
      // From the end, where tails are.
      for (int64_t at = tensor.size(); at-- > 0;) {
        if (at < tensor.size() - kProbedAtEachEnd) at = std::min(at, kProbedAtEachEnd - 1);
        const std::optional<Reading> after = read(nudged(i, at), *wrong);
        if (!after) continue;
        const std::string name = shrunk_.inputs[i].name + index_text(at, tensor.dims());
        const double room = before->expected.radius + after->expected.radius;
        const double should_move = std::abs(after->expected.value - before->expected.value);
        if (should_move == 0 && std::abs(real(*after) - real(*before)) > room)
          followed.push_back(name);
        if (should_move > room && after->bits == before->bits) ignored.push_back(name);
      }
    }
    const std::string subject =
        shrunk_.observe[wrong->output] + index_text(wrong->position, wrong->dims);
    if (!followed.empty())
      return formatted("{} depends on {}, and should not", subject, listed(followed));
    return ignored.empty() ? "" : formatted("{} ignores {}", subject, listed(ignored));
  }

  // A running maximum or sum that is carried wrongly from tile to tile is right in some orders.
  std::string order_along(const std::string& extent) const {
    if (extents_.integer(extent) < 2) return "";
    Case reversed = shrunk_;
    for (size_t i = 0; i < kernel_.spec.inputs.size(); ++i) {
      const std::vector<Size>& shape = kernel_.spec.inputs[i].shape;
      Tensor& tensor = reversed.inputs[i].tensor;
      Dims strides = tensor.strides();
      int64_t offset = tensor.offset();
      for (size_t axis = 0, at = tensor.rank() - shape.size(); axis < shape.size(); ++axis, ++at) {
        if (shape[axis] != Size{{extent}} || tensor.size() == 0) continue;
        offset += (tensor.dims()[at] - 1) * std::exchange(strides[at], -strides[at]);
      }
      tensor = with_bits(
          tensor, Tensor(tensor.dtype(), tensor.dims(), strides, offset, tensor.storage()).bits());
    }
    if (fails(reversed) != false) return "";
    return formatted(
        "it passes with the inputs reversed along {}, so look at what is carried along that axis",
        extent);
  }

 private:
  struct Place {
    size_t output;
    int64_t position;
    Dims dims;
  };

  struct Reading {
    Bounded expected;
    DType dtype;
    uint64_t bits;
  };

  static double real(const Reading& it) { return real_value(it.dtype, it.bits); }

  static std::string index_text(int64_t position, const Dims& dims) {
    return dims.empty() ? "" : bracketed(unravel(position, dims));
  }

  static std::string listed(const Strings& names) {
    const size_t shown = std::min(names.size(), kNamedElements);
    return joined(std::span(names).first(shown)) + (shown < names.size() ? " and more" : "");
  }

  // In the same layout, on which the failure may depend.
  static Tensor with_bits(const Tensor& like, const std::vector<uint64_t>& bits) {
    Tensor result = like.over(like.whole_storage().copy().storage());
    result.assign(bits);
    return result;
  }

  std::vector<size_t> nudgeable_inputs() const {
    std::vector<size_t> positions;
    for (size_t i = 0; i < shrunk_.inputs.size(); ++i) {
      const Input& input = shrunk_.inputs[i];
      if (is_float(input.tensor.dtype()) && !input.tensor.overlaps_itself()) positions.push_back(i);
    }
    return positions;
  }

  // Away from zero, so that a positive value stays one.
  Case nudged(size_t input, int64_t position) const {
    Case changed = shrunk_;
    Tensor& tensor = changed.inputs[input].tensor;
    std::vector<uint64_t> bits = tensor.bits();
    const double x = real_value(tensor.dtype(), bits[position]);
    bits[position] = float_format(tensor.dtype()).encode(2 * x + std::copysign(1, x));
    tensor = with_bits(tensor, bits);
    return changed;
  }

  // Empty if the run says nothing either way.
  std::optional<bool> fails(const Case& the_case) const {
    const Verdict verdict = fused_kernels().check(the_case, backend_);
    if (fails_alike(verdict.failure, failure_)) return true;
    if (verdict.failure || verdict.unsupported || verdict.undetermined_elements > 0)
      return std::nullopt;
    return false;
  }

  std::optional<bool> fails_with(const std::string& extent, int64_t value) const {
    Attributes numbers = extents_.over(shrunk_.steps.front().attributes);
    numbers.set(extent, value);
    FusedKernel::Outline outline;
    try {
      outline = kernel_.outline(dtypes_of(shrunk_).members().front(), numbers);
    } catch (const Error&) {
      return std::nullopt;  // The reference refuses that extent beside the others.
    }
    const bool is_affordable =
        outline.work <= kFusedWork || cost_of(outline.the_case).effort() <= kMostProbedEffort;
    if (!is_affordable || kernel_.crowded_input(outline.the_case) != nullptr) return std::nullopt;
    outline.the_case.property = shrunk_.property;
    outline.the_case.variant = shrunk_.variant;
    const Recording simplest;
    RecordedChoices counting(simplest);
    if (fails(filled_in(outline.the_case, counting, kernel_, {.values = Values::small})) == true)
      return true;
    SeededChoices random(static_cast<uint64_t>(value));
    return fails(filled_in(outline.the_case, random, kernel_, {.values = Values::small}));
  }

  std::optional<Place> first_wrong() const {
    const Expected expected = expect_fused(shrunk_, backend_);
    const std::vector<Value> values = backend_.run(shrunk_).values;
    for (size_t i = 0; i < values.size(); ++i) {
      if (compare_type("", expected[i].dtype, expected[i].dims, values[i])) continue;
      const Comparison comparison = compare_elements(expected[i], std::get<Tensor>(values[i]));
      if (comparison.is_wrong()) return Place{i, comparison.position, expected[i].dims};
    }
    return std::nullopt;
  }

  std::optional<Reading> read(const Case& the_case, const Place& place) const {
    const ReferenceTensor expected = expect_fused(the_case, backend_)[place.output];
    const Bounded element = expected.reals()[place.position];
    const std::vector<Value> values = backend_.run(the_case).values;
    if (values.empty() || compare_type("", expected.dtype, expected.dims, values[place.output]) ||
        element.certainty != Certainty::specified)
      return std::nullopt;
    return Reading{element, expected.dtype,
                   std::get<Tensor>(values[place.output]).bits()[place.position]};
  }

  const FusedKernel& kernel_;
  Attributes extents_;
  Backend& backend_;
  const Case& shrunk_;
  const Failure& failure_;
};

}  // namespace

void explain_fused(const Domain& domain, Backend& backend, Finding& finding) {
  if (!domain.kernel) return;
  const FusedProbes probes(*domain.kernel, backend, finding);
  // An element that was never written ignores everything, and the summary says so.
  const bool is_computed =
      (finding.failure.kind == Kind::value || finding.failure.kind == Kind::accuracy) &&
      !finding.failure.summary.ends_with("never written");
  if (cost_of(finding.the_case).effort() > kMostProbedEffort) return;
  if (is_computed) finding.clue = probes.dependence();
  for (const Graph::Symbol& number : domain.kernel->spec.symbols) {
    if (!number.is_extent) continue;
    const SizeNeeds needs = probes.needs_of(number);
    finding.add_needs(number.name, needs);
    if (is_computed && finding.clue.empty() && (needs.least > 0 || needs.tile > 0))
      finding.clue = probes.order_along(number.name);
  }
}

}  // namespace tensorvet
