#include <cstring>

#include "case/case_file.hpp"
#include "ir/spec_parser.hpp"
#include "judge/compare.hpp"
#include "ops/core/body.hpp"
#include "properties/tests/support.hpp"
#include "runner/worker/wire.hpp"

namespace tensorvet {
namespace {

Case with_a_graph_attribute(std::string_view spec) {
  const Subgraph branch{std::make_shared<const Graph>(parse_spec(spec))};
  return case_of("Relu", {Tensor(DType::float32, {1})}, {{"branch", branch}});
}

constexpr std::string_view kSymbolic =
    "x: [..., 2*n + 1] moderate; ids: int64[k] below n or -100; k: 1..9 step 2; eps: 0.5 | 2;"
    "return Add(ReduceSum(Gather(x, ids, axis=-1), [0, k]), eps), Mul(x, 3) in x";

TEST(Graphs, OneThatIsAnAttributeSurvivesItsFileAndTheWire) {
  const Case the_case = with_a_graph_attribute(kSymbolic);
  const std::string text = write_case_file({the_case});
  EXPECT_TRUE(contains(text, R"("format": 2)"));
  EXPECT_TRUE(identical(parse_case_file(text).the_case, the_case)) << text;
  EXPECT_TRUE(identical(decode<Request>(encode(Request{the_case})).the_case, the_case));
}

TEST(Graphs, TheHashIgnoresThatAnAttributeSharesAnInputsMemory) {
  const Tensor one = floats({1}, {1});
  EXPECT_EQ(fingerprint_of(case_of("Relu", {one}, {{"value", Literal{one}}})),
            fingerprint_of(case_of("Relu", {one}, {{"value", Literal{one.copy()}}})));
}

TEST(Graphs, EqualityAndTheHashSeeEveryPartOfOne) {
  const Case the_case = with_a_graph_attribute(kSymbolic);
  EXPECT_EQ(fingerprint_of(with_a_graph_attribute(kSymbolic)), fingerprint_of(the_case));
  for (const auto& [from, to] : {std::pair{"2*n", "3*n"},
                                 {"moderate", "small"},
                                 {"-100", "-1"},
                                 {"step 2", "step 4"},
                                 {"0.5", "1.5"},
                                 {"axis=-1", "axis=0"},
                                 {"[0, k]", "[0, n]"},
                                 {"x, 3", "x, 3.0"},
                                 {" in x", ""}}) {
    const Case other = with_a_graph_attribute(
        std::string(kSymbolic).replace(kSymbolic.find(from), std::strlen(from), to));
    EXPECT_FALSE(identical(other, the_case)) << to;
    EXPECT_NE(fingerprint_of(other), fingerprint_of(the_case)) << to;
  }
}

// Users keep these in passing.txt. If this changes, so must kPassingFormat.
TEST(Graphs, ACasesFingerprintIsFixed) {
  EXPECT_EQ(fingerprint_of(case_of("Softmax", {Tensor(DType::float16, {2})}, {{"axis", 0}})),
            16757607514147705797U);
}

TEST(Graphs, AnOperatorsBodyGivesItsTypesAndItsBounds) {
  const Operator op = composed({.name = "ScaledSoftsign",
                                .dtypes = kFloats,
                                .operands = {{"x"}},
                                .attributes = {real_spec("gain", 2)}},
                               [](Call& in) -> std::vector<Term> {
                                 return {in[0] / (1 + in[0].then("Abs")) * in.real("gain")};
                               });
  const Shape known({5, 3});
  EXPECT_EQ(infer(op, {TensorType{DType::float16, known}}, {}).front().shape, known);

  const ReferenceTensor x = to_reference(floats({2}, {2, -3}));
  const ReferenceTensor y = evaluate(op, std::array{&x}, {{"gain", 3.0}}, {}).front();
  EXPECT_FALSE(compare_elements(y, floats({2}, {2, -2.25})).is_wrong());
  EXPECT_TRUE(compare_elements(y, floats({2}, {2.00001, -2.25})).is_wrong());
}

}  // namespace
}  // namespace tensorvet
