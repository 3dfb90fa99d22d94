// The instructions on packed integers, and the video instructions, against the PTX manual's rules.

#include "properties/tests/gpu/instructions/manual.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

// The signedness of the opcode's type with that index, counted from the last.
bool is_signed_from_last(const Given& x, size_t index) {
  return x.types[x.types.size() - 1 - index].is_signed;
}

Big dot_product(const Given& x, int count) {
  Big sum = x.raw[2];
  for (int i = 0; i < count; ++i) {
    sum += x.field(0, i * 32 / count, 32 / count, is_signed_from_last(x, 1)) *
           x.field(1, 8 * (x.has("hi") ? i + 2 : i), 8, is_signed_from_last(x, 0));
  }
  return sum;
}

// One element of a video instruction, or of one on 16x2.
Big packed_element(const Given& x, std::string_view operation, int from, int width) {
  const Big a = x.field(0, from, width, is_signed_from_last(x, x.types.size() > 1 ? 1 : 0));
  const Big b = x.field(1, from, width, is_signed_from_last(x, 0));
  const Given element{x.words, x.types, width, x.is_signed, x.raw};
  if (operation == "add") return element.clamped(a + b);
  if (operation == "sub") return element.clamped(a - b);
  if (operation == "avrg") return element.clamped((a + b) / 2 + (a + b) % 2);
  if (operation == "absdiff") return element.clamped(std::max(a - b, b - a));
  if (operation == "min") return element.clamped(std::min(a, b));
  if (operation == "max") return element.clamped(std::max(a, b));
  if (operation == "shl") return element.clamped(a << x.amount(1));
  if (operation == "shr") return element.clamped(a >> x.amount(1));
  return (x.has("eq") && a == b) || (x.has("ne") && a != b) || (x.has("lt") && a < b) ||
         (x.has("le") && a <= b) || (x.has("gt") && a > b) || (x.has("ge") && a >= b);
}

Big packed(const Given& x, std::string_view operation, int count, bool accumulates) {
  const int width = 32 / count;
  Big sum = accumulates ? x.raw[2] : 0;
  for (int from = 0; from < 32; from += width) {
    const Big element = packed_element(x, operation, from, width);
    sum += accumulates ? element : (element & ((Big{1} << width) - 1)) << from;
  }
  return sum;
}

TEST(IntegerInstructions, ComputeOnPackedElementsAsTheManualSays) {
  expect_rule("dp4a", [](const Given& x) { return dot_product(x, 4); });
  expect_rule("dp2a", [](const Given& x) { return dot_product(x, 2); });
  for (const std::string_view name : {"add", "min", "max"}) {
    expect_rule(
        name, [=](const Given& x) { return packed(x, name, 2, false); },
        [](const Form& form) {
          return form.opcode.ends_with("u16x2") || form.opcode.ends_with("s16x2");
        });
  }
  for (const std::string_view name : {"add", "sub", "avrg", "absdiff", "min", "max", "set"}) {
    for (const int count : {2, 4})
      expect_rule(formatted("v{}{}", name, count),
                  [=](const Given& x) { return packed(x, name, count, x.has("add")); });
  }
  for (const std::string_view name : {"add", "sub", "absdiff", "min", "max", "shl", "shr", "set"}) {
    expect_rule(formatted("v{}", name), [=](const Given& x) {
      const Big first = packed_element(x, name, 0, 32);
      const Big c = x.field(2, 0, 32, name != "set" && x.is_signed);
      return x.has("min") ? std::min(first, c) : x.has("max") ? std::max(first, c) : first + c;
    });
  }
  expect_rule(
      "cvt",
      [](const Given& x) {
        const auto part = [&](int source) {
          return x.clamped(x.field(source, 0, 32, true)) & ((1 << x.n) - 1);
        };
        return Big{x.raw[2]} << (2 * x.n) | part(0) << x.n | part(1);
      },
      [](const Form& form) { return has_word(form, "pack"); });
}

}  // namespace
}  // namespace tensorvet::gpu::arithmetic
