#include "runner/outcome.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.hpp"

namespace tensorvet {
namespace {

constexpr size_t kMaxSignatureLength = 240;

// Names of types that have no digit to give them away.
constexpr std::array<std::string_view, 9> kTypeWords{"bool", "char", "double",   "float", "half",
                                                     "int",  "long", "unsigned", "short"};

bool varies_between_cases(std::string word) {
  std::ranges::transform(word, word.begin(), [](unsigned char c) { return std::tolower(c); });
  return word.find_first_of("0123456789") != std::string::npos ||
         std::ranges::find(kTypeWords, word) != kTypeWords.end();
}

}  // namespace

std::string signature_of(std::string_view message) {
  std::string signature;
  std::string word;
  int depth = 0;
  for (const char c : std::string(message.substr(0, message.find('\n'))) + ' ') {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_') {
      if (depth == 0) word += c;
      continue;
    }
    if (!word.empty() && !varies_between_cases(word)) signature += word + ' ';
    word.clear();
    if (c == '(' || c == '[' || c == '{') ++depth;
    if (c == ')' || c == ']' || c == '}') depth = std::max(depth - 1, 0);
  }
  return signature.substr(0, kMaxSignatureLength);
}

}  // namespace tensorvet
