#pragma once

#include "case/state_step.hpp"

namespace tensorvet {

std::span<const StateStep> symbol_steps();

}  // namespace tensorvet
