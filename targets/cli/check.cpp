#include <malloc.h>

#include <algorithm>
#include <random>

#include "backends/built_in.hpp"
#include "backends/cuda_file/library_device.hpp"
#include "backends/plugin/plugin_backend.hpp"
#include "harness/campaign.hpp"
#include "harness/interpreter.hpp"
#include "ops/registry.hpp"
#include "properties/registry.hpp"
#include "targets/cli/console.hpp"
#include "targets/cli/graph.hpp"
#include "targets/cli/run.hpp"

namespace tensorvet::cli {
namespace {

uint64_t parse_seed(const std::string& text) {
  if (text == "random") return std::random_device()();
  const auto seed = parse_integer<uint64_t>(text);
  if (!seed) fail("--seed takes a whole number or 'random', not '{}'", text);
  return *seed;
}

// Left to itself, glibc gives each large case fresh pages, and those take a fifth of a run's time.
void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
}

// Misspelt names are refused here, before anything is installed or started.
Selection selection_of(const CheckOptions& options) {
  // Only a user's file has fused kernels, whose names are not known yet.
  if (!Path(options.backend).has_extension()) std::ranges::for_each(options.ops, operator_named);
  for (const std::string& name : options.properties) property_named(all_properties(), name);
  DTypeSet dtypes;
  for (const std::string& name : options.dtypes) dtypes = dtypes | DTypeSet{parse_dtype(name)};
  return {options.ops, options.properties, dtypes.empty() ? kAllDTypes : dtypes, options.small};
}

}  // namespace

ExitStatus check(const CheckOptions& options) {
  CampaignOptions campaign{.backend = {options.backend, settings_of(options.run)},
                           .selection = selection_of(options),
                           .seed = parse_seed(options.seed),
                           .cases = options.cases,
                           .seconds = options.seconds,
                           .jobs = options.jobs,
                           .strict = options.run.strict};
  if (campaign.backend.name.empty()) {
    campaign.backend.name = kCudaHostBackend;
    say("No backend is named, so this checks the project's own kernels on cuda-host.");
  }
  Run run(options.run);
  if (!options.graph.empty()) return check_graph(options, campaign, run);
  keep_freed_memory();
  const CampaignListener listener{
      .on_backend =
          [&](Backend& backend) { run.start(campaign.backend, backend, campaign.selection); },
      .on_start =
          [&](const Results& results, std::optional<uint64_t> cases) {
            Strings limits;
            if (cases) limits.push_back(counted(*cases, "case"));
            if (campaign.seconds) limits.push_back(formatted("{:g} s", *campaign.seconds));
            say(formatted("seed {}, for {}", campaign.seed, joined(limits, " or ")));
            run.show_progress(results);
          },
      .on_progress = [&](const Results& results) { run.show_progress(results); }};
  return run.finish(
      run_campaign(all_properties(), run.factory_for(campaign.backend), campaign, listener),
      options.ops);
}

ExitStatus worker(const std::string& backend, const std::string& library, const Strings& settings) {
  if (backend == kPluginWorker) {
    serve_as_worker([&] { return load_plugin(library, settings_of({.settings = settings})); });
    return kNothingFound;
  }
  const BuiltInBackend* built_in = find_built_in_backend(backend);
  if (built_in == nullptr) fail("unknown backend '{}'", backend);
  keep_freed_memory();
  serve_as_worker([&]() -> std::unique_ptr<Backend> {
    if (library.empty()) return built_in->make(settings_of({.settings = settings}));
    return std::make_unique<Interpreter>(load_kernel_library(
        library, backend == kCudaHostBackend ? cuda_host::make_device() : cuda::make_device()));
  });
  return kNothingFound;
}

}  // namespace tensorvet::cli
