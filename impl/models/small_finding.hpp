#pragma once

#include "triage/finding.hpp"
#include "triage/oracle.hpp"

namespace tensorvet {

// Reduces a failing part of a model, and confirms it in a new worker. The result shares no storage
// with the model. A hang that is not confirmed leaves no finding.
std::optional<Finding> small_finding(const Finding& whole, const Oracle& oracle,
                                     const std::function<bool()>& should_stop);

}  // namespace tensorvet
