#pragma once

namespace tensorvet {

// Gives the engine the operator UpdateRule, and every state step but MXNet's.
void register_state();

}  // namespace tensorvet
