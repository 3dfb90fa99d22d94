#pragma once

#include "state/mxnet/symbols/custom_operator.hpp"

// A custom operator that is data, so that a case can hold one. docs/symbols.md lists its
// attributes.

namespace tensorvet {

inline constexpr std::string_view kScripted = "scripted";

// As in "out0 = Add(in0, one); state0 = Neg(state0)".
class ScriptBody {
 public:
  using Values = std::map<std::string, Tensor>;

  explicit ScriptBody(std::string_view text);

  bool reads(const std::string& name) const;

  // What it assigns, on the host. Throws if it reads a name that is not there.
  Values run(Values values) const;

 private:
  struct Statement {
    std::string result;
    std::string op;
    Strings operands;
  };

  std::vector<Statement> statements_;
};

struct OperatorScript {
  explicit OperatorScript(Parameters& p);

  bool overrides(std::string_view hook) const;

  // `one`, and for each input `storage0` and so on, filled with the number of its storage type.
  ScriptBody::Values constants(const std::vector<StorageType>& inputs) const;

  int64_t arguments;
  int64_t outputs;
  int64_t states;
  bool need_top_grad;
  Dims dims;  // Of every array.
  DType dtype;
  StorageType storage;  // Of its outputs and states.
  StorageType gradient_storage;
  std::string own_hooks;
  std::string throwing_hook;
  std::string miscounting_hook;
  ScriptBody forward;
  ScriptBody backward;
};

// Only the first call does anything.
void register_scripted_operator();

}  // namespace tensorvet
