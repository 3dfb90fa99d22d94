#pragma once

#include "reports/report.hpp"
#include "targets/cli/commands.hpp"

// How every command that has a report ends.

namespace tensorvet::cli {

// All but the known ones, each with the commands that show it again, and then the gaps.
void print_findings(const Report& report, const Path& out);

void print_targets(const Report& report);  // Of fuzzing, if it was that.
void print_totals(const Results& results);

// Prints the last line, and gives the exit status. `unwritten` is why the report could not be
// stored, if it could not.
ExitStatus conclude(const Report& report, const Path& out, const std::string& unwritten = "");

// The message of the exception that ends `write`, if one does. The findings are still worth
// printing when the disk is full.
std::string failure_to(const std::function<void()>& write);

}  // namespace tensorvet::cli
