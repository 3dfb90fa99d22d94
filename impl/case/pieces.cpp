#include "case/pieces.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>
#include <set>

#include "base/random.hpp"
#include "case/cost.hpp"
#include "case/expect.hpp"
#include "ops/core/axes.hpp"
#include "ops/core/registry.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

// Fewer than these cannot make a result that is worth cutting.
constexpr int64_t kFewInputElements = 2048;

// Efforts: of a case that is evaluated whole, of a piece that stays in a cache, and of all the
// pieces that are judged.
constexpr double kEffortOfAWhole = 1 << 20;
constexpr double kEffortOfAPiece = 1 << 18;
constexpr double kEffortOfASample = 6 << 20;
constexpr int64_t kFewestSampled = 16;

// Eigen makes light of so many, which are those of 1024³.
constexpr double kMostProductsInFull = 1 << 30;

// Of a pattern, that are spelt out for one piece.
constexpr int64_t kMostSpeltOut = 1 << 25;

constexpr int64_t kWhole = -1;

std::optional<InputAxes> input_axes(const Step& step, const CaseTypes& types, int64_t axis) {
  const Operator& op = operator_named(step.op);
  const InputTypes inputs = types.inputs_of(step);
  const Attributes attributes = types.attributes_of(step);
  const Dims& result = types.of(step.outputs.front()).shape.extents();
  if (op.elementwise) return broadcast_axes({inputs, attributes}, result, axis);
  return op.independence == nullptr ? std::nullopt
                                    : op.independence({inputs, attributes}, result, axis);
}

// Follows an axis of the results back to the inputs.
std::optional<Seam> seam_along(const Case& whole, const CaseTypes& types, int64_t axis) {
  const int64_t extent = types.of(whole.observe.front()).shape[axis];
  std::map<std::string, int64_t> axes;
  const auto is_observed = [&](const std::string& name) {
    return std::ranges::count(whole.observe, name) > 0;
  };
  for (const Step& step : std::views::reverse(whole.steps)) {
    const std::string& result = step.outputs.front();
    const int64_t own = axes.emplace(result, is_observed(result) ? axis : kWhole).first->second;
    std::optional<InputAxes> cut = InputAxes();
    if (own != kWhole) {
      const Shape& shape = types.of(result).shape;
      const bool is_alone = std::ranges::count(step.outputs, "") + 1 == std::ssize(step.outputs);
      if (!is_alone || own >= shape.rank() || shape[own] != extent) return std::nullopt;
      cut = input_axes(step, types, own);
    }
    if (!cut) return std::nullopt;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const int64_t wanted = cut->contains(i) ? cut->at(i) : kWhole;
      if (!step.inputs[i].empty() && axes.emplace(step.inputs[i], wanted).first->second != wanted)
        return std::nullopt;
    }
    // Only a step's first result is ever cut.
    for (const std::string& name : std::views::drop(step.outputs, 1)) {
      if (!name.empty() && axes.emplace(name, kWhole).first->second != kWhole) return std::nullopt;
    }
  }
  std::erase_if(axes, [](const auto& each) { return each.second == kWhole; });
  const auto is_cut = [&](const std::string& name) { return axes.contains(name); };
  return std::ranges::all_of(whole.observe, is_cut) ? std::optional(Seam{axes, extent, extent})
                                                    : std::nullopt;
}

bool has_known_shapes(const Case& whole, const CaseTypes& types) {
  return std::ranges::all_of(whole.steps, [&](const Step& step) {
    return !step.runs_backward() && operator_of(step) != nullptr &&
           types.of(step.outputs.front()).shape.is_known();
  });
}

// The elements of a block of an input that is a pattern.
Tensor spelt_out(const Input& input, const Dims& origin, const Dims& dims) {
  const Dims strides = row_major_strides(input.dims());
  const int64_t first =
      std::inner_product(origin.begin(), origin.end(), strides.begin(), int64_t{0});
  const std::vector<uint64_t> pattern = input.tensor.bits();
  std::vector<uint64_t> bits;
  for (const int64_t offset : strided_offsets(dims, strides))
    bits.push_back(pattern[(first + offset) % pattern.size()]);
  return Tensor::from_bits(input.tensor.dtype(), dims, bits);
}

