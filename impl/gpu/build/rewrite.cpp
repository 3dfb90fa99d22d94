#include "gpu/build/rewrite.hpp"

#include <cuda_host/language.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>
#include <vector>

#include "base/text.hpp"

#define TENSORVET_QUOTED(...) #__VA_ARGS__
#define TENSORVET_EXPANDED(...) TENSORVET_QUOTED(__VA_ARGS__)

namespace tensorvet {
namespace {

// The compiler refuses PTX only where it is reached, so an unused helper in a header does no harm.
constexpr std::string_view kPrelude = R"cpp(
  [[gnu::error("inline PTX does not run on the CPU; use --set device=cuda")]] void
  tensorvet_inline_ptx();
)cpp";

struct Token {
  std::string_view text;  // A word, a literal, a directive's line, or one character of punctuation.
  bool in_system_header;
};

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || (c & 0x80) != 0;
}

size_t quoted_length(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && text[end] != text[0] && text[end] != '\n')
    end += text[end] == '\\' ? 2 : 1;
  return end + 1;
}

size_t token_length(std::string_view text) {
  if (text[0] == '#') return text.find('\n');
  if (text[0] == '"' || text[0] == '\'') return quoted_length(text);
  const bool is_number = std::isdigit(static_cast<unsigned char>(text[0])) != 0;
  size_t end = 0;
  while (end < text.size() && (is_word_character(text[end]) || (is_number && text[end] == '\'')))
    ++end;
  if (end == 0 || !text.substr(end - 1).starts_with("R\"")) return std::max<size_t>(end, 1);
  const std::string closing =
      formatted("){}\"", text.substr(end + 1, text.find('(', end) - end - 1));
  return std::min(text.find(closing, end), text.size()) + closing.size();
}

class Rewriter {
 public:
  explicit Rewriter(std::string_view source) : source_(source) {
    bool in_system_header = false;
    for (size_t at = 0;
         (at = source.find_first_not_of(" \t\r\n\f\v", at)) != std::string_view::npos;) {
      const std::string_view text = source.substr(at, token_length(source.substr(at)));
      at += text.size();
      if (text.starts_with("# ")) {  // A line marker, whose flag 3 means a system header.
        in_system_header = text.substr(text.rfind('"') + 1).find('3') != std::string_view::npos;
      } else if (text.starts_with("#pragma unroll")) {  // It would only slow the build.
        replace(text, "");
      } else if (text[0] != '#') {
        tokens_.push_back({text, in_system_header});
      }
    }
  }

  std::string run() {
    for (Index i = 0; i < std::ssize(tokens_); ++i) {
      if (at(i) == "__shared__") rewrite_shared(i);
      if (is_triple(i, "<") && at(i - 1) != "operator") rewrite_launch(i);
      if (is_any(i, {"asm", "__asm", "__asm__"}) && !tokens_[i].in_system_header)
        rewrite_assembly(i);
    }

    std::string result(kPrelude);
    size_t copied = 0;
    for (const auto& [begin, edit] : edits_) {
      result.append(source_, copied, begin - copied).append(edit.text);
      copied = edit.end;
    }
    return result.append(source_, copied);
  }

 private:
  using Index = ptrdiff_t;

  struct Edit {
    size_t end;
    std::string text;
  };

  std::string_view at(Index i) const {
    return i >= 0 && i < std::ssize(tokens_) ? tokens_[i].text : "";
  }
  bool is_any(Index i, std::initializer_list<std::string_view> texts) const {
    return std::ranges::count(texts, at(i)) > 0;
  }
  bool is_triple(Index i, std::string_view text) const {
    return at(i) == text && at(i + 1) == text && at(i + 2) == text;
  }
  bool is_name(Index i) const {
    return !at(i).empty() && is_word_character(at(i)[0]) && !is_any(i, {"else", "do", "return"});
  }

  void replace(std::string_view old, std::string text) {
    const size_t begin = old.data() - source_.data();
    edits_.emplace(begin, Edit{begin + old.size(), std::move(text)});
  }

  // Token by token, which leaves the line breaks and markers between them.
  void replace(Index first, Index last, std::string text) {
    for (Index i = first; i <= last; ++i) replace(at(i), std::exchange(text, ""));
  }

  // The bracket that pairs with the one at `i`, looking forward (1) or back (-1). Past the end if
  // none.
  Index partner_of(Index i, int direction) const {
    const bool is_angle = is_any(i, {"<", ">"});
    for (int depth = 0; !at(i).empty(); i += direction) {
      if (is_angle && at(i) == ")") i = partner_of(i, -1) - 1;
      if (is_angle && at(i) == "<" && at(i - 1) == "<") i -= 2;  // A shift.
      depth += is_angle ? int{at(i) == "<"} - int{at(i) == ">"}
                        : int{is_any(i, {"(", "[", "{"})} - int{is_any(i, {")", "]", "}"})};
      if (depth == 0) break;
    }
    return i;
  }

