#pragma once

#include <string>

#include "runner/backend.hpp"
#include "runner/worker/process.hpp"

namespace tensorvet {

// The adapters that ship in the Python package, by name.
Strings shipped_adapters();

// What the package must know to run kernels on cuda-host, as KEY=VALUE.
Strings python_variables();

// The worker that serves an adapter: a file that ends in .py, or the name of a shipped one.
Command python_worker_command(const std::string& interpreter, const std::string& adapter,
                              const Settings& settings);

// Unpacks an ONNX model into the folder. The names of the reference's operators are to follow.
Command model_reader_command(const std::string& interpreter, const Path& model, const Path& folder);

}  // namespace tensorvet
