#pragma once

#include <array>
#include <string_view>

#include "gpu/arithmetic/mode.hpp"

namespace tensorvet::gpu::arithmetic {

struct Modifier {
  std::string_view name;
  Mode mode = {};  // Empty for a default, and for a word that only picks a row of the table.
};

inline constexpr auto kModifiers = std::to_array<Modifier>({
    {"rn"},
    {"rz", {.rounding = Rounding::zero}},
    {"rm", {.rounding = Rounding::down}},
    {"rp", {.rounding = Rounding::up}},
    {"rna", {.rounding = Rounding::nearest_away}},
    {"rni"},
    {"rzi", {.rounding = Rounding::zero}},
    {"rmi", {.rounding = Rounding::down}},
    {"rpi", {.rounding = Rounding::up}},
    {"approx"},
    {"full"},

    {"ftz", {.ftz = true}},
    {"sat", {.sat = true}},
    {"satfinite", {.satfinite = true}},
    {"relu", {.relu = true}},
    {"NaN", {.nan = true}},
    {"xorsign", {.xorsign = true}},
    {"abs", {.abs = true}},
    {"cc", {.cc = true}},
    {"clamp", {.clamp = true}},
    {"wrap"},
    {"shiftamt", {.shiftamt = true}},
    {"wide"},
    {"pack"},
    {"l"},
    {"r"},

    // These two name a half of a product, and also a comparison.
    {"lo", {.accepts = kLess}},
    {"hi", {.hi = true, .accepts = kGreater}},
    {"ls", {.accepts = kLess | kEqual}},
    {"hs", {.accepts = kGreater | kEqual}},
    {"eq", {.accepts = kEqual}},
    {"ne", {.accepts = kLess | kGreater}},
    {"lt", {.accepts = kLess}},
    {"le", {.accepts = kLess | kEqual}},
    {"gt", {.accepts = kGreater}},
    {"ge", {.accepts = kGreater | kEqual}},
    {"equ", {.accepts = kUnordered | kEqual}},
    {"neu", {.accepts = kUnordered | kLess | kGreater}},
    {"ltu", {.accepts = kUnordered | kLess}},
    {"leu", {.accepts = kUnordered | kLess | kEqual}},
    {"gtu", {.accepts = kUnordered | kGreater}},
    {"geu", {.accepts = kUnordered | kGreater | kEqual}},
    {"num", {.accepts = kLess | kEqual | kGreater}},
    {"nan", {.accepts = kUnordered}},

    {"finite", {.accepts = kSubnormal | kNormal}},
    {"infinite", {.accepts = kInfinite}},
    {"number", {.accepts = kSubnormal | kNormal | kInfinite}},
    {"notanumber", {.accepts = kNotANumber}},
    {"normal", {.accepts = kNormal}},
    {"subnormal", {.accepts = kSubnormal}},

    {"and", {.variant = kAnd}},
    {"or", {.variant = kOr}},
    {"xor", {.variant = kXor}},
    {"add", {.variant = kThenAdd}},
    {"min", {.variant = kThenMin}},
    {"max", {.variant = kThenMax}},
    {"f4e", {.variant = kF4e}},
    {"b4e", {.variant = kB4e}},
    {"rc8", {.variant = kRc8}},
    {"ecl", {.variant = kEcl}},
    {"ecr", {.variant = kEcr}},
    {"rc16", {.variant = kRc16}},
});

}  // namespace tensorvet::gpu::arithmetic
