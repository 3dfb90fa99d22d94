#pragma once

#include "reports/report.hpp"

// The parts of report.html.

namespace tensorvet {

std::string drift_html(const Drift& drift);
std::string matrix_html(const Report& report);
std::string picture_html(const Picture& picture);

}  // namespace tensorvet
