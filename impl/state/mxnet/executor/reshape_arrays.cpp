#include "state/mxnet/executor/reshape_arrays.hpp"

#include <algorithm>

namespace tensorvet {
namespace {

Shape filled_in(const Shape& known, const Dims& before) {
  if (!known.has_rank()) return Shape(before);
  Dims extents = known.extents();
  for (size_t i = 0; i < extents.size() && extents.size() == before.size(); ++i) {
    if (extents[i] == Shape::kUnknown) extents[i] = before[i];
  }
  return Shape(extents);
}

// Whether a view of the leading elements would show them at other indices.
bool moves_elements(const Dims& from, const Dims& to) {
  return from.size() == to.size() && !from.empty() &&
         !std::equal(from.begin() + 1, from.end(), to.begin() + 1);
}

// Each element that both shapes have keeps its index. The others are zero.
DeviceArray regrown(const DeviceArray& old, const Dims& dims) {
  DeviceArray array(old.context(), old.dtype(), dims, old.storage_type());
  if (dims.size() != old.dims().size()) return array;
  Dims common = dims;
  for (size_t i = 0; i < dims.size(); ++i) common[i] = std::min(dims[i], old.dims()[i]);
  const auto corner = [&](const Tensor& whole) {
    return Tensor(whole.dtype(), common, whole.strides(), 0, whole.storage());
  };
  const Tensor contents(old.dtype(), dims);
  corner(contents).assign(corner(old.read_dense()));
  array.write(contents);
  return array;
}

// How much of its old shape each variable is held to, unless it is named.
enum class Kept : uint8_t { shape, rank, nothing };

std::vector<Dims> dims_keeping(Kept kept, const SymbolGraph& graph, const std::vector<Dims>& before,
                               const NamedShapes& given) {
  Propagation<Shape> shapes(graph);
  const ValueIds ids = graph.variables();
  for (size_t i = 0; i < ids.size(); ++i) {
    const auto named = i < graph.arguments.size() ? given.find(graph.name_of(ids[i])) : given.end();
    shapes.overrule(ids[i], named != given.end()  ? named->second
                            : kept == Kept::shape ? Shape(before[i])
                            : kept == Kept::rank  ? Shape::of_rank(std::ssize(before[i]))
                                                  : Shape::unknown_rank());
  }
  for (size_t i = 0; i < ids.size(); ++i)
    shapes.tell(ids[i], filled_in(shapes.settle()[ids[i]], before[i]));
  return taken(known_dims(graph, shapes.settle()), ids);
}

}  // namespace

// Some inputs may have one of several shapes, and inference alone would put the usual one in place
// of the caller's: classes for a label of probabilities, say.
std::vector<Dims> reshaped_dims(const SymbolGraph& graph, const std::vector<Dims>& before,
                                const NamedShapes& given) {
  const NameIndex arguments(graph, graph.arguments, "argument");
  for (const auto& [name, shape] : given) arguments.all(name);
  for (const Kept kept : {Kept::shape, Kept::rank}) {
    try {
      return dims_keeping(kept, graph, before, given);
    } catch (const Error&) {
      continue;
    }
  }
  return dims_keeping(Kept::nothing, graph, before, given);
}

std::vector<BoundArray> reshape_arrays(const BoundGraph& bound, const NamedShapes& given,
                                       bool partial_shaping, bool allow_up_sizing) {
  const SymbolGraph& graph = *bound.graph;
  const ValueIds ids = graph.variables();
  const std::vector<Dims> after = reshaped_dims(graph, taken(bound.dims, ids), given);
  std::vector<BoundArray> arrays = bound.variables;
  for (size_t i = 0; i < ids.size(); ++i) {
    const Dims& from = bound.dims[ids[i]];
    const Dims& to = after[i];
    // A named array is an input, which the caller will fill again.
    const bool is_named = i < graph.arguments.size() && given.contains(graph.name_of(ids[i]));
    const auto change = [&](DeviceArray& array) {
      const bool fits = element_count(to) <= array.capacity();
      if (to != from && !is_named && !partial_shaping)
        fail("it would change from {} to {}, which needs partial_shaping", bracketed(from),
             bracketed(to));
      if (!fits && !allow_up_sizing)
        fail("it would grow from {} to {}, which needs allow_up_sizing", bracketed(from),
             bracketed(to));
      array = fits && (is_named || !moves_elements(from, to)) ? array.view(to) : regrown(array, to);
    };
    at_node(graph.producer(ids[i]), [&] {
      change(arrays[i].array);
      if (auto& gradient = arrays[i].gradient) change(*gradient);
    });
  }
  return arrays;
}

}  // namespace tensorvet
