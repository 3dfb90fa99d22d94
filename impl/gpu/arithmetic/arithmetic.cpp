#include "gpu/arithmetic/arithmetic.hpp"

#include "gpu/arithmetic/table.hpp"

namespace tensorvet::gpu {

const arithmetic::Table& arithmetic::instructions() {
  // Never destroyed, since a program may launch a kernel while it exits.
  static const Table* const kTable = [] {
    auto* table = new Table;
    table->let("rnd", "rn|rz|rm|rp");
    for (const auto define :
         {define_integers, define_bits, define_moves, define_comparisons, define_reals,
          define_signs, define_approximations, define_conversions, define_video}) {
      define(*table);
    }
    return table;
  }();
  return *kTable;
}

std::optional<Arithmetic> find_arithmetic(std::string_view opcode, int results, int sources) {
  return arithmetic::instructions().find(opcode, results, sources);
}

}  // namespace tensorvet::gpu
