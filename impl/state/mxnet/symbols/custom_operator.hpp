#pragma once

#include <functional>
#include <memory>

#include "ops/core/operator.hpp"
#include "state/mxnet/symbols/facts.hpp"
#include "state/mxnet/symbols/gradient_request.hpp"
#include "state/mxnet/symbols/parameters.hpp"

// MXNet's CustomOp and CustomOpProp. Hooks run on the host. What one throws becomes an Error that
// names the node and the hook.

namespace tensorvet {

// An array that a hook is to write.
struct Destination {
  GradientRequest request;
  StorageType storage;
  Tensor tensor;  // Its dense form.

  // Skips, overwrites or adds, as requested. Throws unless the dtype and the shape are its own.
  void assign(const Array& source) const;

  Array value() const { return stored_as(storage, tensor); }
};

struct CustomForward {
  bool is_training;
  std::vector<Array> inputs;
  std::vector<Destination> outputs;
  std::vector<Destination> states;
};

// An array that was not declared as a dependency is a NoArray.
struct CustomBackward {
  std::vector<Array> heads;
  std::vector<Array> inputs;
  std::vector<Array> outputs;
  std::vector<Destination> gradients;
  std::vector<Destination> states;
};

// One node of one executor.
class CustomOperator {
 public:
  virtual ~CustomOperator() = default;

  virtual void forward(const CustomForward& /*call*/) {}
  virtual void backward(const CustomBackward& /*call*/) {}
};

// Each list has one entry for each name. `states` may be left empty, which says nothing of them.
template <class Fact>
struct CustomFacts {
  std::vector<Fact> inputs;
  std::vector<Fact> outputs;
  std::vector<Fact> states;
};

struct BackwardStorage {
  std::vector<MaybeStorage> heads;
  std::vector<MaybeStorage> inputs;
  std::vector<MaybeStorage> outputs;
  std::vector<MaybeStorage> gradients;
  std::vector<MaybeStorage> states;
};

struct BackwardDependencies {
  std::vector<bool> heads;
  std::vector<bool> inputs;
  std::vector<bool> outputs;
};

// Every default works with any count of arguments, none included.
class CustomDefinition {
 public:
  virtual ~CustomDefinition() = default;

  virtual Strings arguments() const { return {"data"}; }
  virtual Strings outputs() const { return {"output"}; }
  virtual Strings auxiliary_states() const { return {}; }

  // False makes it a loss head.
  virtual bool need_top_grad() const { return true; }

  // These two are called several times, with what is known so far, which may be nothing. The
  // defaults make each output like the first argument. With none, the rest of the graph decides.
  virtual CustomFacts<Shape> infer_shape(const std::vector<Shape>& inputs) const;
  virtual CustomFacts<MaybeDType> infer_type(const std::vector<MaybeDType>& inputs) const;

  // The defaults say that everything is dense.
  virtual CustomFacts<MaybeStorage> infer_storage_type(
      const std::vector<MaybeStorage>& inputs) const;
  virtual BackwardStorage infer_storage_type_backward(const BackwardStorage& known) const;

  // By default every input and output, and the heads if it needs them.
  virtual BackwardDependencies declare_backward_dependency() const;

  // It is told of the arguments, and then of the states.
  virtual std::unique_ptr<CustomOperator> create_operator(
      const std::vector<TensorType>& inputs) const;
};

// It is given the node's attributes, and must read all but op_type and the annotations.
using CustomFactory = std::function<std::unique_ptr<CustomDefinition>(Parameters&)>;

// A `Custom` node picks one by its op_type. Throws if the name is taken.
void register_custom_operator(const std::string& op_type, CustomFactory factory);

// Throws if there is none of that name.
CustomFactory custom_operator_named(const std::string& op_type);

// The example, which is registered as "positional_encoding".
std::unique_ptr<CustomDefinition> make_positional_encoding(Parameters& parameters);

}  // namespace tensorvet
