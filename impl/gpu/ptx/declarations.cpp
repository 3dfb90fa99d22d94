#include "gpu/ptx/declarations.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "gpu/ptx/parser.hpp"

namespace tensorvet::ptx {
namespace {

constexpr uint64_t kMaxAlignment = uint64_t{1} << 20;

Operand literal(Lexer& lexer) {
  std::string_view text = lexer.next().text;
  if (!lexer.at(Token::Kind::number)) lexer.refuse_next("a number");
  const char prefix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | 0x20) : '\0';
  Operand result{.kind = prefix == 'f'   ? Operand::Kind::float32
                         : prefix == 'd' ? Operand::Kind::float64
                                         : Operand::Kind::integer};
  const bool is_hex = prefix == 'f' || prefix == 'd' || prefix == 'x';
  if (text.ends_with('U')) text.remove_suffix(1);
  if (is_hex || prefix == 'b') text.remove_prefix(2);
  const char* const end = std::to_address(text.end());
  std::from_chars_result read{};
  if (!is_hex && text.find_first_of(".eE") != std::string_view::npos) {
    double value = 0;
    read = std::from_chars(std::to_address(text.begin()), end, value);
    result = {.kind = Operand::Kind::float64, .bits = std::bit_cast<uint64_t>(value)};
  } else {
    const int base = is_hex ? 16 : prefix == 'b' ? 2 : text.starts_with('0') ? 8 : 10;
    read = std::from_chars(std::to_address(text.begin()), end, result.bits, base);
  }
  if (read.ec != std::errc() || read.ptr != end) lexer.refuse_next("a number of 64 bits");
  lexer.take();
  return result;
}

// From the loosest to the tightest.
constexpr std::array<std::array<std::string_view, 2>, 6> kOperators{
    {{"|", "|"}, {"^", "^"}, {"&", "&"}, {"<<", ">>"}, {"+", "-"}, {"*", "/"}}};
constexpr size_t kProducts = kOperators.size() - 1;

uint64_t applied(Lexer& lexer, char sign, uint64_t a, uint64_t b) {
  switch (sign) {
    case '|': return a | b;
    case '^': return a ^ b;
    case '&': return a & b;
    case '<': return b < 64 ? a << b : 0;
    case '>': return static_cast<int64_t>(a) >> std::min<uint64_t>(b, 63);
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    default:
      if (b == 0) lexer.refuse("a constant is divided by zero");
      return b == UINT64_MAX ? -a : static_cast<int64_t>(a) / static_cast<int64_t>(b);
  }
}

Operand expression(Lexer& lexer, size_t level, int depth);

Operand unary(Lexer& lexer, int depth) {
  if (depth > kMaxNesting) lexer.refuse("a constant is nested over {} deep", kMaxNesting);
  if (lexer.accept("WARP_SZ")) return {.kind = Operand::Kind::integer, .bits = 32};
  if (lexer.accept("(")) {
    Operand inner = expression(lexer, 0, depth + 1);
    lexer.expect(")");
    return inner;
  }
  if (!lexer.at("-") && !lexer.at("+") && !lexer.at("~")) return literal(lexer);
  const char sign = lexer.take().text.front();
  Operand value = unary(lexer, depth + 1);
  if (sign == '~') value.bits = ~value.bits;
  if (sign == '-') {
    value.bits = value.kind == Operand::Kind::integer   ? -value.bits
                 : value.kind == Operand::Kind::float32 ? value.bits ^ uint64_t { 1 } << 31
                                                        : value.bits ^ uint64_t { 1 } << 63;
  }
  return value;
}

Operand expression(Lexer& lexer, size_t level, int depth) {
  if (level == kOperators.size()) return unary(lexer, depth);
  Operand left = expression(lexer, level + 1, depth);
  while (lexer.at(kOperators[level][0]) || lexer.at(kOperators[level][1])) {
    const char sign = lexer.take().text.front();
    const Operand right = expression(lexer, level + 1, depth);
    if (left.kind != Operand::Kind::integer || right.kind != Operand::Kind::integer)
      lexer.refuse("'{}' takes only integers", sign);
    left.bits = applied(lexer, sign, left.bits, right.bits);
  }
  return left;
}

struct Declared {
  Variable variable;
  Type type;
  uint64_t lanes = 1;
};

Declared attributes(Lexer& lexer, Variable::Space space) {
  Declared declared{.variable = {.space = space, .alignment = 0}};
  std::optional<Type> type;
  bool is_of_the_pointee = false;
  while (lexer.at(Token::Kind::directive)) {
    const std::string_view word = lexer.take().text;
    if (word == ".align") {
      const uint64_t alignment = parse_count(lexer, kMaxAlignment);
      if (!std::has_single_bit(alignment)) lexer.refuse("an alignment is no power of two");
      if (!is_of_the_pointee) declared.variable.alignment = alignment;
    } else if (word == ".attribute") {
      lexer.expect("(");
      lexer.expect(".managed");
      lexer.expect(")");
      declared.variable.is_managed = true;
    } else if (word == ".v2" || word == ".v4") {
      declared.lanes = word.back() - '0';
    } else if (word == ".ptr" || (is_of_the_pointee && space_named(word))) {
      is_of_the_pointee = true;
    } else if (type = type_named(word.substr(1)); !type) {
      lexer.refuse("'{}' is no type", printable(word));
    }
  }
  if (!type) lexer.refuse_next("a type");
  declared.type = *type;
  if (declared.variable.alignment == 0) declared.variable.alignment = type->bytes * declared.lanes;
  return declared;
}

void relocation(Lexer& lexer, Variable& variable, uint8_t bytes, uint8_t shift) {
  const bool is_generic = lexer.accept("generic");
  if (is_generic) lexer.expect("(");
  const std::string_view symbol = lexer.expect(Token::Kind::word, "a name");
  if (is_generic) lexer.expect(")");
  variable.relocations.push_back(
      {variable.initial.size(), bytes, shift, symbol, static_cast<int64_t>(parse_offset(lexer))});
}

void initial_value(Lexer& lexer, Variable& variable, Type type, int depth) {
  if (depth > kMaxNesting) lexer.refuse("an initial value is nested over {} deep", kMaxNesting);
  if (lexer.accept("{")) {
    if (lexer.accept("}")) return;
    do {
      initial_value(lexer, variable, type, depth + 1);
    } while (lexer.accept(","));
    return lexer.expect("}");
  }
  uint64_t bits = 0;
  if (lexer.at(Token::Kind::word)) {
    relocation(lexer, variable, std::min<uint8_t>(type.bytes, 8), 0);
  } else if (bits = bits_as(parse_constant(lexer), type); lexer.accept("(")) {
    relocation(lexer, variable, 1, std::countr_zero(bits) % 64);
    lexer.expect(")");
  }
  for (int i = 0; i < type.bytes; ++i, bits >>= 8) variable.initial += static_cast<char>(bits);
}

Variable named(Lexer& lexer, const Declared& declared) {
  Variable variable = declared.variable;
  variable.name = lexer.expect(Token::Kind::word, "a name");
  variable.bytes = declared.type.bytes * declared.lanes;
  while (lexer.accept("[")) {
    variable.bytes *=
        lexer.at("]") ? 0 : parse_count(lexer, kMaxVariableBytes / std::max(variable.bytes, 1UL));
    lexer.expect("]");
  }
  if (!lexer.accept("=")) return variable;
  initial_value(lexer, variable, declared.type, 0);
  if (variable.bytes == 0) variable.bytes = variable.initial.size();
  if (variable.initial.size() > variable.bytes)
    lexer.refuse("{} has more initial values than elements", variable.name);
  return variable;
}

}  // namespace

