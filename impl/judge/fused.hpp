#pragma once

#include "judge/judge.hpp"

namespace tensorvet {

// One tensor for each result of a case that is one fused call. The bounds admit intermediates that
// are rounded or kept wide, and equivalent formulas. Those of a deep case are estimates.
Expected expect_fused(const Case& the_case, const Backend& backend, const Loosen& loosen = {});

// The same for `plain`, which is the case inlined, or a piece of that.
Expected expect_fused(const Case& the_case, const Case& plain, const Backend& backend,
                      const Loosen& loosen);

// Whether it calls a solution, whose reference is a task.
bool is_of_a_task(const Case& the_case, const Backend& backend);

}  // namespace tensorvet
