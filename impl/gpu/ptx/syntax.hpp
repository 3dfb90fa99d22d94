#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gpu/ptx/type.hpp"

// A file of PTX as it is written. Names are views of its text.

namespace tensorvet::ptx {

struct Variable {
  enum class Space : uint8_t { global, constant, shared, local, parameter };

  // Part of an initial value that is an address.
  struct Relocation {
    uint64_t offset = 0;
    uint8_t bytes = 8;
    uint8_t shift = 0;  // In bits. A packed struct holds an address byte by byte.
    std::string_view symbol;
    int64_t addend = 0;
  };

  Space space = Space::global;
  std::string_view name;
  uint32_t alignment = 1;
  uint64_t bytes = 0;
  bool is_extern = false;
  bool is_visible = false;
  bool is_managed = false;
  std::string initial;  // Zeros follow it.
  std::vector<Relocation> relocations;
};

struct Function {
  std::string_view name;
  bool is_kernel = false;
  bool is_visible = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  std::map<std::string_view, std::vector<uint32_t>> tuning;  // As ".maxntid" and its numbers.
  std::string_view body;                                     // With its braces.
  uint32_t body_line = 0;
};

struct Module {
  int architecture = 0;
  std::vector<Variable> variables;
  std::vector<Function> functions;  // Those that it defines.
  std::map<uint32_t, std::string> files;
};

struct Operand {
  enum class Kind : uint8_t {
    reg,       // `index` is its number.
    variable,  // `index` is its place in the body's list, and `bits` an offset.
    label,     // `index` is that of the instruction that follows it.
    symbol,    // Of the module, or a special register. `bits` is an offset.
    integer,
    float32,
    float64,
    sink,
    address,  // Of parts[0], plus `bits`.
    list,     // A vector, a call's arguments, two results, or a table of labels.
  };

  Kind kind = Kind::sink;
  bool is_negated = false;
  uint32_t index = 0;
  uint64_t bits = 0;
  std::string_view name;
  std::vector<Operand> parts;
};

// A line of source, and the call that it was inlined at.
struct Location {
  uint32_t file = 0;
  uint32_t line = 0;
  uint32_t caller = 0;  // An earlier location. Zero is none.
};

struct Instruction {
  std::optional<Operand> guard;
  std::string opcode;  // With its modifiers.
  std::vector<Operand> operands;
  uint32_t location = 0;
  uint32_t line = 0;  // Of the PTX.
};

// Scopes are resolved. A register of 128 bits is a list of two.
struct Body {
  std::vector<Type> registers;
  std::vector<Variable> variables;  // The function's results, its parameters, then its own.
  std::vector<Instruction> instructions;
  std::vector<Location> locations = {Location{}};
};

}  // namespace tensorvet::ptx
