// What find_arithmetic promises of every instruction.

#include "properties/tests/gpu/instructions/expect.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

// Runs an instruction with one result, in which slot i holds `words[i]` in every lane.
std::vector<uint32_t> run_on_slots(const Form& form, const std::vector<uint32_t>& words,
                                   const std::vector<Slot>& slots, LaneMask lanes) {
  std::vector<uint32_t> registers;
  for (const uint32_t word : words) registers.insert(registers.end(), kWarpSize, word);
  const Arithmetic arithmetic = arithmetic_of(form);
  arithmetic.run({{reinterpret_cast<std::byte*>(registers.data())}}, slots.data(), lanes,
                 arithmetic.mode);
  return registers;
}

TEST(Instructions, RefuseWhatTheyDoNotTake) {
  for (const char* opcode : {"",
                             ".",
                             "add",
                             "add.",
                             "add.s32.",
                             "add..s32",
                             "add.s8",
                             "add.s32.s32",
                             "add.s32.s32.s32.s32",
                             "add.foo.s32",
                             "add.sat.u32",
                             "add.ftz.f64",
                             "add.rn.rz.f32",
                             "add.ftz.ftz.f32",
                             "add.rz.f16",
                             "add.T",
                             "add.rnd.f32",
                             "mul.s32",
                             "mul.wide.s64",
                             "div.f32",
                             "min.xorsign.f32",
                             "setp.ltu.s32",
                             "setp.lt.and.s32",
                             "ld.u32"}) {
    EXPECT_FALSE(find_arithmetic(opcode, 1, 2)) << opcode;
  }
  EXPECT_FALSE(find_arithmetic("add.s32", 1, 3));
  EXPECT_FALSE(find_arithmetic("add.s32", 2, 1));
  EXPECT_FALSE(find_arithmetic("cvt.s32.f32", 1, 1));
  EXPECT_FALSE(find_arithmetic("cvt.rn.e4m3x2.f32", 1, 2));
}

TEST(Instructions, TakeModifiersInAnyOrder) {
  for (const auto& [one, other] : {std::pair("min.relu.s16x2", "min.s16x2.relu"),
                                   {"mul.rz.ftz.sat.f32", "mul.sat.ftz.rz.f32"}}) {
    const Columns& samples = samples_for({one, 1, 2}, kTestedSamples);
    EXPECT_EQ(evaluate({one, 1, 2}, samples), evaluate({other, 1, 2}, samples)) << one;
  }
}

TEST(Instructions, GiveTheirOperandsTypes) {
  const std::vector<std::pair<Form, std::string_view>> examples = {
      {{"mad.wide.s16", 1, 3}, "s32 s16 s16 s32"},
      {{"selp.f64", 1, 3}, "f64 f64 f64 pred"},
      {{"shr.s64", 1, 2}, "s64 s64 u32"},
      {{"setp.lt.or.f32", 2, 3}, "pred pred f32 f32 pred"},
      {{"cvt.rzi.s8.f64", 1, 1}, "s8 f64"},
      {{"slct.f32.s32", 1, 3}, "f32 f32 f32 s32"},
      {{"addc.cc.u32", 1, 2}, "u32 u32 u32"},
      {{"mov.b64", 2, 1}, "u32 u32 u64"}};
  for (const auto& [form, names] : examples) {
    std::vector<std::optional<ptx::Type>> expected;
    for (const std::string_view name : split(names, " ")) expected.push_back(ptx::type_named(name));
    EXPECT_TRUE(std::ranges::equal(arithmetic_of(form).types, expected)) << form.opcode;
    EXPECT_EQ(arithmetic_of(form).has_carry, has_word(form, "cc")) << form.opcode;
  }
}

// A lone lane takes the path of a CPU that has no vector instructions.
TEST(Instructions, AnswerAlikeUnderAnyMask) {
  std::vector<LaneMask> lone(kWarpSize);
  for (int lane = 0; lane < kWarpSize; ++lane) lone[lane] = LaneMask{1} << lane;
  std::set<Arithmetic::Run> seen;
  for (const Form& form : instructions().forms()) {
    if (!seen.insert(arithmetic_of(form).run).second) continue;
    const Columns& samples = samples_for(form, kTestedSamples);
    const Columns whole = evaluate(form, samples);
    EXPECT_TRUE(evaluate(form, samples, lone) == whole) << form.opcode;
    EXPECT_TRUE(evaluate(form, samples, {0x0ff0a5c3, 0, ~0x0ff0a5c3U}) == whole) << form.opcode;
  }
}

TEST(Instructions, MayOverwriteASourceAndLeaveIdleLanesAlone) {
  for (const char* opcode : {"add.s32", "add.sat.s32"}) {
    for (const LaneMask lanes : {kAllLanes, 0x80000001U, 0x10U, 0U}) {
      const std::vector<uint32_t> after = run_on_slots({opcode, 1, 2}, {5, 7}, {0, 0, 128}, lanes);
      for (int lane = 0; lane < kWarpSize; ++lane)
        EXPECT_EQ(after[lane], (lanes >> lane & 1) != 0 ? 12U : 5U) << opcode;
    }
  }
}

TEST(Instructions, CutNarrowSourcesAndExtendNarrowResults) {
  for (const Form& form : forms_of("mov selp add mul shr neg min cvt setp set fma ex2")) {
    const std::vector<ptx::Type> types = arithmetic_of(form).types;
    if (std::ranges::any_of(types, [](ptx::Type type) { return type.bytes == 8; }) ||
        has_word(form, "cc"))
      continue;
    std::vector<uint32_t> clean;
    std::vector<uint32_t> dirty;
    std::vector<Slot> slots;
    for (const ptx::Type type : types) {
      const bool is_predicate = type.kind == ptx::Type::Kind::predicate;
      dirty.push_back(is_predicate ? 1 : 0xc2c4c6c8);
      clean.push_back(dirty.back() & ~0U >> (32 - 8 * type.bytes));
      slots.push_back(128 * slots.size());
    }
    const uint32_t result = run_on_slots(form, dirty, slots, kAllLanes)[0];
    const int above = 32 - 8 * types[0].bytes;
    EXPECT_EQ(result, run_on_slots(form, clean, slots, kAllLanes)[0]) << form.opcode;
    EXPECT_EQ(result, types[0].is_signed() ? static_cast<int32_t>(result << above) >> above
                                           : result << above >> above)
        << form.opcode;
  }
}

TEST(Instructions, RestoreTheRoundingMode) {
  run_on_slots({"add.rp.f32", 1, 2}, {1}, {0, 0, 0}, kAllLanes);
  const volatile float tiny = 0x1p-30F;
  EXPECT_EQ(1 + tiny, 1);
}

}  // namespace
}  // namespace tensorvet::gpu::arithmetic
