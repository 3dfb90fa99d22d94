#include <cmath>
#include <mutex>

#include "properties/tests/state/symbols.hpp"
#include "state/mxnet/formats/symbol_json.hpp"
#include "state/mxnet/symbols/custom_operator.hpp"

namespace tensorvet {
namespace {

// No inputs, and every default.
class Sevens final : public CustomDefinition {
  struct Fill final : CustomOperator {
    void forward(const CustomForward& call) override {
      const Tensor& y = call.outputs[0].tensor;
      call.outputs[0].assign(filled(y.dims(), 7, y.dtype()));
    }
  };

  Strings arguments() const override { return {}; }

  std::unique_ptr<CustomOperator> create_operator(
      const std::vector<TensorType>& /*inputs*/) const override {
    return std::make_unique<Fill>();
  }
};

// Its output is its input, and it notes the requests that it is given.
class Spy final : public CustomDefinition {
  struct Pass final : CustomOperator {
    void forward(const CustomForward& call) override {
      requests = {call.outputs[0].request, call.outputs[1].request};
      call.outputs[0].assign(call.inputs[0]);
    }

    void backward(const CustomBackward& call) override {
      requests = {call.gradients[0].request};
      if (!std::holds_alternative<NoArray>(call.inputs[0])) throw 1;
      call.gradients[0].assign(call.heads[0]);
    }
  };

  Strings outputs() const override { return {"same", "spare"}; }
  BackwardDependencies declare_backward_dependency() const override {
    return {{true, false}, {false}, {false, false}};
  }

  std::unique_ptr<CustomOperator> create_operator(
      const std::vector<TensorType>& /*inputs*/) const override {
    return std::make_unique<Pass>();
  }

 public:
  static inline std::vector<GradientRequest> requests;
};

template <class Definition>
Symbol custom_node(const std::string& op_type, const std::vector<Symbol>& inputs) {
  static std::once_flag once;
  std::call_once(once, [&] {
    register_custom_operator(op_type, [](Parameters&) { return std::make_unique<Definition>(); });
  });
  return Symbol::apply("Custom", "mine", inputs, {{"op_type", op_type}});
}

TEST(CustomOperators, PositionalEncodingHasNoInputs) {
  const Symbol table =
      Symbol::apply("Custom", "positions", {},
                    {{"op_type", "positional_encoding"}, {"length", "2"}, {"depth", "4"}});
  Executor executor = Executor::simple_bind(read_symbol_json(write_symbol_json(table)).symbol, {});
  EXPECT_EQ(shown(executor.forward()[0]),
            shown(floats({2, 4},
                         {0, 0, 1, 1, std::sin(1), std::sin(0.01), std::cos(1), std::cos(0.01)})));
  executor.backward();
}

TEST(CustomOperators, WithNoInputsTheDefaultsLeaveItToTheGraph) {
  const Symbol sevens = custom_node<Sevens>("sevens", {});
  Executor executor = bound_to(Symbol::apply("_Plus", "p", {sevens, var("x")}),
                               {{"x", floats({2}, {1, 2}, DType::float64)}});
  EXPECT_EQ(shown(executor.forward()[0]), "float64[2] 8, 9");
  EXPECT_REFUSED(Executor::simple_bind(sevens, {}),
                 "node 'mine' (Custom): nothing gives the whole shape");
}

TEST(CustomOperators, AreGivenRequestsAndOnlyWhatTheyDeclare) {
  using enum GradientRequest;
  Executor executor = bound_to(custom_node<Spy>("spy", {var("x")}).output(0),
                               {{"x", floats({1}, {2})}}, {.grad_req = add});
  executor.forward();
  EXPECT_EQ(Spy::requests, (std::vector{write, null}));
  for (int pass = 0; pass < 2; ++pass) executor.backward({floats({1}, {3})});
  EXPECT_EQ(Spy::requests, std::vector{add});
  EXPECT_EQ(gradient_shown(executor, "x"), "float32[1] 6");
}

TEST(CustomOperators, AreFoundByName) {
  EXPECT_REFUSED(Symbol::apply("Custom", "c", {}),
                 "node 'c' (Custom): attribute op_type is required");
  EXPECT_REFUSED(Symbol::apply("Custom", "c", {}, {{"op_type", "nobody"}}),
                 "registered as 'nobody'");
  EXPECT_REFUSED(Symbol::apply("Custom", "c", {}, {{"op_type", "positional_encoding"}}),
                 "hook constructor: attribute length");
  EXPECT_REFUSED(register_custom_operator("positional_encoding", make_positional_encoding),
                 "already");
}

}  // namespace
}  // namespace tensorvet
