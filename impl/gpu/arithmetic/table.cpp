#include "gpu/arithmetic/table.hpp"

#include <algorithm>
#include <bit>

#include "gpu/arithmetic/modifiers.hpp"
#include "gpu/arithmetic/types.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

constexpr int kFirstModifier = 32;
constexpr int kWordCount = kFirstModifier + kModifiers.size();
static_assert(kWordCount <= 128);

// Removes the text up to the first separator, and returns it.
std::string_view take_until(char separator, std::string_view& text) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

uint32_t types_with_word(int bytes) {
  uint32_t types = 0;
  for (size_t i = 0; i < kTypes.size(); ++i) {
    if ((kTypes[i].bits * kTypes[i].count > 32) == (bytes == 8)) types |= 1U << i;
  }
  return types;
}

ptx::Type type_of(const Operand& operand, Mode mode) {
  if (operand.named == Operand::Named::no) return operand.type;
  const NamedType& named =
      operand.named == Operand::Named::first ? first_type(mode) : last_type(mode);
  return ptx::type_named(named.name).value_or(operand.type);
}

// Each of the opcodes, continued by each of the words.
std::vector<std::string> continued(const std::vector<std::string>& opcodes, __uint128_t words,
                                   bool is_optional) {
  std::vector<std::string> longer;
  if (is_optional) longer = opcodes;
  for (int i = 0; i < kWordCount; ++i) {
    if ((words >> i & 1) == 0) continue;
    const std::string_view word =
        i < kFirstModifier ? kTypes[i].name : kModifiers[i - kFirstModifier].name;
    for (const std::string& opcode : opcodes) longer.push_back(opcode + "." + std::string(word));
  }
  return longer;
}

}  // namespace

struct Table::Opcode {
  std::array<uint32_t, 3> types = {};
  Words modifiers = 0;
  Mode mode = {};
};

Table::Table() {
  for (size_t i = 0; i < kTypes.size(); ++i) indices_[kTypes[i].name] = i;
  for (size_t i = 0; i < kModifiers.size(); ++i) indices_[kModifiers[i].name] = kFirstModifier + i;
  for (const auto& [name, index] : indices_) names_[name] = Words{1} << index;
}

Table::Words Table::words_in(std::string_view choices) const {
  Words words = 0;
  while (!choices.empty()) words |= names_.at(take_until('|', choices));
  return words;
}

void Table::let(std::string_view name, std::string_view choices) {
  names_[name] = words_in(choices);
}

void Table::define(std::string_view pattern, const Meaning& meaning) {
  std::string_view mnemonics = take_until('.', pattern);
  Row row{.meaning = meaning};
  size_t type_count = 0;
  while (!pattern.empty()) {
    std::string_view choices = take_until('.', pattern);
    const bool is_optional = choices.ends_with('?');
    const Words words = words_in(take_until('?', choices));
    if (words >> kFirstModifier != 0) {
      row.modifiers.push_back({words, is_optional});
    } else {
      row.types.at(type_count++) = static_cast<uint32_t>(words);
    }
  }
  for (const Operand& operand : meaning.operands) {
    if (operand.named == Operand::Named::no) continue;
    uint32_t& types = row.types[operand.named == Operand::Named::first ? 0 : type_count - 1];
    types &= types_with_word(operand.type.bytes);
    if (types == 0) return;
  }
  while (!mnemonics.empty()) rows_[std::string(take_until('|', mnemonics))].push_back(row);
}

void Table::define(std::initializer_list<std::string_view> patterns, const Meaning& meaning) {
  for (const std::string_view pattern : patterns) define(pattern, meaning);
}

std::optional<Table::Opcode> Table::parse(std::string_view suffixes) const {
  Opcode opcode;
  uint32_t mode = 0;
  size_t type_count = 0;
  while (!suffixes.empty()) {
    const auto found = indices_.find(take_until('.', suffixes));
    if (found == indices_.end()) return std::nullopt;
    const int index = found->second;
    if (index >= kFirstModifier) {
      if ((opcode.modifiers >> index & 1) != 0) return std::nullopt;
      opcode.modifiers |= Words{1} << index;
      mode |= std::bit_cast<uint32_t>(kModifiers[index - kFirstModifier].mode);
    } else {
      if (type_count == opcode.types.size()) return std::nullopt;
      opcode.types[type_count++] = 1U << index;
    }
  }
  if (type_count == 0) return std::nullopt;
  opcode.mode = std::bit_cast<Mode>(mode);
  opcode.mode.first_type = std::countr_zero(opcode.types[0]);
  opcode.mode.last_type = std::countr_zero(opcode.types[type_count - 1]);
  opcode.mode.middle_is_signed =
      type_count == 3 && kTypes[std::countr_zero(opcode.types[1])].is_signed;
  return opcode;
}

bool Table::matches(const Row& row, const Opcode& opcode) {
  for (size_t i = 0; i < row.types.size(); ++i) {
    if ((row.types[i] & opcode.types[i]) == 0 && row.types[i] != opcode.types[i]) return false;
  }
  Words left = opcode.modifiers;
  for (const Choice& choice : row.modifiers) {
    const Words chosen = left & choice.words;
    if (chosen == 0 ? !choice.is_optional : (chosen & (chosen - 1)) != 0) return false;
    left ^= chosen;
  }
  return left == 0;
}

std::optional<Arithmetic> Table::find(std::string_view text, int results, int sources) const {
  if (text.ends_with('.')) return std::nullopt;
  const auto rows = rows_.find(std::string(take_until('.', text)));
  if (rows == rows_.end()) return std::nullopt;
  const std::optional<Opcode> opcode = parse(text);
  if (!opcode) return std::nullopt;
  for (const Row& row : rows->second) {
    const Meaning& meaning = row.meaning;
    if (meaning.results != results || std::ssize(meaning.operands) - results != sources) continue;
    if (!matches(row, *opcode)) continue;
    Arithmetic found{meaning.run, std::bit_cast<uint32_t>(opcode->mode), {}, meaning.has_carry};
    found.types.reserve(meaning.operands.size());
    for (const Operand& operand : meaning.operands)
      found.types.push_back(type_of(operand, opcode->mode));
    return found;
  }
  return std::nullopt;
}

std::vector<Form> Table::forms() const {
  std::vector<Form> all;
  for (const auto& [mnemonic, rows] : rows_) {
    for (const auto& [types, modifiers, meaning] : rows) {
      std::vector<std::string> opcodes = {mnemonic};
      for (const Choice& choice : modifiers)
        opcodes = continued(opcodes, choice.words, choice.is_optional);
      for (const uint32_t choice : types) opcodes = continued(opcodes, choice, choice == 0);
      const int sources = static_cast<int>(meaning.operands.size()) - meaning.results;
      for (std::string& opcode : opcodes)
        all.push_back({std::move(opcode), meaning.results, sources});
    }
  }
  std::sort(all.begin(), all.end());
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

}  // namespace tensorvet::gpu::arithmetic