bool is_one_lookup(const Case& node) {
  return node.steps.size() == 1 && operator_named(node.steps.front().op).is_a_lookup() &&
         node.inputs.size() == 2;
}

// `slices` gives the table's slice at an index along an axis.
template <class Slices>
Case with_table_of(Case node, Slices slices) {
  Input& table = node.inputs[0];
  Tensor& indices = node.inputs[1].tensor;
  Dims dims = table.dims();
  const int64_t axis = normalize_axis(
      node.steps.front().attributes.over({{"axis", 0}}).integer("axis"), std::ssize(dims));
  const int64_t extent = std::exchange(dims[axis], indices.size());
  if (indices.size() == 0 && extent > 0) table = {table.name, slices(axis, 0)};
  if (indices.size() == 0 || indices.size() >= extent) return node;
  if (table.is_a_pattern() && element_count(dims) > kMostSpeltOut) return node;
  const Tensor compact(table.tensor.dtype(), dims);
  int64_t taken = 0;
  for (const int64_t index : indices.integers()) {
    stretch_of(compact, axis, taken, taken + 1)
        .assign(slices(axis, normalize_index(index, extent)));
    ++taken;
  }
  table.tensor = compact;
  table.repeated_to.reset();
  indices = Tensor::from_integers(indices.dtype(), indices.dims(), counting(taken));
  return node;
}

}  // namespace

std::optional<Seam> seam_along(const Case& plain, int64_t axis) {
  const CaseTypes types(plain, Knowledge::full);
  if (!has_known_shapes(plain, types) || axis >= types.of(plain.observe.front()).shape.rank())
    return std::nullopt;
  return seam_along(plain, types, axis);
}

Pieces::Pieces(const Case& whole) : whole_(whole) {
  if (!whole.is_giant && input_elements(whole) < kFewInputElements) return;
  const Cost cost = cost_of(whole);
  if (cost.effort() <= kEffortOfAWhole) return;
  const CaseTypes types(whole, Knowledge::full);
  if (!has_known_shapes(whole, types)) return;
  first_result_ = types.of(whole.observe.front()).shape.extents();
  for (int64_t axis = 0; axis < std::ssize(first_result_) && element_count(first_result_) > 0;
       ++axis) {
    if (std::optional<Seam> seam = seam_along(whole, types, axis))
      seams_.push_back(std::move(*seam));
  }
  choose_lengths(cost.effort());
  if (cost.elements <= kEffortOfASample && cost.products <= kMostProductsInFull)
    affordable_ = INT64_MAX;
}

// Halving a product leaves one factor whole, and so saves less than half. That is worth it only
// for a sample.
void Pieces::choose_lengths(double effort) {
  const bool is_sampled = effort > kEffortOfASample;
  while (effort > kEffortOfAPiece) {
    Seam* best = nullptr;
    const bool is_too_large = is_sampled && effort > kEffortOfASample / kFewestSampled;
    double least = effort * (is_too_large ? 0.9 : 0.58);
    for (Seam& seam : seams_) {
      const int64_t length = std::exchange(seam.length, (seam.length + 1) / 2);
      const double halved = length == 1 ? effort : cost_of(at(0)).effort();
      seam.length = length;
      if (halved < least) std::tie(least, best) = std::pair(halved, &seam);
    }
    if (best == nullptr) break;
    best->length = (best->length + 1) / 2;
    effort = least;
  }
  if (is_sampled)
    affordable_ = std::max<int64_t>(2, static_cast<int64_t>(kEffortOfASample / effort));
}

int64_t Pieces::count() const {
  int64_t count = 1;
  for (const Seam& seam : seams_) count *= seam.pieces();
  return count;
}

