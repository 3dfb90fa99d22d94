#pragma once

#include <string_view>

#include "base/error.hpp"

namespace tensorvet::ptx {

struct Token {
  enum class Kind : uint8_t { end, word, directive, number, string, punctuation };

  Kind kind = Kind::end;
  std::string_view text;
  uint32_t line = 0;
};

// Looks one token ahead. A word keeps its dots, as an opcode does, and a directive has one.
class Lexer {
 public:
  explicit Lexer(std::string_view text, uint32_t line = 1) : text_(text), line_(line) { take(); }

  const Token& next() const { return next_; }
  bool at(Token::Kind kind) const { return next_.kind == kind; }
  bool at(std::string_view text) const { return next_.text == text; }

  Token take();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view expect(Token::Kind kind, std::string_view what);

  // From the brace that is next to the one that closes it.
  std::string_view take_braces();

  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<const Args&...> pattern,
                           const Args&... arguments) const {
    fail("line {} of the PTX: {}", next_.line, formatted(pattern, arguments...));
  }
  [[noreturn]] void refuse_next(std::string_view expected) const;

 private:
  char peek(size_t ahead = 0) const {
    return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0';
  }
  bool skip_comment();
  void skip_string();
  Token::Kind skip_token();

  std::string_view text_;
  size_t position_ = 0;
  uint32_t line_;
  Token next_;
};

}  // namespace tensorvet::ptx
