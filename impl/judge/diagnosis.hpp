#pragma once

#include <array>

#include "runner/backend.hpp"

namespace tensorvet {

// A habit of a whole backend, which makes many of its operators fail. It is never guessed: the
// wrong result is right once the habit is allowed for.
struct Diagnosis {
  const char* key;  // It is part of an id, and so never changes.
  std::string_view wording;
  std::string_view remedy;  // If the habit is by design.
};

inline constexpr Diagnosis kFlushesToZero{"flush_to_zero", "it takes subnormals for zero",
                                          "declare flush_to_zero"};
inline constexpr Diagnosis kUsesTf32{"tf32", "it multiplies float32 in TF32", "declare tf32"};
inline constexpr Diagnosis kNarrowAccumulator{"accumulate", "it accumulates in 16 bits",
                                              "declare accumulate"};
inline constexpr Diagnosis kNarrowsFloats{"float64_in_float32", "it computes float64 in float32",
                                          "leave float64 out of its dtypes"};
inline constexpr Diagnosis kNarrowsIntegers{
    "int64_in_int32", "it computes 64-bit integers in 32 bits", "leave those out of its dtypes"};

// Null if there is none with that key.
const Diagnosis* find_diagnosis(std::string_view key);

// Runs a case of one operator again, and gives its failure a diagnosis if the backend's results
// are those of 32-bit arithmetic.
void diagnose_narrowing(const Case& the_case, Backend& backend, Failure& failure);

}  // namespace tensorvet
