#pragma once

#include "case/case.hpp"

// A sequence is a case whose steps are calls in a row, each with inputs of its own. The names of
// its second call end in "@2", and so on.

namespace tensorvet {

// A sequence holds the inputs of all its calls at once.
inline constexpr int64_t kMostElementsOfARepeatedCall = 1 << 25;

// Each call is a case of one step. Its `reuses` name inputs of the first call.
Case sequence_of(std::span<const Case> calls);

// One of its calls as a case of its own, with the names that it has in the sequence.
Case call_in(const Case& sequence, size_t position);

// The sequence of the calls that are left, once some steps have been taken out.
Case with_remaining_calls(const Case& rest);

// Throws unless only a sequence reuses tensors, and each input has the type of the one it reuses.
void validate_sequence(const Case& the_case);

}  // namespace tensorvet
