#include <cmath>

#include "gpu/devices.hpp"
#include "properties/tests/state/symbols.hpp"

namespace tensorvet {
namespace {

using enum GradientRequest;

Symbol product_symbol() { return Symbol::apply("elemwise_mul", "p", {var("a"), var("b")}); }

DeviceArray vector_of(const std::vector<double>& values) {
  return {Context(), floats({std::ssize(values)}, values)};
}

Executor product_executor(const BindOptions& options = {}) {
  return bound_to(product_symbol(), {{"a", floats({2}, {1, 2})}, {"b", floats({2}, {3, 4})}},
                  options);
}

// Knows whether any of its memory is still held.
class WatchedDevice final : public CpuDevice {
 public:
  std::shared_ptr<Storage> allocate(size_t size) override {
    std::shared_ptr<Storage> storage = CpuDevice::allocate(size);
    given_.push_back(storage);
    return storage;
  }

  int64_t held() const {
    return std::ranges::count(given_, false, &std::weak_ptr<Storage>::expired);
  }

 private:
  std::vector<std::weak_ptr<Storage>> given_;
};

TEST(Executors, ShareTheirArraysWithTheCaller) {
  const DeviceArray a = vector_of({1, 2});
  const DeviceArray sum = vector_of({10, 10});
  Executor executor = Executor::bind(
      product_symbol(),
      {ArrayDict{{"a", a}, {"b", vector_of({3, 4})}, {"extra", a}}, ArrayDict{{"b", sum}}},
      {.grad_req = add});
  a.write(floats({2}, {5, 6}));
  EXPECT_EQ(shown(executor.forward()[0]), "float32[2] 15, 24");
  executor.backward({floats({2}, {1, 2})});
  EXPECT_EQ(shown(sum), "float32[2] 15, 22");
  EXPECT_EQ(gradient_shown(executor, "a"), "none");
  EXPECT_REFUSED(Executor::bind(product_symbol(), {ArrayDict{{"a", a}}}),
                 "no array for the argument 'b'");
  EXPECT_REFUSED(Executor::bind(product_symbol(), {std::vector{a}}), "takes 2 arguments, not 1");
  EXPECT_REFUSED(Executor::bind(product_symbol(), {std::vector{a, a}, ArrayDict{{"a", a}}}),
                 "memory of its own");
  EXPECT_REFUSED(Executor::simple_bind(product_symbol(), {}),
                 "nothing gives the whole shape of 'a'");
}

TEST(Executors, TakeRequestsAsOneAListOrAMap) {
  const auto after_two_passes = [](const GradientRequests& requests) {
    Executor executor = product_executor({.grad_req = requests});
    executor.forward();
    for (int pass = 0; pass < 2; ++pass) executor.backward({floats({2}, {1, 1})});
    return gradient_shown(executor, "a") + "; " + gradient_shown(executor, "b");
  };
  EXPECT_EQ(after_two_passes(null), "none; none");
  EXPECT_EQ(after_two_passes(std::vector{write, add}), "float32[2] 3, 4; float32[2] 2, 4");
  EXPECT_EQ(after_two_passes(std::map<std::string, GradientRequest>{{"a", add}}),
            "float32[2] 6, 8; none");
}

TEST(Executors, RefuseABackwardPassThatWouldBeWrong) {
  Executor executor = product_executor();
  const std::vector<Array> head{floats({2}, {1, 1})};
  EXPECT_REFUSED(executor.backward(head), "a forward pass first");
  executor.forward(true, {{"a", integers({2}, {7, 8})}});
  EXPECT_REFUSED(executor.backward(), "needs the head gradient of 'p_output'");
  EXPECT_REFUSED(executor.backward({floats({1}, {1})}), "it has shape [2], not [1]");
  executor.backward(head);
  EXPECT_EQ(gradient_shown(executor, "b"), "float32[2] 7, 8");
  executor.arg_dict().at("b").write(head[0]);
  EXPECT_REFUSED(executor.backward(head), "'b' has been written since");
  executor.forward();
  executor.reshape({{"a", Shape({1})}}, {.partial_shaping = true}).forward();
  EXPECT_REFUSED(executor.backward(head), "shares its memory has run since");
}

TEST(Executors, RefuseAnAmbiguousName) {
  const Symbol twins = Symbol::apply("_Plus", "p", {var("x"), var("x")});
  Executor executor = Executor::bind(twins, {std::vector{vector_of({1}), vector_of({2})}});
  EXPECT_EQ(shown(executor.forward()[0]), "float32[1] 3");
  EXPECT_REFUSED(executor.arg_dict(), "more than one variable is called 'x'");
  EXPECT_REFUSED(executor.grad_dict(), "more than one");
  EXPECT_REFUSED(executor.forward(false, {{"x", floats({1}, {0})}}), "more than one argument");
  EXPECT_REFUSED(Executor::bind(twins, {ArrayDict{{"x", vector_of({1})}}}), "more than one");
}

TEST(Executors, ShowTheMonitorEachOutput) {
  Executor executor = bound_to(small_network(), {{"data", floats({2, 1}, {1, 2})}});
  Strings names;
  const auto note = [&](const std::string& name, const Tensor& /*array*/) {
    names.push_back(name);
  };
  executor.set_monitor_callback(note);
  executor.forward(true);
  EXPECT_EQ(joined(names, " "),
            "fc_output bn_output bn_mean bn_var relu_output out_output softmax_output");
  names.clear();
  executor.backward();
  EXPECT_TRUE(joined(names, " ")
                  .starts_with("softmax_backward_data out_backward_data out_backward_weight"));
  names.clear();
  executor.set_monitor_callback(note, true);
  executor.forward();
  EXPECT_TRUE(
      joined(names, " ")
          .starts_with("data fc_data fc_weight fc_weight fc_bias fc_bias fc_output bn_data"));
  executor.set_monitor_callback([&](const std::string&, const Tensor&) { executor.forward(); });
  EXPECT_REFUSED(executor.forward(), "is running");
  executor.set_monitor_callback([&](const std::string&, const Tensor&) { executor.dispose(); });
  EXPECT_REFUSED(executor.forward(), "disposed of");
}

TEST(Executors, PlanTheirMemory) {
  Symbol chain = var("x");
  for (const char* name : {"a", "b", "c"}) chain = Symbol::apply("tanh", name, {chain});
  chain = Symbol::apply("transpose", "e", {Symbol::apply("transpose", "d", {chain})});
  const auto executor = [&](bool is_planned) {
    return Executor::simple_bind(chain, {{{"x", Shape({4, 8})}}},
                                 {.grad_req = null, .plans_memory = is_planned});
  };
  EXPECT_EQ(executor(false).planned_bytes(), 5 * 128);
  EXPECT_EQ(executor(true).planned_bytes(), 2 * 128);
  const std::string text = executor(true).debug_str();
  EXPECT_TRUE(text.starts_with(
      "Symbol Outputs:\n\toutput[0]=e(0)\nVariable:x\n--------------------\nOp:tanh, "
      "Name=a\nInputs:\n\targ[0]=x(0) version=0\n"));
  EXPECT_TRUE(contains(text, "\tb: Tanh float32[4, 8] -> block 0, in place\n"));
  EXPECT_TRUE(contains(text, "\te: Transpose float32[4, 8] -> block 0\n"));
  EXPECT_TRUE(text.ends_with("Total 0 MB allocated\n"));
}

TEST(Executors, PlaceGroupsOnTheCpuAndOnCuda) {
  const std::unique_ptr<Device> gpu = cuda_host::make_device();
  const Symbol first = Symbol::apply("square", "first", {var("x")}, {{"__ctx_group__", "one"}});
  const Symbol second = Symbol::apply("_Mul", "second", {first}, {{"__ctx_group__", "two"}});
  const NamedArrays arguments{{"x", floats({1}, {3})}, {"second_rhs", floats({1}, {2})}};
  Executor executor =
      bound_to(second, arguments, {.group2ctx = {{"one", {gpu.get()}}, {"two", {}}}});
  EXPECT_EQ(executor.arg_dict().at("x").context().device, gpu.get());
  EXPECT_EQ(shown(executor.forward()[0]), "float32[1] 18");
  EXPECT_EQ(executor.outputs()[0].context(), Context());
  executor.backward({floats({1}, {1})});
  EXPECT_EQ(gradient_shown(executor, "x"), "float32[1] 12");
  EXPECT_TRUE(contains(executor.debug_str(), "second: _CrossDeviceCopy"));
  EXPECT_REFUSED(bound_to(second, arguments, {.group2ctx = {{"one", {}}}}),
                 "no context for its group 'two'");
  EXPECT_REFUSED(Executor::bind(second, {executor.arg_dict()}), "variable 'x': without group2ctx");

  const Symbol normalized = Symbol::apply(
      "BatchNorm", "bn", {var("x"), var("g"), var("b"), var("m", {{"__ctx_group__", "one"}})},
      {{"__ctx_group__", "two"}});
  EXPECT_REFUSED(bound_to(normalized, {{"x", floats({1, 1}, {1})}},
                          {.group2ctx = {{"one", {gpu.get()}}, {"two", {}}}}),
                 "its state 'm' must be in the same context");
}

TEST(Executors, FreeAllThatTheyMadeAndNothingElse) {
  WatchedDevice device;
  Executor executor =
      bound_to(small_network(), {{"data", floats({2, 1}, {1, 2})}}, {.context = {&device}});
  const DeviceArray data = executor.arg_dict().at("data");
  const int64_t before = device.held();
  // The data is made anew before the label's change is refused.
  EXPECT_REFUSED(executor.reshape({{"data", Shape({3, 1})}}, {.allow_up_sizing = true}),
                 "needs partial_shaping");
  {
    const Executor smaller = executor.reshape({{"data", Shape({1, 1})}}, {.partial_shaping = true});
    EXPECT_GT(std::ranges::count(executor.internal_memory(), smaller.internal_memory().at(0)), 0);
    const Executor larger = executor.reshape({{"data", Shape({3, 1})}}, {true, true});
  }
  EXPECT_EQ(device.held(), before);
  executor.dispose();
  executor.dispose();
  EXPECT_EQ(device.held(), 1);
  EXPECT_EQ(shown(data), "float32[2, 1] 1, 2");
  EXPECT_REFUSED(executor.forward(), "disposed of");
  EXPECT_REFUSED(executor.outputs(), "disposed of");
  EXPECT_REFUSED(executor.reshape({}), "disposed of");
}

TEST(Executors, ReshapeKeepsTheFormOfWhatItIsNotToldOf) {
  const Symbol prelu = Symbol::apply("LeakyReLU", "p", {var("x")}, {{"act_type", "prelu"}});
  const Executor executor = Executor::simple_bind(
      Symbol::apply("SoftmaxOutput", "s", {prelu}),
      {{{"x", Shape({2, 3})}, {"p_gamma", Shape({1})}, {"s_label", Shape({2, 3})}}});
  EXPECT_EQ(executor.reshape({{"x", Shape({2, 3})}}).arg_dict().at("s_label").dims(), (Dims{2, 3}));
  const ArrayDict smaller =
      executor.reshape({{"x", Shape({1, 3})}}, {.partial_shaping = true}).arg_dict();
  EXPECT_EQ(smaller.at("p_gamma").dims(), Dims{1});
  EXPECT_EQ(smaller.at("s_label").dims(), (Dims{1, 3}));
}

TEST(Layers, BatchNormUpdatesItsStatisticsOnceInForwardAndKeepsGamma) {
  const Symbol bn =
      Symbol::apply("BatchNorm", "bn", {var("x")}, {{"momentum", "0.5"}, {"eps", "0"}});
  Executor executor = bound_to(bn, {{"x", floats({2, 1}, {1, 5})}, {"bn_gamma", floats({1}, {7})}});
  const auto statistics = [&] {
    return shown(executor.aux_dict().at("bn_moving_mean")) +
           shown(executor.aux_dict().at("bn_moving_var"));
  };
  EXPECT_EQ(shown(executor.forward(true)[0]), "float32[2, 1] -1, 1");
  EXPECT_EQ(statistics(), "float32[1] 1.5float32[1] 2");
  for (int pass = 0; pass < 2; ++pass) executor.backward({floats({2, 1}, {1, 2})});
  executor.forward(false);
  EXPECT_EQ(statistics(), "float32[1] 1.5float32[1] 2");
  EXPECT_EQ(shown(executor.arg_dict().at("bn_gamma")), "float32[1] 7");
  EXPECT_EQ(gradient_shown(executor, "bn_gamma"), "float32[1] 0");
}

TEST(Layers, SoftmaxOutputAddsAndTakesItsHeadGradient) {
  const Symbol loss = Symbol::apply("SoftmaxOutput", "s", {var("x")}, {{"out_grad", "True"}});
  Executor executor = bound_to(loss, {{"x", floats({1, 2}, {0, 0})}}, {.grad_req = add});
  executor.forward(true);
  for (int pass = 0; pass < 2; ++pass) executor.backward({floats({1, 2}, {3, 5})});
  EXPECT_EQ(gradient_shown(executor, "x"), "float32[1, 2] -3, 5");
}

TEST(Layers, SoftmaxOutputInfersOneClassForEachSampleAtAnyRank) {
  Executor executor = bound_to(Symbol::apply("SoftmaxOutput", "s", {var("x")}),
                               {{"x", floats({2, 2, 1, 1}, {0, 0, 0, 0})}});
  EXPECT_EQ(shown(executor.arg_dict().at("s_label")), "float32[2] 0, 0");
  EXPECT_EQ(shown(executor.forward(false)[0]), "float32[2, 2, 1, 1] 0.5, 0.5, 0.5, 0.5");
}

TEST(Layers, DropoutDropsItsShareOnlyInTraining) {
  const Symbol dropout = Symbol::apply("Dropout", "d", {var("x")}, {{"p", "0.75"}});
  const Tensor ones = filled({1000}, 1);
  Executor executor = bound_to(dropout, {{"x", ones}});
  EXPECT_TRUE(same_contents(executor.forward(false)[0].read_dense(), ones));
  const Tensor first = executor.forward(true)[0].read_dense();
  const auto kept = std::ranges::count(first.reals(), 4);
  EXPECT_EQ(std::ranges::count(first.reals(), 0), 1000 - kept);
  EXPECT_LT(std::abs(kept - 250), 50);
  executor.backward({ones});
  EXPECT_EQ(gradient_shown(executor, "x"), shown(first));
  EXPECT_FALSE(same_contents(executor.forward(true)[0].read_dense(), first));
}

}  // namespace
}  // namespace tensorvet
