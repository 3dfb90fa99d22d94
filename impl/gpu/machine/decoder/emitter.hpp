#pragma once

#include <map>
#include <span>

#include "gpu/machine/decoder/decode.hpp"

namespace tensorvet::gpu {

inline constexpr ptx::Type kPredicate{ptx::Type::Kind::predicate, 1};
inline constexpr ptx::Type kBits32{ptx::Type::Kind::bits, 4};
inline constexpr ptx::Type kBits64{ptx::Type::Kind::bits, 8};

// Thrown for an instruction that the machine lacks.
struct Lacking {
  std::string what;  // Empty for the instruction as a whole.
};

// The words of an opcode. One that nobody takes makes the instruction lacking.
class Modifiers {
 public:
  explicit Modifiers(std::string_view opcode);

  std::string_view name() const { return name_; }
  bool take(std::string_view word);
  bool take_prefixed(std::string_view prefix);

  // The position in the list of the first that it has.
  std::optional<size_t> take_one_of(std::initializer_list<std::string_view> words);
  size_t require_one_of(std::initializer_list<std::string_view> words);

  // In their order.
  std::vector<std::string_view> take_each(bool (*is_wanted)(std::string_view));

  std::pair<ptx::Type, std::string_view> take_type();
  Space take_space();
  Scope take_scope(Scope otherwise);
  void finish() const;

 private:
  std::string_view name_;
  std::vector<std::string_view> words_;
};

// Turns operands into slots, and appends the operations of one instruction at a time.
class Emitter {
 public:
  Emitter(const ptx::Function& function, ptx::Body& body, Symbols& symbols, Code& code);

  void begin(const ptx::Instruction& instruction);
  void finish();  // Appends what had to wait for the instruction's results.

  // Throws unless the instruction has that many.
  std::span<const ptx::Operand> operands(size_t least, size_t most) const;
  static std::span<const ptx::Operand> parts_of(const ptx::Operand& operand);

  Slot source(const ptx::Operand& operand, ptx::Type type);
  Slot result(const ptx::Operand& operand, ptx::Type type);
  Slot constant(uint64_t bits, ptx::Type type);
  Slot temporary(ptx::Type type);
  Slot carry();

  // Of an operand such as [%r1+16] in that space, as 64 bits that are generic.
  Slot generic_address(const ptx::Operand& operand, Space space);

  // Of the instruction. Gives its place in the code's list.
  uint32_t add_site(Site site);

  // These append an operation under the instruction's guard.
  Op& add(Op::Kind kind, std::span<const Slot> results, std::span<const Slot> sources);
  Op& add(Op::Kind kind, std::initializer_list<Slot> results = {},
          std::initializer_list<Slot> sources = {});
  void compute(std::string_view opcode, Slot result, std::initializer_list<Slot> sources);

  // These append one with no guard, and give its result.
  Slot computed(std::string_view opcode, ptx::Type type, std::initializer_list<Slot> sources);
  Slot special(Special which, int64_t argument, ptx::Type type);

  // Where a variable lies in the frame.
  Extent extent_of(const ptx::Operand& operand) const;

  const ptx::Variable* variable_of(const ptx::Operand& operand) const;
  bool is_kernels_parameter(const ptx::Operand& operand) const;
  bool is_shared(const ptx::Operand& operand);
  bool is_wide(const ptx::Operand& operand) const;
  bool is_predicate(const ptx::Operand& operand) const;

  Code& code() { return code_; }
  const std::string& place() const { return code_.places[instruction_->location]; }

 private:
  void lay_out_frame();
  Slot address_of(const ptx::Operand& operand, ptx::Type type);
  Slot shared_address(uint32_t number, ptx::Type type);
  std::optional<Slot> special_register(std::string_view name, ptx::Type type);

  struct Widening {
    Slot to;
    Slot from;
    bool is_signed;
  };

  const ptx::Function& function_;
  ptx::Body& body_;
  Symbols& symbols_;
  Code& code_;
  const ptx::Instruction* instruction_ = nullptr;
  std::vector<Extent> extents_;  // By variable.
  std::map<std::pair<uint64_t, bool>, Slot> constants_;
  std::vector<Widening> widenings_;
  std::optional<Slot> carry_;
};

// Each says whether the instruction is of its family.
bool decode_memory(Modifiers& modifiers, Emitter& emitter);
bool decode_synchronization(Modifiers& modifiers, Emitter& emitter);
bool decode_matrix(Modifiers& modifiers, Emitter& emitter);
bool decode_asynchronous(Modifiers& modifiers, Emitter& emitter);
bool decode_tensor_map(Modifiers& modifiers, Emitter& emitter);

// Appends a commit, or a wait that leaves so many groups.
void add_group(Emitter& emitter, GroupKind kind, GroupForm form, int64_t left = 0);

// Of an operand that must be written as a number.
int64_t immediate(const ptx::Operand& operand);

}  // namespace tensorvet::gpu
