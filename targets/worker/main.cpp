// The worker for all that may use a GPU. It has NVIDIA's runtime, where the command has cuda-host's
// under the same names.
//
//   worker plugin LIBRARY [KEY=VALUE]...
//   worker cuda [LIBRARY]                  the project's kernels, or those of a built CUDA file

#include "runner/worker/worker.hpp"

#include <cstdio>

#include "backends/plugin/plugin_backend.hpp"
#include "base/memory.hpp"
#include "gpu/build/library_device.hpp"
#include "runner/interpreter.hpp"
#include "state/mxnet/executor_steps.hpp"
#include "state/mxnet/symbol_steps.hpp"
#include "state/steps.hpp"

namespace tensorvet {
namespace {

std::unique_ptr<Backend> backend_for(const Strings& arguments) {
  if (arguments.size() >= 2 && arguments[0] == "plugin")
    return load_plugin(arguments[1], parse_settings(std::span(arguments).subspan(2)));
  if (arguments.empty() || arguments[0] != "cuda") fail("it is for tensorvet to start");
  keep_freed_memory();
  if (arguments.size() == 1) return std::make_unique<Interpreter>(cuda::make_device());
  return std::make_unique<Interpreter>(load_kernel_library(arguments[1], cuda::make_device()));
}

}  // namespace
}  // namespace tensorvet

int main(int count, char** arguments) {
  using namespace tensorvet;
  try {
    register_state();
    register_state_steps(symbol_steps());
    register_state_steps(executor_steps());
    serve_as_worker([&] { return backend_for({arguments + 1, arguments + count}); });
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tensorvet: %s\n", error.what());
    return 2;
  }
}
