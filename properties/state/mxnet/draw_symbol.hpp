#pragma once

#include "properties/state/mxnet/experiment.hpp"

namespace tensorvet {

// A case in the making, with the symbol that its steps build.
class SymbolDraft {
 public:
  SymbolDraft(Choices& choices, const Domain& domain);

  // `data`, and a few layers over it. Afterwards `symbol` names the whole.
  void draw_layers();

  // Appends an observed step, and returns its outputs: `stem`, or `stem_0` and so on.
  Strings add(const std::string& stem, std::string op, Attributes attributes, Strings inputs,
              size_t outputs = 1);

  // One symbol with all these outputs. A lone one needs no step.
  std::string grouped(const std::string& stem, const Strings& heads);

  // An input with moderate values, and its sparse form if that is asked for.
  std::string add_array(const std::string& stem, DType its_dtype, const Dims& dims,
                        StorageType storage = StorageType::dense);

  // Binds `symbol` to new arrays.
  std::string add_bind(Attributes attributes);

  // The host's own executor of that name, which is never run. Null if its step was refused.
  const Executor* executor(const std::string& name);

  // Head gradients for the outputs of that executor, after its name.
  Strings with_heads(const std::string& executor_name);

  SymbolGraph graph() const { return SymbolGraph(symbols_.symbol(symbol)); }

  Case the_case;
  std::string symbol;
  DType dtype;
  ShapeMode mode;
  Dims data_dims;

 private:
  struct Known {
    std::string name;
    Dims dims;
    DType dtype;
    bool is_read = false;
  };

  void draw_layer();
  bool try_layer(const std::string& op, Attributes attributes, const Strings& inputs,
                 size_t outputs);
  std::string draw_partner(const Known& x, bool is_required);
  std::string unique(const std::string& stem);

  Choices& choices_;
  CaseSymbols symbols_{Case{}};
  std::vector<Known> known_;
  std::map<std::string, int> stems_;
};

StorageType draw_storage_type(Choices& choices, const Dims& dims, uint32_t percent_sparse);

}  // namespace tensorvet
