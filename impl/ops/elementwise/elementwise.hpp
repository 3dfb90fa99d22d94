#pragma once

#include <array>

#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"
#include "tensor/strides.hpp"

// The families of elementwise operators. A member gives its function of one element, as a type that
// is called with the dtype's arithmetic and the operands.

namespace tensorvet {

void draw_unary(Draw& draw);
void draw_binary(Draw& draw);
void draw_variadic(Draw& draw);

// As draw_binary, with no integer zero in the second operand.
void draw_division(Draw& draw);

// A shape that broadcasts to `dims` and leaves it as it is.
Dims draw_narrower(Draw& draw, const Dims& dims);

// Throws unless `shape` can be one of those. `name` is the operand's.
void require_broadcast_to(std::string_view name, const Shape& shape, const Shape& target);

// The broadcast of all the inputs, with the dtype of the last.
std::vector<TensorType> infer_broadcast(const Inference& in);

// An input's elements, each repeated as the output's shape requires.
template <class Number>
std::vector<Number> broadcast_input(const Evaluation& in, size_t input) {
  return std::get<std::vector<Number>>(
      in[input].take(broadcast_offsets(in[input].dims, in.output().dims)));
}

template <class Function, class Math>
std::vector<typename Math::Number> map_elements(const Math& math, const ReferenceTensor& x) {
  auto elements = x.as<typename Math::Number>();
  for (auto& element : elements) element = math.store(Function{}(math, math.load(element)));
  return elements;
}

template <class Function>
void evaluate_unary(const Evaluation& in) {
  in.output().elements = with_math(in[0].dtype, in.arithmetic, [&](const auto& math) {
    return map_elements<Function>(math, in[0]);
  });
}

// For a function that also reads the call's attributes.
template <class Function>
void map_reals(const Evaluation& in, Function function) {
  const RealMath math(in[0].dtype, in.arithmetic);
  std::vector<Bounded> elements = in[0].as<Bounded>();
  for (Bounded& element : elements) element = math.store(function(math, math.load(element)));
  in.output().elements = std::move(elements);
}

template <class Function>
void evaluate_real_unary(const Evaluation& in) {
  map_reals(in, Function{});
}

// Folds any number of inputs from the left.
template <class Function>
void evaluate_fold(const Evaluation& in) {
  in.output().elements = with_math(in[0].dtype, in.arithmetic, [&]<class Math>(const Math& math) {
    auto result = broadcast_input<typename Math::Number>(in, 0);
    for (auto& element : result) element = math.load(element);
    for (size_t input = 1; input < in.inputs.size(); ++input) {
      const auto next = broadcast_input<typename Math::Number>(in, input);
      for (size_t i = 0; i < result.size(); ++i) {
        result[i] = Function{}(math, result[i], math.load(next[i]));
      }
    }
    for (auto& element : result) element = math.store(element);
    return result;
  });
}

Operator elementwise_operator(std::string_view name, DTypeSet dtypes, std::vector<Operand> operands,
                              void (*draw)(Draw&), void (*evaluate)(const Evaluation&));

template <class Function>
Operator unary_operator(std::string_view name, DTypeSet dtypes, Function /*function*/) {
  return elementwise_operator(name, dtypes, {{"x"}}, draw_unary, evaluate_unary<Function>);
}

template <class Function>
Operator real_unary_operator(std::string_view name, Function /*function*/) {
  return elementwise_operator(name, kFloats, {{"x"}}, draw_unary, evaluate_real_unary<Function>);
}

template <class Function>
Operator binary_operator(std::string_view name, Function /*function*/,
                         void (*draw)(Draw&) = draw_binary) {
  return elementwise_operator(name, kNumbers, {{"a"}, {"b"}}, draw, evaluate_fold<Function>);
}

// A lone input meets itself, so that its NaNs are as much a convention as those of several.
template <class Function>
void evaluate_extremum(const Evaluation& in) {
  const std::array twice{in.inputs.front(), in.inputs.front()};
  evaluate_fold<Function>(
      {in.inputs.size() == 1 ? twice : in.inputs, in.attributes, in.arithmetic, in.outputs});
}

template <class Function>
Operator extremum_operator(std::string_view name, Function /*function*/) {
  return elementwise_operator(name, kNumbers, {{.name = "x", .arity = Operand::Arity::variadic}},
                              draw_variadic, evaluate_extremum<Function>);
}

}  // namespace tensorvet
