#include "backends/python/python_worker.hpp"

#include <algorithm>

#include "base/installation.hpp"
#include "runner/worker/wire.hpp"

namespace tensorvet {
namespace {

std::string schema_setting() { return formatted("{}={}", kSchemaVariable, wire_schema()); }

Path adapters_folder() { return resource("python/tensorvet/adapters"); }

}  // namespace

Strings shipped_adapters() {
  Strings names;
  for (const auto& entry : std::filesystem::directory_iterator(adapters_folder())) {
    const std::string name = entry.path().stem().string();
    if (entry.path().extension() == ".py" && !name.starts_with('_')) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

Command model_reader_command(const std::string& interpreter, const Path& model,
                             const Path& folder) {
  return {{interpreter, resource("python/read_model.py"), model, folder},
          {"OPENBLAS_NUM_THREADS=1", schema_setting()}};
}

Strings python_variables() {
  // An extension is then built once in a run, however many workers load it.
  static const std::shared_ptr<const Path> kScratch = temporary_folder();
  return {"TENSORVET_INSTALLATION=" + installation().string(),
          "TENSORVET_SCRATCH=" + absolute(*kScratch).string()};
}

Command python_worker_command(const std::string& interpreter, const std::string& adapter,
                              const Settings& settings) {
  Command command{
      {interpreter, "-u", resource("python/worker.py"), adapter},
      // Cases are tiny, and --jobs is the way to use more cores.
      {"OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "PYTHONHASHSEED=0", schema_setting()},
      python_variables()};
  for (const auto& [key, value] : settings)
    command.arguments.push_back(formatted("{}={}", key, value));
  return command;
}

}  // namespace tensorvet
