#include <ranges>
#include <tuple>
#include <unordered_map>

#include "gpu/ptx/declarations.hpp"
#include "gpu/ptx/parser.hpp"

namespace tensorvet::ptx {
namespace {

class BodyParser {
 public:
  explicit BodyParser(const Function& function) : lexer_(function.body, function.body_line) {
    scopes_.emplace_back();
    for (const Variable& variable : function.results) declare(variable);
    for (const Variable& variable : function.parameters) declare(variable);
  }

  Body parse() && {
    lexer_.expect("{");
    block();
    return std::move(body_);
  }

 private:
  // Each gets its number when it is first named, since a range may be far larger than its use.
  struct Registers {
    Type type;
    uint64_t count = 0;
    std::unordered_map<uint32_t, Operand> named;
  };

  struct Scope {
    std::unordered_map<std::string_view, Operand> names;
    std::unordered_map<std::string_view, Registers> ranges;  // As in %r<12>.
    std::unordered_map<std::string_view, Operand> labels;
  };

  void block() {
    if (std::ssize(scopes_) > kMaxNesting) lexer_.refuse("blocks are nested too deeply");
    const size_t first = body_.instructions.size();
    scopes_.emplace_back();
    while (!lexer_.accept("}")) statement();
    // A label may follow its use.
    const auto& labels = scopes_.back().labels;
    for (size_t i = first; i < body_.instructions.size() && !labels.empty(); ++i) {
      if (!body_.instructions[i].opcode.starts_with("br")) continue;
      for (Operand& operand : body_.instructions[i].operands) resolve_labels(operand);
    }
    scopes_.pop_back();
  }

  void resolve_labels(Operand& operand) const {
    const auto found = scopes_.back().labels.find(operand.name);
    if (operand.kind == Operand::Kind::symbol && found != scopes_.back().labels.end())
      operand = found->second;
    for (Operand& part : operand.parts) {
      const auto target = scopes_.back().labels.find(part.name);
      if (part.kind == Operand::Kind::symbol && target != scopes_.back().labels.end() &&
          target->second.kind == Operand::Kind::label)
        part = target->second;
    }
  }

  void statement() {
    if (lexer_.accept("{")) return block();
    if (lexer_.accept(";")) return;
    if (lexer_.accept(".loc")) return location();
    if (lexer_.accept(".reg")) return registers();
    if (lexer_.accept(".pragma")) return skip_to_the_semicolon();
    if (const auto space = space_named(lexer_.next().text)) {
      lexer_.take();
      for (const Variable& variable : parse_variables(lexer_, *space)) declare(variable);
      return;
    }
    Instruction instruction{.location = location_, .line = lexer_.next().line};
    if (lexer_.accept("@")) instruction.guard = scalar();
    const std::string_view word = lexer_.expect(Token::Kind::word, "an instruction");
    if (!instruction.guard && lexer_.accept(":")) return label(word);
    instruction.opcode = word;
    while (lexer_.at(Token::Kind::directive)) instruction.opcode += lexer_.take().text;
    if (!lexer_.at(";")) {
      do {
        instruction.operands.push_back(operand(word.starts_with("call")));
      } while (lexer_.accept(","));
    }
    lexer_.expect(";");
    body_.instructions.push_back(std::move(instruction));
  }

  void skip_to_the_semicolon() {
    while (!lexer_.at(Token::Kind::end) && !lexer_.at(";")) lexer_.take();
  }

  void label(std::string_view name) {
    if (lexer_.accept(".callprototype") || lexer_.accept(".calltargets"))
      return skip_to_the_semicolon();
    scopes_.back().labels[name] =
        lexer_.accept(".branchtargets")
            ? list(";")
            : Operand{.kind = Operand::Kind::label,
                      .index = static_cast<uint32_t>(body_.instructions.size())};
  }

  using Position = std::tuple<uint32_t, uint32_t, uint32_t>;

  Position position() {
    const auto number = [&] { return static_cast<uint32_t>(parse_count(lexer_, UINT32_MAX)); };
    return Position{number(), number(), number()};
  }

  void location() {
    const Position here = position();
    Location found{std::get<0>(here), std::get<1>(here)};
    if (lexer_.accept(",")) {
      lexer_.expect("function_name");
      lexer_.take();
      parse_offset(lexer_);
      lexer_.expect(",");
      lexer_.expect("inlined_at");
      const Position call = position();
      found.caller = latest_[call];
      if (found.caller == 0) found.caller = add({std::get<0>(call), std::get<1>(call)});
    }
    location_ = latest_[here] = add(found);
  }

