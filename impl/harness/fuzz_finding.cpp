#include "harness/fuzz_finding.hpp"

#include <csignal>

#include "base/random.hpp"
#include "harness/case_file.hpp"
#include "harness/explain.hpp"
#include "harness/fuzz_engine.hpp"

namespace tensorvet {
namespace {

constexpr double kRerunSeconds = 30;
constexpr uint64_t kMaxOutputBytes = uint64_t{1} << 30;

std::optional<std::string_view> rest_of_line(std::string_view text, std::string_view marker) {
  const size_t at = text.find(marker);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(at + marker.size());
  return text.substr(0, text.find('\n'));
}

}  // namespace

std::optional<Failure> failure_in_output(std::string_view output) {
  if (const auto line = rest_of_line(output, kBrokenLawPrefix)) {
    const size_t colon = line->find(": ");
    const std::string summary(line->substr(colon + 2));
    return Failure{parse_kind(line->substr(0, colon)), summary, signature_of(summary)};
  }
  if (const auto line = rest_of_line(output, "tensorvet: broken invariant at ")) {
    return Failure{Kind::crash, formatted("broken invariant at {}", *line), signature_of(*line)};
  }
  const auto line = rest_of_line(output, "SUMMARY: ");
  if (!line) return std::nullopt;
  const auto says = [&](std::string_view word) { return line->find(word) != std::string::npos; };
  const bool is_memory = says("out-of-memory") || (says("AddressSanitizer") && !says("SEGV"));
  const Kind kind = says("libFuzzer: timeout") ? Kind::hang
                    : is_memory                ? Kind::memory
                                               : Kind::crash;
  return Failure{kind, std::string(*line), signature_of(*line)};
}

FuzzFinding examine_input(const std::string& target, const Path& binary, const Path& input,
                          const Path& engine_log, const Path& out) {
  const Path rerun_log = engine_log.string() + ".rerun";
  const Path drawn_case = engine_log.string() + ".case";
  const Descriptor log = create_log(rerun_log);
  Process rerun({{binary.string(), input.string()},
                 {formatted("{}={}", kCaseFileVariable, drawn_case.string())}},
                log.get());
  const Exit exit = rerun.end(kRerunSeconds);
  const bool repeats = exit.signal != 0 || exit.status != 0;
  const std::string output = read_file(repeats ? rerun_log : engine_log, kMaxOutputBytes);
  std::filesystem::remove(rerun_log);

  const Failure unexplained{exit.signal == SIGKILL ? Kind::hang : Kind::crash,
                            repeats ? "the target ended with " + exit.text() : "the target failed"};
  FuzzFinding finding{.target = target,
                      .failure = failure_in_output(output).value_or(unexplained),
                      .repeats = repeats};
  std::string case_text;
  if (std::filesystem::exists(drawn_case)) {
    case_text = read_file(drawn_case, kMaxCaseFileBytes);
    std::filesystem::remove(drawn_case);
    const Case the_case = parse_case_file(case_text).the_case;
    finding.ops = ops_of(the_case);
    finding.dtypes = dtypes_of(the_case).names();
    finding.explanation = explain_case(the_case);
  }
  finding.id = formatted("{}-{}-{:08x}", target, name_of(finding.failure.kind),
                         stable_hash(joined(finding.ops) + finding.failure.signature) >> 32);

  // Every input is kept, and named by its contents, so that no run overwrites another's.
  const Path folder = Path("findings") / finding.id;
  const std::string name = store_by_contents(input, out / folder).filename().string();
  finding.input = folder / name;
  finding.case_file = case_text.empty() ? finding.input : folder / (name + ".json");
  if (!case_text.empty()) write_file(out / finding.case_file, case_text);
  write_file(out / folder / (name + ".log"), output);
  return finding;
}

}  // namespace tensorvet
