#include "search/replay.hpp"

#include <algorithm>

#include "backends/built_in.hpp"
#include "base/interrupt.hpp"
#include "properties/registry.hpp"
#include "targets/cli/run.hpp"

namespace tensorvet::cli {
namespace {

// The flag, else the backend that the case names, else the project's own. Recorded settings go only
// to the backend that they were recorded for, and --set wins over them.
BackendChoice backend_for(const CaseFile& file, const ReplayOptions& options,
                          const DefaultBackends& defaults) {
  BackendChoice choice{options.backend, settings_of(options.run)};
  if (choice.name.empty()) {
    choice.name = file.backend ? file.backend->name : defaults.name_for(file.the_case);
  }
  if (file.backend && file.backend->name == choice.name) {
    choice.settings.insert(file.backend->settings.begin(), file.backend->settings.end());
  }
  return choice;
}

struct Batch {
  BackendChoice backend;
  std::vector<Path> files;
};

// Reads every file, so that a damaged one is refused before any backend starts.
std::vector<Batch> batches_of(const ReplayOptions& options) {
  const DefaultBackends defaults;
  std::vector<Batch> batches;
  for (const Path& path : find_case_files({options.paths.begin(), options.paths.end()})) {
    const BackendChoice choice = backend_for(load_case_file(path), options, defaults);
    if (choice.name == kLinkedPlugin)
      fail("{} failed in a linked plugin; give its library, as in --backend plugin.so",
           path.string());
    auto batch = std::ranges::find(batches, choice, &Batch::backend);
    if (batch == batches.end()) batch = batches.insert(batch, {choice, {}});
    batch->files.push_back(path);
  }
  return batches;
}

ExitStatus replay_in(Run& run, const ReplayOptions& options) {
  const std::vector<Batch> batches = batches_of(options);
  Results results{.backend = batches.front().backend, .strict = options.run.strict};
  results.backend.name =
      joined(batches, ", ", [](const Batch& batch) { return batch.backend.name; });
  const Clock::time_point start = Clock::now();
  try {
    for (const Batch& batch : batches) {
      const auto start_backend = [&] { return run.factory_for(batch.backend)(); };
      const std::unique_ptr<Backend> backend =
          options.backend.empty()
              ? at_place(formatted("the backend of {} (--backend gives another)",
                                   batch.files.front().string()),
                         start_backend)
              : start_backend();
      run.start(batch.backend, *backend);
      if (!results.description.empty()) results.description += "; ";
      results.description += backend->capabilities().description;
      for (const Path& path : batch.files) {
        if (interrupted()) throw Interrupted();
        const CaseFile file = load_case_file(path);
        at_place(path.string(), [&] {
          replay_case(all_properties(), path, file, *backend, batch.backend, results, run.known());
        });
        results.seconds = seconds_since(start);
        run.show_progress(results);
      }
    }
    results.complete = true;
  } catch (const Interrupted&) {
    results.complete = false;
  } catch (const Error& error) {
    if (results.total.total() == 0) throw;
    results.error = error.what();
  }
  return run.finish(results);
}

}  // namespace

ExitStatus replay(const ReplayOptions& options) {
  Run run(options.run, options.backend);
  return run.perform([&] { return replay_in(run, options); });
}

}  // namespace tensorvet::cli
