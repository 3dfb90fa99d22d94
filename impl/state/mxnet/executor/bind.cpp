#include "state/mxnet/executor/executor.hpp"

// The two ways to make an executor's arrays.

namespace tensorvet {
namespace {

// One for each of `ids`. `absent(name)` stands in for what a map lacks.
template <class Item, class Given, class Absent>
std::vector<Item> in_symbol_order(const SymbolGraph& graph, const ValueIds& ids, const Given& given,
                                  std::string_view noun, Absent absent) {
  return std::visit(
      [&]<class Form>(const Form& form) -> std::vector<Item> {
        if constexpr (std::same_as<Form, Item>) {
          return std::vector(ids.size(), form);
        } else if constexpr (std::same_as<Form, std::vector<Item>>) {
          if (form.size() != ids.size())
            fail("the symbol takes {}, not {}", counted(ids.size(), noun), form.size());
          return form;
        } else {
          std::vector<Item> items;
          const NameIndex names(graph, ids, "variable");
          for (const std::string& name : graph.names_of(ids)) {
            const auto found = form.find(name);
            if (found != form.end()) names.only(name);
            items.push_back(found == form.end() ? absent(name) : Item(found->second));
          }
          return items;
        }
      },
      given);
}

std::vector<GradientRequest> requests_in_order(const SymbolGraph& graph,
                                               const GradientRequests& given) {
  return in_symbol_order<GradientRequest>(graph, graph.arguments, given, "request",
                                          [](const std::string&) { return GradientRequest::null; });
}

std::shared_ptr<const SymbolGraph> runnable_graph(const Symbol& symbol) {
  auto graph = std::make_shared<const SymbolGraph>(symbol);
  require_runnable(*graph);
  return graph;
}

}  // namespace

Executor Executor::bind(const Symbol& symbol, const BindArrays& arrays,
                        const BindOptions& options) {
  const std::shared_ptr<const SymbolGraph> graph = runnable_graph(symbol);
  const auto required = [&](const ValueIds& ids, const ArraysToBind& given, std::string_view noun) {
    return in_symbol_order<DeviceArray>(*graph, ids, given, noun,
                                        [&](const std::string& name) -> DeviceArray {
                                          fail("there is no array for the {} '{}'", noun, name);
                                        });
  };
  const std::vector<DeviceArray> arguments =
      required(graph->arguments, arrays.arguments, "argument");
  const auto gradients = in_symbol_order<std::optional<DeviceArray>>(
      *graph, graph->arguments, arrays.gradients, "gradient",
      [](const std::string&) { return std::optional<DeviceArray>(); });
  const std::vector<GradientRequest> requests = requests_in_order(*graph, options.grad_req);
  std::vector<BoundArray> bound;
  bound.reserve(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i)
    bound.push_back({arguments[i], gradients[i], requests[i]});
  for (const DeviceArray& array :
       required(graph->auxiliary_states, arrays.auxiliary_states, "auxiliary state"))
    bound.push_back({array});
  return {graph, std::move(bound), options, std::make_shared<Workspace>()};
}

Executor Executor::simple_bind(const Symbol& symbol, const KnownTypes& known,
                               const BindOptions& options) {
  const std::shared_ptr<const SymbolGraph> graph = runnable_graph(symbol);
  const std::vector<Dims> dims = known_dims(*graph, infer_shapes(*graph, known.shapes));
  const std::vector<DType> dtypes = settle_dtypes(*graph, known.dtypes);
  const std::vector<StorageType> storage = infer_storage(*graph, known.storage);
  const std::vector<Context> contexts = place_nodes(*graph, options.context, options.group2ctx);

  const ValueIds ids = graph->variables();
  std::vector<GradientRequest> requests = requests_in_order(*graph, options.grad_req);
  requests.resize(ids.size(), GradientRequest::null);
  std::vector<bool> wanted(graph->values());
  for (size_t i = 0; i < ids.size(); ++i) wanted[ids[i]] = requests[i] != GradientRequest::null;
  const std::vector<StorageType> gradient_storage =
      infer_gradient_storage(*graph, storage, std::vector<MaybeStorage>(graph->values()),
                             spread_wants(*graph, dtypes, wanted));

  std::vector<BoundArray> bound;
  for (const size_t id : ids) {
    const auto zeros = [&](StorageType type) {
      return at_node(graph->producer(id), [&] {
        return DeviceArray(contexts[graph->producers[id]], dtypes[id], dims[id], type);
      });
    };
    bound.push_back({zeros(storage[id]),
                     wanted[id] ? std::optional(zeros(gradient_storage[id])) : std::nullopt,
                     requests[bound.size()]});
  }
  return {graph, std::move(bound), options, std::make_shared<Workspace>()};
}

}  // namespace tensorvet
