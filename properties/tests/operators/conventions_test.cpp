#include <cfloat>
#include <cmath>

#include "properties/tests/operators/answers.hpp"

// The rows of the table in docs/judge.md. Each has a closed set of answers.

namespace tensorvet {
namespace {

constexpr double kInfinite = HUGE_VAL;

class Open {
 public:
  Open(Case the_case, Dims dims, DType dtype = DType::float32)
      : case_(std::move(the_case)), dims_(std::move(dims)), dtype_(dtype) {}

  // Its second output is the one that is observed.
  Open& second() {
    case_.steps[0].outputs = {"first", "out"};
    return *this;
  }

  Open& usually(const Reals& answer) { return is(answer, "passed"); }
  Open& or_else(const Reals& answer) { return is(answer, "convention: "); }
  Open& never(const Reals& answer) { return is(answer, "value: "); }

  // Later answers have this shape.
  Open& shaped(Dims dims) {
    dims_ = std::move(dims);
    return *this;
  }

  Open& is(const Reals& answer, std::string_view verdict) {
    const Tensor tensor = is_float(dtype_)
                              ? floats(dims_, answer, dtype_)
                              : integers(dims_, Dims(answer.begin(), answer.end()), dtype_);
    EXPECT_TRUE(contains(judged(case_, tensor), verdict))
        << case_.steps[0].op << " gave " << shown(tensor);
    return *this;
  }

