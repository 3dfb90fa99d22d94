#include "models/pieces.hpp"

#include <algorithm>

#include "ops/core/axes.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kPieceElements = 1 << 17;

std::optional<IndependentAxis> axis_to_cut(const Case& node, const std::vector<Dims>& inputs,
                                           const Dims& result) {
  const Step& step = node.steps.front();
  const Operator& op = operator_named(step.op);
  if (step.outputs.size() > 1 || element_count(result) <= 1) return std::nullopt;
  if (op.elementwise) {
    IndependentAxis longest{std::ranges::max_element(result) - result.begin()};
    for (size_t i = 0; i < inputs.size(); ++i) longest.add_if_it_spans(i, inputs[i], result);
    return longest;
  }
  if (op.independent_axis == nullptr) return std::nullopt;
  const InputTypes types = input_types_of(node);
  return op.independent_axis({types, with_defaults(op, types, step.attributes)}, result);
}

// Each use of an input gets a name of its own, since two uses may be cut differently.
Case piece_along(const Case& node, const IndependentAxis& seam, int64_t begin, int64_t end) {
  Case piece = node;
  piece.inputs.clear();
  Strings& names = piece.steps.front().inputs;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) continue;
    Tensor tensor = node.find_input(names[i])->tensor;
    if (seam.input_axes.contains(i)) tensor = stretch_of(tensor, seam.input_axes.at(i), begin, end);
    piece.inputs.push_back({names[i] = formatted("{} #{}", node.observe.front(), i), tensor});
  }
  return piece;
}

}  // namespace

InputTypes input_types_of(const Case& node) {
  const Step& step = node.steps.front();
  InputTypes types(step.inputs.size());
  for (size_t i = 0; i < types.size(); ++i) {
    if (const Input* input = node.find_input(step.inputs[i]))
      types[i] = known_type(operand_in(step, i), input->tensor);
  }
  return types;
}

std::vector<Piece> pieces_of(const Case& node, const Dims& result) {
  const Step& step = node.steps.front();
  std::vector<Dims> inputs;
  for (const std::string& name : step.inputs)
    inputs.push_back(name.empty() ? Dims{} : node.find_input(name)->tensor.dims());
  const std::optional<IndependentAxis> seam = axis_to_cut(node, inputs, result);
  if (!seam) return {{with_compact_table(node)}};
  int64_t largest = element_count(result);
  for (const auto& [input, axis] : seam->input_axes) {
    if (input < inputs.size()) largest = std::max(largest, element_count(inputs[input]));
  }
  if (largest <= kPieceElements) return {{node}};
  const int64_t extent = result[seam->axis];
  const int64_t length = std::max<int64_t>(1, kPieceElements / (largest / extent));
  std::vector<Piece> pieces;
  for (int64_t begin = 0; begin < extent; begin += length) {
    const int64_t end = std::min(begin + length, extent);
    pieces.push_back({piece_along(node, *seam, begin, end), seam->axis, begin, end});
  }
  return pieces;
}

Case with_compact_table(Case node) {
  const Step& step = node.steps.front();
  if (node.steps.size() != 1 || !operator_named(step.op).is_lookup || node.inputs.size() != 2)
    return node;
  const Tensor table = node.inputs[0].tensor;
  Tensor& indices = node.inputs[1].tensor;
  const int64_t axis =
      normalize_axis(step.attributes.over({{"axis", 0}}).integer("axis"), table.rank());
  if (indices.size() == 0 && table.dims()[axis] > 0)
    node.inputs[0].tensor = stretch_of(table, axis, 0, 1);
  if (indices.size() == 0 || indices.size() >= table.dims()[axis]) return node;
  Dims dims = table.dims();
  dims[axis] = indices.size();
  const Tensor compact(table.dtype(), dims);
  int64_t taken = 0;
  for (const int64_t index : indices.integers()) {
    const int64_t from = normalize_index(index, table.dims()[axis]);
    stretch_of(compact, axis, taken, taken + 1).assign(stretch_of(table, axis, from, from + 1));
    ++taken;
  }
  node.inputs[0].tensor = compact;
  indices = Tensor::from_integers(indices.dtype(), indices.dims(), counting(taken));
  return node;
}

}  // namespace tensorvet
