#pragma once

#include <optional>
#include <string>

#include "properties/tests/gpu/instructions/samples.hpp"

namespace tensorvet::gpu::arithmetic {

// The first GPU, through CUDA's driver.
std::string card_name();

// What `evaluate` gives, or nothing if the card lacks the instruction. Any thread may call it.
std::optional<Columns> evaluate_on_card(const Form& form, const Columns& sources);

}  // namespace tensorvet::gpu::arithmetic