  // The first token of the kernel's expression, given its last.
  Index start_of_kernel(Index i) const {
    if (at(i) == "]") return start_of_kernel(partner_of(i, -1) - 1);
    if (at(i) == ")") {
      const Index open = partner_of(i, -1);
      const bool is_a_call =
          at(open - 1) == ">" || (is_name(open - 1) && !is_any(open - 1, {"if", "for", "while"}));
      return is_a_call ? start_of_kernel(open - 1) : open;
    }
    if (at(i) == ">") i = partner_of(i, -1) - 1;
    if (at(i - 1) == "template") --i;
    if (at(i - 1) == ".") return start_of_kernel(i - 2);
    if (at(i - 2) == "-" && at(i - 1) == ">") return start_of_kernel(i - 3);
    if (at(i - 2) != ":" || at(i - 1) != ":") return i;
    return is_name(i - 3) || at(i - 3) == ">" ? start_of_kernel(i - 3) : i - 2;
  }

  // k<<<grid, block>>>(a, b) becomes chevrons("k", its address, a call of it, grid, block)(a, b).
  void rewrite_launch(Index open) {
    Index close = open + 3;
    while (!(is_triple(close, ">") && at(close + 3) == "(")) {
      if (at(close).empty() || at(close) == ";") return;
      close = (is_any(close, {"(", "[", "{"}) ? partner_of(close, 1) : close) + 1;
    }
    const Index first = start_of_kernel(open - 1);
    if (first < 0) return;
    std::string kernel;
    for (Index i = first; i < open; ++i) {
      if (i > first && at(i - 1).end() != at(i).begin()) kernel += ' ';
      kernel += at(i);
    }
    const Index name = at(open - 1) == ">" ? partner_of(open - 1, -1) - 1 : open - 1;
    replace(first, open + 2,
            formatted(" ::tensorvet_cuda_host::machine::chevrons<{2}>(\"{1}\", "
                      "[&](auto tv_of, auto tv_call) -> decltype(tv_of.with(tv_call, {0})) "
                      "{{ return tv_of.with(tv_call, {0}); }}, "
                      "[&](auto... tv_arguments) -> decltype({0}(tv_arguments...)) {{ "
                      "{0}(tv_arguments...); }}, ",
                      kernel, at(name), name != open - 1));
    // Once it has been passed on, NULL is only a long.
    for (Index i = close + 4, end = partner_of(close + 3, 1); i < end; ++i) {
      if (at(i) == "__null") replace(i, i, "nullptr");
    }
    replace(close, close + 2, ")");
  }

  void rewrite_shared(Index shared) {
    Index first = shared;
    while (first > 0 && !is_any(first - 1, {";", "{", "}"})) --first;
    Index end = shared;
    while (!is_any(end, {";", ""})) ++end;
    const std::span declaration(tokens_.begin() + first, tokens_.begin() + end);
    const bool is_dynamic = std::ranges::count(declaration, "extern", &Token::text) > 0;
    replace(shared, shared, is_dynamic ? "" : TENSORVET_EXPANDED(TENSORVET_SHARED));
    for (Index i = first; i < end; ++i) {
      // Its place is no longer one that C++ allows, and shared memory is aligned to far more.
      if (at(i) == "alignas") replace(i, partner_of(i + 1, 1), "");
      if (!is_dynamic || at(i) != "[" || at(i + 1) != "]") continue;
      for (++i; at(i + 1) == "[";) i = partner_of(i + 1, 1);
      replace(i, i, "] asm(\"tensorvet_shared_dynamic\")");
    }
  }

  // An empty statement only fences the compiler, and can stay.
  void rewrite_assembly(Index keyword) {
    Index open = keyword + 1;
    while (is_name(open)) ++open;
    const bool is_empty = at(open + 1) == "\"\"" && is_any(open + 2, {":", ")"});
    if (at(open) == "(" && !is_empty)
      replace(keyword, partner_of(open, 1), " ::tensorvet_inline_ptx()");
  }

  std::string_view source_;
  std::vector<Token> tokens_;
  std::map<size_t, Edit> edits_;  // By where they begin. Each is of one token.
};

}  // namespace

std::string rewrite_for_host(std::string_view preprocessed) { return Rewriter(preprocessed).run(); }

}  // namespace tensorvet
