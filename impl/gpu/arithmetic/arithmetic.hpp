#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "gpu/arithmetic/lanes.hpp"
#include "gpu/ptx/type.hpp"

namespace tensorvet::gpu {

// The meaning of an instruction whose results depend only on its own thread's registers.
struct Arithmetic {
  // `operands` are the results, then the sources, then the carry flag if it has one. A result may
  // be the very slot of a source. Lanes outside `lanes` keep their values.
  using Run = void (*)(const Banks& banks, const Slot* operands, LaneMask lanes, uint32_t mode);

  Run run = nullptr;
  uint32_t mode = 0;             // What `run` needs of the instruction's modifiers.
  std::vector<ptx::Type> types;  // Of the results, then the sources.
  bool has_carry = false;        // It reads or writes CC.CF, which is a predicate's slot.
};

// `opcode` has all its modifiers, as in "fma.rn.ftz.f32". Operands are counted one by one, so
// `setp p|q, a, b` has two results, and `mov.b64 d, {a, b}` two sources. Empty if it is no such
// instruction, or if any modifier or either count is not one that it takes.
std::optional<Arithmetic> find_arithmetic(std::string_view opcode, int results, int sources);

}  // namespace tensorvet::gpu
