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
    {"rz", Mode{.rounding = Rounding::zero}},
    {"rm", Mode{.rounding = Rounding::down}},
    {"rp", Mode{.rounding = Rounding::up}},
    {"rna", Mode{.rounding = Rounding::nearest_away}},
    {"rni"},
    {"rzi", Mode{.rounding = Rounding::zero}},
    {"rmi", Mode{.rounding = Rounding::down}},
    {"rpi", Mode{.rounding = Rounding::up}},
    {"approx"},
    {"full"},

    {"ftz", Mode{.ftz = true}},
    {"sat", Mode{.sat = true}},
    {"satfinite", Mode{.satfinite = true}},
    {"relu", Mode{.relu = true}},
    {"NaN", Mode{.nan = true}},
    {"xorsign", Mode{.xorsign = true}},
    {"abs", Mode{.abs = true}},
    {"cc", Mode{.cc = true}},
    {"clamp", Mode{.clamp = true}},
    {"wrap"},
    {"shiftamt", Mode{.shiftamt = true}},
    {"wide"},
    {"pack"},
    {"l"},
    {"r"},

    // These two name a half of a product, and also a comparison.
    {"lo", Mode{.accepts = kLess}},
    {"hi", Mode{.hi = true, .accepts = kGreater}},
    {"ls", Mode{.accepts = kLess | kEqual}},
    {"hs", Mode{.accepts = kGreater | kEqual}},
    {"eq", Mode{.accepts = kEqual}},
    {"ne", Mode{.accepts = kLess | kGreater}},
    {"lt", Mode{.accepts = kLess}},
    {"le", Mode{.accepts = kLess | kEqual}},
    {"gt", Mode{.accepts = kGreater}},
    {"ge", Mode{.accepts = kGreater | kEqual}},
    {"equ", Mode{.accepts = kUnordered | kEqual}},
    {"neu", Mode{.accepts = kUnordered | kLess | kGreater}},
    {"ltu", Mode{.accepts = kUnordered | kLess}},
    {"leu", Mode{.accepts = kUnordered | kLess | kEqual}},
    {"gtu", Mode{.accepts = kUnordered | kGreater}},
    {"geu", Mode{.accepts = kUnordered | kGreater | kEqual}},
    {"num", Mode{.accepts = kLess | kEqual | kGreater}},
    {"nan", Mode{.accepts = kUnordered}},

    {"finite", Mode{.accepts = kSubnormal | kNormal}},
    {"infinite", Mode{.accepts = kInfinite}},
    {"number", Mode{.accepts = kSubnormal | kNormal | kInfinite}},
    {"notanumber", Mode{.accepts = kNotANumber}},
    {"normal", Mode{.accepts = kNormal}},
    {"subnormal", Mode{.accepts = kSubnormal}},

    {"and", Mode{.variant = kAnd}},
    {"or", Mode{.variant = kOr}},
    {"xor", Mode{.variant = kXor}},
    {"add", Mode{.variant = kThenAdd}},
    {"min", Mode{.variant = kThenMin}},
    {"max", Mode{.variant = kThenMax}},
    {"f4e", Mode{.variant = kF4e}},
    {"b4e", Mode{.variant = kB4e}},
    {"rc8", Mode{.variant = kRc8}},
    {"ecl", Mode{.variant = kEcl}},
    {"ecr", Mode{.variant = kEcr}},
    {"rc16", Mode{.variant = kRc16}},
});

}  // namespace tensorvet::gpu::arithmetic
