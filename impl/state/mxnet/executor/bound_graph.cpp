#include "state/mxnet/executor/bound_graph.hpp"

#include <algorithm>

namespace tensorvet {
namespace {

// `taken_memory` has that of every variable, and of the gradients so far.
void check_gradient_array(const DeviceArray& array, const DeviceArray& gradient,
                          std::set<const Storage*>& taken_memory) {
  if (gradient.dtype() != array.dtype() || gradient.dims() != array.dims()) {
    fail("its gradient must be {}, not {}", type_text(array.on_device()),
         type_text(gradient.on_device()));
  }
  if (gradient.context() != array.context()) fail("its gradient must be in the same context");
  if (!taken_memory.insert(gradient.on_device().storage().get()).second)
    fail("its gradient must have memory of its own");
}

}  // namespace

BoundGraph::BoundGraph(std::shared_ptr<const SymbolGraph> its_graph, std::vector<BoundArray> arrays,
                       Context fallback, const ContextGroups& groups)
    : graph(std::move(its_graph)), variables(std::move(arrays)), states(graph->nodes.size()) {
  Propagation<Shape> shapes(*graph);
  Propagation<MaybeDType> types(*graph);
  std::vector<MaybeStorage> array_storage(graph->values());
  std::vector<MaybeStorage> given_gradient_storage(graph->values());
  std::vector<std::optional<Context>> placed(graph->nodes.size());
  std::vector<bool> wanted(graph->values());
  std::set<const Storage*> taken_memory;
  for (const BoundArray& bound : variables)
    taken_memory.insert(bound.array.on_device().storage().get());
  const ValueIds ids = graph->variables();
  for (size_t i = 0; i < ids.size(); ++i) {
    const size_t id = ids[i];
    BoundArray& bound = variables[i];
    shapes.overrule(id, Shape(bound.array.dims()));
    types.overrule(id, bound.array.dtype());
    array_storage[id] = bound.array.storage_type();
    placed[graph->producers[id]] = bound.array.context();
    if (bound.request == GradientRequest::null) bound.gradient.reset();
    const std::optional<DeviceArray>& gradient = bound.gradient;
    if (!gradient) {
      bound.request = GradientRequest::null;
      continue;
    }
    at_node(graph->producer(id),
            [&] { check_gradient_array(bound.array, *gradient, taken_memory); });
    given_gradient_storage[id] = gradient->storage_type();
    wanted[id] = true;
  }
  dims = known_dims(*graph, shapes.settle());
  dtypes = settle_dtypes(types);
  storage = infer_storage(*graph, std::move(array_storage));
  wants_gradient = spread_wants(*graph, dtypes, std::move(wanted));
  gradient_storage =
      infer_gradient_storage(*graph, storage, given_gradient_storage, wants_gradient);
  contexts = place_nodes(*graph, fallback, groups, std::move(placed));
  for (size_t id = 0; id < graph->values(); ++id) {
    if (graph->producer(id).source->is_variable()) continue;
    at_node(graph->producer(id), [&] {
      if (!has_modest_extents(dims[id]) || element_count(dims[id]) > kMaxEvaluatedElements) {
        fail("an output of shape {} is above the limit of {} elements", bracketed(dims[id]),
             with_commas(kMaxEvaluatedElements));
      }
      if (storage[id] != StorageType::dense) require_sparse_shape(storage[id], dims[id]);
    });
  }
  for (const size_t id : graph->heads)
    outputs.emplace_back(contexts[graph->producers[id]], dtypes[id], dims[id], storage[id]);
}

void require_runnable(const SymbolGraph& graph) {
  for (const GraphNode& node : graph.nodes) {
    if (node.source->is_variable() || node.layer().forward) continue;
    fail("{}: the reference loads {}, but cannot run it", node.source->title(), node.layer().op);
  }
}

std::vector<Dims> known_dims(const SymbolGraph& graph, const std::vector<Shape>& shapes) {
  std::vector<Dims> dims;
  for (const Shape& shape : shapes) {
    const size_t id = dims.size();
    if (!shape.is_known()) {
      fail("{}: nothing gives the whole shape of '{}', which is {}",
           graph.producer(id).source->title(), graph.name_of(id), to_string(shape));
    }
    dims.push_back(shape.extents());
  }
  return dims;
}

std::vector<bool> spread_wants(const SymbolGraph& graph, const std::vector<DType>& dtypes,
                               std::vector<bool> wanted) {
  for (const GraphNode& node : graph.nodes) {
    const bool passes =
        node.layer().takes_head &&
        std::ranges::any_of(node.inputs, [&](size_t id) -> bool { return wanted[id]; });
    for (const size_t id : node.output_ids())
      wanted[id] = (wanted[id] || passes) && kFloats.contains(dtypes[id]);
  }
  return wanted;
}

}  // namespace tensorvet
