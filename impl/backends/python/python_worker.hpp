#pragma once

#include <string>

#include "harness/backend.hpp"
#include "harness/process.hpp"

namespace tensorvet {

// The adapters that ship in the Python package, by name.
Strings shipped_adapters();

// The worker that serves an adapter: a file that ends in .py, or the name of a shipped one.
Command python_worker_command(const std::string& interpreter, const std::string& adapter,
                              const Settings& settings);

}  // namespace tensorvet
