#include "judge/strength.hpp"

#include <algorithm>
#include <cmath>

#include "judge/compare.hpp"
#include "judge/verdict.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kExact = -2000;  // Below any double's exponent.

// Larger inputs are drawn finite, and a scan of them would take long.
constexpr int64_t kMostScannedElements = 1 << 20;

bool has_special_input(const Case& the_case) {
  return std::ranges::any_of(the_case.inputs, [](const Input& input) {
    return input.tensor.size() <= kMostScannedElements && !is_all_finite(input.tensor);
  });
}

const char* why_undetermined(const Case& the_case, const Verdict& verdict) {
  if (verdict.wrong_alone) return "a step that is wrong alone";
  if (verdict.blocks_run < verdict.blocks && verdict.judged_elements == 0)
    return "blocks that did not run";
  if (the_case.is_giant && verdict.judged_elements == 0) return "a size past the reference's";
  if (verdict.failure) return "an answer by another convention";
  return has_special_input(the_case) ? "a NaN or an infinity in an input"
                                     : "a step that may overflow or jump";
}

bool is_smaller(const Dims& a, const Dims& b) {
  return element_count(a) == element_count(b) ? a < b : element_count(a) < element_count(b);
}

}  // namespace

Margin& Margin::operator+=(const Margin& other) {
  radii += other.radii;
  magnitudes += other.magnitudes;
  largest_share = std::max(largest_share, other.largest_share);
  return *this;
}

void Strength::count(const Case& the_case, const Verdict& verdict) {
  if (verdict.unsupported || verdict.has_a_defect()) return;
  if (verdict.failure || verdict.wrong_alone || verdict.undetermined_elements > 0)
    ++undetermined[why_undetermined(the_case, verdict)];
  if (verdict.is_sampled) ++sampled;
  if (verdict.blocks_run < verdict.blocks) {
    ++partly_run;
    blocks += verdict.blocks;
    blocks_run += verdict.blocks_run;
  }
  if (the_case.lacks_a_reference()) ++without_reference;
  if (verdict.vacuous || (verdict.judged_elements == 0 && !the_case.lacks_a_reference())) return;
  for (const Input& input : the_case.inputs) {
    const Dims& dims = input.dims();
    if (is_smaller(largest_input, dims)) largest_input = dims;
    if (input.size() > 1) longest_axis = std::max(longest_axis, std::ranges::max(dims));
  }
  const Margin& margin = verdict.margin;
  largest_share = std::max(largest_share, margin.largest_share);
  const std::vector<DType> floats = (dtypes_of(the_case) & kFloats).members();
  const double width = margin.radii / margin.magnitudes;
  if (floats.size() == 1 && std::isfinite(width))
    ++widths[std::string(name_of(floats.front()))][width == 0 ? kExact : std::ilogb(width) + 1];
}

Strength& Strength::operator+=(const Strength& other) {
  if (is_smaller(largest_input, other.largest_input)) largest_input = other.largest_input;
  longest_axis = std::max(longest_axis, other.longest_axis);
  largest_share = std::max(largest_share, other.largest_share);
  sampled += other.sampled;
  partly_run += other.partly_run;
  blocks += other.blocks;
  blocks_run += other.blocks_run;
  without_reference += other.without_reference;
  for (const auto& [reason, count] : other.undetermined) undetermined[reason] += count;
  for (const auto& [input, count] : other.too_slow) too_slow[input] += count;
  for (const auto& [dtype, counts] : other.widths) {
    for (const auto& [exponent, count] : counts) widths[dtype][exponent] += count;
  }
  return *this;
}

std::map<std::string, double> Strength::typical_widths() const {
  std::map<std::string, double> medians;
  for (const auto& [dtype, counts] : widths) {
    uint64_t all = 0;
    for (const auto& each : counts) all += each.second;
    uint64_t below = 0;
    for (const auto& [exponent, count] : counts) {
      below += count;
      if (2 * below >= all) medians.emplace(dtype, std::ldexp(1.0, static_cast<int>(exponent)));
    }
  }
  return medians;
}

std::string Strength::text() const {
  Strings parts;
  if (without_reference > 0) parts.emplace_back("no reference, so no value was judged");
  if (longest_axis > 0)
    parts.push_back(formatted("inputs up to {}, axes up to {}", bracketed(largest_input),
                              with_commas(longest_axis)));
  if (!widths.empty()) {
    parts.push_back("typical bound " + joined(typical_widths(), ", ", [](const auto& each) {
                      return each.second == 0
                                 ? "exact in " + each.first
                                 : formatted("{:.1g} of the result in {}", each.second, each.first);
                    }));
  }
  if (largest_share > 0)
    parts.push_back(formatted("largest error {:.0f}% of its bound", 100 * largest_share));
  if (sampled > 0) parts.push_back(formatted("{} judged by a sample", counted(sampled, "case")));
  if (partly_run > 0) {
    parts.push_back(formatted("{:.2g}% of the blocks ran in {}",
                              100 * static_cast<double>(blocks_run) / static_cast<double>(blocks),
                              counted(partly_run, "case")));
  }
  for (const auto& [reason, count] : undetermined)
    parts.push_back(formatted("{} undetermined by {}", with_commas(count), reason));
  return joined(parts, "; ");
}

}  // namespace tensorvet
