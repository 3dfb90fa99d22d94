#pragma once

#include <string>

#include "triage/finding.hpp"

// Cases and findings as a person reads them. Control characters are escaped.

namespace tensorvet {

// The inputs and steps, a line each, indented.
std::string explain_case(const Case& the_case);

// A heading with the id, the case, what went wrong, and what the failure needs.
std::string explain_finding(const Finding& finding);

// Each line of the text, indented and printable.
std::string indented(std::string_view text, std::string_view indent);

}  // namespace tensorvet
