// The sums of tensor cores, beside what GPUs gave and beside the judge's bound.

#include <cstring>

#include "base/random.hpp"
#include "base/text.hpp"
#include "case/expect.hpp"
#include "gpu/arithmetic/matrices/product.hpp"
#include "properties/tests/state/files.hpp"

namespace tensorvet::gpu::matrices {
namespace {

struct Unit {
  std::string gpu;
  int architecture;
  std::string recorded_format;
  std::string element;
  DType dtype;

  std::string name() const { return gpu + "_" + recorded_format; }
  int depth() const { return 32 / size_of(dtype); }

  Product product() const {
    const bool is_groups = architecture == 90 && size_of(dtype) == 1;
    const Element* factor = element_named(element);
    const Element* sum = element_named("f32");
    return {is_groups ? Product::Instruction::wgmma : Product::Instruction::mma,
            16,
            8,
            depth(),
            factor,
            factor,
            sum,
            sum};
  }

  // Of any length, by one instruction after another.
  float dot(const Reals& a, const Reals& b, float c) const {
    std::vector<float> sums(size_t{16} * 8, c);
    auto* accumulator = reinterpret_cast<std::byte*>(sums.data());
    for (size_t first = 0; first < a.size(); first += depth()) {
      const auto packed = [&](const Reals& factors) {
        Reals matrix(size_t{16} * depth());
        std::copy_n(&factors[first], std::min<size_t>(depth(), factors.size() - first),
                    matrix.begin());
        std::vector<std::byte> bytes(matrix.size() * size_of(dtype));
        std::memcpy(bytes.data(), floats({16, depth()}, matrix, dtype).data(), bytes.size());
        return bytes;
      };
      multiply_add(product(), architecture,
                   {packed(a).data(), packed(b).data(), accumulator, accumulator});
    }
    return sums[0];
  }

