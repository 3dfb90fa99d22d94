#pragma once

#include "search/property.hpp"

namespace tensorvet {

// A consistent dataset of nested fields, and a history of a cursor on it: reads of both kinds,
// resets, saves and loads, appends and trims.
Case draw_reading(Choices& choices, const Domain& domain);

}  // namespace tensorvet
