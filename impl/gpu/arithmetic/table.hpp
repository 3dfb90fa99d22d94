#pragma once

#include <compare>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "gpu/arithmetic/arithmetic.hpp"
#include "gpu/arithmetic/meaning.hpp"

namespace tensorvet::gpu::arithmetic {

// One spelling of one instruction.
struct Form {
  std::string opcode;
  int results = 0;
  int sources = 0;

  auto operator<=>(const Form&) const = default;
};

// The syntax and meaning of the instructions.
//
// A pattern is an opcode in which `a|b` is a choice, `a?` may be left out, and a word that `let`
// has named stands for its choices: "add.rn|rz?.ftz?.T". As for ptxas, the order of the types
// matters, and the modifiers may stand anywhere. The first row that matches is taken.
class Table {
 public:
  Table();

  // It holds for the rows defined from now on.
  void let(std::string_view name, std::string_view choices);

  // The row leaves out the types that do not fit the word of a First or Last operand.
  void define(std::string_view pattern, const Meaning& meaning);
  void define(std::initializer_list<std::string_view> patterns, const Meaning& meaning);

  std::optional<Arithmetic> find(std::string_view opcode, int results, int sources) const;

  // All that `find` accepts, sorted, each with its modifiers in one order.
  std::vector<Form> forms() const;

 private:
  // A bit for each of kTypes, and above those for each of kModifiers.
  using Words = __uint128_t;

  struct Choice {
    Words words = 0;
    bool is_optional = false;
  };

  struct Row {
    std::array<uint32_t, 3> types = {};
    std::vector<Choice> modifiers;
    Meaning meaning;
  };

  struct Opcode;

  Words words_in(std::string_view choices) const;
  std::optional<Opcode> parse(std::string_view suffixes) const;
  static bool matches(const Row& row, const Opcode& opcode);

  std::unordered_map<std::string_view, int> indices_;
  std::unordered_map<std::string_view, Words> names_;
  std::unordered_map<std::string, std::vector<Row>> rows_;  // By mnemonic.
};

const Table& instructions();

void define_integers(Table& table);
void define_bits(Table& table);
void define_moves(Table& table);
void define_comparisons(Table& table);
void define_reals(Table& table);
void define_signs(Table& table);
void define_approximations(Table& table);
void define_conversions(Table& table);
void define_video(Table& table);

}  // namespace tensorvet::gpu::arithmetic
