#pragma once

#include "gpu/ptx/lexer.hpp"
#include "gpu/ptx/syntax.hpp"

// The grammar that a module and a body share.

namespace tensorvet::ptx {

// A literal, or an expression of integers.
Operand parse_constant(Lexer& lexer);
uint64_t parse_count(Lexer& lexer, uint64_t most = UINT64_MAX);

// Any terms that follow a name, as in "+ 4 * 8".
uint64_t parse_offset(Lexer& lexer);

std::optional<Variable::Space> space_named(std::string_view directive);

// What follows the space. A parameter's declaration has one name, and any other ends in ';'.
Variable parse_parameter(Lexer& lexer);
std::vector<Variable> parse_variables(Lexer& lexer, Variable::Space space);

// A constant as a value of the type.
uint64_t bits_as(const Operand& constant, Type type);

}  // namespace tensorvet::ptx
