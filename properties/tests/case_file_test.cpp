#include "case/case_file.hpp"

#include "base/json.hpp"
#include "properties/tests/support.hpp"

namespace tensorvet {
namespace {

// Format 1, with every key. Whatever else changes, this text must go on opening.
constexpr std::string_view kFormatOne = R"~({
  "format": 1,
  "note": "every key",
  "backend": {"name": "adapter.py", "settings": {"mode": "fast"}},
  "repeats": false,
  "property": "operator_layouts",
  "variant": 3,
  "inputs": [
    {"name": "a", "dtype": "float32", "shape": [2], "strides": [-2], "offset": 3, "declared": [null],
     "values": [0.1, -0.0, "-inf", "nan(0x7f800001)"]},
    {"name": "b", "dtype": "float32", "shape": [], "strides": [], "offset": 0, "declared": null,
     "view_of": "a"}
  ],
  "steps": [
    {"op": "Add", "inputs": ["a", "b"], "outputs": ["out"],
     "attributes": {"i": 1, "is": [1, 2], "r": 1.0, "s": "x", "ss": ["y"]},
     "in_place": {"out": "a"}}
  ],
  "observe": ["out"]
}
)~";

std::string edited(std::string_view from, std::string_view to) {
  std::string text(kFormatOne);
  return text.replace(text.find(from), from.size(), to);
}

TEST(CaseFile, FormatOneOpensAndIsWrittenTheSame) {
  const CaseFile file = parse_case_file(kFormatOne);
  EXPECT_EQ(shown(file.the_case.inputs[0].tensor), "float32[2] nan(0x7f800001), -0.0");
  EXPECT_EQ(shown(file.the_case.inputs[1].tensor), "float32[] 0.1");
  EXPECT_EQ(storage_owner(file.the_case, 1), 0U);
  EXPECT_EQ(nlohmann::json::parse(write_case_file(file)), nlohmann::json::parse(kFormatOne));
}

TEST(CaseFile, OpensAsEditorsAndToolsSaveIt) {
  std::string with_crlf;
  for (const char c : kFormatOne) with_crlf += c == '\n' ? std::string("\r\n") : std::string(1, c);
  for (const std::string& text :
       {with_crlf, "\xEF\xBB\xBF" + std::string(kFormatOne), edited("-0.0", "-0"),
        edited("[2]", "[2.0]"),
        edited(R"("name": "a", "dtype": "float32")", R"("dtype": "float32", "name": "a")")}) {
    EXPECT_EQ(write_case_file(parse_case_file(text)), write_case_file(parse_case_file(kFormatOne)));
  }
}

TEST(CaseFile, ARefusalNamesTheCauseAndThePlace) {
  const auto parse_with = [](std::string_view from, std::string_view to) {
    return parse_case_file(edited(from, to));
  };
  EXPECT_REFUSED(parse_with(R"("format": 1)", R"("format": 3, "new": 0)"), "has format 3");
  EXPECT_REFUSED(parse_with("\"strides\"", "\"stride\""), "inputs[0]: unknown key \"stride\"");
  EXPECT_REFUSED(parse_with("0.1", "1e39"),
                 "inputs[0].values[0]: expected a number within the range");
  EXPECT_REFUSED(parse_with("0x7f800001", "0x3f800000"), "inputs[0].values[3]");
  EXPECT_REFUSED(parse_with("float32", "int8"), "inputs[0].values[0]: expected int8, not 0.1");
  EXPECT_REFUSED(parse_with("[2]", "[1099511627776]"), "inputs[0]: shape [1099511627776]");
  EXPECT_REFUSED(
      parse_with(R"("shape": [], "strides": [])", R"("shape": [32768, 32768], "strides": [0, 0])"),
      "above the limit of 1,073,741,824 elements");
  EXPECT_REFUSED(parse_with(R"("shape": [], "strides": [])",
                            R"("shape": [1], "strides": [4611686018427387904])"),
                 "has strides");
  EXPECT_REFUSED(parse_with("\"Add\"", "\"add\""), "unknown operator 'add'");
  EXPECT_REFUSED(parse_with(R"(["a", "b"])", R"(["a", "c"])"), "Add reads 'c'");
  EXPECT_REFUSED(parse_with("\"variant\"", "\"note\""), "the key \"note\" is given twice");
  EXPECT_REFUSED(parse_case_file(kFormatOne.substr(0, 100)), "line 4");
  EXPECT_REFUSED(parse_case_file(std::string(100'000, '[')), "nested more than 32 deep");
}

TEST(CaseFile, ALargeTensorIsWrittenAsItsBytes) {
  const Tensor x(DType::uint8, {(1 << 20) + 1});
  stretch_of(x, 0, 0, 2).assign(integers({2}, {0xab, 0x12}, DType::uint8));
  const Case large = case_of("Abs", {x});
  const std::string text = write_case_file({large});
  EXPECT_TRUE(contains(text.substr(0, 200), R"("format": 2)"));
  EXPECT_TRUE(contains(text.substr(0, 200), R"("bytes": "ab120000)"));
  EXPECT_TRUE(identical(parse_case_file(text).the_case, large));
  const auto with_bytes = [](const std::string& digits) {
    return parse_case_file(edited(R"~("values": [0.1, -0.0, "-inf", "nan(0x7f800001)"])~",
                                  R"("bytes": ")" + digits + '"'));
  };
  EXPECT_EQ(with_bytes(std::string(32, '0')).the_case.inputs[0].tensor.size(), 2);
  EXPECT_REFUSED(with_bytes(std::string(32, 'g')), "hexadecimal digits");
  EXPECT_REFUSED(with_bytes(std::string(33, '0')), "hexadecimal digits");
  EXPECT_REFUSED(with_bytes(std::string(24, '0')), "inputs[0]");
}

}  // namespace
}  // namespace tensorvet
