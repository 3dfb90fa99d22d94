#include <algorithm>

#include "base/random.hpp"
#include "properties/tests/support.hpp"

namespace tensorvet {
namespace {

TEST(Text, PrintableKeepsTextAndEscapesTheRest) {
  EXPECT_EQ(printable(R"(größe "±" a\b)"), R"(größe "±" a\b)");
  EXPECT_EQ(printable("\x1b[2J\r\xff"), R"(\x1b[2J\r\xff)");
  Random random(1);
  for (int i = 0; i < 5000; ++i) {
    std::string bytes(random.upto(9), '\0');
    std::ranges::generate(bytes, [&] { return static_cast<char>(random.next()); });
    const std::string text = printable(bytes);
    ASSERT_TRUE(std::ranges::none_of(text, [](unsigned char c) { return c < 0x20 || c >= 0xf8; }));
  }
}

TEST(Text, AShellWordIsOneWord) {
  EXPECT_EQ(shell_word("out/case.json"), "out/case.json");
  EXPECT_EQ(shell_word("it's $(here)"), R"('it'\''s $(here)')");
  EXPECT_EQ(shell_word(""), "''");
}

}  // namespace
}  // namespace tensorvet
