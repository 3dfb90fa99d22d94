#include <algorithm>

#include "backends/built_in.hpp"
#include "base/memory.hpp"
#include "gpu/build/library_device.hpp"
#include "ops/core/registry.hpp"
#include "properties/registry.hpp"
#include "runner/interpreter.hpp"
#include "runner/worker/wire.hpp"
#include "search/campaign/campaign.hpp"
#include "targets/cli/console.hpp"
#include "targets/cli/graph.hpp"
#include "targets/cli/prepare.hpp"
#include "targets/cli/run.hpp"

namespace tensorvet::cli {
namespace {

// Misspelt names are refused here, before anything is installed or started.
Selection selection_of(const CheckOptions& options) {
  // Only a user's file has fused kernels, whose names are not known yet.
  if (!Path(options.backend).has_extension()) std::ranges::for_each(options.ops, operator_named);
  for (const std::string& name : options.properties) property_named(all_properties(), name);
  return {options.ops, options.properties, parse_dtypes(options.dtypes),
          StoredAs<CaseSizes>::back(options.sizes)};
}

std::optional<Shard> shard_of(const CheckOptions& options) {
  if (options.shard.empty()) return std::nullopt;
  if (options.seed == "random")
    fail("the shards of a run need one seed, so --seed must be a number");
  const std::vector<std::string_view> parts = split(options.shard, "/");
  const Shard shard{parse_integer<uint64_t>(parts.front()).value_or(0),
                    parse_integer<uint64_t>(parts.back()).value_or(0)};
  if (parts.size() != 2 || shard.number == 0 || shard.number > shard.count ||
      shard.count > Shard::kMost) {
    fail("--shard takes I/N, with I from 1 to N and N at most {}, not '{}'",
         with_commas(Shard::kMost), options.shard);
  }
  return shard;
}

RunIdentity identity_of(const CampaignOptions& campaign, const Results& results,
                        const KnownFindings& known) {
  const auto in_any_order = [](const Strings& names) {
    return joined(std::set(names.begin(), names.end()));
  };
  const auto digest = [](std::string_view text) { return formatted("{:016x}", stable_hash(text)); };
  const std::string& name = campaign.backend.name;
  const Settings& settings = campaign.backend.settings;
  const auto task = settings.find(std::string(kAgainstSetting));
  // A library that each machine builds for itself differs in its bytes.
  const bool is_source = name.ends_with(".py") || is_cuda_file(name);
  return {
      {"tensorvet's version", TENSORVET_VERSION},
      // Compilers differ in the order of a call's arguments, and so in the cases that they draw.
      {"tensorvet's compiler", __VERSION__},
      {"the backend", name},
      {"the backend's description", results.description},
      {"the hash of the backend's file", is_source ? digest(read_file(name, UINT32_MAX)) : ""},
      {"the hash of --against",
       task == settings.end() ? "" : digest(read_file(task->second, UINT32_MAX))},
      {"--set",
       joined(settings, " ", [](const auto& each) { return each.first + "=" + each.second; })},
      {"--seed", std::to_string(campaign.seed)},
      {"--cases", campaign.cases ? std::to_string(*campaign.cases) : ""},
      {"--time", campaign.seconds ? formatted("{:g}", *campaign.seconds) : ""},
      {"--op", in_any_order(campaign.selection.ops)},
      {"--property", in_any_order(campaign.selection.properties)},
      {"--dtype", joined(campaign.selection.dtypes.names())},
      {"--sizes", StoredAs<CaseSizes>::of(campaign.selection.sizes)},
      {"--strict", campaign.strict ? "on" : "off"},
      {"the hash of --known",
       digest(joined(known.entries(), " ", [](const auto& entry) { return entry.id; }))}};
}

ExitStatus check_in(Run& run, const CheckOptions& options) {
  const std::string name =
      options.backend.empty() ? std::string(kCudaHostBackend) : options.backend;
  CampaignOptions campaign{
      .backend = choice_of(name, options.run, options.graph.empty() ? options.against : ""),
      .selection = selection_of(options),
      .seed = parse_seed(options.seed),
      .cases = options.cases,
      .seconds = options.seconds,
      .jobs = options.jobs,
      .strict = options.run.strict,
      .shard = shard_of(options),
      .known = &run.known(),
      .case_seconds = options.run.limits.case_seconds};
  if (options.backend.empty())
    say("No backend is named, so this checks the project's own kernels on cuda-host.");
  if (!options.graph.empty()) return check_graph(options, campaign, run);
  keep_freed_memory();
  RunIdentity identity;
  const CampaignListener listener{
      .on_backend =
          [&](Backend& backend) { run.start(campaign.backend, backend, campaign.selection); },
      .on_start =
          [&](const Results& results, std::optional<uint64_t> cases) {
            Strings limits;
            if (cases) limits.push_back(counted(*cases, "case"));
            if (campaign.seconds) limits.push_back(formatted("{:g} s", *campaign.seconds));
            say(formatted("seed {}, for {}{}", campaign.seed, joined(limits, " or "),
                          campaign.shard ? " in shard " + options.shard : ""));
            if (campaign.shard) identity = identity_of(campaign, results, run.known());
            run.show_progress(results);
          },
      .on_progress = [&](const Results& results) { run.show_progress(results); }};
  Results results =
      run_campaign(all_properties(), run.factory_for(campaign.backend), campaign, listener);
  return run.finish(std::move(results), identity);
}

}  // namespace

ExitStatus check(const CheckOptions& options) {
  Run run(options.run, options.backend);
  return run.perform([&] { return check_in(run, options); });
}

ExitStatus worker(const std::string& backend, const std::string& library, const Strings& settings) {
  // For a program that would speak to a worker itself, as a benchmark does.
  if (backend == "schema") {
    print(wire_schema());
    return kNothingFound;
  }
  const BuiltInBackend* built_in = find_built_in_backend(backend);
  if (built_in == nullptr) fail("unknown backend '{}'", backend);
  keep_freed_memory();
  if (backend == kCudaHostBackend) cuda_host::end_launches_on(kOverdueSignal);
  serve_as_worker([&]() -> std::unique_ptr<Backend> {
    if (library.empty()) return built_in->make(parse_settings(settings));
    const int architecture = CudaSettings(parse_settings(settings)).architecture.number();
    return std::make_unique<Interpreter>(
        load_kernel_library(library, cuda_host::make_device_for_a_file(architecture)));
  });
  return kNothingFound;
}

// For a Python process, which is told the GPU that it was built for, and the compiler.
ExitStatus build_extension(const std::string& source, const std::string& library,
                           const Strings& settings) {
  const CudaBuild build({source, parse_settings(settings)}, CudaBuild::Product::extension,
                        install_wheel);
  write_file(library, read_file(build.path(), UINT32_MAX));
  print(formatted("{}\n{}\n", build.settings().architecture.number(), build.compiler()));
  return kNothingFound;
}

}  // namespace tensorvet::cli
