#pragma once

#include <tensorvet_plugin.h>

#include "runner/backend.hpp"

namespace tensorvet {

using RegisterPlugin = void (*)(tensorvet_registry*);

// What a plugin says of itself.
struct Registration {
  // Throws if that is not valid.
  Registration(uint32_t version, RegisterPlugin register_plugin, const Settings& settings);

  // The capabilities must cover it.
  const tensorvet_binding& binding_for(std::string_view op, DType dtype) const;

  Capabilities capabilities;
  std::vector<tensorvet_binding> bindings;  // One for each of its operators. Their text is gone.
  std::vector<tensorvet_hook> hooks;        // Likewise, for its steps.
  tensorvet_status (*run_graph)(tensorvet_graph*) = nullptr;
  bool is_cuda = false;
};

}  // namespace tensorvet
