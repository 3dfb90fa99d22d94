#pragma once

#include "properties/tests/gpu/instructions/expect.hpp"

// For stating the PTX manual's rules: one bit at a time, or in integers too wide to overflow.
namespace tensorvet::gpu::arithmetic {

using Big = __int128_t;

// The sources of one sample, and the instruction that they are for.
struct Given {
  const std::set<std::string_view>& words;
  const std::vector<NamedType>& types;
  int n;  // The width of the first type.
  bool is_signed;
  Words raw;

  bool has(std::string_view word) const { return words.contains(word); }
  bool bit(int source, Big index) const {
    return index >= 0 && index < 64 && (raw[source] >> static_cast<int>(index) & 1) != 0;
  }
  Big field(int source, int from, int width, bool has_sign) const {
    const Big value = Big{raw[source] >> from} % (Big{1} << width);
    return has_sign && bit(source, from + width - 1) ? value - (Big{1} << width) : value;
  }
  Big operator[](int source) const { return field(source, 0, n, is_signed); }
  Big clamped(Big x) const {
    const Big least = is_signed ? -(Big{1} << (n - 1)) : 0;
    return has("sat")             ? std::clamp(x, least, least + (Big{1} << n) - 1)
           : has("relu") && x < 0 ? 0
                                  : x;
  }
  Big amount(int source) const {
    return has("clamp") ? std::min<uint64_t>(raw[source], 32) : raw[source] % 32;
  }

  template <class Bit>
  Big from_bits(Bit bit_at) const {
    Big result = 0;
    for (int i = 0; i < n; ++i) result |= Big{bit_at(i)} << i;
    return result;
  }
};

// Taken apart once for all samples. It refers to the form's text.
struct Spelling {
  explicit Spelling(const Form& form) : types(types_named_by(form)) {
    for (const std::string_view word : split(form.opcode, ".")) words.insert(word);
  }
  Given given(const Words& sources) const {
    return {words, types, types[0].bits, types[0].is_signed, sources};
  }

  std::set<std::string_view> words;
  std::vector<NamedType> types;
};

using Rule = std::function<Big(const Given&)>;

inline void expect_rule(std::string_view mnemonics, const Rule& rule,
                        bool (*is_wanted)(const Form&) = nullptr) {
  const auto is_plain = [&](const Form& form) {
    const NamedType last = types_named_by(form).back();
    return is_wanted != nullptr ? is_wanted(form)
                                : !last.is_real() && last.count == 1 && !has_word(form, "cc");
  };
  for (const Form& form : forms_of(mnemonics, is_plain)) {
    const Spelling spelling(form);
    const ptx::Type result = arithmetic_of(form).types[0];
    const uint64_t mask =
        result.kind == ptx::Type::Kind::predicate ? 1 : ~uint64_t{0} >> (64 - 8 * result.bytes);
    expect_each(form, [&](const Words& sources, const Words& results) {
      return results[0] == (rule(spelling.given(sources)) & mask);
    });
  }
}

}  // namespace tensorvet::gpu::arithmetic
