#pragma once

#include "ir/graph.hpp"

namespace tensorvet {

// A spec says what a fused kernel or an operator's body computes. docs/fused.md has the notation,
// which is the same from Python, C and CUDA. Throws with the line and the word at which the text
// goes wrong.
Graph parse_spec(std::string_view text, size_t most_bytes = size_t{1} << 16);

// Of a text that has only a spec's inputs and symbols.
Graph parse_declarations(std::string_view text);

}  // namespace tensorvet
