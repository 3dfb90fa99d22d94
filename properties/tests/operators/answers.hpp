#pragma once

#include "bounds/real_math.hpp"
#include "judge/verdict.hpp"
#include "properties/tests/support.hpp"

// What the judge makes of a given answer to a case with one observed value.

namespace tensorvet {

Verdict verdict_on(const Case& the_case, const Value& answer, const Arithmetic& declared = {});

// "passed", or the kind and the summary.
std::string judged(const Case& the_case, const Value& answer, const Arithmetic& declared = {});

}  // namespace tensorvet
