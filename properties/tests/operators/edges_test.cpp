#include <algorithm>
#include <cmath>
#include <set>

#include "case/expect.hpp"
#include "ops/core/registry.hpp"
#include "properties/tests/reference.hpp"
#include "properties/tests/support.hpp"
#include "tensor/strides.hpp"

// Measures a default run against the classes of edge in docs/properties.md.

namespace tensorvet {
namespace {

class Classes {
 public:
  void add(const std::string& name, bool present = true) {
    if (present) names_.insert(name);
  }

  const std::set<std::string>& names() const { return names_; }

 private:
  std::set<std::string> names_;
};

constexpr std::array kLongExtents{8, 16, 32, 256, 1024, 4096, 65536};
constexpr std::array kIntegerPowers{24, 31, 32, 53};

void add_shape_classes(const Dims& dims, Classes& seen) {
  seen.add(formatted("rank {}", dims.size()));
  seen.add("square", dims.size() > 1 && dims.back() > 1 && dims.back() == dims[dims.size() - 2]);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    seen.add(formatted("extent {} on axis {}", dims[axis], axis), dims[axis] <= 1);
    for (const int extent : kLongExtents) {
      if (std::abs(dims[axis] - extent) <= 1) seen.add(formatted("around {}", extent));
    }
  }
}

void add_layout_classes(const Tensor& tensor, Classes& seen) {
  Dims strides;
  for (int64_t axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.dims()[axis] > 1) strides.push_back(tensor.strides()[axis]);
  }
  if (tensor.size() == 0) return;
  const int64_t least = strides.empty() ? 1 : std::ranges::min(strides);
  seen.add("transposed", least > 0 && !std::ranges::is_sorted(strides, std::greater()));
  seen.add("stepped", least > 1);
  seen.add("reversed", least < 0);
  seen.add("stride 0", std::ranges::count(strides, 0) > 0);
  seen.add("offset", least > 0 && tensor.offset() % 2 == 1);
}

void add_float_classes(const Tensor& tensor, Classes& seen) {
  const FloatFormat format = float_format(tensor.dtype());
  std::vector<double> x = tensor.reals();
  const auto some = [&](const char* name, auto holds) {
    seen.add(name, std::ranges::any_of(x, holds));
  };
  const auto all = [&](const char* name, auto holds) {
    seen.add(name, x.size() > 2 && std::ranges::all_of(x, holds));
  };
  some("NaN", [](double v) { return std::isnan(v); });
  some("inf", [](double v) { return v == HUGE_VAL; });
  some("-inf", [](double v) { return v == -HUGE_VAL; });
  some("+0", [](double v) { return v == 0 && !std::signbit(v); });
  some("-0", [](double v) { return v == 0 && std::signbit(v); });
  some("subnormal", [&](double v) { return v != 0 && std::abs(v) < format.smallest_normal(); });
  some("extreme", [&](double v) { return std::abs(v) == format.largest(); });
  some("halves", [](double v) { return v - std::floor(v) == 0.5; });
  some("full mantissa",
       [&](double v) { return std::isnormal(v) && lowest_bit(v) == format.ulp(v); });
  all("all negative", [](double v) { return v < 0; });
  all("constant", [&](double v) { return v == x.front(); });
  all("tiny scale", [](double v) { return v != 0 && std::abs(v) < 0x1p-8; });
  all("huge scale", [](double v) { return std::abs(v) > 0x1p13; });
  const auto special = std::ranges::count_if(x, [](double v) { return !std::isfinite(v); });
  seen.add("a lone special value", special == 1 && x.size() > 2);
  seen.add("many special values", special > 2);
  if (x.size() < 2 || special > 0) return;
  std::ranges::sort(x);
  seen.add("ties", x.front() != x.back() && std::ranges::adjacent_find(x) != x.end());
  seen.add("large mean", x.front() != x.back() && x.back() - x.front() < std::abs(x.front()) / 100);
}