  Bounded bound(const Reals& a, const Reals& b, float c) const {
    const auto length = std::ssize(a);
    const Case gemm{.inputs = {{"a", floats({1, length}, a, dtype)},
                               {"b", floats({length, 1}, b, dtype)},
                               {"c", floats({1, 1}, {c})}},
                    .steps = {{"Cast", {{"to", 1}}, {"a"}, {"x"}},
                              {"Cast", {{"to", 1}}, {"b"}, {"y"}},
                              {"Gemm", {}, {"x", "y", "c"}, {"d"}}},
                    .observe = {"d"}};
    const auto declared = [&](const Step&, DType) { return Arithmetic{.tf32 = element == "tf32"}; };
    return std::get<std::vector<Bounded>>(expect(gemm, declared)[0].elements)[0];
  }
};

std::vector<Unit> units() {
  std::vector<Unit> all;
  for (const auto& [gpu, architecture] : {std::pair("A100", 80), {"Ada", 89}, {"H100", 90}}) {
    all.push_back({gpu, architecture, "fp16", "f16", DType::float16});
    all.push_back({gpu, architecture, "bf16", "bf16", DType::bfloat16});
    all.push_back({gpu, architecture, "tf32", "tf32", DType::float32});
    if (architecture == 80) continue;
    all.push_back({gpu, architecture, "E4M3", "e4m3", parse_dtype("float8_e4m3fn")});
    all.push_back({gpu, architecture, "E5M2", "e5m2", parse_dtype("float8_e5m2")});
  }
  return all;
}

Unit unit_named(const std::string& name) {
  const std::vector<Unit> all = units();
  return *std::ranges::find(all, name, &Unit::name);
}

TEST(TensorCores, GiveTheRecordedBitsWithinTheBound) {
  SKIP_WITHOUT("TENSORVET_PUBLIC_FILES");
  const ArrayList list = recognized(bytes_in(public_file("tensor-cores/recorded.npz")));
  std::map<std::string, Reals> recorded;
  for (size_t i = 0; i < list.arrays.size(); ++i)
    recorded[list.labels.names[i]] = std::get<Tensor>(list.arrays[i]).reals();
  int exact = 0;
  int bounded = 0;
  for (const Unit& unit : units()) {
    const Reals& results = recorded.at(unit.name() + "_d");
    for (size_t i = 0; i < results.size(); ++i) {
      const auto row = [&](const char* suffix) {
        const Reals& all = recorded.at(unit.name() + suffix);
        const size_t length = all.size() / results.size();
        return Reals(&all[i * length], &all[i * length] + length);
      };
      // Those of wgmma were recorded with no accumulator.
      const auto c = static_cast<float>(
          unit.product().instruction == Product::Instruction::wgmma ? 0 : row("_c")[0]);
      exact += arithmetic::bits_of(double{unit.dot(row("_a"), row("_b"), c)}) ==
               arithmetic::bits_of(results[i]);
      const Bounded bound = unit.bound(row("_a"), row("_b"), c);
      bounded += bound.certainty == Certainty::specified &&
                 std::abs(results[i] - bound.value) <= bound.radius;
    }
  }
  EXPECT_EQ(exact, 13'000);
  EXPECT_EQ(bounded, 13'000);
}

TEST(TensorCores, TruncateEachTermOfABlock) {
  const Unit ampere = unit_named("A100_fp16");
  const Unit hopper = unit_named("H100_fp16");
  const auto after_one = [](const Unit& unit, size_t count, double term) {
    return unit.dot(Reals(count, 0x1p-12), Reals(count, term * 0x1p12), 1) - 1;
  };
  EXPECT_EQ(after_one(ampere, 2, 0x1p-24), 0x1p-23F);
  EXPECT_EQ(after_one(ampere, 8, 0x1p-25), 0);
  EXPECT_EQ(after_one(hopper, 8, 0x1p-25), 0x1p-22F);
  EXPECT_EQ(after_one(hopper, 16, 0x1p-26), 0);
  EXPECT_EQ(after_one(hopper, 3, 0x1p-25), 0) << "the sum is truncated, not rounded";

  for (const char* name : {"Ada_E5M2", "H100_E5M2"}) {
    EXPECT_EQ(unit_named(name).dot({1, 0x1p-13}, {1, 1}, 0), 1 + 0x1p-13F);
    EXPECT_EQ(unit_named(name).dot({1, 0x1p-14, 0x1p-14}, {1, 1, 1}, 0), 1);
  }
}

TEST(TensorCores, TreatInfinitiesAsIeeeDoes) {
  const Unit unit = unit_named("A100_bf16");
  EXPECT_EQ(unit.dot({HUGE_VAL, 1}, {-1, 1}, 1), -HUGE_VALF);
  EXPECT_EQ(unit.dot({0x1p127, 0x1p127}, {1, 1}, 0), HUGE_VALF);
  EXPECT_TRUE(std::isnan(unit.dot({HUGE_VAL}, {0}, 0)));
  EXPECT_TRUE(std::isnan(unit.dot({HUGE_VAL}, {1}, -HUGE_VALF)));
}

// Terms of one sign and of scattered sizes lose the most, since truncation errs in one direction.
TEST(TensorCores, StayWithinTheBound) {
  Random random(1);
  for (const Unit& unit : units()) {
    const FloatFormat format = float_format(unit.dtype);
    double largest_share = 0;
    for (int trial = 0; trial < 600; ++trial) {
      const bool has_signs = random.upto(3) == 0;
      const uint64_t spread = random.upto(14);
      const auto draw = [&](size_t count) {
        const int top = random.upto(3) == 0 ? format.min_exponent() + 2 : 4;
        Reals values(count);
        for (double& x : values) {
          x = format.round(
              std::ldexp(2 - std::ldexp(random.upto(1 << 20), -20),
                         top - static_cast<int>(random.upto(1) * random.upto(spread))));
          if (has_signs && random.upto(1) == 0) x = -x;
        }
        return values;
      };
      const Reals a = draw(1 + random.upto(random.upto(99)));
      const Reals b = draw(a.size());
      const auto c = static_cast<float>(std::ldexp(
          a[0] * b[0] * static_cast<double>(random.upto(1)), static_cast<int>(random.upto(26))));
      const Bounded bound = unit.bound(a, b, c);
      const double error = std::abs(unit.dot(a, b, c) - bound.value);
      ASSERT_LE(error, bound.radius) << unit.name() << ", trial " << trial;
      if (error > 0) largest_share = std::max(largest_share, error / bound.radius);
    }
    EXPECT_GT(largest_share, 0.2) << unit.name() << " has a loose bound";
  }
}

}  // namespace
}  // namespace tensorvet::gpu::matrices
