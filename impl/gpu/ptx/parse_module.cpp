#include "gpu/ptx/declarations.hpp"
#include "gpu/ptx/parser.hpp"

namespace tensorvet::ptx {
namespace {

void parse_target(Lexer& lexer, Module& module) {
  do {
    const std::string_view name = lexer.expect(Token::Kind::word, "a target");
    if (name.starts_with("sm_"))
      std::from_chars(&name[2] + 1, std::to_address(name.end()), module.architecture);
  } while (lexer.accept(","));
}

// nvcc writes a byte that is not printable ASCII in octal.
std::string unquoted(std::string_view text) {
  std::string plain;
  text = text.substr(1, text.size() - 2);
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = text[i];
    if (byte == '\\') {
      const std::string_view digits = text.substr(i + 1, 3);
      const char* const first = std::to_address(digits.begin());
      const auto [end, error] = std::from_chars(first, first + digits.size(), byte, 8);
      i += error == std::errc() ? end - first : 1;
      if (error != std::errc()) byte = text[i];
    }
    plain += static_cast<char>(byte);
  }
  return plain;
}

void parse_file(Lexer& lexer, Module& module) {
  const uint32_t number = parse_count(lexer, UINT32_MAX);
  module.files[number] = unquoted(lexer.expect(Token::Kind::string, "a path"));
  while (lexer.accept(",")) parse_count(lexer);
}

std::vector<Variable> parse_parameters(Lexer& lexer) {
  std::vector<Variable> parameters;
  if (!lexer.accept("(") || lexer.accept(")")) return parameters;
  do {
    lexer.expect(".param");
    parameters.push_back(parse_parameter(lexer));
  } while (lexer.accept(","));
  lexer.expect(")");
  return parameters;
}

void skip_statement(Lexer& lexer) {
  while (!lexer.at(Token::Kind::end) && !lexer.at(";")) lexer.take();
  lexer.expect(";");
}

void parse_function(Lexer& lexer, Module& module, Function function) {
  function.results = parse_parameters(lexer);
  function.name = lexer.expect(Token::Kind::word, "a function's name");
  function.parameters = parse_parameters(lexer);
  while (lexer.at(Token::Kind::directive)) {
    if (lexer.at(".pragma")) {
      skip_statement(lexer);
      continue;
    }
    std::vector<uint32_t>& numbers = function.tuning[lexer.take().text];
    while (lexer.at(Token::Kind::number) || lexer.accept(","))
      numbers.push_back(parse_count(lexer, UINT32_MAX));
  }
  if (lexer.accept(";")) return;
  function.body_line = lexer.next().line;
  function.body = lexer.take_braces();
  module.functions.push_back(std::move(function));
}

void parse_definition(Lexer& lexer, Module& module) {
  const bool is_extern = lexer.accept(".extern");
  const bool is_visible =
      lexer.accept(".visible") || lexer.accept(".weak") || lexer.accept(".common");
  if (lexer.at(".entry") || lexer.at(".func")) {
    const bool is_kernel = lexer.take().text == ".entry";
    return parse_function(lexer, module, {.is_kernel = is_kernel, .is_visible = is_visible});
  }
  const std::optional<Variable::Space> space = space_named(lexer.next().text);
  if (!space) lexer.refuse_next("a function or a variable");
  lexer.take();
  for (Variable& variable : parse_variables(lexer, *space)) {
    variable.is_extern = is_extern;
    variable.is_visible = is_visible;
    module.variables.push_back(std::move(variable));
  }
}

}  // namespace

Module parse_module(std::string_view text) {
  if (text.size() > kMaxTextBytes)
    fail("the PTX has {} bytes, above the limit of {}", text.size(), kMaxTextBytes);
  Lexer lexer(text.substr(0, text.find('\0')));  // A fatbin pads it.
  lexer.expect(".version");
  lexer.expect(Token::Kind::number, "a version");
  Module module;
  while (!lexer.at(Token::Kind::end)) {
    if (lexer.accept(".target")) {
      parse_target(lexer, module);
    } else if (lexer.accept(".address_size")) {
      lexer.expect("64");
    } else if (lexer.accept(".file")) {
      parse_file(lexer, module);
    } else if (lexer.accept(".section")) {
      lexer.take();
      lexer.take_braces();
    } else if (lexer.at(".pragma") || lexer.at(".alias")) {
      skip_statement(lexer);
    } else {
      parse_definition(lexer, module);
    }
  }
  return module;
}

}  // namespace tensorvet::ptx
