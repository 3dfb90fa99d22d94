#include <algorithm>

#include "gpu/machine/decoder/decode.hpp"
#include "gpu/ptx/parser.hpp"
#include "properties/parsers/parsers.hpp"

namespace tensorvet {
namespace {

class AnySymbols final : public gpu::Symbols {
 public:
  std::optional<uint64_t> address_of(std::string_view name) override { return name.size(); }
  std::optional<uint32_t> shared_named(std::string_view name) override {
    return name.starts_with('s') ? std::optional(1) : std::nullopt;
  }
  uint32_t shared_declared(const ptx::Variable& /*variable*/) override { return 2; }
};

bool keeps_within(const gpu::Code& code, const gpu::Op& op) {
  const auto is_a_slot = [&](gpu::Slot slot) {
    const bool is_constant = (slot & gpu::Banks::kConstant) != 0;
    return slot < (is_constant ? code.constants.size() * sizeof(uint64_t) : code.register_bytes);
  };
  const auto begins_a_block = [&](uint32_t target) {
    return target < code.ops.size() && code.ops[target].kind == gpu::Op::Kind::enter;
  };
  if (op.location >= code.places.size() ||
      !std::ranges::all_of(std::span(op.operands).first(op.count), is_a_slot))
    return false;
  switch (op.kind) {
    case gpu::Op::Kind::compute: return op.run != nullptr;
    case gpu::Op::Kind::branch: return begins_a_block(op.target);
    case gpu::Op::Kind::select:
      return std::ranges::all_of(code.tables.at(op.target), begins_a_block);
    default: return true;
  }
}

}  // namespace

// PTX is never written back. What loads must decode to code that keeps within its own arrays, since
// the machine does not check that as it runs.
bool survives::parse_ptx(ByteView input) {
  const ptx::Module module = ptx::parse_module(text_of(input));
  AnySymbols symbols;
  return std::ranges::all_of(module.functions, [&](const ptx::Function& function) {
    const gpu::Code code = gpu::decode(module, function, symbols);
    return code.ops.back().ends_a_block() &&
           std::ranges::all_of(code.ops, [&](const gpu::Op& op) { return keeps_within(code, op); });
  });
}

}  // namespace tensorvet