Operand parse_constant(Lexer& lexer) { return expression(lexer, 0, 0); }

uint64_t parse_count(Lexer& lexer, uint64_t most) {
  const Operand value = unary(lexer, 0);
  if (value.kind != Operand::Kind::integer) lexer.refuse("expected an integer");
  if (value.bits > most) lexer.refuse("{} is above the limit of {}", value.bits, most);
  return value.bits;
}

uint64_t parse_offset(Lexer& lexer) {
  uint64_t offset = 0;
  while (lexer.at("+") || lexer.at("-")) offset += expression(lexer, kProducts, 0).bits;
  return offset;
}

std::optional<Variable::Space> space_named(std::string_view directive) {
  using enum Variable::Space;
  if (directive == ".global") return global;
  if (directive == ".const") return constant;
  if (directive == ".shared") return shared;
  if (directive == ".local") return local;
  return directive == ".param" ? std::optional(parameter) : std::nullopt;
}

Variable parse_parameter(Lexer& lexer) {
  return named(lexer, attributes(lexer, Variable::Space::parameter));
}

std::vector<Variable> parse_variables(Lexer& lexer, Variable::Space space) {
  const Declared declared = attributes(lexer, space);
  std::vector<Variable> variables;
  do {
    variables.push_back(named(lexer, declared));
  } while (lexer.accept(","));
  lexer.expect(";");
  return variables;
}

uint64_t bits_as(const Operand& constant, Type type) {
  if (type.kind == Type::Kind::predicate) return constant.bits != 0;
  const bool is_single = constant.kind == Operand::Kind::float32;
  if (constant.kind == Operand::Kind::integer ? type.kind != Type::Kind::real
                                              : is_single == (type.bytes <= 4))
    return constant.bits;
  const double value = is_single ? std::bit_cast<float>(static_cast<uint32_t>(constant.bits))
                       : constant.kind == Operand::Kind::float64
                           ? std::bit_cast<double>(constant.bits)
                           : static_cast<double>(static_cast<int64_t>(constant.bits));
  return type.bytes <= 4 ? std::bit_cast<uint32_t>(static_cast<float>(value))
                         : std::bit_cast<uint64_t>(value);
}

}  // namespace tensorvet::ptx
