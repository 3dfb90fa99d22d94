// The integer and bit instructions, against the PTX manual's rules: one bit at a time, or in
// integers too wide to overflow.

#include "properties/tests/gpu/instructions/expect.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

using Big = __int128_t;

// The sources of one sample, and the instruction that they are for.
struct Given {
  const std::set<std::string_view>& words;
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

using Rule = Big (*)(const Given&);

void expect_rule(std::string_view mnemonics, Rule rule, bool (*is_wanted)(const Form&) = nullptr) {
  const auto is_plain = [&](const Form& form) {
    const NamedType last = types_named_by(form).back();
    return is_wanted != nullptr ? is_wanted(form)
                                : !last.is_real() && last.count == 1 && !has_word(form, "cc");
  };
  for (const Form& form : forms_of(mnemonics, is_plain)) {
    const std::vector<std::string_view> parts = split(form.opcode, ".");
    const std::set words(parts.begin(), parts.end());
    const NamedType type = types_named_by(form).front();
    const ptx::Type result = arithmetic_of(form).types[0];
    const uint64_t mask =
        result.kind == ptx::Type::Kind::predicate ? 1 : ~uint64_t{0} >> (64 - 8 * result.bytes);
    expect_each(form, [&](const Words& sources, const Words& results) {
      return results[0] == (rule({words, type.bits, type.is_signed, sources}) & mask);
    });
  }
}

Big part_of_product(const Given& x) {
  const auto t = static_cast<Big>(static_cast<__uint128_t>(x[0]) * x[1]);
  return x.has("hi") ? t >> x.n : x.has("lo") ? t & ((Big{1} << x.n) - 1) : t;
}

Big part_of_product24(const Given& x) {
  return x.field(0, 0, 24, x.is_signed) * x.field(1, 0, 24, x.is_signed) >> (x.has("hi") ? 16 : 0);
}

TEST(IntegerInstructions, ComputeAsTheManualSays) {
  expect_rule("add", [](const Given& x) { return x.clamped(x[0] + x[1]); });
  expect_rule("sub", [](const Given& x) { return x.clamped(x[0] - x[1]); });
  expect_rule("mul", part_of_product);
  expect_rule("mad", [](const Given& x) {
    return x.clamped(part_of_product(x) + (x.has("wide") ? x.raw[2] : x[2]));
  });
  expect_rule("mul24", part_of_product24);
  expect_rule("mad24", [](const Given& x) { return x.clamped(part_of_product24(x) + x[2]); });
  expect_rule("sad",
              [](const Given& x) { return x[2] + (x[0] < x[1] ? x[1] - x[0] : x[0] - x[1]); });
  expect_rule("div", [](const Given& x) { return x[1] == 0 ? -1 : x[0] / x[1]; });
  expect_rule("rem", [](const Given& x) { return x[1] == 0 ? -1 : x[0] % x[1]; });
  expect_rule("abs", [](const Given& x) { return x[0] < 0 ? -x[0] : x[0]; });
  expect_rule("neg", [](const Given& x) { return -x[0]; });
  expect_rule("min", [](const Given& x) { return x.clamped(std::min(x[0], x[1])); });
  expect_rule("max", [](const Given& x) { return x.clamped(std::max(x[0], x[1])); });
}

TEST(IntegerInstructions, ShiftAndCombineBitsAsTheManualSays) {
  expect_rule("and", [](const Given& x) { return x[0] & x[1]; });
  expect_rule("or", [](const Given& x) { return x[0] | x[1]; });
  expect_rule("xor", [](const Given& x) { return x[0] ^ x[1]; });
  expect_rule("not", [](const Given& x) { return ~x[0]; });
  expect_rule("cnot", [](const Given& x) { return Big{x[0] == 0}; });
  expect_rule("shl", [](const Given& x) {
    return x.from_bits([&](Big i) { return x.bit(0, i - x.raw[1]); });
  });
  expect_rule("shr", [](const Given& x) {
    return x.from_bits(
        [&](Big i) { return i + x.raw[1] < x.n ? x.bit(0, i + x.raw[1]) : x[0] < 0; });
  });
  expect_rule("shf", [](const Given& x) {
    return (x[1] << 32 | x[0]) >> (x.has("l") ? 32 - x.amount(2) : x.amount(2));
  });
  expect_rule("lop3", [](const Given& x) {
    return x.from_bits(
        [&](int i) { return x.bit(3, 4 * x.bit(0, i) + 2 * x.bit(1, i) + x.bit(2, i)); });
  });
  expect_rule(
      "selp", [](const Given& x) { return x.raw[2] != 0 ? x[0] : x[1]; },
      [](const Form&) { return true; });
  expect_rule("slct", [](const Given& x) { return x.bit(2, 31) ? x[1] : x[0]; });
}

TEST(IntegerInstructions, FindAndMoveFieldsAsTheManualSays) {
  expect_rule("popc", [](const Given& x) { return Big{__builtin_popcountll(x.raw[0])}; });
  expect_rule("clz", [](const Given& x) {
    Big count = 0;
    while (count < x.n && !x.bit(0, x.n - 1 - count)) ++count;
    return count;
  });
  expect_rule("bfind", [](const Given& x) {
    Big i = x.n - 1;
    while (i >= 0 && x.bit(0, i) == (x[0] < 0)) --i;
    return x.has("shiftamt") && i >= 0 ? x.n - 1 - i : i;
  });
  expect_rule("brev", [](const Given& x) {
    return x.from_bits([&](int i) { return x.bit(0, x.n - 1 - i); });
  });
  expect_rule("bfe", [](const Given& x) {
    const int pos = x.raw[1] % 256;
    const int len = x.raw[2] % 256;
    const bool sign = x.is_signed && len != 0 && x.bit(0, std::min(pos + len, x.n) - 1);
    return x.from_bits([&](int i) { return i < len && pos + i < x.n ? x.bit(0, pos + i) : sign; });
  });
  expect_rule("bfi", [](const Given& x) {
    const int pos = x.raw[2] % 256;
    const int len = x.raw[3] % 256;
    return x.from_bits(
        [&](int i) { return i >= pos && i < pos + len ? x.bit(0, i - pos) : x.bit(1, i); });
  });
  expect_rule("szext", [](const Given& x) { return x.field(0, 0, x.amount(1), x.is_signed); });
  expect_rule("bmsk", [](const Given& x) {
    return x.from_bits([&](int i) { return i >= x.amount(0) && i < x.amount(0) + x.amount(1); });
  });
}

TEST(IntegerInstructions, ConvertAsTheManualSays) {
  const auto is_between_integers = [](const Form& form) {
    const std::vector<NamedType> types = types_named_by(form);
    return form.sources == 1 && !types[0].is_real() && !types[1].is_real();
  };
  for (const Form& form : forms_of("cvt", is_between_integers)) {
    const NamedType to = types_named_by(form)[0];
    const NamedType from = types_named_by(form)[1];
    const std::set<std::string_view> words = {has_word(form, "sat") ? "sat" : ""};
    expect_each(form, [&](const Words& sources, const Words& results) {
      const Given x{words, to.bits, to.is_signed, sources};
      return results[0] == (x.clamped(x.field(0, 0, from.bits, from.is_signed)) & to.mask());
    });
  }
}

TEST(IntegerInstructions, CarryThroughAWideSumAndDifference) {
  for (const bool subtracts : {false, true}) {
    const Form low{subtracts ? "sub.cc.u32" : "add.cc.u32", 1, 2};
    const Form high{subtracts ? "subc.u32" : "addc.u32", 1, 2};
    const Columns& lows = samples_for(low, kTestedSamples);
    const Columns first = evaluate(low, lows);
    const Columns second = evaluate(high, {lows[1], lows[0], first[1]});
    for (size_t i = 0; i < kTestedSamples; ++i) {
      const uint64_t a = lows[1][i] << 32 | lows[0][i];
      const uint64_t b = lows[0][i] << 32 | lows[1][i];
      ASSERT_EQ(second[0][i] << 32 | first[0][i], subtracts ? a - b : a + b)
          << describe(low, lows, i);
    }
  }
}

}  // namespace
}  // namespace tensorvet::gpu::arithmetic
