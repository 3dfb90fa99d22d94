#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>

#include "base/interrupt.hpp"
#include "base/spelling.hpp"
#include "properties/registry.hpp"
#include "targets/cli/commands.hpp"
#include "targets/cli/console.hpp"

namespace tensorvet::cli {
namespace {

constexpr int kMaxJobs = 1024;

// CLI11's own range checks print the limits of a double, and let NaN through.
const CLI::Validator kPositive(
    [](const std::string& text) {
      char* end = nullptr;
      const double value = std::strtod(text.c_str(), &end);
      if (*end != '\0' && value > 0) return "'" + text + "' must be a number alone, with no unit";
      return value > 0 && value < 1e15 ? "" : "'" + text + "' is not a positive number";
    },
    "");

CLI::App* add_command(CLI::App& app, const std::string& name, const std::string& description,
                      const Strings& examples) {
  CLI::App* command = app.add_subcommand(name, description);
  command->footer("Examples:\n" + joined(examples, "\n", [&](const std::string& example) {
                    return formatted("  tensorvet {} {}", name, example);
                  }));
  return command;
}

CLI::Option* add_filter(CLI::App& command, const std::string& flag, Strings& names,
                        const std::string& what) {
  return command.add_option(flag, names, "Only this " + what + "; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
}

void add_worker_options(CLI::App& command, RunOptions& options) {
  command.add_option("--python", options.python, "The interpreter for a Python adapter")
      ->type_name("PATH");
  command.add_option("--set", options.settings, "A setting for the backend; may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command
      .add_option("--case-timeout", options.limits.case_seconds, "Seconds before a case is a hang")
      ->type_name("S")
      ->check(kPositive)
      ->capture_default_str();
  command.add_option("--memory-limit", options.limits.memory_megabytes, "Of each worker")
      ->type_name("MB")
      ->check(kPositive)
      ->capture_default_str();
}

void add_run_options(CLI::App& command, RunOptions& options) {
  command.add_option("--known", options.known, "Accepted findings, which fail no run")
      ->type_name("FILE");
  command.add_flag("--strict", options.strict, "Fail on conventions too");
  add_worker_options(command, options);
  command.add_option("--out", options.out, "Where the report and the findings go")
      ->type_name("DIR")
      ->capture_default_str();
}

CLI::App* add_check(CLI::App& app, CheckOptions& options) {
  CLI::App* command = add_command(
      app, "check", "Check a backend against the reference",
      {"onnxruntime --time 60", "adapter.py --op Softmax --dtype float16",
       "solution.py --against reference.py",
       "plugin.so --known known.txt --shard 2/4 --out shard-2",
       "kernels.cu -- -DTILE=32    # What follows -- goes to the compiler.",
       "onnxruntime --graph model.onnx", "onnxruntime --graph int8.onnx --against model.onnx"});
  command->add_option(
      "BACKEND", options.backend,
      "A built-in name, an adapter.py, a plugin.so or a kernels.cu; without one, cuda-host");
  CLI::Option* graph =
      command->add_option("--graph", options.graph, "Check this model: an .onnx or a case file")
          ->type_name("FILE");
  CLI::Option* inputs =
      command->add_option("--inputs", options.inputs, "The model's inputs by name, as in an .npz")
          ->type_name("FILE")
          ->needs(graph);
  command->add_option("--extent", options.extents, "Fix one of the model's dynamic extents")
      ->type_name("NAME=N")
      ->needs(graph)
      ->excludes(inputs);
  CLI::Option* against =
      command
          ->add_option("--against", options.against,
                       "The task that a solution.py is for, or the original of a model")
          ->type_name("FILE");
  command
      ->add_option("--max-error", options.max_error,
                   "The most that an output may differ from the original's")
      ->type_name("SHARE")
      ->check(kPositive)
      ->needs(graph, against);
  add_filter(*command, "--op", options.ops, "operator or fused kernel")->excludes(graph);
  add_filter(*command, "--property", options.properties, "property")->excludes(graph);
  add_filter(*command, "--dtype", options.dtypes, "dtype")->excludes(graph);
  command->add_option("--time", options.seconds, "Search for this many seconds")
      ->type_name("S")
      ->check(kPositive);
  command->add_option("--cases", options.cases, "Run this many cases, or inputs of a model")
      ->type_name("N")
      ->check(kPositive);
  command->add_option("--seed", options.seed, "The same seed gives the same cases")
      ->type_name("N|random")
      ->capture_default_str();
  command->add_option("--jobs", options.jobs, "Workers at once")
      ->type_name("N")
      ->check(CLI::Range(1, kMaxJobs).description(""))
      ->capture_default_str();
  command->add_option("--shard", options.shard, "Run only this part of the cases, counted from 1")
      ->type_name("I/N")
      ->excludes(graph);
  command->add_option("--sizes", options.sizes, "Only the small cases, or only the large ones")
      ->type_name("all|small|large")
      ->check(CLI::IsMember({"all", "small", "large", "tiny"})
                  .description(""))  // The last is for ci/bench.
      ->excludes(graph)
      ->capture_default_str();
  add_run_options(*command, options.run);
  return command;
}

CLI::App* add_replay(CLI::App& app, ReplayOptions& options) {
  CLI::App* command =
      add_command(app, "replay", "Run stored cases again",
                  {"tensorvet-out/check/findings", "tests/regressions --backend plugin.so"});
  command->add_option("CASE_OR_DIR", options.paths, "Case files, or folders of them")->required();
  command->add_option("--backend", options.backend, "Instead of the one that each case names")
      ->type_name("BACKEND");
  add_run_options(*command, options.run);
  return command;
}

CLI::App* add_run(CLI::App& app, RunCommandOptions& options) {
  CLI::App* command = add_command(
      app, "run", "Run a whole CUDA program on the CPU, and check its kernels",
      {"main.cu", "--set 'flags=-O3 -Iinclude util.cu' main.cu --size 64",
       "--set arch=sm_90 --known known.txt build/tests", "pytest tests/test_kernels.py"});
  command
      ->add_option(
          "PROGRAM", options.program,
          "A .cu file, a Python script or an executable. What follows it are its arguments")
      ->required();
  command->add_option("--seed", options.seed, "Picks the order of blocks and threads")
      ->type_name("N|random")
      ->capture_default_str();
  add_run_options(*command, options.run);
  command->get_option("--case-timeout")->description("Seconds that one launch may take");
  command->get_option("--memory-limit")->description("Of the program");
  command->get_option("--set")->description("flags=... for a .cu file, or arch=sm_XX");
  command->get_option("--python")->description("The interpreter for a script");
  return command;
}

// Takes what follows the program out of `arguments`, which begin with the command's name.
Strings take_programs_arguments(const CLI::App& command, Strings& arguments) {
  size_t at = 1;
  while (at < arguments.size() && arguments[at].starts_with('-')) {
    const std::string& flag = arguments[at++];
    if (flag == "--") break;
    const CLI::Option* option = command.get_option_no_throw(flag);
    if (option != nullptr && option->get_items_expected_min() > 0) ++at;
  }
  const auto rest = arguments.begin() + static_cast<ptrdiff_t>(std::min(at + 1, arguments.size()));
  Strings taken(rest, arguments.end());
  arguments.erase(rest, arguments.end());
  return taken;
}

void add_fuzzed_options(CLI::App& command, FuzzedOptions& options) {
  command.add_option("TARGET", options.targets,
                     "A .cu or .py file, the path of your fuzzer, or a name; without any, all of "
                     "the project's");
  command.add_option("--against", options.against, "The task that a solution.py is for")
      ->type_name("FILE");
  add_filter(command, "--op", options.ops, "operator or kernel of a file");
  add_filter(command, "--property", options.properties, "property of a file");
}

CLI::App* add_fuzz(CLI::App& app, FuzzCommandOptions& options) {
  CLI::App* command =
      add_command(app, "fuzz", "Fuzz your kernels, your plugin or the project, guided by coverage",
                  {"kernels.cu --time 600", "solution.py --against reference.py --engine afl",
                   "build/mine_libfuzzer --seeds corpus",
                   "inference -- -runs=1000    # What follows -- goes to the engine,",
                   "kernels.cu -- -DTILE=32    # or to the compiler."});
  add_fuzzed_options(*command, options.fuzzed);
  command->add_option("--seeds", options.seeds, "Holds TARGET/seeds/, in place of the project's")
      ->type_name("DIR");
  command->add_option("--engine", options.engine, "The fuzzer")
      ->check(CLI::IsMember({"libfuzzer", "afl"}))
      ->capture_default_str();
  command->add_option("--time", options.seconds, "Seconds in all, shared among the targets")
      ->type_name("S")
      ->check(kPositive)
      ->capture_default_str();
  command->add_option("--jobs", options.jobs, "Engines at once; without this, one for each core")
      ->type_name("N")
      ->check(CLI::Range(1, kMaxJobs).description(""));
  add_run_options(*command, options.fuzzed.run);
  command->get_option("--out")->description("Where the corpora, the report and the findings go");
  return command;
}

CLI::App* add_reseed(CLI::App& app, ReseedOptions& options) {
  CLI::App* command = add_command(
      app, "reseed", "Merge a fuzzing run's new coverage into the seeds, and prune them",
      {"kernels.cu --seeds corpus", "build/mine_libfuzzer --seeds corpus", "parse_npy"});
  add_fuzzed_options(*command, options.fuzzed);
  add_worker_options(*command, options.fuzzed.run);
  command->add_option("--from", options.from, "The --out of fuzz")
      ->type_name("DIR")
      ->capture_default_str();
  command
      ->add_option("--seeds", options.seeds,
                   "Holds TARGET/seeds/; without this, the checkout's corpus")
      ->type_name("DIR");
  return command;
}

CLI::App* add_promote(CLI::App& app, PromoteOptions& options) {
  CLI::App* command =
      add_command(app, "promote", "Keep a finding as a named test",
                  {"matmul-value-d8f14b69 --name empty_product --to tests/regressions"});
  command->add_option("FINDING", options.finding, "Its folder, or its id")->required();
  command->add_option("--name", options.name, "Of the test; without this, the id")
      ->type_name("NAME");
  command->add_option("--to", options.to, "Without this, the checkout's corpus/regressions")
      ->type_name("DIR");
  return command;
}

CLI::App* add_merge(CLI::App& app, MergeOptions& options) {
  CLI::App* command = add_command(app, "merge", "Make one report of all the shards of a check",
                                  {"shard-* --out merged"});
  command->add_option("DIR", options.folders, "The --out of each shard")->required();
  command->add_option("--out", options.out, "Where the report and the findings go")
      ->type_name("DIR")
      ->required();
  return command;
}

// CLI11 would only say that it was not expected.
void refuse_a_misspelling(const CLI::App& app, const Strings& arguments) {
  if (arguments.empty() || arguments.front().starts_with('-')) return;
  const auto commands = app.get_subcommands([](const CLI::App*) { return true; });
  const auto command = std::ranges::find(commands, arguments.front(), &CLI::App::get_name);
  if (command == commands.end()) {
    fail("unknown command '{}'{}; --help lists them", arguments.front(),
         did_you_mean(arguments.front(), commands, &CLI::App::get_name));
  }
  Strings flags;
  for (const CLI::Option* option : (*command)->get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  for (const std::string& argument : arguments) {
    const std::string flag = argument.substr(0, argument.find('='));
    if (flag == "--") return;
    if (flag.starts_with("--") && std::ranges::count(flags, flag) == 0)
      fail("{} has no flag {}{}; --help lists them", arguments.front(), flag,
           did_you_mean(flag, flags));
  }
}

// Otherwise `--` only ends the options, as in `replay -- -odd.json`.
bool takes_passed_flags(const Strings& arguments, Strings::const_iterator dashes) {
  if (arguments.front() == "fuzz" || arguments.front() == "reseed") return true;
  if (arguments.front() != "check" && arguments.front() != "replay") return false;
  return dashes + 1 != arguments.end() && dashes[1].starts_with('-') &&
         !std::filesystem::exists(dashes[1]);
}

int run(Strings arguments) {
  CLI::App app("Checks GPU kernels and tensor runtimes against a reference, with no GPU.",
               "tensorvet");
  app.footer(
      "Examples:\n"
      "  tensorvet check solution.py --against reference.py\n"
      "  tensorvet run main.cu\n"
      "  tensorvet fuzz kernels.cu --time 600\n"
      "  tensorvet check onnxruntime --graph model.onnx\n"
      "  tensorvet check --help\n\n"
      "Exit status: 0 checked and right, 1 findings, 2 could not run or has gaps.");
  app.set_version_flag("--version", "tensorvet " TENSORVET_VERSION);
  app.require_subcommand(0, 1);

  FuzzCommandOptions fuzz_options;
  CheckOptions check_options;
  ReplayOptions replay_options;
  RunCommandOptions run_options;
  MergeOptions merge_options;
  PromoteOptions promote_options;
  ReseedOptions reseed_options;
  std::string word;
  bool as_json = false;
  const CLI::App* fuzz_command = add_fuzz(app, fuzz_options);
  const CLI::App* check_command = add_check(app, check_options);
  const CLI::App* run_command = add_run(app, run_options);
  const CLI::App* replay_command = add_replay(app, replay_options);
  const CLI::App* merge_command = add_merge(app, merge_options);
  const CLI::App* promote_command = add_promote(app, promote_options);
  const CLI::App* reseed_command = add_reseed(app, reseed_options);
  CLI::App* inspect_command = add_command(app, "inspect", "List the arrays or the symbol in a file",
                                          {"model.safetensors --json"});
  inspect_command
      ->add_option("FILE", word,
                   "An MXNet array or symbol file, .npy, .npz, safetensors, a sharded checkpoint's "
                   "index or folder, or a Scala updater stream")
      ->required();
  inspect_command->add_flag("--json", as_json, "For programs");
  CLI::App* list_command = add_command(app, "list", "List what there is", {"ops"});
  list_command->add_option("WHAT", word)
      ->required()
      ->check(CLI::IsMember({"targets", "properties", "ops", "backends"}));
  CLI::App* worker_command = app.add_subcommand("worker")->group("");
  worker_command->add_option("BACKEND", word)->required();
  std::string library;
  worker_command->add_option("LIBRARY", library);
  Strings settings;
  worker_command->add_option("SETTING", settings);
  CLI::App* extension_command = app.add_subcommand("extension")->group("");
  extension_command->add_option("SOURCE", word)->required();
  extension_command->add_option("LIBRARY", library)->required();
  extension_command->add_option("SETTING", settings);

  if (!arguments.empty() && arguments.front() == run_command->get_name())
    run_options.arguments = take_programs_arguments(*run_command, arguments);
  if (const auto dashes = std::ranges::find(arguments, "--");
      dashes != arguments.end() && takes_passed_flags(arguments, dashes)) {
    const Strings passed(dashes + 1, arguments.end());
    fuzz_options.fuzzed.passed_flags = reseed_options.fuzzed.passed_flags = passed;
    check_options.run.compiler_flags = replay_options.run.compiler_flags = passed;
    arguments.erase(dashes, arguments.end());
  }
  try {
    app.parse(Strings(arguments.rbegin(), arguments.rend()));  // As CLI11 takes them.
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() != 0) refuse_a_misspelling(app, arguments);
    return app.exit(error) == 0 ? kNothingFound : kCouldNotRun;
  }

  if (fuzz_command->parsed()) return fuzz(fuzz_options);
  if (check_command->parsed()) return check(check_options);
  if (run_command->parsed()) return run_whole_program(run_options);
  if (replay_command->parsed()) return replay(replay_options);
  if (merge_command->parsed()) return merge(merge_options);
  if (promote_command->parsed()) return promote(promote_options);
  if (reseed_command->parsed()) return reseed(reseed_options);
  if (inspect_command->parsed()) return inspect(word, as_json);
  if (list_command->parsed()) return list(word);
  if (worker_command->parsed()) return worker(word, library, settings);
  if (extension_command->parsed()) return build_extension(word, library, settings);
  say(app.help());
  return kCouldNotRun;
}

}  // namespace
}  // namespace tensorvet::cli

int main(int count, char** arguments) {
  using namespace tensorvet;
  all_properties();
  // A limit on the size of files is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return cli::run(Strings(arguments + 1, arguments + count));
  } catch (const Interrupted&) {
    cli::say("tensorvet: interrupted");
  } catch (const std::exception& error) {
    cli::say(formatted("tensorvet: {}", error.what()));
  }
  return cli::kCouldNotRun;
}
