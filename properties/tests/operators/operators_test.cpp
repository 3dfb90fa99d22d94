#include <cmath>

#include "case/expect.hpp"
#include "ops/core/registry.hpp"
#include "properties/tests/support.hpp"

// Worked examples, with answers that come from the ONNX specification and not from the code.

namespace tensorvet {
namespace {

ReferenceTensor reference_of(const std::string& op, const std::vector<Tensor>& inputs,
                             const Attributes& attributes = {}) {
  return expect(case_of(op, inputs, attributes)).front();
}

std::string result_of(const std::string& op, const std::vector<Tensor>& inputs,
                      const Attributes& attributes = {}) {
  return shown(rounded(reference_of(op, inputs, attributes)));
}

Certainty certainty_of(const ReferenceTensor& tensor) {
  return std::visit([](const auto& all) { return all.front().certainty; }, tensor.elements);
}

Tensor two_by_three() { return floats({2, 3}, {1, 2, 3, 4, 5, 6}); }

Attributes cast_to(DType dtype) { return {{"to", onnx_code(dtype)}}; }

TEST(Operators, TheRulesOfIndexingAndShapeOperatorsAreNamed) {
  const Tensor x = two_by_three();
  EXPECT_REFUSED(result_of("ArgMax", {floats({0}, {})}), "ArgMax: axis 0 must have an element");
  EXPECT_REFUSED(result_of("TopK", {x, list({4})}),
                 "k must lie between 1 and the axis's extent in [2, 3], not be 4");
  EXPECT_REFUSED(result_of("Squeeze", {x, list({1})}), "axis 1 must have extent 1, not 3");
  EXPECT_REFUSED(result_of("Tile", {x, list({1, -1})}), "repeats must not be negative");
  EXPECT_REFUSED(result_of("Split", {x}), "either split or num_outputs, not neither");
  EXPECT_REFUSED(result_of("Split", {x, list({1})}), "add up to the axis's extent, not [1]");
  EXPECT_REFUSED(result_of("Pad", {x, list({-2, 0, -1, 0})}), "crop more than the extent 2");
  EXPECT_REFUSED(result_of("Pad", {x, list({0, 0, 0, 0})}, {{"mode", "mirror"}}),
                 "must be one of constant, edge");
  EXPECT_REFUSED(result_of("GatherND", {x, list({0, 3})}), "index 3 is out of range for extent 3");
  EXPECT_REFUSED(result_of("ScatterND", {x, list({0}), x}), "updates must have the shape");
  EXPECT_REFUSED(result_of("Clip", {x, floats({1}, {0})}), "input min must be a scalar");

  EXPECT_REFUSED(result_of("Gemm", {x, x}), "the inner extents must match, not be 3 and 2");
  EXPECT_REFUSED(result_of("PRelu", {floats({1}, {1}), x}), "slope must broadcast to [1]");
}

// What ONNX's own function for it gives, with its float32 constants.
TEST(Operators, GeluByTanhAdmitsNarrowConstants) {
  const Bounded y =
      reference_of("Gelu", {floats({}, {1}, DType::float64)}, {{"approximate", "tanh"}})
          .as<Bounded>()
          .front();
  EXPECT_NEAR(0.8411919857864306, y.value, y.radius);
  EXPECT_LT(y.radius, 1e-6);
}

TEST(Operators, Elementwise) {
  const Tensor column = floats({2, 1}, {10, -20});
  EXPECT_EQ(result_of("Add", {two_by_three(), column}), "float32[2, 3] 11, 12, 13, -16, -15, -14");
  EXPECT_EQ(result_of("Sub", {column, floats({0}, {})}), "float32[2, 0]");
  EXPECT_EQ(result_of("Mul", {floats({}, {0}), floats({}, {HUGE_VAL})}).substr(0, 13),
            "float32[] nan");
  EXPECT_EQ(result_of("Div", {column, floats({}, {-0.0})}), "float32[2, 1] -inf, inf");
  EXPECT_EQ(result_of("Div", {list({7, -7}), list({-2, 2})}), "int64[2] -3, -3");
  EXPECT_EQ(result_of("Max", {list({1, 5}), list({4, 2}), list({3})}), "int64[2] 4, 5");
  EXPECT_EQ(result_of("Min", {column}), "float32[2, 1] 10, -20");
  EXPECT_EQ(result_of("Neg", {column}), "float32[2, 1] -10, 20");
  EXPECT_EQ(result_of("Abs", {list({-3, 3})}), "int64[2] 3, 3");
  EXPECT_EQ(result_of("Relu", {column}), "float32[2, 1] 10, 0");
  EXPECT_EQ(result_of("Exp", {floats({3}, {1, 89, -HUGE_VAL})}), "float32[3] 2.7182817, inf, 0");
  EXPECT_EQ(result_of("Sigmoid", {floats({3}, {0, -1000, 1000})}), "float32[3] 0.5, 0, 1");
  EXPECT_EQ(result_of("Where", {integers({2}, {1, 0}, DType::boolean), floats({}, {-0.0}), column}),
            "float32[2, 2] -0.0, 10, -0.0, -20");
}

TEST(Operators, IntegersNeverPassThroughADouble) {
  constexpr int64_t kOdd = (int64_t{1} << 53) + 1;
  EXPECT_EQ(result_of("ReduceSum", {list({kOdd, 2})}), "int64[1] 9007199254740995");
  EXPECT_EQ(result_of("MatMul", {list({kOdd}), list({3})}), "int64[] 27021597764222979");
  EXPECT_EQ(
      result_of("Max", {integers({}, {-1}, DType::uint64), integers({}, {-2}, DType::uint64)}),
      "uint64[] 18446744073709551615");
}

TEST(Operators, Cast) {
  EXPECT_EQ(result_of("Cast", {integers({}, {200}, DType::int16)}, cast_to(DType::int8)),
            "int8[] -56");
  EXPECT_EQ(result_of("Cast", {floats({2}, {-1.9, 1.9})}, cast_to(DType::int32)), "int32[2] -1, 1");
  EXPECT_EQ(result_of("Cast", {floats({3}, {-0.0, NAN, 0.1})}, cast_to(DType::boolean)),
            "bool[3] false, true, true");
  EXPECT_EQ(result_of("Cast", {floats({3}, {2049, 2051, 65520})}, cast_to(DType::float16)),
            "float16[3] 2048, 2052, inf");
}

TEST(Operators, Reductions) {
  const Attributes dropped{{"keepdims", 0}};
  EXPECT_EQ(result_of("ReduceSum", {two_by_three(), list({-2})}, dropped), "float32[3] 5, 7, 9");
  EXPECT_EQ(result_of("ReduceSum", {floats({0, 3}, {}), list({-2})}, dropped),
            "float32[3] 0, 0, 0");
  EXPECT_EQ(result_of("ReduceSum", {two_by_three(), list({})}), "float32[1, 1] 21");
  EXPECT_EQ(result_of("ReduceSum", {list({1, 2})}, {{"noop_with_empty_axes", 1}}), "int64[2] 1, 2");
  EXPECT_EQ(result_of("ReduceMean", {two_by_three(), list({1})}), "float32[2, 1] 2, 5");
  EXPECT_EQ(result_of("ReduceMax", {floats({0}, {})}, dropped), "float32[] -inf");
  EXPECT_EQ(result_of("ReduceMax", {integers({0}, {}, DType::int8)}, dropped), "int8[] -128");
  EXPECT_EQ(result_of("Softmax", {floats({2, 2}, {1e30, 0, 1e30, -HUGE_VAL})}, {{"axis", 0}}),
            "float32[2, 2] 0.5, 1, 0.5, 0");
}

TEST(Operators, MatMul) {
  EXPECT_EQ(result_of("MatMul", {two_by_three(), floats({3}, {1, 0, -1})}), "float32[2] -2, -2");
  EXPECT_EQ(result_of("MatMul", {floats({2}, {1, 1}), two_by_three()}), "float32[3] 5, 7, 9");
  EXPECT_EQ(result_of("MatMul", {floats({2, 1, 2}, {1, 0, 0, 1}), two_by_three()}),
            "float32[2, 1, 3] 1, 2, 3, 4, 5, 6");
  EXPECT_EQ(result_of("MatMul", {floats({0, 2}, {}), floats({2}, {1, 2})}), "float32[0]");
  EXPECT_EQ(result_of("MatMul", {floats({3, 0}, {}), floats({0}, {})}), "float32[3] 0, 0, 0");
}

TEST(Operators, Movement) {
  const Tensor x = two_by_three();
  EXPECT_EQ(result_of("Reshape", {x, list({0, -1, 1})}), "float32[2, 3, 1] 1, 2, 3, 4, 5, 6");
  EXPECT_EQ(result_of("Reshape", {floats({3, 0}, {}), list({0, 7})}, {{"allowzero", 1}}),
            "float32[0, 7]");
  EXPECT_EQ(result_of("Transpose", {x}), "float32[3, 2] 1, 4, 2, 5, 3, 6");
  EXPECT_EQ(result_of("Transpose", {floats({1, 2, 0}, {})}, {{"perm", Dims{1, 2, 0}}}),
            "float32[2, 0, 1]");
  EXPECT_EQ(result_of("Expand", {list({1, 2}), list({2, 1})}), "int64[2, 2] 1, 2, 1, 2");
  EXPECT_EQ(result_of("Concat", {x, floats({2, 0}, {}), floats({2, 1}, {7, 8})}, {{"axis", -1}}),
            "float32[2, 4] 1, 2, 3, 7, 4, 5, 6, 8");
  EXPECT_EQ(result_of("Slice", {x, list({0, 1}), list({-1, 1000})}), "float32[1, 2] 2, 3");
  EXPECT_EQ(result_of("Slice", {x, list({INT64_MAX}), list({INT64_MIN}), list({1}), list({-2})}),
            "float32[2, 2] 3, 1, 6, 4");
  EXPECT_EQ(result_of("Gather", {x, integers({1, 2}, {-1, 0})}, {{"axis", 1}}),
            "float32[2, 1, 2] 3, 1, 6, 4");
}

TEST(Operators, WhereTheSpecificationIsSilentTheAnswerIsAConvention) {
  const Tensor lowest = integers({}, {INT32_MIN}, DType::int32);
  for (const ReferenceTensor& result : {
           reference_of("Neg", {lowest}),
           reference_of("Div", {lowest, integers({}, {-1}, DType::int32)}),
           reference_of("Max", {floats({}, {NAN}), floats({}, {1})}),
           reference_of("Cast", {floats({}, {128})}, cast_to(DType::int8)),
           reference_of("ReduceMean", {list({1, 2})}),
           reference_of("ReduceSum", {list({INT64_MAX, 1, -1})}),
       }) {
    EXPECT_EQ(certainty_of(result), Certainty::conventional);
  }
  EXPECT_EQ(certainty_of(reference_of("Cast", {floats({}, {127.9})}, cast_to(DType::int8))),
            Certainty::specified);
  EXPECT_EQ(certainty_of(reference_of("ReduceSum", {floats({3}, {3e38, 3e38, -3e38})})),
            Certainty::undetermined);
}

TEST(Operators, RefusalsNameTheOperatorTheRuleAndTheValue) {
  const Tensor x = two_by_three();
  EXPECT_REFUSED(result_of("Add", {x}), "Add: input 1 (b) is required");
  EXPECT_REFUSED(result_of("Add", {x, list({1})}), "share a dtype, not float32 and int64");
  EXPECT_REFUSED(result_of("Exp", {list({1})}), "Exp: input x must be one of float32");
  EXPECT_REFUSED(result_of("Div", {list({1}), list({0})}), "Div: an integer divisor must not be 0");
  EXPECT_REFUSED(result_of("Softmax", {x}, {{"axis", 2}}), "axis 2 is out of range for rank 2");
  EXPECT_REFUSED(result_of("Softmax", {x}, {{"dim", 0}}), "Softmax: has no attribute dim");
  EXPECT_REFUSED(result_of("ReduceSum", {x, list({1, -1})}), "axis -1 is named twice");
  EXPECT_REFUSED(result_of("MatMul", {x, x}), "inner extents of [2, 3] and [2, 3] must match");
  EXPECT_REFUSED(result_of("Reshape", {x, list({4, -1})}), "6 elements of [2, 3] do not fill");
  EXPECT_REFUSED(result_of("Concat", {x, x}), "Concat: attribute axis is required");
  EXPECT_REFUSED(result_of("Slice", {x, list({0}), list({1}), list({0}), list({0})}),
                 "must not be 0");
  EXPECT_REFUSED(result_of("Gather", {x, list({2})}), "index 2 is out of range for extent 2");
  EXPECT_REFUSED(result_of("Expand", {list({1}), list({1 << 30})}), "above the limit");
}

TEST(Operators, InferenceKeepsWhatItKnows) {
  const auto inferred = [](const char* op, const std::vector<Shape>& shapes,
                           const Attributes& given = {}) {
    InputTypes types;
    for (const Shape& shape : shapes) types.emplace_back(TensorType{DType::float32, shape});
    return to_string(infer(operator_named(op), types, given).front().shape);
  };
  EXPECT_EQ(inferred("MatMul", {Shape({-1, 4, -1}), Shape({7, 5})}), "[?, 4, 5]");
  EXPECT_EQ(inferred("Concat", {Shape({2, -1}), Shape({3, 0})}, {{"axis", 0}}), "[5, 0]");
  EXPECT_EQ(inferred("Concat", {Shape::unknown_rank(), Shape({3, 0})}, {{"axis", 0}}), "[?, 0]");
  EXPECT_EQ(inferred("Transpose", {Shape::unknown_rank()}, {{"perm", Dims{1, 0}}}), "[?, ?]");
}

}  // namespace
}  // namespace tensorvet
