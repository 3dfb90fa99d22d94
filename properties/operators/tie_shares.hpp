#pragma once

#include "judge/judge.hpp"

namespace tensorvet {

// Each share of a tie may be anything from nothing to all, but together they make the whole. The
// case has one step, which runs backward.
std::optional<Failure> check_shares(const Case& the_case, const Expected& expected,
                                    const std::vector<Value>& values);

}  // namespace tensorvet
