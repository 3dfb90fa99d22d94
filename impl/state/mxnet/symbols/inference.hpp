#pragma once

#include <deque>

#include "state/mxnet/symbols/symbol_graph.hpp"

namespace tensorvet {

// Applies the layers' rules for shapes or dtypes, forwards and backwards, until nothing more is
// learnt. A node runs again only when one of its values has changed, so the time is linear.
template <class Fact>
class Propagation {
 public:
  explicit Propagation(const SymbolGraph& graph);

  // As in MXNet, this replaces what the variable's attributes say. It must come before `settle`.
  void overrule(size_t variable, const Fact& fact);

  // Both throw an Error that names the node at which facts conflict.
  void tell(size_t value, const Fact& fact);
  const std::vector<Fact>& settle();

 private:
  void wake(size_t node);
  void apply(size_t node);

  const SymbolGraph& graph_;
  std::vector<Fact> facts_;  // Of each value.
  // A node with many inputs waits until the others are done, and so runs once for many changes.
  std::deque<size_t> waiting_;
  std::deque<size_t> wide_waiting_;
  std::vector<bool> is_waiting_;
  std::vector<bool> is_overruled_;
};

using NamedShapes = std::map<std::string, Shape>;
using NamedDTypes = std::map<std::string, DType>;
using NamedStorage = std::map<std::string, StorageType>;

// These give a fact for each value. A name stands for every variable that has it.

// What stays unknown is left so. Shape::from_spelling and Shape::spelled serve either mode.
std::vector<Shape> infer_shapes(const SymbolGraph& graph, const NamedShapes& given);
std::vector<MaybeDType> infer_dtypes(const SymbolGraph& graph, const NamedDTypes& given);

// What stays unknown is dense.
std::vector<StorageType> infer_storage(const SymbolGraph& graph, const NamedStorage& given);

// `facts` has those that are given for variables, by value.
std::vector<StorageType> infer_storage(const SymbolGraph& graph, std::vector<MaybeStorage> facts);

// A gradient is sparse if it is given so, or if all that add to it say so. Only the nodes that
// have an input in `wanted` are asked.
std::vector<StorageType> infer_gradient_storage(const SymbolGraph& graph,
                                                const std::vector<StorageType>& forward,
                                                const std::vector<MaybeStorage>& given,
                                                const std::vector<bool>& wanted);

// These take each value that is still unknown to be float32, in order.
std::vector<DType> settle_dtypes(Propagation<MaybeDType>& propagation);
std::vector<DType> settle_dtypes(const SymbolGraph& graph, const NamedDTypes& given);

}  // namespace tensorvet
