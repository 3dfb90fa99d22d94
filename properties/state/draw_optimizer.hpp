#pragma once

#include <span>

#include "choices/choices.hpp"
#include "search/property.hpp"
#include "state/optimizers/optimizer.hpp"

namespace tensorvet {

// A key for each of `count` parameters. The simplest are 0, 1, 2 and so on.
std::vector<Key> draw_keys(Choices& choices, size_t count);

// Only the settings that differ from the defaults. The simplest make plain SGD.
Attributes draw_settings(Choices& choices, std::span<const Key> keys, const Domain& domain = {});

// Of the tensors that it keeps for a weight of this dtype: its slots, and perhaps master weights.
Strings state_names_of(const Optimizer& optimizer, DType dtype);

// Adds an input with drawn values, and gives its name back.
std::string add_drawn_input(Choices& choices, Case& the_case, std::string name, DType dtype,
                            const Dims& dims);

// Adds a gradient of this name: an input, or a row-sparse array if the optimizer takes one.
void draw_gradient(Choices& choices, Case& the_case, const std::string& name,
                   const Optimizer& optimizer, DType dtype, const Dims& dims, const Domain& domain);

}  // namespace tensorvet
