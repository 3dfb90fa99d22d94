#pragma once

namespace tensorvet {

// Gives the engine the steps of arrays, optimizers and datasets.
void register_state();

}  // namespace tensorvet
