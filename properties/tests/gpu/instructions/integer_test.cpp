// The integer and bit instructions, against the PTX manual's rules.

#include "properties/tests/gpu/instructions/manual.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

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
    const int pos = x.n == 64 ? std::min<uint64_t>(x.raw[1], 256) : x.raw[1] % 256;
    const int len = x.n == 64 ? std::min<uint64_t>(x.raw[2], 256) : x.raw[2] % 256;
    const bool sign = x.is_signed && len != 0 && x.bit(0, std::min(pos + len, x.n) - 1);
    return x.from_bits([&](int i) { return i < len && pos + i < x.n ? x.bit(0, pos + i) : sign; });
  });
  expect_rule("bfi", [](const Given& x) {
    const int pos = x.n == 64 ? std::min<uint64_t>(x.raw[2], 256) : x.raw[2] % 256;
    const int len = x.n == 64 ? std::min<uint64_t>(x.raw[3], 256) : x.raw[3] % 256;
    return x.from_bits(
        [&](int i) { return i >= pos && i < pos + len ? x.bit(0, i - pos) : x.bit(1, i); });
  });
  expect_rule("szext", [](const Given& x) { return x.field(0, 0, x.amount(1), x.is_signed); });
  expect_rule("bmsk", [](const Given& x) {
    return x.from_bits([&](int i) { return i >= x.amount(0) && i < x.amount(0) + x.amount(1); });
  });
}

Big nth_set_bit(const Given& x) {
  const Big offset = x.field(2, 0, 32, true);
  std::vector<int> found;
  for (Big pos = x.raw[1]; pos >= 0 && pos < 32; pos += offset < 0 ? -1 : 1) {
    if (x.bit(0, pos) && (offset != 0 || pos == x.raw[1])) found.push_back(pos);
  }
  const Big index = offset == 0 ? 0 : std::max(offset, -offset) - 1;
  return index < std::ssize(found) ? found[index] : -1;
}

// Which of the eight source bytes goes to byte `i`, as the modes' names describe it.
int permuted_byte(const Given& x, int i) {
  const int c = x.raw[2] % 4;
  if (x.has("f4e")) return c + i;
  if (x.has("b4e")) return (c - i + 8) % 8;
  if (x.has("rc8")) return c;
  if (x.has("ecl")) return std::max(c, i);
  if (x.has("ecr")) return std::min(c, i);
  return x.has("rc16") ? c % 2 * 2 + i % 2 : x.field(2, 4 * i, 4, false);
}

TEST(IntegerInstructions, PickBitsAndBytesAsTheManualSays) {
  expect_rule("fns", nth_set_bit);
  expect_rule("prmt", [](const Given& x) {
    return x.from_bits([&](int i) {
      const int byte = permuted_byte(x, i / 8);
      return x.bit(byte / 4 % 2, byte % 4 * 8 + (byte >= 8 ? 7 : i % 8));
    });
  });
  for (const Form& form : forms_of("mov")) {
    const int bits = types_named_by(form)[0].bits;
    const auto whole = [bits](const Words& parts, int count) {
      uint64_t sum = 0;
      for (int i = 0; i < count; ++i) sum += parts[i] << (i * bits / count);
      return sum;
    };
    expect_each(form, [&](const Words& sources, const Words& results) {
      return whole(sources, form.sources) == whole(results, form.results);
    });
  }
}

TEST(IntegerInstructions, ConvertAsTheManualSays) {
  const auto is_between_integers = [](const Form& form) {
    const std::vector<NamedType> types = types_named_by(form);
    return form.sources == 1 && !types[0].is_real() && !types[1].is_real();
  };
  expect_rule(
      "cvt",
      [](const Given& x) {
        return x.clamped(x.field(0, 0, x.types[1].bits, x.types[1].is_signed));
      },
      is_between_integers);
}

// A subtraction's flag is set if there is no borrow, which is the manual's flag inverted.
TEST(IntegerInstructions, CarryAsTheManualSays) {
  for (const Form& form : forms_of("add sub mad addc subc madc",
                                   [](const Form& it) { return arithmetic_of(it).has_carry; })) {
    const Spelling spelling(form);
    const bool subtracts = form.opcode.starts_with("sub");
    const bool reads_flag = mnemonic_of(form).ends_with('c');
    expect_each(form, [&](const Words& sources, const Words& results) {
      const Given x = spelling.given(sources);
      const Big modulus = Big{1} << x.n;
      const bool flag = sources[form.sources] != 0;
      const Big a = form.sources == 3 ? part_of_product(x) & (modulus - 1) : sources[0];
      const Big b = sources[form.sources - 1];
      const Big exact = subtracts ? a - b - (reads_flag && !flag) : a + b + (reads_flag && flag);
      const bool carries = subtracts ? exact >= 0 : exact >= modulus;
      return results[0] == (exact & (modulus - 1)) && results[1] == (x.has("cc") ? carries : flag);
    });
  }
}

}  // namespace
}  // namespace tensorvet::gpu::arithmetic
