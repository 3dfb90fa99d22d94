#pragma once

#include "search/fuzz_cases.hpp"

namespace tensorvet {

inline constexpr size_t kClasses = 1 << 12;

// Marks what coverage cannot see: the case's task, its classes of dtype, shape and layout, the
// order of its steps of state, and how near its error came to the bound.
void mark_classes(const FuzzCase& drawn, const Verdict& verdict,
                  std::span<uint8_t, kClasses> marks);

}  // namespace tensorvet
