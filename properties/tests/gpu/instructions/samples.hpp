#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "gpu/arithmetic/table.hpp"
#include "gpu/arithmetic/types.hpp"

// Operands for any form of instruction, and our answers for them. The tests share these with the
// tool that puts the same questions to a GPU.
namespace tensorvet::gpu::arithmetic {

// One for each operand, with its bits in each sample. The carry flag is a last source and a last
// result.
using Columns = std::vector<std::vector<uint64_t>>;

// The table of lop3 must be a constant. This one tells its three sources apart.
inline constexpr uint64_t kSampledTable = 0xd2;

Arithmetic arithmetic_of(const Form& form);
std::string_view mnemonic_of(const Form& form);
bool has_word(const Form& form, std::string_view word);
std::vector<NamedType> types_named_by(const Form& form);
bool is_approximate(const Form& form);

// All pairs of edge values, and then seeded random ones. A larger count continues a smaller one,
// and from 70,000 on it has every value of a lone 16-bit source. The count is a multiple of 32.
const Columns& samples_for(const Form& form, size_t count);

// Runs each warp once for each of the masks. The results are cut to their types.
Columns evaluate(const Form& form, const Columns& sources,
                 const std::vector<LaneMask>& masks = {kAllLanes});

// "add.f32 3f800000 0"
std::string describe(const Form& form, const Columns& sources, size_t sample);

}  // namespace tensorvet::gpu::arithmetic
