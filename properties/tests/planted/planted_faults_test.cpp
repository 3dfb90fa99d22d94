#include <algorithm>
#include <cmath>

#include "case/state_step.hpp"
#include "properties/tests/planted/plant.hpp"
#include "runner/cpu_device.hpp"
#include "tensor/strides.hpp"

// Each property must be able to fail. These plant a fault and demand one shrunk finding.

namespace tensorvet {
namespace {

Selection values_of(const std::string& op) { return {{op}, {"operator_values"}, {DType::float32}}; }

void lose_the_tail(const OperatorCall& call) {
  const Tensor& out = call.output();
  std::vector<uint64_t> bits = out.bits();
  if (bits.size() > 32 && bits.size() % 32 != 0) bits.back() = UINT64_MAX / 0xff * kPoisonByte;
  out.assign(bits);
}

TEST(PlantedFaults, OperatorValuesFindsALostTail) {
  expect_one_finding({lose_the_tail}, values_of("Relu"), {"relu-value-", "never written"});
}

TEST(PlantedFaults, OperatorValuesFindsAMaximumThatStartsFromZero) {
  const auto fault = [](const OperatorCall& call) {
    if (call.input(0).size() == 0) return;
    std::vector<uint64_t> bits = call.output().bits();
    std::ranges::replace_if(bits, [](uint64_t x) { return kFloat32.decode(x) < -1e-30; }, 0);
    call.output().assign(bits);
  };
  expect_one_finding({fault}, values_of("ReduceMax"),
                     {"x: float32[1] = -1\n", "out[0] is 0, expected -1"});
}

TEST(PlantedFaults, OperatorValuesFindsUndeclaredTf32) {
  const auto fault = [](const OperatorCall& call) {
    std::vector<uint64_t> bits = call.input(0).bits();
    for (uint64_t& x : bits) {
      if (std::isnormal(static_cast<float>(kFloat32.decode(x)))) x &= ~uint64_t{0x1fff};
    }
    faulty::run_with(call, 0, Tensor::from_bits(DType::float32, call.input(0).dims(), bits));
  };
  expect_one_finding({fault}, values_of("MatMul"),
                     {"matmul-accuracy-", "a: float32[1, 1]", "tf32=True"});
}

TEST(PlantedFaults, OnlyOperatorLayoutsFindsAnIgnoredOffset) {
  const Plant plant{[](const OperatorCall& call) {
    const Tensor& x = call.input(0);
    if (x.strides() != row_major_strides(x.dims())) return;
    faulty::run_with(call, 0, Tensor(x.dtype(), x.dims(), x.strides(), 0, x.storage()));
  }};
  EXPECT_EQ(findings_for(plant, values_of("Transpose")), Strings{});
  expect_one_finding(plant, {{"Transpose"}, {"operator_layouts"}, {DType::int32}},
                     {"x: int32[1] = 1  (strides [1], offset 1)", "needs: an input at an offset"});
}

TEST(PlantedFaults, GuardsFindAWritePastTheOutputOrToAnInput) {
  const auto overrun = [](const OperatorCall& call) {
    const Tensor& out = call.output();
    if (out.size() > 0) out.data()[size_in_bytes(out.dtype(), out.dims())] = 0;
  };
  expect_one_finding({overrun}, values_of("Neg"), {"neg-memory-", "Neg wrote outside its output"});
  const auto clobber = [](const OperatorCall& call) { call.input(0).assign(call.output().bits()); };
  expect_one_finding({clobber}, values_of("Neg"), {"Neg wrote to an input"});
}

void drop_empty_axes(const Case& /*the_case*/, std::vector<Value>& values) {
  auto& out = std::get<Tensor>(values.front());
  if (out.size() == 0 && out.rank() > 1) out = Tensor(out.dtype(), {0});
}

TEST(PlantedFaults, InferenceFindsAWrongShape) {
  expect_one_finding({.on_outcome = drop_empty_axes}, {{"Exp"}, {"inference"}},
                     {"exp-shape-", "out has shape [0]", "needs: an empty input"});
}

TEST(PlantedFaults, ThreePropertiesReportOneDefectOnce) {
  expect_one_finding({.on_outcome = drop_empty_axes},
                     {{"Exp"}, {"operator_values", "operator_layouts", "inference"}},
                     {"exp-shape-"});
}

// The fault that MXNet had: a saved (0, 1) came back as (-1, 1).
TEST(PlantedFaults, ShapeRoundTripFindsAZeroThatBecomesUnknown) {
  const auto fault = [](const Case& the_case, std::vector<Value>& values) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (the_case.observe[i] != "numpy_as_numpy") continue;
      Spelling spelling = spelling_from_tensor(std::get<Tensor>(values[i]));
      std::ranges::replace(spelling.dims, 0, -1);
      values[i] = spelling_to_tensor(spelling);
    }
  };
  expect_one_finding({.on_outcome = fault}, {.properties = {"shape_round_trip"}},
                     {"should be [1, 0], not [1, -1]"});
}

TEST(PlantedFaults, TensorRoundTripFindsAnEmptyArrayLostInLegacyMode) {
  const auto fault = [](const Case& the_case, std::vector<Value>& values) {
    for (size_t i = 0; i < values.size(); ++i) {
      const auto* tensor = std::get_if<Tensor>(&values[i]);
      if (tensor != nullptr && tensor->size() == 0 && the_case.observe[i].ends_with("as_legacy")) {
        values[i] = Refusal{"the shape is unknown"};
      }
    }
  };
  expect_one_finding({.on_outcome = fault}, {{}, {"tensor_round_trip"}, {DType::float32}},
                     {"float32[0]", "the shape is unknown"});
}

TEST(PlantedFaults, BothRoundTripsFindBytesThatDependOnTheMode) {
  const auto fault = [](const Case& the_case, std::vector<Value>& values) {
    auto* bytes = std::get_if<Bytes>(&values.front());
    if (bytes != nullptr && the_case.observe.front() == "legacy_bytes") bytes->push_back(0);
  };
  for (const char* property : {"shape_round_trip", "tensor_round_trip"}) {
    const Strings findings =
        findings_for({.on_outcome = fault}, {{}, {property}, {DType::float32}});
    ASSERT_FALSE(findings.empty());
    EXPECT_TRUE(contains(findings.front(), "saved in legacy mode and in numpy mode differ"));
  }
}

TEST(PlantedFaults, AFaultThatComesAndGoesIsShrunkAndLabelled) {
  int runs = 0;
  const auto fault = [&](const Case& the_case, std::vector<Value>& values) {
    if (++runs % 3 == 0) drop_empty_axes(the_case, values);
  };
  expect_one_finding({.on_outcome = fault}, values_of("Exp"),
                     {"x: float32[", "does not always repeat"});
}

TEST(PlantedFaults, TwoDefectsInOneOperatorAreTwoFindingsWithAnyCountOfJobs) {
  const Plant plant{lose_the_tail, drop_empty_axes};
  const Strings findings = findings_for(plant, values_of("Abs"));
  EXPECT_EQ(findings.size(), 2U);
  EXPECT_EQ(findings_for(plant, values_of("Abs"), 3), findings);
}

}  // namespace
}  // namespace tensorvet
