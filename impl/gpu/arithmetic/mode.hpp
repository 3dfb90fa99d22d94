#pragma once

#include <cstdint>

namespace tensorvet::gpu::arithmetic {

enum class Rounding : uint8_t { nearest, zero, down, up, nearest_away };

// What a comparison finds, and what testp finds, a bit for each.
enum Relation : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };
enum Category : uint8_t { kSubnormal = 1, kNormal = 2, kInfinite = 4, kNotANumber = 8 };

// Modifiers that exclude each other, and that few instructions take. No instruction takes two of
// these sets, so they share Mode::variant, where 0 stands for none.
enum BooleanOperation : uint8_t { kAnd = 1, kOr, kXor };
enum SecondaryOperation : uint8_t { kThenAdd = 1, kThenMin, kThenMax };
enum Permutation : uint8_t { kF4e = 1, kB4e, kRc8, kEcl, kEcr, kRc16 };

// An opcode's modifiers and types. The fields are named as in the PTX manual, and zero is each
// one's default.
struct Mode {
  Rounding rounding : 3;
  bool ftz : 1;
  bool sat : 1;
  bool satfinite : 1;
  bool relu : 1;
  bool nan : 1;
  bool xorsign : 1;
  bool abs : 1;
  bool hi : 1;
  bool cc : 1;
  bool clamp : 1;
  bool shiftamt : 1;
  uint32_t accepts : 4;  // The relations or categories for which the answer is true.
  uint32_t variant : 3;
  uint32_t first_type : 5;  // An index in kTypes. With one type, it is the last too.
  uint32_t last_type : 5;
  bool middle_is_signed : 1;  // Of three types.
};
static_assert(sizeof(Mode) == sizeof(uint32_t));

}  // namespace tensorvet::gpu::arithmetic
