#pragma once

#include <span>

#include "backends/plugin/registration.hpp"

namespace tensorvet {

// Runs a state step on the plugin's hook for it. A refusal is thrown as an Error.
std::vector<Value> run_hook(const Registration& plugin, const Step& step,
                            std::span<const Value> inputs);

}  // namespace tensorvet
