#include "gpu/programs/program_log.hpp"

#include "base/json.hpp"

namespace tensorvet {
namespace {

void add_fault(const Json& line, ProgramLog& log) {
  const std::string kind = line.at("kind");
  const std::string text = line.at("text");
  if (kind == "remark") {
    if (log.remark.empty()) log.remark = text;
  } else if (kind == "unsupported") {
    if (log.unsupported.empty()) log.unsupported = text;
  } else if (kind == "suspicion") {
    if (!log.suspicion) log.suspicion = Failure{Kind::memory, text, line.at("signature")};
  } else {
    log.faults.push_back({parse_kind(kind), text, line.at("signature")});
  }
}

LineCoverage coverage_in(const Json& files) {
  LineCoverage coverage;
  for (const auto& file : files.items()) {
    for (const auto& line : file.value().items())
      coverage[file.key()][parse_integer<uint32_t>(line.key()).value_or(0)] = line.value();
  }
  return coverage;
}

}  // namespace

ProgramLog parse_program_log(std::string_view text) {
  ProgramLog log;
  for (const std::string_view each : split(text.substr(0, text.rfind('\n') + 1), "\n")) {
    if (each.empty()) continue;
    const Json line = parse_json(each);
    if (line.contains("kind")) add_fault(line, log);
    log.launches += line.value("launches", uint64_t{0});
    if (line.contains("coverage")) add_coverage(log.coverage, coverage_in(line.at("coverage")));
  }
  return log;
}

}  // namespace tensorvet
