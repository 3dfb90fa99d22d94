#include <iterator>
#include <numeric>
#include <sstream>

#include "base/random.hpp"
#include "properties/tests/state/files.hpp"
#include "properties/tests/state/symbols.hpp"
#include "state/mxnet/formats/symbol_json.hpp"

namespace tensorvet {
namespace {

std::string public_text(const std::string& name) {
  return read_file(public_file("mxnet/" + name), kMaxSymbolFileBytes);
}

// Rows of 784 numbers, whatever lies between them.
Tensor public_digits(const std::string& name) {
  std::string text = public_text(name);
  std::ranges::replace_if(text, [](char c) { return c == ',' || c == '[' || c == ']'; }, ' ');
  std::istringstream stream(text);
  const std::vector<double> values{std::istream_iterator<double>(stream), {}};
  return floats({std::ssize(values) / 784, 784}, values);
}

Tensor predicted(const std::string& symbol_file, const std::string& weights_file,
                 const Tensor& data) {
  FileReader reader(public_file("mxnet/" + weights_file));
  const ArrayList list = read_arrays(reader);
  NamedArrays arguments{{"data", data}};
  for (size_t i = 0; i < list.arrays.size(); ++i) {
    const std::string& name = list.labels.names[i];
    arguments.emplace(name.substr(name.find(':') + 1), list.arrays[i]);
  }
  return bound_to(read_symbol_json(public_text(symbol_file)).symbol, arguments,
                  {.grad_req = GradientRequest::null})
      .forward()[0]
      .read_dense();
}

Dims classes_in(const Tensor& scores) {
  return compute_on_host("ArgMax", {scores}, {{"axis", 1}}).integers();
}

TEST(PublicModels, GiveTheirStatedResults) {
  SKIP_WITHOUT("TENSORVET_PUBLIC_FILES");
  // MXNet rounds each product, and the reference only the sum: they are one float32 apart at most.
  EXPECT_NEAR(
      predicted("linreg-symbol.json", "linreg-0000.params", floats({1, 2}, {1, 2})).reals()[0],
      4.9999918937683105, 0x1p-21);
  const Tensor four = public_digits("mnist_digit4.input.json");
  const Tensor sevens = public_digits("mnist_digit7.input.csv");
  EXPECT_EQ(classes_in(predicted("mnist_gluon-symbol.json", "mnist_gluon.params", four)), Dims{4});
  EXPECT_EQ(classes_in(predicted("mnist_gluon-symbol.json", "mnist_gluon.params", sevens)),
            Dims(11, 7));
  EXPECT_EQ(classes_in(predicted("mnist_module-symbol.json", "mnist_module-0000.params", four)),
            Dims{9});
  EXPECT_EQ(classes_in(predicted("mnist_module-symbol.json", "mnist_module-0000.params", sevens)),
            Dims(11, 7));
}

TEST(PublicModels, TheOldestHasItsStatedAttributes) {
  SKIP_WITHOUT("TENSORVET_PUBLIC_FILES");
  const Symbol symbol = read_symbol_json(public_text("save_000800.json")).symbol;
  const auto attributes = symbol.attributes();
  EXPECT_EQ(attributes.at("data").at("__lr_mult__"), "0.2");
  EXPECT_EQ(attributes.at("fc1_weight").at("__lr_mult__"), "1.2");
  EXPECT_EQ(attributes.at("fc2").at("__lr_mult__"), "0.01");
  EXPECT_EQ(attributes.at("fc1").at("__wd_mult__"), "0.3");
  EXPECT_EQ(attributes.at("relu1").at("__ctx_group__"), "stage1");
  Executor executor = Executor::simple_bind(
      symbol, {{{"data", Shape({1, 200})}}},
      {.grad_req = GradientRequest::null,
       .group2ctx = {{"stage1", {.ordinal = 1}}, {"stage2", {.ordinal = 2}}}});
  EXPECT_EQ(executor.aux_dict().at("batchnorm0_moving_var").context().ordinal, 2);
  EXPECT_EQ(executor.forward()[0].dims(), (Dims{1, 10}));
}

// Learns which of two numbers is the larger.
struct NetworkInTraining {
  Symbol symbol = small_network().compose(
      {{"data", Symbol::apply("Dropout", "drop", {var("data")}, {{"p", "0.1"}})}});
  Executor executor = Executor::simple_bind(symbol, {{{"data", Shape({8, 2})}}});
  Updater updater{Optimizer({{"rule", "adam"}, {"lr", 0.05}})};

  static Tensor drawn(Random& random, const Dims& dims) {
    std::vector<double> values(element_count(dims));
    for (double& value : values) value = static_cast<double>(random.upto(200)) / 100 - 1;
    return floats(dims, values);
  }

  // All but the data and the label, and then the states.
  Weights weights() const {
    Weights all;
    for (Key key = 1; key < std::ssize(executor.arrays()); ++key) {
      if (key != 7) all.emplace(key, executor.arrays()[key].array.read_dense());
    }
    return all;
  }

  // How many of the batch it had right.
  int64_t step(uint64_t number) {
    Random random(number);
    const Tensor data = drawn(random, {8, 2});
    const Dims labels = classes_in(data);
    executor.reseed(number);
    const Dims guesses = classes_in(
        executor.forward(true, {{"data", data}, {"softmax_label", integers({8}, labels)}})[0]
            .read_dense());
    executor.backward();
    for (const auto& [key, weight] : weights()) {
      const auto& [array, gradient, request] = executor.arrays()[key];
      if (!gradient) continue;
      updater.update(key, weight, gradient->read_dense());
      array.write(weight);
    }
    return std::inner_product(labels.begin(), labels.end(), guesses.begin(), 0, std::plus(),
                              std::equal_to());
  }

  Bytes checkpoint() const { return checkpoint_of(updater, weights()); }
};

TEST(TrainingThroughTheExecutor, ResumesBitForBit) {
  NetworkInTraining whole;
  Random random(1);
  for (const auto& [key, weight] : whole.weights())
    whole.executor.arrays()[key].array.write(NetworkInTraining::drawn(random, weight.dims()));
  for (uint64_t number = 0; number < 15; ++number) whole.step(number);

  const Checkpoint saved = read_from(whole.checkpoint(), read_checkpoint);
  NetworkInTraining resumed{.symbol = read_symbol_json(write_symbol_json(whole.symbol)).symbol,
                            .updater = saved.updater};
  for (const auto& [key, weight] : saved.weights)
    resumed.executor.arrays()[key].array.write(weight);
  const Bytes halfway = whole.checkpoint();
  int64_t right = 0;
  for (uint64_t number = 15; number < 30; ++number) {
    right += whole.step(number);
    resumed.step(number);
  }
  EXPECT_EQ(resumed.checkpoint(), whole.checkpoint());
  EXPECT_NE(whole.checkpoint(), halfway);
  EXPECT_GT(right, 15 * 8 * 3 / 4);
}

}  // namespace
}  // namespace tensorvet
