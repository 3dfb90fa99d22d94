#pragma once

#include "case/state_step.hpp"

namespace tensorvet {

std::span<const StateStep> array_steps();

}  // namespace tensorvet
