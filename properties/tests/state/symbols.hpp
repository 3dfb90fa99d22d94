#pragma once

#include "properties/tests/support.hpp"
#include "state/mxnet/executor/executor.hpp"

namespace tensorvet {

inline Symbol var(const char* name, TextAttributes attributes = {}) {
  return Symbol::variable(name, std::move(attributes));
}

// data -> fc -> bn -> relu -> out -> softmax, as its arguments are ordered.
inline Symbol small_network() {
  Symbol net = Symbol::apply("FullyConnected", "fc", {var("data")}, {{"num_hidden", "4"}});
  net = Symbol::apply("BatchNorm", "bn", {net});
  net = Symbol::apply("Activation", "relu", {net}, {{"act_type", "relu"}});
  net = Symbol::apply("FullyConnected", "out", {net}, {{"num_hidden", "2"}});
  return Symbol::apply("SoftmaxOutput", "softmax", {net});
}

inline std::string shown(const DeviceArray& array) { return shown(array.read_dense()); }

inline std::string gradient_shown(const Executor& executor, const std::string& name) {
  const std::optional<DeviceArray> gradient = executor.grad_dict().at(name);
  return gradient ? shown(*gradient) : "none";
}

// By simple_bind, with these values in the arguments.
inline Executor bound_to(const Symbol& symbol, const NamedArrays& arguments,
                         const BindOptions& options = {}) {
  KnownTypes known;
  for (const auto& [name, array] : arguments) {
    known.shapes.emplace(name, Shape(dense_form(array).dims()));
    known.dtypes.emplace(name, dense_form(array).dtype());
    known.storage.emplace(name, storage_type_of(array));
  }
  Executor executor = Executor::simple_bind(symbol, known, options);
  executor.copy_params_from(arguments);
  return executor;
}

}  // namespace tensorvet
