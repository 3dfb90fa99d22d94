#include <set>

#include "case/bodies.hpp"
#include "case/case_file.hpp"
#include "case/fused_kernel.hpp"
#include "properties/registry.hpp"
#include "properties/tests/planted/plant.hpp"

namespace tensorvet {
namespace {

FusedKernel kernel_of(const std::string& spec) {
  return {{.op = "kernel", .dtypes = {DType::float16}, .spec = spec}, false};
}

constexpr std::string_view kEveryForm =
    "x, y: [..., 2*n + 1] positive  # A comment\r\n"
    "ids: int32[rows] below n; n: 8..64 step 8; scale: 0.5|-1e-3\n"
    "a, b = Split(Pad(x, [0, 1], axes=[-1], mode='edge'),\n axis=-1, num_outputs=2)\n"
    "return Cast(Clip(Gather(a, ids, axis=-1), _, scale), to='float32'), Mul(y, n) in x";

TEST(Specs, EveryFormMeansWhatItSays) {
  const Attributes numbers{{"...", Dims{5}}, {"n", 16}, {"rows", 3}, {"scale", 0.5}};
  const Case call = kernel_of(std::string(kEveryForm)).outline(DType::float16, numbers).the_case;
  const CaseTypes types(call, Knowledge::full);
  EXPECT_EQ(types.of("x").shape, Shape({5, 33}));
  EXPECT_EQ(types.of("out/b").shape, Shape({5, 17}));
  EXPECT_EQ(types.of("out").shape, Shape({5, 3}));
  EXPECT_EQ(types.of("out").dtype, DType::float32);
  EXPECT_EQ(call.steps.front().attributes, (Attributes{{"scale", 0.5}}));
  EXPECT_EQ(call.steps.front().in_place.at("out1"), "x");
}

TEST(Specs, AMistakeIsNamed) {
  EXPECT_REFUSED(kernel_of("x: [n]\nreturn Relu(x"), "line 2: expected ',' or ')', not the end");
  EXPECT_REFUSED(kernel_of("x: [n]\n\ny = x + 1"), "line 3: y must be the result of an operator");
  EXPECT_REFUSED(kernel_of("x: [n]; y = Relu(x)"), "no return");
  EXPECT_REFUSED(kernel_of("x, x: [n]"), "x is defined twice");
  EXPECT_REFUSED(kernel_of("x: [n]; return Add(x, z)"), "z is not defined");
  EXPECT_REFUSED(kernel_of("x: [n]; n: 0.5; return Relu(x)"), "n is an extent");
  EXPECT_REFUSED(kernel_of("x: [n]; n: 4..2; return Relu(x)"), "a whole number of 4 to");
  EXPECT_REFUSED(kernel_of("x: [n]; return Reshape(x, Shape(x))"), "decides a shape");
  EXPECT_REFUSED(kernel_of("x: [n]; return " + joined(Strings(1000, "Abs("), "")), "nests deeper");
}

TEST(Specs, ADamagedOneIsRefusedOrMakesSense) {
  int refused = 0;
  for (size_t at = 0; at < kEveryForm.size(); ++at) {
    for (const std::string_view instead : {"", "0", "-", ".", "[", ")", "'", "99999999999"}) {
      try {
        kernel_of(std::string(kEveryForm).replace(at, 1, instead));
      } catch (const Error& error) {
        refused += contains(error.what(), "the spec of kernel") ? 1 : 0;
      }
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(Specs, AStoredCallMustMatchItsSteps) {
  const Attributes numbers{{"n", 1}};
  const std::string text = write_case_file(
      {kernel_of("x: [n]; return Relu(x)").outline(DType::float16, numbers).the_case});
  const auto with = [&](std::string_view right, std::string_view wrong) {
    return parse_case_file(std::string(text).replace(text.rfind(right), right.size(), wrong));
  };
  EXPECT_REFUSED(with("kernel", "../kernel"), "letters, digits and _");
  EXPECT_REFUSED(with(R"("inputs": ["x"])", R"("inputs": ["z"])"), "reads 'out/z'");
  EXPECT_REFUSED(with(R"("outputs": ["out"])", R"("outputs": ["x"])"), "which no step makes");
}

TEST(FusedKernels, AStepThatIsSlightlyWrongIsFound) {
  const Plant plant{.on_device = [](const OperatorCall& call) {
    if (call.op.name != "Sigmoid") return;
    Reals values = call.output().reals();
    for (double& x : values) x *= 1.0001;
    call.output().assign(floats(call.output().dims(), values));
  }};
  const Property& property = property_named(all_properties(), "fused_kernels");
  const std::unique_ptr<Backend> backend = faulty_backend(plant);
  std::set<std::string> failed;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    SeededChoices choices(seed);
    const Case call = property.generate(choices, {.dtypes = {DType::float32}});
    if (property.check(call, *backend).failure) failed.insert(call.steps.front().op);
  }
  EXPECT_EQ(joined(failed), "swiglu");
}

}  // namespace
}  // namespace tensorvet
