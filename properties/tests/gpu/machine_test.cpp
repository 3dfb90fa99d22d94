// The machine's control flow, warps and memory. races_test.cpp has its memory model.

#include <numeric>
#include <set>

#include "gpu/ptx/parser.hpp"
#include "properties/tests/gpu/ptx_program.hpp"
#include "properties/tests/support.hpp"

namespace tensorvet::gpu {
namespace {

Words for_lanes(int count, const std::function<int32_t(int)>& value) {
  Words words(count);
  for (int lane = 0; lane < count; ++lane) words[lane] = value(lane);
  return words;
}

// What one warp's lanes leave in r0.
Words lanes_after(Strings lines, const std::string& declarations = "") {
  lines.emplace_back("st.u32 [own], r0;");
  PtxProgram program(lines, declarations);
  Words words = program.run(Words(32), {{1}, {32}});
  EXPECT_EQ(program.verdict(), "");
  return words;
}

TEST(Machine, RunsEveryThreadOnceInTheOrderOfTheSchedule) {
  PtxProgram program({"mad.lo.u32 r0, %ctaid.y, %nctaid.x, b; mad.lo.u32 r0, r0, %ntid.z, %tid.z;",
                      "mad.lo.u32 r0, r0, %ntid.y, %tid.y; mad.lo.u32 r0, r0, %ntid.x, t;",
                      "atom.add.u32 r1, [m], 1; mad.wide.u32 a0, r1, 4, m; st.u32 [a0+4], r0;"});
  const Words ascending = for_lanes(6 * 60, std::identity());
  std::vector<Words> orders;
  for (const uint64_t seed : {0, 1, 2, 3, 3}) {
    Words& order = orders.emplace_back(program.run(Words(361), {{3, 2}, {5, 4, 3}, seed}));
    order.erase(order.begin());
    EXPECT_TRUE(std::ranges::is_permutation(order, ascending));
  }
  EXPECT_EQ(orders[0], ascending);
  EXPECT_EQ(orders[1], Words(ascending.rbegin(), ascending.rend()));
  EXPECT_EQ(orders[3], orders[4]);
  EXPECT_NE(orders[2], orders[0]);
}

TEST(Machine, LanesPartAndMeetAgain) {
  const Strings triangle{"mov.u32 r1, t;", "top: setp.eq.u32 p0, r1, 0; @p0 bra done;",
                         "add.u32 r0, r0, r1; sub.u32 r1, r1, 1; bra top;", "done:"};
  EXPECT_EQ(lanes_after(triangle), for_lanes(32, [](int n) { return n * (n + 1) / 2; }));
  Strings then_asks = triangle;
  then_asks.emplace_back("activemask.b32 r0;");
  EXPECT_EQ(lanes_after(then_asks), Words(32, -1));
  EXPECT_EQ(lanes_after({"rem.u32 r1, t, 3; ways: .branchtargets x, y, z; brx.idx r1, ways;",
                         "x: add.u32 r0, r0, 1;", "y: add.u32 r0, r0, 10;", "z:"}),
            for_lanes(32, [](int n) { return std::array{11, 10, 0}[n % 3]; }));
}

TEST(Machine, TheAddressOfAParameterFitsIn32Bits) {
  for (const char* load :
       {"ld.param.u64 a0, [r1];", "cvt.u64.u32 a1, r1; cvta.param.u64 a1, a1; ld.u64 a0, [a1];"}) {
    EXPECT_EQ(
        lanes_after({"mov.b32 r1, memory;", load, "setp.eq.u64 p0, a0, m; selp.u32 r0, 7, 0, p0;"}),
        Words(32, 7));
  }
}

TEST(Machine, CallsRecurseAndGoThroughPointers) {
  const std::string fibonacci = R"(
    .func (.param .b32 out) f(.param .b32 in) {
      .reg .b32 n, x, y; .reg .pred p; .local .b32 kept;
      ld.param.b32 n, [in]; setp.lt.u32 p, n, 2; st.param.b32 [out], n; @p ret;
      .param .b32 a; .param .b32 r;
      sub.u32 x, n, 1; st.param.b32 [a], x; call (r), f, (a); ld.param.b32 x, [r];
      st.local.b32 [kept], x;
      sub.u32 y, n, 2; st.param.b32 [a], y; call (r), f, (a); ld.param.b32 y, [r];
      ld.local.b32 x, [kept]; add.u32 x, x, y; st.param.b32 [out], x;
    }
    .func (.param .b32 out) g(.param .b32 in) { st.param.b32 [out], -1; }
    .global .u64 table[2] = {f, g};)";
  const std::array numbers{0, 1, 1, 2, 3, 5, 8, 13};
  EXPECT_EQ(lanes_after({"shr.u32 r1, t, 4; mad.wide.u32 a0, r1, 8, table; ld.u64 a1, [a0];",
                         ".param .b32 a; .param .b32 r; and.b32 r1, t, 7; st.param.b32 [a], r1;",
                         "call (r), a1, (a), prototype; ld.param.b32 r0, [r];"},
                        fibonacci),
            for_lanes(32, [&](int n) { return n < 16 ? numbers[n % 8] : -1; }));
}

// By the formulas of the PTX manual.
TEST(Machine, WarpInstructionsGiveWhatPtxDefines) {
  const auto expect = [](const std::string& line, const std::function<int32_t(int)>& value) {
    EXPECT_EQ(lanes_after({"and.b32 r1, t, 3; setp.eq.u32 p0, r1, 0; sub.s32 r2, t, 9;", line}),
              for_lanes(32, value))
        << line;
  };
  expect("shfl.sync.down.b32 r0, t, 3, 0x181f, -1;", [](int n) { return n % 8 < 5 ? n + 3 : n; });
  expect("shfl.sync.up.b32 r0, t, 3, 0x1800, -1;", [](int n) { return n % 8 < 3 ? n : n - 3; });
  expect("shfl.sync.bfly.b32 r0, t, 8, 0x181f, -1;", [](int n) { return n & ~8; });
  expect("shfl.sync.idx.b32 r0, t, 18, 0x101f, -1;", [](int n) { return n / 16 * 16 + 2; });
  expect("shfl.sync.down.b32 r3|p1, t, 1, 31, -1; selp.b32 r0, 1, 0, p1;",
         [](int n) { return n < 31; });
  expect("vote.sync.ballot.b32 r0, !p0, -1;", [](int) { return 0xeeeeeeee; });
  expect(
      "vote.sync.any.pred p1, p0, -1; vote.sync.all.pred p2, p0, -1; selp.b32 r0, 1, 0, p1;"
      "@p2 mov.u32 r0, 9; vote.sync.uni.pred p2, p0, -1; @p2 mov.u32 r0, 8;",
      [](int) { return 1; });
  expect("match.any.sync.b32 r0, r1, -1;", [](int n) { return 0x11111111U << n % 4; });
  expect("match.all.sync.b32 r0, r1, -1;", [](int) { return 0; });
  expect("redux.sync.min.s32 r0, r2, -1;", [](int) { return -9; });
  expect("redux.sync.min.u32 r0, r2, -1;", [](int) { return 0; });
  expect("shl.b32 r3, 0x11111111, r1; redux.sync.add.u32 r0, t, r3;",
         [](int n) { return 112 + 8 * (n % 4); });
  expect("mov.u32 r0, %lanemask_le;", [](int n) { return (2ULL << n) - 1; });
  expect("bar.red.popc.u32 r0, 0, p0;", [](int) { return 8; });
}

TEST(Machine, LanesMeetInShufflesOfTwoBranches) {
  EXPECT_EQ(lanes_after({"setp.lt.u32 p0, t, 16; @p0 bra low;",
                         "shfl.sync.bfly.b32 r0, t, 16, 31, -1; bra done;",
                         "low: neg.s32 r1, t; shfl.sync.bfly.b32 r0, r1, 16, 31, -1;", "done:"}),
            for_lanes(32, [](int n) { return n < 16 ? n + 16 : 16 - n; }));
}

TEST(Machine, AtomicsGiveWhatPtxDefines) {
  PtxProgram program({"atom.inc.u32 r1, [m], 9; atom.dec.u32 r1, [m+4], 9; sub.s32 r2, t, 5;",
                      "red.min.s32 [m+8], r2; red.max.u32 [m+12], r2; red.xor.b32 [m+16], r2;",
                      "add.u32 r3, t, 1; atom.cas.b32 r1, [m+20], t, r3;",
                      "red.add.f32 [m+24], 0f00000001; red.add.noftz.f16x2 [m+28], 0x3c000001;"});
  // The last two: 32-bit atomics flush subnormals in global memory, and 16-bit ones do not.
  EXPECT_EQ(program.run(Words(8), {{1}, {12}}), (Words{2, 8, -5, -1, -4, 12, 0, 0x4a00000c}));
}

TEST(Machine, ReportsAWrongMask) {
  EXPECT_TRUE(always_says({"bar.warp.sync 0xffff;"}, {{1}, {32}}, "mask of 0x0000ffff leaves out"));
  EXPECT_TRUE(
      always_says({"setp.lt.u32 p0, t, 9; @p0 bar.warp.sync -1;", "bar.sync 0;"}, {{1}, {32}},
                  "waits for its warp at k.cu:1, and thread 31 of block 0 waits at the barrier"));
  EXPECT_TRUE(always_says({"setp.ge.u32 p0, t, 9; @p0 exit;", "bar.warp.sync -1; bar.sync 0;"},
                          {{1}, {64}}, ""));
  EXPECT_TRUE(always_says({"shfl.sync.down.b32 r0, t, 4, 31, -1;"}, {{1}, {6}},
                          "remark: at k.cu:1 lane 2 read lane 6, which took no part"));
}

TEST(Machine, ReportsADivergentBarrier) {
  EXPECT_TRUE(always_says({"setp.lt.u32 p0, t, 40; @p0 bar.sync 0;", "@!p0 bar.sync 0;"},
                          {{1}, {64}}, "a barrier is divergent"));
  EXPECT_TRUE(always_says({"setp.lt.u32 p0, t, 40; @p0 barrier.sync 0;", "@!p0 barrier.sync 0;"},
                          {{1}, {64}}, ""));
  EXPECT_TRUE(always_says({"bar.sync 1, 96;"}, {{1}, {64}}, "hang: in kernel k: thread 0"));
}

TEST(Machine, BoundsEachAllocationVariableAndFrame) {
  const auto says = [](const std::string& line, std::string_view words) {
    return always_says({".shared .b32 first[4], second[4]; .local .align 4 .b8 frame[8];"
                        "st.shared.u32 [second], 0;",
                        line},
                       {{1}, {1}, 0, 8}, words,
                       ".extern .shared .align 16 .b8 spare[]; .const .b32 fixed;");
  };
  EXPECT_TRUE(
      says("st.u32 [m+1020], 0; st.shared.u32 [first+12], 0; st.shared.u64 [spare], 0;", ""));
  EXPECT_TRUE(
      says("st.u32 [m+1024], 0;",
           "memory: in kernel k: at k.cu:2, thread 0 of block 0 writes bytes 1024 to 1027 of "
           "memory, which has 1,024 bytes"));
  EXPECT_TRUE(says("ld.u8 r0, [m+-1];", "reads byte -1 of memory"));
  EXPECT_TRUE(
      says("ld.shared.u32 r0, [first+16];", "bytes 16 to 19 of shared first, which has 16"));
  EXPECT_TRUE(
      says("cvta.shared.u64 a0, first; ld.u32 r0, [a0+-4];", "bytes -4 to -1 of shared first"));
  EXPECT_TRUE(says("st.shared.u32 [spare+8], 0;", "of dynamic shared memory, which has 8 bytes"));
  EXPECT_TRUE(says("st.local.u32 [frame+8], 0;", "of its local arrays, which has 8 bytes"));
  EXPECT_TRUE(says("ld.v2.u32 {r0, r1}, [m+4];", "its address is 4 past a multiple of 8"));
  EXPECT_TRUE(says("st.u32 [fixed], 0;", "which is constant"));
  EXPECT_TRUE(says("ld.u32 r0, [0];", "reads a null pointer"));
  EXPECT_TRUE(says(formatted("ld.u32 r0, [{}];", reinterpret_cast<uintptr_t>(&kSchedules)),
                   "which is not the device's memory"));
}

TEST(Machine, SharedVariablesAreAlignedAsPtxasLeavesThem) {
  const std::string three =
      ".shared .align 4 .b8 five[20], many[256], three[12]; mov.u32 r0, five;"
      "mov.u32 r0, many; mov.u32 r0, three;";
  EXPECT_TRUE(always_says({three, "st.shared.v4.u32 [many], {0, 0, 0, 0};"}, {{1}, {1}}, ""));
  EXPECT_TRUE(always_says({three, "st.shared.v4.u32 [five], {0, 0, 0, 0};"}, {{1}, {1}},
                          "12 past a multiple of 16"));
}

TEST(Machine, ReportsAReadOfWhatNothingHasWritten) {
  PtxProgram program(
      {"st.u32 [m], 1; ld.u32 r0, [m]; ld.u32 r1, [m+8];", "ld.u32 r0, [m+4];", "st.u32 [m], r0;"});
  program.is_written = false;
  EXPECT_TRUE(
      contains(program.verdict({{1}, {1}}),
               "at k.cu:2, thread 0 of block 0 reads bytes 4 to 7 of memory, which nothing"));
  EXPECT_EQ(Machine::first_unwritten(*program.region), 4U);
}

TEST(Machine, SharedMemoryDoesNotOutliveItsBlock) {
  PtxProgram program({".shared .b32 s; setp.eq.u32 p0, b, 0; @p0 st.shared.u32 [s], 5;",
                      "ld.shared.u32 r0, [s]; st.u32 [own], r0;"});
  std::set<int32_t> fillers;
  for (const uint64_t seed : {0, 1, 2}) {
    fillers.insert(program.run({0, 0}, {{2}, {1}, seed})[1]);
    EXPECT_TRUE(program.verdict().starts_with("suspicion: "));
  }
  EXPECT_EQ(fillers, (std::set<int32_t>{static_cast<int32_t>(0xcbcbcbcb), 0x4b4b4b4b, -1}));
}

TEST(Machine, GoesOnPastAStrayAccessIfItIsTold) {
  PtxProgram program({"ld.u32 r0, [own+4]; add.u32 r0, r0, 1; bar.sync 0;", "st.u32 [own], r0;"});
  program.goes_on = true;
  EXPECT_EQ(program.run({5, 6}, {{1}, {64}}), (Words{7, 1}));
  EXPECT_EQ(program.faults.size(), 2U);
}

TEST(Machine, RefusesAnInstructionOnlyWhenItIsReached) {
  const Strings lines{"setp.eq.u32 p0, t, 1;", "@p0 add.sideways.u32 r0, r0, 1;"};
  EXPECT_TRUE(always_says(lines, {{1}, {1}}, ""));
  EXPECT_TRUE(always_says(
      lines, {{1}, {2}}, "unsupported: kernel k needs the instruction add.sideways.u32 at k.cu:2"));
  EXPECT_TRUE(always_says({"ld.novel.u32 r0, [m];"}, {{1}, {1}}, "unsupported"));
  EXPECT_TRUE(always_says({"trap;"}, {{1}, {1}}, "crash: in kernel k: at k.cu:1"));
}

TEST(Machine, ProvesAHangAndLetsALongLoopEnd) {
  EXPECT_TRUE(always_says({"", "top: add.u32 r0, r0, 3; and.b32 r0, r0, 255; bra top;"},
                          {{1}, {40}}, "is in the loop at k.cu:2, which never ends"));
  EXPECT_TRUE(
      always_says({"top: bar.sync 0; st.u32 [own], 1; bra top;"}, {{1}, {64}}, "never ends"));
  EXPECT_TRUE(always_says({"top: ld.volatile.u32 r1, [m]; add.u32 r0, r0, 1; add.u32 r1, r1, r0;"
                           "setp.lt.u32 p0, r1, 3000; @p0 bra top;"},
                          {{1}, {1}}, ""));
}

TEST(Machine, BlocksWaitForEachOtherWhileTheGpuHoldsThem) {
  const Strings grid_barrier{
      "red.add.u32 [m], 1;",
      "top: ld.volatile.u32 r0, [m]; setp.lt.u32 p0, r0, %nctaid.x; @p0 bra top;"};
  EXPECT_TRUE(always_says(grid_barrier, {{16}, {1}}, ""));
  EXPECT_TRUE(always_says(grid_barrier, {{40}, {1}}, "the GPU holds 16 at once"));
  // A GPU starts blocks in order, so any number may each wait for the one before.
  EXPECT_TRUE(always_says(
      {"top: ld.volatile.u32 r0, [m]; setp.ne.u32 p0, r0, b; @p0 bra top;", "red.add.u32 [m], 1;"},
      {{40}, {1}}, ""));
  EXPECT_TRUE(always_says({"top: atom.cas.b32 r0, [m], 0, 1; setp.ne.u32 p0, r0, 0; @p0 bra top;"},
                          {{2}, {1}}, "no other thread is left"));
}

TEST(Machine, KnowsTheLinesThatNeverRan) {
  PtxProgram program({"setp.eq.u32 p0, t, 0; @p0 bra done;", "st.u32 [m], 1;", "done: ret;"});
  program.verdict({{1}, {1}});
  EXPECT_EQ(program.machine.coverage(),
            (LineCoverage{{"k.cu", {{1, true}, {2, false}, {3, true}}}}));
}

TEST(PtxParser, NamesTheLineOfWhatIsMalformed) {
  EXPECT_REFUSED(ptx::parse_module(".version 9.0\n.global .b33 x;"),
                 "line 2 of the PTX: '.b33' is no type");
  EXPECT_REFUSED(ptx::parse_module(".version 9.0\n.entry k() {\n{ ret; }"), "never closed");
  EXPECT_REFUSED(ptx::parse_module(".version 9.0 .global .b64 x[1000000][1000000];"),
                 "above the limit");
  EXPECT_REFUSED(ptx::parse_module(".version 9.0 .global .b8 x = " + std::string(99, '(')),
                 "nested");
  EXPECT_REFUSED(PtxProgram({"add.u32 r0 r1;"}), "expected ';', not 'r1'");
}

}  // namespace
}  // namespace tensorvet::gpu
