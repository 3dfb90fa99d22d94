#include "gpu/machine/decoder/emitter.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "gpu/ptx/declarations.hpp"

namespace tensorvet::gpu {
namespace {

using OperandKind = ptx::Operand::Kind;
using VariableSpace = ptx::Variable::Space;

constexpr uint64_t kMostLocalBytes = uint64_t{1} << (kStretchBits - 1);  // CUDA's own limit.
constexpr uint32_t kFrameAlignment = 32;
constexpr uint32_t kWarpsOfAMultiprocessor = 64;
constexpr size_t kMostOperands = 512;

struct NamedSpecial {
  std::string_view name;
  Special which;
  int64_t argument = 0;
};

constexpr auto kSpecialsWithAnAxis = std::to_array<NamedSpecial>({
    {"%tid", Special::thread_index},
    {"%ntid", Special::block_size},
    {"%ctaid", Special::block_index},
    {"%nctaid", Special::grid_size},
    {"%cluster_ctaid", Special::index_in_cluster},
    {"%cluster_nctaid", Special::cluster_size},
    {"%clusterid", Special::cluster_index},
    {"%nclusterid", Special::clusters},
});

constexpr auto kSpecials = std::to_array<NamedSpecial>({
    {"%cluster_ctarank", Special::rank_in_cluster},
    {"%cluster_nctarank", Special::blocks_in_cluster},
    {"%is_explicit_cluster", Special::is_in_a_cluster},
    {"%laneid", Special::lane_number},
    {"%warpid", Special::warp_number},
    {"%smid", Special::multiprocessor},
    {"%nsmid", Special::multiprocessors},
    {"%lanemask_eq", Special::lanes_equal},
    {"%lanemask_lt", Special::lanes_below},
    {"%lanemask_le", Special::lanes_up_to},
    {"%lanemask_ge", Special::lanes_from},
    {"%lanemask_gt", Special::lanes_above},
    {"%clock", Special::clock},
    {"%clock64", Special::clock},
    {"%clock_hi", Special::clock, 32},
    {"%globaltimer", Special::clock},
    {"%globaltimer_lo", Special::clock},
    {"%globaltimer_hi", Special::clock, 32},
    {"%envreg1", Special::grid_workspace, 32},
    {"%envreg2", Special::grid_workspace},
    {"%dynamic_smem_size", Special::dynamic_shared_bytes},
    {"%total_smem_size", Special::total_shared_bytes},
});

Extent placed(uint32_t& end, const ptx::Variable& variable) {
  const uint64_t offset =
      (end + variable.alignment - 1UL) / variable.alignment * variable.alignment;
  if (offset + variable.bytes > kMostLocalBytes)
    fail("{} takes a frame past {} bytes", variable.name, kMostLocalBytes);
  end = offset + variable.bytes;
  return {static_cast<uint32_t>(offset), static_cast<uint32_t>(variable.bytes)};
}

}  // namespace

int64_t immediate(const ptx::Operand& operand) {
  if (operand.kind != OperandKind::integer) throw Lacking{};
  return static_cast<int64_t>(operand.bits);
}

Emitter::Emitter(const ptx::Function& function, ptx::Body& body, Symbols& symbols, Code& code)
    : function_(function), body_(body), symbols_(symbols), code_(code) {
  lay_out_frame();
}

void Emitter::lay_out_frame() {
  const size_t results = function_.results.size();
  const size_t own = results + function_.parameters.size();
  extents_.resize(body_.variables.size());
  for (size_t i = own; i < extents_.size(); ++i) {
    if (body_.variables[i].space == VariableSpace::local)
      extents_[i] = placed(code_.variable_bytes, body_.variables[i]);
  }
  code_.local_bytes = code_.variable_bytes;
  uint32_t launch_bytes = 0;
  for (size_t i = 0; i < extents_.size(); ++i) {
    if (body_.variables[i].space != VariableSpace::parameter) continue;
    extents_[i] = placed(function_.is_kernel && i < own ? launch_bytes : code_.local_bytes,
                         body_.variables[i]);
    if (i < own) (i < results ? code_.results : code_.parameters).push_back(extents_[i]);
  }
  placed(code_.local_bytes, {.alignment = kFrameAlignment});
}

void Emitter::begin(const ptx::Instruction& instruction) {
  instruction_ = &instruction;
  widenings_.clear();
}

void Emitter::finish() {
  for (const Widening& each : widenings_)
    compute(each.is_signed ? "cvt.s64.s32" : "cvt.u64.u32", each.to, {each.from});
}

std::span<const ptx::Operand> Emitter::operands(size_t least, size_t most) const {
  const std::vector<ptx::Operand>& all = instruction_->operands;
  if (all.size() < least || all.size() > most) throw Lacking{};
  return all;
}

std::span<const ptx::Operand> Emitter::parts_of(const ptx::Operand& operand) {
  return operand.kind == OperandKind::list ? std::span(operand.parts) : std::span(&operand, 1);
}

bool Emitter::is_wide(const ptx::Operand& operand) const {
  return operand.kind != OperandKind::reg || body_.registers[operand.index].bytes == 8;
}

bool Emitter::is_predicate(const ptx::Operand& operand) const {
  return operand.kind == OperandKind::reg && body_.registers[operand.index] == kPredicate;
}

Slot Emitter::source(const ptx::Operand& operand, ptx::Type type) {
  Slot slot = operand.index << 1;
  switch (operand.kind) {
    case OperandKind::reg:
      if (type.bytes == 8 && !is_wide(operand)) throw Lacking{};
      if (type.bytes < 8 && is_wide(operand)) slot = computed("cvt.u32.u64", kBits32, {slot});
      break;
    case OperandKind::integer:
    case OperandKind::float32:
    case OperandKind::float64:
      return constant(ptx::bits_as(operand, type) ^ operand.is_negated, type);
    case OperandKind::variable:
    case OperandKind::symbol: slot = address_of(operand, type); break;
    default: throw Lacking{};
  }
  if (operand.is_negated) return computed("not.pred", kPredicate, {slot});
  if (operand.bits == 0) return slot;
  return computed(type.bytes == 8 ? "add.u64" : "add.u32", type,
                  {slot, constant(operand.bits, type)});
}

Slot Emitter::result(const ptx::Operand& operand, ptx::Type type) {
  if (operand.kind == OperandKind::sink) return temporary(type);
  if (operand.kind != OperandKind::reg || (type.bytes == 8 && !is_wide(operand))) throw Lacking{};
  if (type.bytes == 8 || !is_wide(operand)) return operand.index << 1;
  return widenings_.emplace_back(Widening{operand.index << 1, temporary(type), type.is_signed()})
      .from;
}

Slot Emitter::constant(uint64_t bits, ptx::Type type) {
  const bool is_wide = type.bytes == 8;
  if (!is_wide) bits = bits << 32 | static_cast<uint32_t>(bits);
  const auto [found, is_new] =
      constants_.emplace(std::pair(bits, is_wide), code_.constants.size() * 8 | Banks::kConstant);
  if (is_new) code_.constants.insert(code_.constants.end(), kWarpSize / (is_wide ? 1 : 2), bits);
  return found->second;
}

Slot Emitter::temporary(ptx::Type type) {
  body_.registers.push_back(type);
  return (body_.registers.size() - 1) << 1;
}

Slot Emitter::carry() {
  if (!carry_) carry_ = temporary(kPredicate);
  return *carry_;
}

Slot Emitter::generic_address(const ptx::Operand& operand, Space space) {
  if (operand.kind != OperandKind::address) throw Lacking{};
  const ptx::Operand& base = operand.parts[0];
  const bool is_narrow = space == Space::shared || is_shared(base);
  const ptx::Type type = is_narrow ? kBits32 : kBits64;
  Slot address = source(base, type);
  if (operand.bits != 0)
    address =
        computed(is_narrow ? "add.u32" : "add.u64", type, {address, constant(operand.bits, type)});
  if (!is_narrow) return address;
  return computed("mov.b64", kBits64, {address, constant(kSharedWindow >> 32, kBits32)});
}

uint32_t Emitter::add_site(Site site) {
  site.place = place();
  code_.sites.push_back(std::move(site));
  return code_.sites.size() - 1;
}

Op& Emitter::add(Op::Kind kind, std::span<const Slot> results, std::span<const Slot> sources) {
  Op op{.kind = kind,
        .results = static_cast<uint16_t>(results.size()),
        .count = static_cast<uint16_t>(results.size() + sources.size()),
        .location = instruction_->location};
  if (results.size() + sources.size() > kMostOperands) throw Lacking{};
  if (op.count > op.operands.size()) {
    if (kind != Op::Kind::matrix) throw Lacking{};
    op.operands[0] = code_.long_operand_lists.size();
    code_.long_operand_lists.resize(op.operands[0] + op.count);
  }
  std::ranges::copy(sources, std::ranges::copy(results, code_.operands_of(op).begin()).out);
  if (const std::optional<ptx::Operand>& guard = instruction_->guard) {
    if (guard->kind != OperandKind::reg || is_wide(*guard))
      fail("line {} of the PTX: a guard is no predicate", instruction_->line);
    op.guard = guard->is_negated ? Op::Guard::unless : Op::Guard::when;
    op.predicate = guard->index << 1;
  }
  return code_.ops.emplace_back(op);
}

Op& Emitter::add(Op::Kind kind, std::initializer_list<Slot> results,
                 std::initializer_list<Slot> sources) {
  return add(kind, std::span(results), std::span(sources));
}

void Emitter::compute(std::string_view opcode, Slot result, std::initializer_list<Slot> sources) {
  const std::optional<Arithmetic> meaning = find_arithmetic(opcode, 1, std::ssize(sources));
  if (!meaning) throw Lacking{};
  Op& op = add(Op::Kind::compute, {result}, sources);
  op.run = meaning->run;
  op.mode = meaning->mode;
}

Slot Emitter::computed(std::string_view opcode, ptx::Type type,
                       std::initializer_list<Slot> sources) {
  const Slot slot = temporary(type);
  compute(opcode, slot, sources);
  code_.ops.back().guard = Op::Guard::none;
  return slot;
}

Slot Emitter::special(Special which, int64_t argument, ptx::Type type) {
  Op& op = add(Op::Kind::special, {temporary(type)});
  op.guard = Op::Guard::none;
  op.form = static_cast<uint8_t>(which);
  op.offset = argument;
  op.type = type;
  return op.operands[0];
}

const ptx::Variable* Emitter::variable_of(const ptx::Operand& operand) const {
  return operand.kind == OperandKind::variable ? &body_.variables[operand.index] : nullptr;
}

Extent Emitter::extent_of(const ptx::Operand& operand) const {
  if (operand.kind != OperandKind::variable || is_kernels_parameter(operand)) throw Lacking{};
  return extents_[operand.index];
}

bool Emitter::is_kernels_parameter(const ptx::Operand& operand) const {
  return operand.kind == OperandKind::variable && function_.is_kernel &&
         operand.index >= function_.results.size() &&
         operand.index < function_.results.size() + function_.parameters.size();
}

bool Emitter::is_shared(const ptx::Operand& operand) {
  if (const ptx::Variable* variable = variable_of(operand))
    return variable->space == VariableSpace::shared;
  return operand.kind == OperandKind::symbol && symbols_.shared_named(operand.name);
}

Slot Emitter::shared_address(uint32_t number, ptx::Type type) {
  if (std::ranges::count(code_.shared_variables, number) == 0)
    code_.shared_variables.push_back(number);
  return special(Special::shared_variable, number, type);
}

Slot Emitter::address_of(const ptx::Operand& operand, ptx::Type type) {
  if (is_kernels_parameter(operand))
    return constant(kParameterWindow + extents_[operand.index].offset, type);
  if (const ptx::Variable* variable = variable_of(operand)) {
    if (variable->space == VariableSpace::shared)
      return shared_address(symbols_.shared_declared(*variable), type);
    const bool is_parameter = variable->space == VariableSpace::parameter;
    if (!is_parameter && variable->space != VariableSpace::local)
      throw Lacking{"a global variable inside a function"};
    return special(Special::local_address,
                   int64_t{is_parameter} << kStretchBits | extents_[operand.index].offset, type);
  }
  if (const std::optional<Slot> slot = special_register(operand.name, type)) return *slot;
  if (const auto number = symbols_.shared_named(operand.name)) return shared_address(*number, type);
  const auto address = symbols_.address_of(operand.name);
  if (!address) throw Lacking{std::string(operand.name)};
  if (type.bytes < 8 && *address > UINT32_MAX)
    throw Lacking{formatted("a 32-bit address of {}", operand.name)};
  return constant(*address, type);
}

std::optional<Slot> Emitter::special_register(std::string_view name, ptx::Type type) {
  if (!name.starts_with('%')) return std::nullopt;
  const std::string_view base = name.substr(0, name.find('.'));
  const size_t axis =
      name.size() == base.size() + 2 ? std::string_view("xyz").find(name.back()) : 3;
  for (const NamedSpecial& each : kSpecialsWithAnAxis) {
    if (each.name == base && axis < 3) return special(each.which, axis, type);
  }
  for (const NamedSpecial& each : kSpecials) {
    if (each.name == name) return special(each.which, each.argument, type);
  }
  if (name == "%nwarpid") return constant(kWarpsOfAMultiprocessor, type);
  if (name == "%reserved_smem_offset_1") return shared_address(Symbols::kReservedShared, type);
  return std::nullopt;
}

}  // namespace tensorvet::gpu