 private:
  Case case_;
  Dims dims_;
  DType dtype_;
};

Tensor line_of(const Reals& values) { return floats({std::ssize(values)}, values); }
Tensor signal_of(const Reals& values) { return floats({1, 1, std::ssize(values)}, values); }
Tensor scalar_of(double value) { return floats({}, {value}); }

TEST(Conventions, OfIntegers) {
  const Tensor hundred = integers({1}, {100}, DType::int8);
  Open(case_of("Add", {hundred, hundred}), {1}, DType::int8)
      .usually({-56})
      .or_else({127})
      .or_else({-128})
      .never({0});
  Open(case_of("ReduceMean", {list({1, 2})}), {1}, DType::int64)
      .usually({1})
      .or_else({2})
      .never({3})
      .never({0});
  Open(case_of("Pow", {list({2}), list({-1})}), {1}, DType::int64)
      .usually({0})
      .or_else({1})
      .never({7});
  // Just below 1, by less than a double can show.
  Open(case_of("Pow", {list({21}), floats({1}, {-0x1p-60})}), {1}, DType::int64)
      .or_else({0})
      .never({2});
  Open(case_of("Pow", {list({4}), floats({1}, {0.5})}), {1}, DType::int64).usually({2}).never({3});
  Open(case_of("ReduceL2", {list({5, 5})}), {1}, DType::int64)
      .usually({7})
      .or_else({8})
      .never({10});
}

TEST(Conventions, OfNaNInAnOrder) {
  const Tensor row = line_of({1, NAN, 3});
  Open(case_of("ReduceMax", {row}), {1}).usually({NAN}).or_else({3}).never({1}).never({12345});
  Open(case_of("Min", {line_of({NAN}), line_of({2})}), {1}).usually({NAN}).or_else({2}).never({0});
  Open(case_of("Relu", {line_of({NAN})}), {1}).usually({NAN}).or_else({0}).never({1});
  Open(case_of("Sign", {line_of({NAN})}), {1}).usually({NAN}).or_else({0}).never({2});
  Open(case_of("Clip", {line_of({NAN}), scalar_of(2), scalar_of(5)}), {1})
      .usually({NAN})
      .or_else({2})
      .or_else({5})
      .never({3});
}

TEST(Conventions, OfIndices) {
  Open(case_of("ArgMax", {line_of({1, NAN, 3})}), {1}, DType::int64)
      .usually({1})
      .or_else({2})
      .never({3})
      .never({-1});
  Open(case_of("TopK", {line_of({1, NAN, 3}), list({2})}), {2}, DType::int64)
      .second()
      .usually({1, 2})
      .or_else({2, 0})
      .never({2, 2});
  Open(case_of("TopK", {line_of({2, 1, 3}), list({2})}, {{"sorted", 0}}), {2}, DType::int64)
      .second()
      .usually({2, 0})
      .or_else({0, 2})
      .never({0, 1});
  Open(case_of("MaxPool", {signal_of({4, 4, 1})}, {{"kernel_shape", Dims{3}}}), {1, 1, 1},
       DType::int64)
      .second()
      .usually({0})
      .or_else({1})
      .never({2});
}

TEST(Conventions, OfInfinities) {
  const Tensor lowest = line_of({-kInfinite});
  Open(case_of("Clip", {lowest}), {1}).usually({-kInfinite}).or_else({-FLT_MAX}).never({0});
  Open(case_of("Pow", {line_of({1}), lowest}), {1}).usually({1}).or_else({NAN}).never({0});
  Open(case_of("Gelu", {lowest}), {1}).usually({NAN}).or_else({0}).never({-1});
  Open(case_of("HardSwish", {lowest}), {1}).usually({NAN}).or_else({0}).never({-1});
  const Tensor two = floats({1, 1}, {2});
  Open(case_of("Gemm", {two, two, floats({1, 1}, {kInfinite})}, {{"beta", 0.0}}), {1, 1})
      .usually({NAN})
      .or_else({4})
      .never({0});
  Open(case_of("Conv", {signal_of({1}), signal_of({kInfinite, 2})}, {{"pads", Dims{1, 0}}}),
       {1, 1, 1})
      .usually({2})
      .or_else({NAN})
      .never({0});
}

TEST(Conventions, OfSoftmax) {
  Open(case_of("Softmax", {line_of({-kInfinite, -kInfinite})}), {2})
      .usually({NAN, NAN})
      .or_else({0, 0})
      .or_else({0.5, 0.5})
      .never({1, 0});
  const Tensor peak = line_of({kInfinite, 1});
  Open(case_of("Softmax", {peak}), {2}).usually({NAN, NAN}).or_else({1, 0}).never({0, 1});
  Open(case_of("LogSoftmax", {peak}), {2}).or_else({0, -kInfinite}).never({1, -kInfinite});
  Open(case_of("ReduceLogSumExp", {peak}), {1}).usually({kInfinite}).or_else({NAN}).never({1});
}

TEST(Conventions, OfNothing) {
  Open(case_of("ReduceMean", {line_of({})}), {1}).usually({NAN}).or_else({0}).never({1});
  Open(case_of("SoftmaxCrossEntropyLoss", {floats({1, 2}, {1, 2}), list({0})},
               {{"ignore_index", 0}}),
       {})
      .usually({NAN})
      .or_else({0})
      .never({1});
  const Attributes gapped{{"kernel_shape", Dims{2}}, {"dilations", Dims{2}}, {"pads", Dims{1, 1}}};
  Open(case_of("MaxPool", {signal_of({5})}, gapped), {1, 1, 1})
      .usually({-kInfinite})
      .or_else({-FLT_MAX})
      .or_else({0})
      .never({5});
  const Tensor one = floats({1, 1, 1, 1}, {1});
  Open(case_of("Attention", {one, one, one, floats({1, 1}, {-kInfinite})}), {1, 1, 1, 1})
      .usually({0})
      .or_else({NAN})
      .never({1});
}

TEST(Conventions, OfConversions) {
  Open(case_of("Cast", {line_of({300})}, {{"to", 3}}), {1}, DType::int8)
      .usually({127})
      .or_else({44})
      .or_else({-128})
      .or_else({0})
      .or_else({-1})
      .never({5});
  Open(case_of("QuantizeLinear", {line_of({NAN}), scalar_of(1), integers({}, {9}, DType::int8)}),
       {1}, DType::int8)
      .usually({9})
      .or_else({-128})
      .or_else({0})
      .never({5});
}

TEST(Conventions, OfShapesAndPadding) {
  Open(case_of("Squeeze", {floats({1, 2}, {1, 2}), list({})}), {1, 2})
      .usually({1, 2})
      .shaped({2})
      .or_else({1, 2})
      .never({2, 1})
      .shaped({2, 1})
      .is({1, 2}, "shape: ");
  const Tensor three = line_of({1, 2, 3});
  Open(case_of("Pad", {three, list({-1, 1})}, {{"mode", "wrap"}}), {3})
      .usually({2, 3, 2})
      .or_else({2, 3, 1})
      .never({2, 3, 3});
  Open(case_of("Slice", {three, list({-9}), list({-9}), list({0}), list({-1})}), {1})
      .usually({1})
      .shaped({0})
      .or_else({})
      .shaped({3})
      .is({3, 2, 1}, "shape: ");
  const Attributes sparse{
      {"kernel_shape", Dims{1}}, {"strides", Dims{4}}, {"auto_pad", "SAME_UPPER"}};
  Open(case_of("MaxPool", {signal_of({1, 2, 3, 4})}, sparse), {1, 1, 1})
      .usually({1})
      .or_else({2})
      .or_else({3})
      .never({4});
  const Attributes ceiled{
      {"kernel_shape", Dims{2}}, {"strides", Dims{2}}, {"auto_pad", "VALID"}, {"ceil_mode", 1}};
  Open(case_of("MaxPool", {signal_of({1, 2, 3})}, ceiled), {1, 1, 1})
      .usually({2})
      .shaped({1, 1, 2})
      .or_else({2, 3})
      .never({2, 0});
}

}  // namespace
}  // namespace tensorvet
