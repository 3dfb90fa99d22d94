#pragma once

#include <variant>

#include "state/mxnet/executor/loaded_program.hpp"

// MXNet's Executor. docs/symbols.md has its rules, and where they differ from MXNet's.

namespace tensorvet {

using NamedArrays = std::map<std::string, Array>;
using ArrayDict = std::map<std::string, DeviceArray>;
using GradientDict = std::map<std::string, std::optional<DeviceArray>>;

// A list is in the symbol's order. A map may have names that the symbol lacks.
using ArraysToBind = std::variant<std::vector<DeviceArray>, ArrayDict>;
using GradientsToBind = std::variant<ArrayDict, std::vector<std::optional<DeviceArray>>>;

// One for all arguments, one for each, or by name with null for the others.
using GradientRequests = std::variant<GradientRequest, std::vector<GradientRequest>,
                                      std::map<std::string, GradientRequest>>;

struct BindOptions {
  Context context;
  GradientRequests grad_req = GradientRequest::write;
  ContextGroups group2ctx;
  bool plans_memory = true;
  uint64_t seed = 0;  // Of Dropout's masks.
};

// An argument with no gradient array has the request null.
struct BindArrays {
  ArraysToBind arguments;
  GradientsToBind gradients;
  ArraysToBind auxiliary_states;
};

struct KnownTypes {
  NamedShapes shapes;
  NamedDTypes dtypes;
  NamedStorage storage;
};

struct ReshapeOptions {
  bool partial_shaping = false;  // Arrays that are not named may change shape.
  bool allow_up_sizing = false;  // Arrays may outgrow their memory.
};

// Misuse throws an Error, and leaves the executor and its arrays as they were. One thread at a time
// may use an executor and those reshaped from it.
class Executor {
 public:
  // The arrays are shared with the caller, not copied.
  static Executor bind(const Symbol& symbol, const BindArrays& arrays,
                       const BindOptions& options = {});

  // Infers the rest, and binds arrays of zeros.
  static Executor simple_bind(const Symbol& symbol, const KnownTypes& known,
                              const BindOptions& options = {});

  Executor(Executor&&) = default;
  Executor& operator=(Executor&&) = default;

  // The inputs are first copied into the arguments of their names, and cast if need be.
  const std::vector<DeviceArray>& forward(bool is_training = false, const NamedArrays& inputs = {});

  // Differentiates the last forward pass. `heads` is empty, or has an entry for each output, which
  // may be a NoArray where none is needed.
  void backward(const std::vector<Array>& heads = {});

  // Each forward pass overwrites them.
  const std::vector<DeviceArray>& outputs() const;

  // The arguments, and then the auxiliary states.
  const std::vector<BoundArray>& arrays() const;

  // These throw if a name is not unique.
  ArrayDict arg_dict() const;
  GradientDict grad_dict() const;
  ArrayDict aux_dict() const;

  void copy_params_from(const NamedArrays& arguments, const NamedArrays& auxiliary_states = {},
                        bool allow_extra_params = false);

  void set_monitor_callback(MonitorCallback callback, bool monitor_all = false);

  // Restarts the random stream, which each forward pass advances.
  void reseed(uint64_t seed);

  // A new executor that shares this one's memory wherever it can.
  Executor reshape(const NamedShapes& shapes, ReshapeOptions options = {}) const;

  // These two are of the program that ran last. Before any has, that is the one for training if
  // there is a gradient array.
  std::string debug_str() const;
  int64_t planned_bytes() const;

  // The blocks of all its programs.
  std::vector<std::shared_ptr<Storage>> internal_memory() const;

  // Frees now what the destructor would. Any later call but this one is an error.
  void dispose() { state_.reset(); }

 private:
  struct State;

  Executor(std::shared_ptr<const SymbolGraph> graph, std::vector<BoundArray> arrays,
           const BindOptions& options, std::shared_ptr<Workspace> workspace);

  State& state() const;

  std::shared_ptr<State> state_;
};

}  // namespace tensorvet
