#include "gpu/ptx/lexer.hpp"

#include <algorithm>
#include <utility>

namespace tensorvet::ptx {
namespace {

constexpr size_t kShownTokenBytes = 40;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_a_name(char c) {
  return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || is_digit(c) || c == '_' || c == '$';
}

}  // namespace

Token Lexer::take() {
  for (char c = peek(); c == ' ' || (c >= '\t' && c <= '\r') || c == '/'; c = peek()) {
    if (c == '/') {
      if (!skip_comment()) break;
    } else {
      line_ += c == '\n';
      ++position_;
    }
  }
  const size_t begin = position_;
  const Token::Kind kind = skip_token();
  return std::exchange(next_, {kind, text_.substr(begin, position_ - begin), line_});
}

bool Lexer::skip_comment() {
  if (peek(1) == '/') {
    position_ = std::min(text_.find('\n', position_), text_.size());
    return true;
  }
  if (peek(1) != '*') return false;
  const size_t end = text_.find("*/", position_ + 2);
  if (end == std::string_view::npos) refuse("a comment has no end");
  line_ += std::ranges::count(text_.substr(position_, end - position_), '\n');
  position_ = end + 2;
  return true;
}

void Lexer::skip_string() {
  for (++position_; peek() != '"'; position_ += peek() == '\\' ? 2 : 1) {
    if (position_ >= text_.size() || peek() == '\n') refuse("a string has no end");
  }
  ++position_;
}

Token::Kind Lexer::skip_token() {
  using enum Token::Kind;
  if (position_ == text_.size()) return end;
  const char first = peek();
  if (first == '"') {
    skip_string();
    return string;
  }
  const size_t begin = position_++;
  if (first != '.' && first != '%' && !is_in_a_name(first)) {
    if ((first == '<' || first == '>') && peek() == first) ++position_;
    return punctuation;
  }
  const bool is_decimal = is_digit(first) && (is_digit(peek()) || peek() == '.' || first != '0');
  for (;; ++position_) {
    const bool signs_an_exponent = is_decimal && (peek() == '-' || peek() == '+') &&
                                   (text_[position_ - 1] | 0x20) == 'e' && position_ > begin + 1;
    if (peek() == ':' && peek(1) == ':') {
      ++position_;
    } else if (!is_in_a_name(peek()) && (peek() != '.' || first == '.') && !signs_an_exponent) {
      return first == '.' ? directive : is_digit(first) ? number : word;
    }
  }
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) refuse_next(formatted("'{}'", text));
}

std::string_view Lexer::expect(Token::Kind kind, std::string_view what) {
  if (!at(kind)) refuse_next(what);
  return take().text;
}

void Lexer::refuse_next(std::string_view expected) const {
  if (at(Token::Kind::end)) refuse("expected {}, but the text ends", expected);
  refuse("expected {}, not '{}'", expected, printable(next_.text.substr(0, kShownTokenBytes)));
}

std::string_view Lexer::take_braces() {
  if (!at("{")) refuse_next("'{'");
  const size_t begin = position_ - 1;
  for (size_t depth = 1; depth > 0;) {
    if (position_ >= text_.size()) refuse("this brace is never closed");
    const char c = text_[position_];
    if (c == '"') {
      skip_string();
    } else if (c != '/' || !skip_comment()) {
      depth += (c == '{') - (c == '}');
      line_ += c == '\n';
      ++position_;
    }
  }
  const std::string_view whole = text_.substr(begin, position_ - begin);
  take();
  return whole;
}

}  // namespace tensorvet::ptx
