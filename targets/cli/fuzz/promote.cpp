#include <algorithm>

#include "base/spelling.hpp"
#include "case/case_file.hpp"
#include "fuzzing/protocol.hpp"
#include "properties/fuzz_targets.hpp"
#include "targets/cli/commands.hpp"
#include "targets/cli/console.hpp"
#include "targets/cli/fuzz/fuzz_programs.hpp"
#include "triage/explain.hpp"

namespace tensorvet::cli {
namespace {

// From its folder, a file in that, or its id in a run that had the default --out.
Path finding_folder(const std::string& finding) {
  if (std::filesystem::is_directory(finding)) return std::filesystem::canonical(finding);
  if (std::filesystem::exists(finding)) return std::filesystem::canonical(finding).parent_path();
  Strings ids;
  for (const char* command : {"check", "fuzz", "replay"}) {
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator(
             Path("tensorvet-out") / command / "findings", absent)) {
      if (ids.emplace_back(entry.path().filename()) == finding) return entry.path();
    }
  }
  fail("there is no finding '{}'{}; give its folder, or its id under tensorvet-out", finding,
       did_you_mean(finding, ids));
}

std::string test_name(const PromoteOptions& options, std::string id) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::ranges::replace_if(id, std::not_fn(is_plain), '_');
  const std::string& name = options.name.empty() ? id : options.name;
  if (!std::ranges::all_of(name, is_plain))
    fail("'{}' cannot name a test; --name takes letters, digits and _", name);
  if (name == "report") fail("'report' cannot name a test, since replay passes over report.json");
  return name;
}

void keep(const Path& path, const std::string& contents) {
  if (std::filesystem::exists(path) && read_file(path, kMaxCaseFileBytes) != contents)
    fail("{} is another test; choose a --name", path.string());
  write_file(path, contents);
}

std::string replay_advice(const CaseFile& file, const Path& path, const Path& source) {
  const std::string word = printable(shell_word(path.string()));
  const bool is_linked = file.backend && file.backend->name == kLinkedPlugin;
  std::string advice =
      formatted("tensorvet replay {}{}", word, is_linked ? " --backend PLUGIN.so" : "");
  if (std::filesystem::exists(source / "input") && std::filesystem::exists(source / "output.txt")) {
    advice += formatted(
        "\nThat passes if only a sanitizer sees the fault. The libFuzzer target runs it under "
        "them:\n{}={} TARGET -runs=0",
        kGivenCaseVariable, word);
  }
  return advice;
}

}  // namespace

ExitStatus promote(const PromoteOptions& options) {
  const Path source = finding_folder(options.finding);
  const std::string id = source.filename();
  const Path own = checkout_corpus().value_or(Path()) / "regressions";
  if (options.to.empty() && !checkout_corpus())
    fail("--to must name the folder of your regressions");
  const Path folder = options.to.empty() ? own : Path(options.to);
  std::error_code absent;
  const bool is_own = checkout_corpus() && std::filesystem::equivalent(folder, own, absent);
  const std::string name = test_name(options, id);

  Path path = folder / name;
  std::string command = "build/asan/bin/tensorvet_tests --gtest_filter=Regressions." + name;
  if (std::filesystem::exists(source / "case.json")) {
    CaseFile file = load_case_file(source / "case.json");
    // The project's regressions hold its own backends, wherever they were found.
    if (is_own) file = {std::move(file.the_case), file.note};
    keep(path += ".json", write_case_file(file));
    if (!is_own) command = replay_advice(file, path, source);
  } else {
    const std::string target = id.substr(0, id.find('-'));
    if (!target.starts_with("parse_") || !std::filesystem::exists(source / "input"))
      fail("{} holds no case.json, and no parser's input", source.string());
    fuzz_target_named(target);
    keep(path += "." + target, read_file(source / "input", kMaxCaseFileBytes));
    if (!is_own) command = formatted("the fuzz target {}, given that file", target);
  }
  print(formatted("{} is now the test {}\n{}", printable(path.string()), name,
                  indented(command, "  ")));
  return kNothingFound;
}

}  // namespace tensorvet::cli
