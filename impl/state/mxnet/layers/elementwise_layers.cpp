#include <algorithm>

#include "state/mxnet/layers/families.hpp"

namespace tensorvet {
namespace {

using UnaryFormula = Term (*)(Term);
using BinaryFormula = Term (*)(Term, Term);

// Where zeros give zero, inputs of one storage type give that type.
enum class Zeros : uint8_t { kept, lost };

Layer mapping(Strings inputs, Zeros zeros, std::function<void(Lowering&)> forward) {
  Layer layer{.inputs = std::move(inputs), .forward = std::move(forward)};
  if (zeros == Zeros::lost) return layer;
  layer.storage = [](StorageFacts& facts) {
    if (std::ranges::count(facts.inputs, facts.inputs[0]) == std::ssize(facts.inputs))
      facts.learn_output(facts.inputs[0]);
  };
  return layer;
}

LayerKind unary_kind(std::string_view names, Zeros zeros, UnaryFormula formula) {
  return {names, [=](Parameters& /*p*/) {
            return mapping({"data"}, zeros,
                           [=](Lowering& node) { node.set_output(formula(node[0])); });
          }};
}

LayerKind operator_kind(std::string_view name, Zeros zeros, std::string_view op) {
  return {name, [=](Parameters& /*p*/) {
            return mapping({"data"}, zeros,
                           [=](Lowering& node) { node.set_output(node[0].then(op)); });
          }};
}

LayerKind scalar_kind(std::string_view names, Zeros zeros, BinaryFormula formula) {
  return {names, [=](Parameters& p) {
            p.ignore({"is_int"});
            return mapping({"data"}, zeros, [=, scalar = p.real("scalar")](Lowering& node) {
              node.set_output(formula(node[0], like(node[0], scalar)));
            });
          }};
}

Layer of_two(Zeros zeros, BinaryFormula formula) {
  return mapping({"lhs", "rhs"}, zeros,
                 [=](Lowering& node) { node.set_output(formula(node[0], node[1])); });
}

LayerKind binary_kind(std::string_view names, Zeros zeros, BinaryFormula formula) {
  return {names, [=](Parameters& /*p*/) { return of_two(zeros, formula); }};
}

LayerKind broadcast_kind(std::string_view names, BinaryFormula formula) {
  return {names, [=](Parameters& /*p*/) {
            Layer layer = of_two(Zeros::lost, formula);
            layer.shapes = [](ShapeFacts& facts) {
              facts.learn_output(broadcast(facts.inputs[0], facts.inputs[1]));
            };
            return layer;
          }};
}

Term sum_formula(Term a, Term b) { return a + b; }
Term difference_formula(Term a, Term b) { return a - b; }
Term product_formula(Term a, Term b) { return a * b; }
Term quotient_formula(Term a, Term b) { return a / b; }

// A tie, and its gradient, go to the first.
Term larger_formula(Term a, Term b) { return pick(a < b, b, a); }
Term smaller_formula(Term a, Term b) { return pick(a > b, b, a); }

Layer abs_layer(Parameters& p) {
  Layer layer = operator_kind("abs", Zeros::kept, "Abs").make(p);
  layer.backward = [](Lowering& node) {
    node.inputs[0].gradient = node.head() * node[0].then("Sign");
  };
  return layer;
}

Layer add_n_layer(Parameters& p) {
  return mapping(numbered_names("arg", p.count("num_args", {}, kMaxLayerPorts)), Zeros::kept,
                 [](Lowering& node) {
                   Term sum = node[0];
                   for (size_t i = 1; i < node.inputs.size(); ++i) sum = sum + node[i];
                   node.set_output(sum);
                 });
}

Layer cast_layer(Parameters& p) {
  const DType dtype = p.dtype("dtype");
  return {.dtypes = [=](DTypeFacts& facts) { facts.learn_output(dtype); },
          .forward = [=](Lowering& node) { node.set_output(node[0].as(dtype)); }};
}

Layer cast_storage_layer(Parameters& p) {
  const std::string_view name = p.word("stype", {"default", "row_sparse", "csr"});
  const StorageType type = name == "default" ? StorageType::dense : parse_storage_type(name);
  return {.storage = [=](StorageFacts& facts) { facts.learn_output(type); },
          .forward = lower_as_view};
}

Layer activation_layer(Parameters& p) {
  const std::string_view type =
      p.word("act_type", {"relu", "sigmoid", "tanh", "softrelu", "softsign"});
  return {.forward = [=](Lowering& node) {
    const Term x = node[0];
    if (type == "softsign") return node.set_output(x / (x.then("Abs") + 1));
    node.set_output(x.then(type == "relu"      ? "Relu"
                           : type == "sigmoid" ? "Sigmoid"
                           : type == "tanh"    ? "Tanh"
                                               : "Softplus"));
  }};
}

// A vector of slopes lies along the channels. One slope may serve them all.
Layer prelu_layer() {
  return {.inputs = {"data", "gamma"},
          .shapes =
              [](ShapeFacts& facts) {
                facts.keep();
                const Shape& x = facts.inputs[0];
                const Shape& gamma = facts.inputs[1];
                if (!x.has_rank() ||
                    (gamma.has_rank() && (gamma.rank() != 1 || merge_extents(gamma[0], 1))))
                  return;
                facts.learn_input(1, Shape({extent_of(x, x.rank() > 1 ? 1 : 0)}));
              },
          .forward =
              [](Lowering& node) {
                Dims slopes = node[1].dims();
                if (slopes.size() == 1) slopes.resize(std::max<int64_t>(node[0].rank() - 1, 1), 1);
                node.set_output(node[0].then("PRelu", {node[1].reshaped(slopes)}));
              }};
}

Layer leaky_relu_layer(Parameters& p) {
  constexpr double kSeluAlpha = 1.6732632423543772;
  constexpr double kSeluScale = 1.0507009873554805;
  const std::string_view type =
      p.word_or_first("act_type", {"leaky", "prelu", "elu", "selu", "gelu"});
  const double slope = p.real("slope", 0.25);
  p.ignore({"lower_bound", "upper_bound"});
  if (type == "prelu") return prelu_layer();
  return {.forward = [=](Lowering& node) {
    const Term x = node[0];
    if (type == "gelu") return node.set_output(x.then("Gelu"));
    if (type == "selu")
      return node.set_output(x.then("Elu", {}, {{"alpha", kSeluAlpha}}) * kSeluScale);
    node.set_output(x.then(type == "elu" ? "Elu" : "LeakyRelu", {}, {{"alpha", slope}}));
  }};
}

}  // namespace

std::vector<LayerKind> elementwise_layers() {
  using enum Zeros;
  return {
      {"Activation", activation_layer},
      {"LeakyReLU", leaky_relu_layer},
      {"Cast cast", cast_layer},
      {"cast_storage", cast_storage_layer},
      {"add_n ElementWiseSum", add_n_layer},
      {"abs", abs_layer},
      unary_kind("_copy identity", kept, [](Term x) { return x; }),
      unary_kind("square", kept, [](Term x) { return x * x; }),
      operator_kind("negative", kept, "Neg"),
      operator_kind("relu", kept, "Relu"),
      operator_kind("sqrt", kept, "Sqrt"),
      operator_kind("tanh", kept, "Tanh"),
      operator_kind("sigmoid", lost, "Sigmoid"),
      operator_kind("exp", lost, "Exp"),
      operator_kind("log", lost, "Log"),
      scalar_kind("_plus_scalar _PlusScalar", lost, sum_formula),
      scalar_kind("_minus_scalar _MinusScalar", lost, difference_formula),
      scalar_kind("_rminus_scalar _RMinusScalar", lost, [](Term x, Term s) { return s - x; }),
      scalar_kind("_mul_scalar _MulScalar", kept, product_formula),
      scalar_kind("_div_scalar _DivScalar", kept, quotient_formula),
      scalar_kind("_rdiv_scalar _RDivScalar", lost, [](Term x, Term s) { return s / x; }),
      scalar_kind("_maximum_scalar _MaximumScalar", lost, larger_formula),
      scalar_kind("_minimum_scalar _MinimumScalar", lost, smaller_formula),
      binary_kind("elemwise_add _Plus _plus _add", kept, sum_formula),
      binary_kind("elemwise_sub _Minus _minus _sub", kept, difference_formula),
      binary_kind("elemwise_mul _Mul _mul", kept, product_formula),
      binary_kind("elemwise_div _Div _div", lost, quotient_formula),
      broadcast_kind("broadcast_add broadcast_plus", sum_formula),
      broadcast_kind("broadcast_sub broadcast_minus", difference_formula),
      broadcast_kind("broadcast_mul", product_formula),
      broadcast_kind("broadcast_div", quotient_formula),
  };
}

}  // namespace tensorvet
