#pragma once

#include "harness/finding.hpp"
#include "harness/property.hpp"

namespace tensorvet {

// Gives the finding the backend's program that shows it without tensorvet, or why there is none.
void add_reproducer(Finding& finding, const Property& property, Backend& backend);

}  // namespace tensorvet
