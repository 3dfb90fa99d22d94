#pragma once

#include "runner/outcome.hpp"

namespace tensorvet {

// What cuda-host's runtime has seen in all the processes of one program.
struct ProgramLog {
  std::vector<Failure> faults;
  std::optional<Failure> suspicion;  // The first, as are the next two.
  std::string remark;
  std::string unsupported;
  uint64_t launches = 0;
  LineCoverage coverage;
};

// One JSON object on each line. A last line that was cut short is left out.
ProgramLog parse_program_log(std::string_view text);

}  // namespace tensorvet