int64_t Pieces::begin_along(size_t seam, int64_t piece) const {
  for (size_t later = seam + 1; later < seams_.size(); ++later) piece /= seams_[later].pieces();
  return piece % seams_[seam].pieces() * seams_[seam].length;
}

Dims Pieces::origin(int64_t piece, const std::string& name, int64_t rank) const {
  Dims origin(rank);
  for (size_t i = 0; i < seams_.size(); ++i) {
    if (seams_[i].axes.contains(name)) origin[seams_[i].axes.at(name)] = begin_along(i, piece);
  }
  return origin;
}

Tensor Pieces::block_of(int64_t piece, const std::string& name, Tensor whole) const {
  for (size_t i = 0; i < seams_.size(); ++i) {
    const auto& [axes, extent, length] = seams_[i];
    const int64_t begin = begin_along(i, piece);
    if (axes.contains(name))
      whole = stretch_of(whole, axes.at(name), begin, std::min(begin + length, extent));
  }
  return whole;
}

Case Pieces::at(int64_t piece) const {
  Case part = whole_;
  if (first_result_.empty()) return part;
  for (Step& step : part.steps) step.in_place.clear();
  for (Input& input : part.inputs) {
    input.declared.reset();
    if (input.is_a_pattern()) {
      input = block_of_pattern(piece, input);
    } else {
      input.tensor = block_of(piece, input.name, input.tensor);
    }
  }
  if (!is_one_lookup(part) || part.inputs[1].is_a_pattern()) return part;
  if (!part.inputs[0].is_a_pattern()) return with_compact_table(std::move(part));
  const Input& table = whole_.inputs[0];
  const Dims block = part.inputs[0].dims();
  return with_table_of(std::move(part), [&](int64_t axis, int64_t index) {
    Dims corner = origin(piece, table.name, std::ssize(block));
    Dims dims = block;
    corner[axis] += index;
    dims[axis] = 1;
    return spelt_out(table, corner, dims);
  });
}

Input Pieces::block_of_pattern(int64_t piece, const Input& input) const {
  const Dims dims =
      block_of(piece, input.name, blank_tensor(input.tensor.dtype(), input.dims())).dims();
  if (element_count(dims) > kMostSpeltOut)
    return {.name = input.name, .tensor = input.tensor, .repeated_to = dims};
  return {input.name, spelt_out(input, origin(piece, input.name, std::ssize(dims)), dims)};
}

int64_t Pieces::piece_with(const std::string& name, const Dims& dims, int64_t position) const {
  const Dims index = unravel(position, dims);
  int64_t piece = 0;
  for (const Seam& seam : seams_)
    piece = piece * seam.pieces() + index[seam.axes.at(name)] / seam.length;
  return piece;
}

Dims Pieces::sample(uint64_t seed) const {
  if (count() <= affordable_) return counting(count());
  std::set<int64_t> chosen{0, count() - 1};
  const auto choose = [&](int64_t piece, int64_t most) {
    if (std::ssize(chosen) < most) chosen.insert(piece);
  };
  int64_t step = count();
  for (const Seam& seam : seams_) {
    step /= seam.pieces();
    choose((seam.pieces() - 1) * step, affordable_);
  }
  const auto last = static_cast<uint64_t>(element_count(first_result_) - 1);
  for (auto power = static_cast<int64_t>(std::bit_floor(last)); power > 1; power /= 2) {
    for (const int64_t position : {power, power - 1})
      choose(piece_with(whole_.observe.front(), first_result_, position), affordable_ / 2);
  }
  for (Random random(seed); std::ssize(chosen) < affordable_;)
    chosen.insert(static_cast<int64_t>(random.upto(count() - 1)));
  return {chosen.begin(), chosen.end()};
}

Case with_compact_table(Case node) {
  if (!is_one_lookup(node)) return node;
  const Tensor table = node.inputs[0].tensor;
  return with_table_of(std::move(node), [&](int64_t axis, int64_t index) {
    return stretch_of(table, axis, index, index + 1);
  });
}

}  // namespace tensorvet