void add_integer_classes(const Tensor& tensor, Classes& seen) {
  const DType dtype = tensor.dtype();
  for (const uint64_t bits : tensor.bits()) {
    const double value = real_value(dtype, bits);
    if (std::abs(value) <= 1) seen.add(formatted("integer {}", value));
    seen.add("highest", bits == highest_integer(dtype));
    seen.add("lowest", value < 0 && signed_value(dtype, bits) == lowest_integer(dtype));
    for (const int power : kIntegerPowers) {
      if (std::abs(std::abs(value) - std::ldexp(1, power)) <= 2)
        seen.add(formatted("around 2^{}", power));
    }
  }
}

void add_data_classes(const Tensor& tensor, Classes& seen) {
  seen.add(std::string(name_of(tensor.dtype())));
  add_shape_classes(tensor.dims(), seen);
  add_layout_classes(tensor, seen);
  // The short tensors show every fill, in a fraction of the time.
  if (tensor.size() > 300) return;
  if (kFloats.contains(tensor.dtype())) add_float_classes(tensor, seen);
  if (!is_float(tensor.dtype())) add_integer_classes(tensor, seen);
}

// Those with a closed list of values.
std::vector<Attribute> values_of(const AttributeSpec& spec) {
  if (spec.is_flag) return {0, 1};
  std::vector<Attribute> values(spec.words.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::string(spec.words[i]);
  return values;
}

std::string setting(std::string_view name, const Attribute& value) {
  return formatted("{}={}", name, to_string(value));
}

void add_attribute_classes(const Operator& op, const Step& step, Classes& seen) {
  Strings settings;
  for (const AttributeSpec& spec : op.attributes) {
    const Attribute* given = step.attributes.find(spec.name);
    seen.add(formatted("{} {}", spec.name, given == nullptr ? "omitted" : "given"));
    seen.add(formatted("{} off its default", spec.name),
             given != nullptr && *given != spec.fallback);
    if (spec.name == "axis" && given != nullptr)
      seen.add("negative axis", std::get<int64_t>(*given) < 0);
    if (values_of(spec).empty()) continue;
    settings.push_back(setting(spec.name, given != nullptr ? *given : spec.fallback.value_or(0)));
    for (const std::string& other : settings) seen.add(other + " with " + settings.back());
  }
}

void add_classes(const Operator& op, const Case& the_case, Classes& seen) {
  const Step& step = the_case.steps.front();
  const TensorType output = CaseTypes(the_case, Knowledge::full).of(step.outputs.front());
  add_attribute_classes(op, step, seen);
  seen.add("in place", !step.in_place.empty());
  for (size_t i = 0; i < the_case.inputs.size(); ++i)
    seen.add("aliased", storage_owner(the_case, i) != i);
  for (size_t i = 0; i < std::max(op.operands.size(), step.inputs.size()); ++i) {
    const Operand& operand = op.operand_at(i);
    const Input* input = i < step.inputs.size() ? the_case.find_input(step.inputs[i]) : nullptr;
    seen.add(formatted("{} {}", operand.name, input == nullptr ? "omitted" : "given"));
    if (input == nullptr) continue;
    const Tensor& tensor = input->tensor;
    seen.add("identity", i == 0 && output.shape == Shape(tensor.dims()));
    if (operand.role == Operand::Role::data) add_data_classes(tensor, seen);
    if (operand.role == Operand::Role::parameter) add_shape_classes(tensor.dims(), seen);
    if (operand.name != "axes" && operand.name != "indices") continue;
    std::vector<double> places = tensor.reals();
    std::ranges::sort(places);
    seen.add(formatted("empty {}", operand.name), places.empty());
    seen.add(formatted("negative {}", operand.name), !places.empty() && places.front() < 0);
    seen.add("repeated indices", std::ranges::adjacent_find(places) != places.end());
  }
  if (op.dtype_made == nullptr && op.name != "Range") return;
  add_shape_classes(output.shape.extents(), seen);
  add_data_classes(rounded(expect(the_case).front()), seen);
}

Classes wanted_of(const Operator& op) {
  Classes wanted;
  const auto add_all = [&](std::initializer_list<const char*> names, bool admitted) {
    for (const char* name : names) wanted.add(name, admitted);
  };
  for (const std::string& name : op.dtypes.names()) wanted.add(name);
  for (int rank = 0; rank <= 6; ++rank) wanted.add(formatted("rank {}", rank));
  for (int axis = 0; axis < 6; ++axis) {
    for (const int extent : {0, 1}) wanted.add(formatted("extent {} on axis {}", extent, axis));
  }
  for (const int extent : kLongExtents) wanted.add(formatted("around {}", extent));
  add_all({"square", "identity", "transposed", "stepped", "reversed", "stride 0", "offset"}, true);
  add_all({"NaN", "inf", "-inf", "+0", "-0", "subnormal", "extreme", "halves", "full mantissa",
           "all negative", "constant", "tiny scale", "huge scale", "a lone special value",
           "many special values", "ties", "large mean"},
          !(op.dtypes & kFloats).empty());
  add_all({"integer 0", "integer 1", "integer -1", "highest", "lowest"},
          !(op.dtypes & kSignedIntegers).empty());
  for (const int power : kIntegerPowers)
    wanted.add(formatted("around 2^{}", power),
               op.dtypes.contains(power < 32 ? DType::int32 : DType::int64));
  wanted.add("in place", op.elementwise);
  for (const Operand& operand : op.operands) {
    wanted.add(formatted("{} given", operand.name));
    wanted.add(formatted("{} omitted", operand.name), operand.arity == Operand::Arity::optional);
    wanted.add("aliased", operand.role == Operand::Role::data && !operand.is_scalar &&
                              (operand.arity == Operand::Arity::variadic ||
                               (&operand != op.operands.data() &&
                                (&operand - 1)->role == Operand::Role::data)));
    add_all({"empty axes", "negative axes"}, operand.name == "axes");
    add_all({"empty indices", "negative indices", "repeated indices"}, operand.name == "indices");
  }
  Strings settings;
  for (const AttributeSpec& spec : op.attributes) {
    wanted.add(formatted("{} off its default", spec.name));
    wanted.add(formatted("{} omitted", spec.name), spec.fallback.has_value());
    wanted.add("negative axis", spec.name == "axis");
    const Strings earlier = settings;
    for (const Attribute& value : values_of(spec)) {
      settings.push_back(setting(spec.name, value));
      wanted.add(settings.back() + " with " + settings.back());
      for (const std::string& other : earlier) wanted.add(other + " with " + settings.back());
    }
  }
  return wanted;
}

// What the operators' definitions rule out. A class is excused if it contains one of the words.
struct Excuse {
  std::vector<std::string_view> ops;
  std::vector<std::string_view> words;
};

const std::vector<Excuse> kExcuses{
    {{"Softmax", "LogSoftmax", "MatMul", "Concat", "Slice", "Split", "Gather", "GatherElements",
      "GatherND", "ScatterElements", "ArgMax", "ArgMin", "CumSum", "TopK", "BatchNormalization",
      "GroupNormalization", "SoftmaxCrossEntropyLoss"},
     {"rank 0"}},
    {{"Trilu"}, {"rank 0", "rank 1"}},
    {{"Conv", "ConvTranspose", "MaxPool", "AveragePool", "GlobalAveragePool",
      "InstanceNormalization"},
     {"rank 0", "rank 1", "rank 2"}},
    {{"Gemm"}, {"rank 3", "rank 4", "axis 2", "axis 3"}},
    {{"Gemm", "Attention", "RotaryEmbedding"}, {"rank 5", "rank 6", "axis 4", "axis 5"}},
    {{"Attention", "RotaryEmbedding"}, {"rank 0"}},
    // A head has an even size.
    {{"RotaryEmbedding"}, {"rank 1", "extent 1 on axis 3"}},
    // A window needs an element, and a loss needs a class.
    {{"ConvTranspose", "MaxPool", "AveragePool"},
     {"0 on axis 2", "0 on axis 3", "0 on axis 4", "0 on axis 5"}},
    {{"SoftmaxCrossEntropyLoss"}, {"0 on axis 1", "identity"}},
    // A bool cannot be written over a number.
    {{"IsNaN", "IsInf", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}, {"in place"}},
    // These concern types that are out of scope.
    {{"Constant"}, {"value_string"}},
    // Their data is an attribute, or one or two numbers.
    {{"Constant", "ConstantOfShape", "Range"},
     {"identity", "offset", "reversed", "stepped", "stride 0", "transposed"}},
    {{"ConstantOfShape", "OneHot", "Range"}, {"special value", "ties"}},
    {{"ConstantOfShape"}, {"large mean"}},
    {{"OneHot"}, {"all negative", "constant", "scale", "identity", "transposed"}},
    // A range is a finite, strictly monotonic vector.
    {{"Range"},
     {"rank 2", "rank 3", "rank 4", "rank 5", "rank 6", "axis 1", "axis 2", "axis 3", "axis 4",
      "axis 5", "square", "NaN", "inf", "extreme", "constant", "aliased"}},
    // Their operands have unlike shapes or meanings, and so has the result.
    {{"MaxRoiPool", "RoiAlign", "NonMaxSuppression", "GroupedMatMul", "com.microsoft.Attention",
      "com.microsoft.RotaryEmbedding"},
     {"aliased"}},
    {{"Det", "RNN", "GRU", "LSTM", "NonMaxSuppression", "NegativeLogLikelihoodLoss", "AffineGrid",
      "GroupedMatMul", "STFT", "RandomNormal", "RandomUniform",
      "com.microsoft.EmbedLayerNormalization"},
     {"identity"}},
    {{"AffineGrid"}, {"on axis 1", "on axis 2", "square"}},
    {{"NegativeLogLikelihoodLoss"}, {"0 on axis 1"}},
    {{"LpPool", "MaxUnpool", "GridSample", "Col2Im"},
     {"0 on axis 2", "0 on axis 3", "0 on axis 4", "0 on axis 5"}},
    // Each of these settings belongs to other modes.
    {{"Resize"}, {"=1 with mode=\"nearest", "with nearest_mode"}},
    {{"com.microsoft.GroupQueryAttention"}, {"do_rotary=0 with"}},
    // Their data is a length, a table of codes, or what chance gives.
    {{"HannWindow", "HammingWindow", "BlackmanWindow", "MelWeightMatrix", "DequantizePacked"},
     {"around", "axis", "rank", "square", "identity", "reversed", "stepped", "stride 0",
      "transposed", "integer", "highest", "lowest"}},
    {{"RandomNormal", "RandomUniform"}, {"offset", "reversed", "stepped", "transposed", "ties"}},
    {{"RandomNormal", "RandomUniform", "Bernoulli", "Multinomial", "NonMaxSuppression"},
     {"-0", "inf", "NaN", "special value", "extreme", "full mantissa", "scale", "large mean",
      "subnormal", "stride 0", "all negative", "constant"}},
};

// What their definitions admit, and their generators do not draw.
const std::vector<Excuse> kNotDrawn{
    {{"RNN", "GRU", "LSTM", "LinearAttention", "DeformConv", "MaxRoiPool", "RoiAlign", "STFT",
      "Multinomial", "com.microsoft.Attention", "com.microsoft.MultiHeadAttention",
      "com.microsoft.GroupQueryAttention", "com.microsoft.RotaryEmbedding",
      "com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization",
      "com.microsoft.EmbedLayerNormalization"},
     {"extent 0"}},
    {{"Det", "DFT", "Resize"}, {"0 on axis 4", "0 on axis 5"}},
    {{"com.microsoft.Attention", "com.microsoft.MultiHeadAttention",
      "com.microsoft.GroupQueryAttention"},
     {"around 256", "around 1024", "around 4096", "around 65536", "mask_filter_value off",
      "bias omitted"}},
    {{"com.microsoft.GroupQueryAttention", "com.microsoft.RotaryEmbedding"}, {"1 on axis 3"}},
    {{"com.microsoft.MatMulNBits"},
     {"around 1024", "around 4096", "around 65536", "axis 2", "g_idx given", "large mean"}},
    {{"com.microsoft.EmbedLayerNormalization"}, {"mask_index_type off"}},
    {{"TfIdfVectorizer"}, {"around 2^", "highest", "lowest", "integer -1"}},
    {{"TfIdfVectorizer", "Pack", "Unpack"}, {"stride 0"}},
    {{"RandomNormal", "RandomUniform"}, {"rank 0"}},
};

// Of those that are not drawn at every rank.
struct Ranks {
  int lowest;
  int highest;
  std::vector<std::string_view> ops;
};

const std::vector<Ranks> kRanks{
    {1,
     6,
     {"CenterCropPad", "Unique", "Compress", "CumProd", "LogCumSumExp", "Hardmax",
      "LpNormalization", "MeanVarianceNormalization", "NegativeLogLikelihoodLoss", "Pack", "Resize",
      "com.microsoft.FastGelu", "com.microsoft.BiasGelu"}},
    {2, 6, {"TensorScatter", "ReverseSequence", "Det"}},
    {3, 6, {"GlobalLpPool", "GlobalMaxPool", "LpPool", "LRN", "ConvInteger", "QLinearConv"}},
    {2, 5, {"DFT"}},
    {3, 5, {"MaxUnpool", "GridSample", "DeformConv", "com.microsoft.Attention"}},
    {0,
     4,
     {"MatMulInteger", "QLinearMatMul", "com.microsoft.MatMulIntegerToFloat",
      "com.microsoft.DynamicQuantizeMatMul"}},
    {2, 4, {"com.microsoft.FusedMatMul", "com.microsoft.RotaryEmbedding"}},
    {3,
     4,
     {"LinearAttention", "com.microsoft.MultiHeadAttention", "com.microsoft.GroupQueryAttention"}},
    {4, 4, {"DepthToSpace", "SpaceToDepth", "MaxRoiPool", "RoiAlign"}},
    {1, 3, {"com.microsoft.MatMulNBits"}},
    {2, 3, {"RNN", "GRU", "LSTM", "GroupedMatMul"}},
    {3,
     3,
     {"NonMaxSuppression", "AffineGrid", "Col2Im", "STFT", "CausalConvWithState",
      "com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization"}},
    {1, 2, {"TfIdfVectorizer", "com.microsoft.EmbedLayerNormalization"}},
    {2, 2, {"EyeLike", "Multinomial"}},
};

bool is_past_its_ranks(std::string_view op, std::string_view name) {
  const int number = name.back() - '0';
  return std::ranges::any_of(kRanks, [&](const Ranks& it) {
    return std::ranges::count(it.ops, op) > 0 &&
           (name.starts_with("rank ") ? number < it.lowest || number > it.highest
                                      : name.starts_with("extent ") && number >= it.highest);
  });
}

bool is_listed(const std::vector<Excuse>& excuses, std::string_view op, std::string_view name) {
  return std::ranges::any_of(excuses, [&](const Excuse& excuse) {
    return std::ranges::count(excuse.ops, op) > 0 &&
           std::ranges::any_of(excuse.words, [&](std::string_view words) {
             return name.find(words) != std::string_view::npos;
           });
  });
}

// The large cases would add nothing but time.
Plan small_plan(Selection selection) {
  selection.sizes = CaseSizes::small;
  return reference_plan(selection);
}

class EachOperator : public testing::TestWithParam<size_t> {};

TEST_P(EachOperator, ADefaultRunReachesEveryClassThatItAdmits) {
  const Operator& op = all_operators()[GetParam()];
  const Plan plan =
      small_plan({{std::string(op.name)}, {"operator_values", "operator_layouts", "inference"}});
  Classes seen;
  auto missed = wanted_of(op).names();
  std::erase_if(missed, [&](const std::string& name) {
    return is_listed(kExcuses, op.name, name) || is_listed(kNotDrawn, op.name, name) ||
           is_past_its_ranks(op.name, name);
  });
  for (uint64_t i = 0; i < plan.default_cases() && !missed.empty(); ++i) {
    add_classes(op, plan.generate(i), seen);
    std::erase_if(missed, [&](const std::string& name) { return seen.names().contains(name); });
  }
  EXPECT_EQ(joined(missed), "");
}

INSTANTIATE_TEST_SUITE_P(Edges, EachOperator, testing::Range<size_t>(0, all_operators().size()),
                         [](const auto& each) {
                           std::string name(all_operators()[each.param].name);
                           std::ranges::replace(name, '.', '_');
                           return name;
                         });

struct GraphCensus {
  explicit GraphCensus(const Selection& selection, uint64_t count) {
    const Plan plan = small_plan(selection);
    for (uint64_t i = 0; i < count; ++i) add(plan.generate(i));
  }

  void add(const Case& graph) {
    ++lengths[graph.steps.size()];
    std::map<std::string, std::string> makers;
    for (const Step& step : graph.steps) {
      for (const std::string& name : step.inputs) {
        if (const Input* input = graph.find_input(name))
          kinds.insert(input->constant ? "constant" : "fed");
        if (name.empty() || !makers.contains(name)) continue;
        pairs.emplace(makers[name], step.op);
        kinds.insert(std::ranges::count(graph.observe, name) > 0 ? "observed" : "hidden");
      }
      for (const std::string& name : step.outputs) makers[name] = step.op;
    }
  }

  bool chains(std::string_view op) const {
    return std::ranges::any_of(
        pairs, [&](const auto& pair) { return pair.first == op || pair.second == op; });
  }

  std::map<size_t, int> lengths;
  std::set<std::pair<std::string, std::string>> pairs;
  std::set<std::string> kinds;
};

TEST(Edges, GraphsHaveEveryLengthAndUseEveryOperator) {
  GraphCensus census({.properties = {"graph_modes"}}, 2500);
  for (size_t length = 2; length <= 12; ++length) EXPECT_GT(census.lengths[length], 0) << length;
  EXPECT_GT(census.lengths[3], 2 * census.lengths[12]);
  EXPECT_EQ(census.kinds.size(), 4U);
  EXPECT_TRUE(census.pairs.contains({"DequantizeLinear", "MatMul"}));
  for (const std::string_view op : {"If", "Loop", "Scan", "SequenceAt"})
    EXPECT_TRUE(census.chains(op)) << op;
  // The rare ones, which few values fit, come up when they are asked for.
  for (const Operator& op : all_operators()) {
    EXPECT_TRUE(
        census.chains(op.name) ||
        GraphCensus({{std::string(op.name), "Identity"}, {"graph_modes"}}, 40).chains(op.name))
        << op.name;
  }
}

TEST(Edges, GraphsChainEveryPairOfTheOperatorsAskedFor) {
  const Strings ops{"Conv", "CumSum", "Erf",  "Gather", "InstanceNormalization",
                    "Pad",  "TopK",   "Where"};
  EXPECT_EQ(GraphCensus({ops, {"graph_modes"}}, 1500).pairs.size(), ops.size() * ops.size());
}

}  // namespace
}  // namespace tensorvet
