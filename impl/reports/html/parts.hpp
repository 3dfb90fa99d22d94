#pragma once

#include "reports/report.hpp"

// The parts of report.html. Each is empty where a run has nothing for it.

namespace tensorvet {

// The doctype, the policy and the styles.
std::string_view page_head();

std::string nodes_html(const Report& report);
std::string drift_html(const Drift& drift);

// The index, and then each finding in full.
std::string findings_html(const Report& report);
std::string picture_html(const Picture& picture);

// The lines that a finding names, or else the start of the function that has it.
std::string source_html(const Finding& finding, const Results& results);
std::string lines_never_run_html(const LineCoverage& coverage);

std::string matrix_html(const Report& report);

}  // namespace tensorvet
