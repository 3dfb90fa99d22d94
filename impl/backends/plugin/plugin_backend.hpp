#pragma once

#include "backends/plugin/registration.hpp"
#include "base/files.hpp"

namespace tensorvet {

// A plugin in this process. Both throw if it cannot be used, and say why.
std::unique_ptr<Backend> load_plugin(const Path& library, const Settings& settings);
std::unique_ptr<Backend> linked_plugin(uint32_t version, RegisterPlugin register_plugin,
                                       const Settings& settings = {});

}  // namespace tensorvet
