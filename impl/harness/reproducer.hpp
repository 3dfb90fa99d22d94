#pragma once

#include "harness/finding.hpp"
#include "harness/property.hpp"

namespace tensorvet {

// The backend's program that shows the finding without tensorvet, and its data. May be empty.
Files reproducer_of(const Finding& finding, const Property& property, Backend& backend);

}  // namespace tensorvet
