#include "base/spelling.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace tensorvet {
namespace {

// So that reduce_sum is ReduceSum.
std::string bare_letters(std::string_view name) {
  std::string letters;
  for (const unsigned char c : name) {
    if (c != '_' && c != '-') letters += static_cast<char>(std::tolower(c));
  }
  return letters;
}

// A swap of neighbours is one edit.
size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above;
  for (size_t i = 1; i <= a.size(); ++i) {
    const std::vector<size_t> higher = std::exchange(above, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] =
          std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], higher[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string did_you_mean(std::string_view typed, const Strings& names) {
  const std::string wanted = bare_letters(typed);
  size_t least = 1 + std::clamp<size_t>(wanted.size() / 3, 1, 3);
  std::string hint;
  for (const std::string& name : names) {
    if (name == typed || wanted.size() >= name.size() + least) continue;
    if (const size_t distance = edit_distance(wanted, bare_letters(name)); distance < least) {
      least = distance;
      hint = formatted(" (did you mean '{}'?)", name);
    }
  }
  return hint;
}

}  // namespace tensorvet
