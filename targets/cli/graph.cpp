#include "targets/cli/graph.hpp"

#include "backends/python/python_worker.hpp"
#include "case/case_file.hpp"
#include "models/check_model.hpp"
#include "ops/control/unroll.hpp"
#include "ops/core/registry.hpp"
#include "properties/registry.hpp"
#include "targets/cli/console.hpp"
#include "targets/cli/prepare.hpp"

namespace tensorvet::cli {
namespace {

constexpr uint64_t kMaxReaderOutputBytes = uint64_t{1} << 20;

// An interpreter that has the onnx package.
std::string python_for_onnx(const CheckOptions& options) {
  if (!options.run.python.empty()) return options.run.python;
  return python_for(
      options.backend == "onnxruntime" || options.backend == "openvino" ? options.backend : "onnx");
}

Graph read_onnx(const Path& file, const std::string& python, const Path& folder) {
  Command command = model_reader_command(python, file, folder);
  for (const Operator& op : all_operators())
    command.arguments.push_back(formatted("{}:{}", op.name, op.since));
  for (const std::string_view name : control_steps()) {
    // The first Scan had a batch axis, and the lengths before its inputs.
    command.arguments.push_back(formatted("{}:{}", name, name == "Scan" ? 9 : 0));
  }
  const Exit exit = Process(command, create_log(folder / "log").get()).wait();
  if (exit.is_success()) return unpacked_model(folder);
  std::string words = read_file(folder / "log", kMaxReaderOutputBytes);
  if (words.ends_with('\n')) words.pop_back();
  throw Error(words.empty() ? "reading it ended with " + exit.text() : words);
}

void introduce(const ModelCoverage& model) {
  say(formatted("{}: {}", model.file, counted(model.nodes, "node")));
  if (model.missing_operators.empty()) return;
  say("  left unjudged, as the reference lacks them: " +
      joined(model.missing_operators, ", ",
             [](const auto& each) { return formatted("{} ({})", each.first, each.second); }));
}

}  // namespace

ExitStatus check_graph(const CheckOptions& options, const CampaignOptions& campaign, Run& run) {
  const Path file = options.graph;
  const FileReader readable(file);
  const bool is_case = file.extension() == ".json";
  const std::string python = is_case ? "" : python_for_onnx(options);
  const BackendFactory make_backend = run.factory_for(campaign.backend);
  const std::shared_ptr<const Path> folder = temporary_folder();
  const std::optional<CaseFile> stored =
      is_case ? std::optional(load_case_file(file)) : std::nullopt;
  const Graph model = at_place(options.graph, [&] {
    return stored ? model_of(stored->the_case) : read_onnx(file, python, *folder);
  });

  const std::shared_ptr<const Path> other_folder = temporary_folder();
  std::optional<Graph> original;
  if (!options.against.empty()) {
    const FileReader also_readable(options.against);
    if (is_case) fail("--against compares two ONNX models, and {} is a case file", options.graph);
    original = at_place(options.against,
                        [&] { return read_onnx(options.against, python, *other_folder); });
  }

  WorkerLog unread;
  ModelOptions asked{.campaign = campaign,
                     .file = options.graph,
                     .extents = options.extents,
                     .original = original ? &*original : nullptr,
                     .original_file = options.against,
                     .max_error = options.max_error};
  if (stored) asked.variant = stored->the_case.variant;
  if (!options.inputs.empty()) asked.inputs = options.inputs;
  asked.make_stand_in = [&] {
    return start_worker(python_worker_command(python, "_onnx_evaluator", {}), options.run.limits,
                        unread);
  };
  const CampaignListener listener{
      .on_backend = [&](Backend& backend) { run.start(campaign.backend, backend); },
      .on_start =
          [](const Results& results, std::optional<uint64_t>) {
            if (results.model) introduce(*results.model);
          },
      .on_progress = [&](const Results& results) { run.show_progress(results); }};
  return run.finish(check_model(all_properties(), model, make_backend, asked, listener));
}

}  // namespace tensorvet::cli
