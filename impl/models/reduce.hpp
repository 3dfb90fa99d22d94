#pragma once

#include "harness/finding.hpp"
#include "harness/property.hpp"

namespace tensorvet {

// Makes a small finding of a failing case that no generator drew: it cuts the inputs down and
// simplifies their values, for as long as the law fails alike. The result shares no storage with
// the case.
// It is then confirmed in a new worker, and a hang that is not leaves no finding.
std::optional<Finding> reduce(const Case& failing, const Verdict& verdict, const Property& law,
                              Backend& backend, const BackendChoice& choice,
                              const std::function<bool()>& should_stop);

}  // namespace tensorvet
