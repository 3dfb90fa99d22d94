#pragma once

#include "base/files.hpp"
#include "harness/finding.hpp"
#include "harness/property.hpp"

namespace tensorvet {

// Writes into a finding's folder what a maintainer needs beside the case: finding.txt, and the
// backend's reproducer. Returns the names of the reproducer's files.
Strings hand_over(const Finding& finding, const Property& property, Backend& backend,
                  const Path& folder);

}  // namespace tensorvet