  uint32_t add(const Location& location) {
    const auto [found, is_new] = numbers_.emplace(
        Position{location.file, location.line, location.caller}, body_.locations.size());
    if (is_new) body_.locations.push_back(location);
    return found->second;
  }

  void declare(const Variable& variable) {
    scopes_.back().names[variable.name] = {.kind = Operand::Kind::variable,
                                           .index = static_cast<uint32_t>(body_.variables.size())};
    body_.variables.push_back(variable);
  }

  void registers() {
    const std::optional<Type> type =
        type_named(lexer_.expect(Token::Kind::directive, "a type").substr(1));
    if (!type) lexer_.refuse("a register has no scalar type");
    do {
      const std::string_view name = lexer_.expect(Token::Kind::word, "a register's name");
      if (lexer_.accept("<")) {
        scopes_.back().ranges[name] = {*type, parse_count(lexer_)};
        lexer_.expect(">");
      } else {
        scopes_.back().names[name] = new_register(*type);
      }
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  Operand new_register(Type type) {
    if (type.bytes > 8) {
      const Type half{Type::Kind::bits, 8};
      return {.kind = Operand::Kind::list, .parts = {new_register(half), new_register(half)}};
    }
    if (body_.registers.size() == kMaxRegisters)
      lexer_.refuse("there are over {} registers", kMaxRegisters);
    body_.registers.push_back(type);
    return {.kind = Operand::Kind::reg, .index = static_cast<uint32_t>(body_.registers.size() - 1)};
  }

  Operand named(std::string_view name) {
    const size_t digits = name.find_last_not_of("0123456789") + 1;
    const std::optional<uint32_t> number = parse_integer<uint32_t>(name.substr(digits));
    for (auto& scope : std::views::reverse(scopes_)) {
      const auto range = scope.ranges.find(name.substr(0, digits));
      if (number && range != scope.ranges.end() && *number < range->second.count) {
        const auto [found, is_new] = range->second.named.try_emplace(*number);
        if (is_new) found->second = new_register(range->second.type);
        return found->second;
      }
      if (const auto found = scope.names.find(name); found != scope.names.end())
        return found->second;
    }
    return {.kind = name == "_" ? Operand::Kind::sink : Operand::Kind::symbol, .name = name};
  }

  Operand scalar() {
    const bool is_negated = lexer_.accept("!");
    const bool is_a_name = lexer_.at(Token::Kind::word) && !lexer_.at("WARP_SZ");
    Operand found = is_a_name ? named(lexer_.take().text) : parse_constant(lexer_);
    found.bits += parse_offset(lexer_);
    found.is_negated = is_negated;
    return found;
  }

  Operand list(std::string_view closer) {
    Operand all{.kind = Operand::Kind::list};
    if (lexer_.accept(closer)) return all;
    do {
      all.parts.push_back(scalar());
    } while (lexer_.accept(","));
    lexer_.expect(closer);
    return all;
  }

  Operand address() {
    Operand whole{.kind = Operand::Kind::address, .parts = {scalar()}};
    if (whole.parts[0].kind != Operand::Kind::integer)
      whole.bits = std::exchange(whole.parts[0].bits, 0);
    // A texture's or a tensor's coordinates.
    while (lexer_.accept(",")) whole.parts.push_back(lexer_.accept("{") ? list("}") : scalar());
    lexer_.expect("]");
    return whole;
  }

  Operand operand(bool is_of_a_call) {
    if (is_of_a_call && lexer_.accept("(")) return list(")");
    if (lexer_.accept("[")) return address();
    Operand first = lexer_.accept("{") ? list("}") : scalar();
    if (!lexer_.accept("|")) return first;
    return {.kind = Operand::Kind::list, .parts = {std::move(first), scalar()}};
  }

  Lexer lexer_;
  Body body_;
  std::vector<Scope> scopes_;
  uint32_t location_ = 0;
  std::map<Position, uint32_t> latest_;   // By file, line and column.
  std::map<Position, uint32_t> numbers_;  // By a location's fields.
};

}  // namespace

Body parse_body(const Function& function) { return BodyParser(function).parse(); }

}  // namespace tensorvet::ptx
