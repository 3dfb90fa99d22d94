#include "properties/tests/state/symbols.hpp"
#include "state/mxnet/formats/symbol_json.hpp"

namespace tensorvet {
namespace {

// Of the variables, and then of the outputs.
std::string inferred_shapes(const Symbol& symbol, const NamedShapes& given) {
  const SymbolGraph graph(symbol);
  const std::vector<Shape> shapes = infer_shapes(graph, given);
  const auto text = [&](size_t id) { return to_string(shapes[id]); };
  return joined(graph.variables(), " ", text) + " -> " + joined(graph.heads, " ", text);
}

std::string reshaped_by(const char* codes, const Dims& input, const char* reverse = "False") {
  const SymbolGraph graph(
      Symbol::apply("Reshape", "r", {var("x")}, {{"shape", codes}, {"reverse", reverse}}));
  return to_string(infer_shapes(graph, {{"x", Shape(input)}}).back());
}

TEST(Symbols, ListTheirPartsInDepthFirstOrder) {
  const Symbol net = small_network();
  EXPECT_EQ(joined(net.arguments(), " "),
            "data fc_weight fc_bias bn_gamma bn_beta out_weight out_bias softmax_label");
  EXPECT_EQ(joined(net.auxiliary_states(), " "), "bn_moving_mean bn_moving_var");
  EXPECT_EQ(net.internals().output("relu_output").arguments().size(), 5U);
  EXPECT_EQ(net.attributes().at("fc").at("num_hidden"), "4");
  const Symbol halves = Symbol::apply("split", "s", {var("x")}, {{"num_outputs", "2"}});
  EXPECT_EQ(joined(Symbol::group({halves.output(1), var("y"), net}).outputs(), " "),
            "s_output1 y softmax_output");
  EXPECT_REFUSED(halves.output(2), "no output 2");
  EXPECT_REFUSED(Symbol::apply("relu", "r", {halves}),
                 "node 'r' (relu): it takes 1 input (data), not 2");
}

TEST(Symbols, ComposeWithoutChangingTheOriginal) {
  const Symbol net = small_network();
  const Symbol deeper = net.compose({{"data", Symbol::apply("tanh", "first", {var("image")})}});
  EXPECT_EQ(deeper.arguments().front(), "image");
  EXPECT_EQ(net.arguments().front(), "data");
  EXPECT_REFUSED(net.compose({{"date", var("x")}}), "no argument is called 'date'");
}

TEST(SymbolInference, RunsForwardsAndBackwardsFromPartialKnowledge) {
  EXPECT_EQ(inferred_shapes(small_network(), {{"data", Shape({5, 3})}}),
            "[5, 3] [4, 3] [4] [4] [4] [2, 4] [2] [5] [4] [4] -> [5, 2]");
  EXPECT_EQ(inferred_shapes(small_network(), {}),
            "[...] [4, ?] [4] [4] [4] [2, 4] [2] [?] [4] [4] -> [?, 2]");
  EXPECT_TRUE(inferred_shapes(small_network(), {{"data", Shape::of_rank(2)},
                                                {"fc_weight", Shape({4, 3})},
                                                {"softmax_label", Shape({7})}})
                  .starts_with("[7, 3] "));
  const Symbol joined_up = Symbol::apply("Concat", "c", {var("a"), var("b")}, {{"num_args", "2"}});
  EXPECT_EQ(inferred_shapes(Symbol::apply("_Plus", "p", {joined_up, var("c")}),
                            {{"a", Shape({-1, 2})}, {"c", Shape({3, 5})}}),
            "[3, 2] [3, 3] [3, 5] -> [3, 5]");
}

TEST(SymbolInference, AZeroIsUnknownOrEmptyAsTheModeSays) {
  const auto sum_with_zeros = [](ShapeMode mode) {
    return Symbol::apply("_Plus", "p",
                         {var("x"), Symbol::apply("_zeros", "z", {}, {{"shape", "(0, 3)"}}, mode)});
  };
  EXPECT_EQ(inferred_shapes(sum_with_zeros(ShapeMode::legacy), {{"x", Shape({2, -1})}}),
            "[2, 3] -> [2, 3]");
  EXPECT_EQ(inferred_shapes(sum_with_zeros(ShapeMode::numpy), {}), "[0, 3] -> [0, 3]");
  EXPECT_REFUSED(inferred_shapes(sum_with_zeros(ShapeMode::numpy), {{"x", Shape({2, 3})}}),
                 "node 'p' (elemwise_add): rhs must have shape [2, 3], not [0, 3]");
  EXPECT_REFUSED(write_symbol_json(sum_with_zeros(ShapeMode::numpy)),
                 "node 'z' (_zeros): shape [0, 3] has no legacy spelling");
  EXPECT_TRUE(
      contains(write_symbol_json(sum_with_zeros(ShapeMode::legacy), ShapeMode::numpy), "(-1, 3)"));
}

TEST(SymbolInference, AGivenShapeOverrulesADeclaredOne) {
  const Symbol relu = Symbol::apply("relu", "r", {var("x", {{"__shape__", "(32, 3)"}})});
  EXPECT_EQ(inferred_shapes(relu, {}), "[32, 3] -> [32, 3]");
  EXPECT_EQ(inferred_shapes(relu, {{"x", Shape({1, 3})}}), "[1, 3] -> [1, 3]");
}

TEST(SymbolInference, OfDTypesAndStorage) {
  const SymbolGraph net(small_network());
  const std::vector<MaybeDType> dtypes = infer_dtypes(net, {{"softmax_label", DType::float16}});
  EXPECT_EQ(dtypes[net.arguments[0]], DType::float16);
  EXPECT_EQ(dtypes[net.auxiliary_states[0]], DType::float32);
  EXPECT_EQ(infer_dtypes(net, {}).back(), std::nullopt);
  EXPECT_EQ(infer_dtypes(net, {{"bn_moving_var", DType::float64}}).front(), DType::float64);
  EXPECT_REFUSED(infer_dtypes(net, {{"data", DType::float64}, {"fc_bias", DType::float32}}),
                 "node 'fc' (FullyConnected)");

  const Symbol kept = Symbol::apply("relu", "r", {var("x")});
  const SymbolGraph both(Symbol::group({kept, Symbol::apply("exp", "e", {kept})}));
  EXPECT_EQ(infer_storage(both, NamedStorage{{"x", StorageType::csr}}),
            (std::vector{StorageType::csr, StorageType::csr, StorageType::dense}));
  const Symbol table =
      Symbol::apply("Embedding", "e", {var("x")},
                    {{"input_dim", "3"}, {"output_dim", "2"}, {"sparse_grad", "True"}});
  const auto gradient = bound_to(table, {{"x", floats({1}, {2})}}).grad_dict().at("e_weight");
  EXPECT_TRUE(gradient && gradient->storage_type() == StorageType::row_sparse);
}

TEST(ReshapeCodes, GiveTheseShapes) {
  EXPECT_EQ(reshaped_by("(-1, 0)", {10, 5, 4}, "True"), "[50, 4]");
  EXPECT_EQ(reshaped_by("(0, -1)", {-1, 3, 4}), "[?, 12]");
  EXPECT_EQ(reshaped_by("(0, -1)", {0, 3, 4}), "[0, 12]");
  // MXNet stores the inferred extent in the wrong place after these two, and never compares counts.
  EXPECT_EQ(reshaped_by("(-4, 1, 2, -1)", {2, 3, 4}), "[1, 2, 12]");
  EXPECT_EQ(reshaped_by("(6, -2, -1)", {6, 3, 4}), "[6, 3, 4, 1]");
  EXPECT_REFUSED(reshaped_by("(5, 5)", {2, 3, 4}), "differ in their count of elements");
  EXPECT_REFUSED(reshaped_by("(-1, -1)", {4}), "-1 only once");
  EXPECT_REFUSED(reshaped_by("(0, 0)", {4}), "more than 1 extent");
  EXPECT_REFUSED(reshaped_by("(-4, 2)", {4}), "two extents after it");
}

TEST(SymbolJson, OfTheOldestEraIsUpgraded) {
  const Symbol old = read_symbol_json(R"({"nodes": [
    {"op": "null", "param": {}, "name": "x", "inputs": [], "attr": {"lr_mult": "2"}},
    {"op": "null", "name": "g", "inputs": []}, {"op": "null", "name": "b", "inputs": []},
    {"op": "BatchNorm", "param": {"eps": "1"}, "attr": {"eps": "2", "gamma_wd_mult": "3"},
     "name": "bn", "inputs": [[0, 0], [1, 0], [2, 0]], "backward_source_id": -1},
    {"op": "argmax", "param": {"axis": "-1"}, "name": "top", "inputs": [[3, 0]]}],
    "arg_nodes": [0, 1, 2], "heads": [[4, 0]]})")
                         .symbol;
  const std::map<std::string, TextAttributes> expected{
      {"x", {{"__lr_mult__", "2"}}},
      {"g", {{"__wd_mult__", "3"}}},
      {"bn", {{"eps", "2"}}},
      {"bn_moving_mean", {{"eps", "2"}, {"__init__", R"(["zero", {}])"}}},
      {"bn_moving_var", {{"eps", "2"}, {"__init__", R"(["one", {}])"}}}};
  EXPECT_EQ(old.attributes(), expected);
  EXPECT_TRUE(contains(write_symbol_json(old), "[2, 0, 0], [3, 0, 1], [4, 0, 1]]"));
}

TEST(SymbolJson, RefusesTextThatMxnetCouldNotRead) {
  EXPECT_REFUSED(var("a\x01"), "control character");
  EXPECT_REFUSED(write_symbol_json(var("\xff")), "is not UTF-8");
}

}  // namespace
}  // namespace tensorvet
