#include "targets/cli/workers.hpp"

#include <algorithm>

#include "backends/built_in.hpp"
#include "backends/python/python_worker.hpp"
#include "base/installation.hpp"
#include "base/interrupt.hpp"
#include "base/spelling.hpp"
#include "targets/cli/prepare.hpp"

namespace tensorvet::cli {
namespace {

Command with_settings(Strings arguments, const Settings& settings) {
  for (const auto& [key, value] : settings) arguments.push_back(formatted("{}={}", key, value));
  return {arguments};
}

Command own_worker(std::string_view backend, const std::string& library, const Settings& settings) {
  return with_settings({own_program(), "worker", "--", std::string(backend), library}, settings);
}

// It has NVIDIA's runtime, which a plugin must not find cuda-host's in place of.
std::string gpu_worker() { return installation() / "lib/tensorvet/worker"; }

Command plugin_worker(const Path& library, const Settings& settings) {
  const FileReader readable(library);
  // dlopen would look for a bare name elsewhere.
  Command command =
      with_settings({gpu_worker(), "plugin", std::filesystem::absolute(library)}, settings);
  command.environment = {"OMP_NUM_THREADS=1"};
  return command;
}

Command worker_command(const CudaBuild& library) {
  if (library.settings().is_for_gpu) return {{gpu_worker(), "cuda", library.path()}};
  return own_worker(kCudaHostBackend, library.path(),
                    {{"arch", "sm_" + library.settings().architecture.real}});
}

Command worker_command(const BackendChoice& choice, const std::string& python) {
  const std::string& name = choice.name;
  if (name == kCudaBackend && choice.settings.empty()) return {{gpu_worker(), "cuda"}};
  if (find_built_in_backend(name) != nullptr) return own_worker(name, "", choice.settings);
  if (name.ends_with(".so")) return plugin_worker(name, choice.settings);
  if (name == kOneDnnBackend) {
    const std::optional<std::string> library = prepare("plugin", name);
    if (!library) fail("onednn is a plugin; `ci/tensorvet check onednn` installs and builds it");
    // Its build needs a newer libstdc++ than the one that the worker would load first.
    Command command = plugin_worker(*library, choice.settings);
    command.arguments.insert(command.arguments.begin(),
                             {"env", "LD_LIBRARY_PATH=" + Path(*library).parent_path().string()});
    return command;
  }
  if (name.ends_with(".c") || name.ends_with(".cpp"))
    fail("{} must be built first, as by: cc -shared -fPIC {} -o plugin.so", name, shell_word(name));
  const bool is_file = name.ends_with(".py");
  if (is_file) {
    const FileReader readable(name);
  } else if (std::ranges::count(shipped_adapters(), name) == 0) {
    Strings names;
    for (const BuiltInBackend& each : built_in_backends()) names.emplace_back(each.name);
    std::ranges::copy(shipped_adapters(), std::back_inserter(names));
    names.emplace_back(kOneDnnBackend);
    fail("unknown backend '{}'{}; give an adapter.py, a plugin.so, a kernels.cu, or one of {}",
         name, did_you_mean(name, names), joined(names));
  }
  const std::string interpreter = python.empty() ? python_for(is_file ? "adapter" : name) : python;
  return python_worker_command(interpreter, name, choice.settings);
}

}  // namespace

WorkerCommand worker_for(const BackendChoice& choice, const RunOptions& options) {
  WorkerCommand worker{.limits = options.limits};
  if (is_cuda_file(choice.name)) {
    catch_interrupts();
    worker.command =
        worker_command(worker.library.emplace(choice, CudaBuild::Product::library, install_wheel));
  } else if (!options.compiler_flags.empty()) {
    fail("what follows -- is for the compiler of a .cu file, and the backend is {}", choice.name);
  } else {
    worker.command = worker_command(choice, options.python);
  }
  // Until now there was nothing to clean up, and Ctrl-C could simply end an installation.
  catch_interrupts();
  // A GPU's driver compiles PTX at its first launch.
  worker.limits.may_compile = worker.command.arguments.front() != own_program();
  return worker;
}

}  // namespace tensorvet::cli
