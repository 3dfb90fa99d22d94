// Litmus tests of the memory model. Each verdict must hold under every schedule.

#include "properties/tests/gpu/ptx_program.hpp"
#include "properties/tests/support.hpp"

namespace tensorvet::gpu {
namespace {

constexpr std::string_view kRace = "race: in kernel k";
constexpr std::string_view kNoFault;

// Each thread writes its slot of shared memory, and reads that of another.
Strings exchange(int distance, const std::string& between, const std::string& modifier = "") {
  return {
      ".shared .b32 s[64]; mad.lo.u32 r1, t, 4, s;",
      formatted("st{}.shared.u32 [r1], t; xor.b32 r2, t, {};", modifier, distance), between,
      formatted("mad.lo.u32 r1, r2, 4, s; ld{}.shared.u32 r0, [r1]; st.u32 [own], r0;", modifier)};
}

TEST(Races, OnlyBarriersOrderAnExchange) {
  const PtxProgram::Shape two_warps{{2}, {64}};
  EXPECT_TRUE(always_says(exchange(32, "bar.sync 0;"), two_warps, kNoFault));
  EXPECT_TRUE(always_says(exchange(32, "bar.sync 3, 64;"), two_warps, kNoFault));
  EXPECT_TRUE(always_says(exchange(32, "bar.warp.sync -1;"), two_warps, kRace));
  EXPECT_TRUE(always_says(exchange(1, "bar.warp.sync -1;"), two_warps, kNoFault));
  EXPECT_TRUE(always_says(exchange(1, "shfl.sync.bfly.b32 r3, t, 1, 31, -1;"), two_warps, kRace));
  EXPECT_TRUE(always_says(exchange(1, "vote.sync.ballot.b32 r3, p0, -1;"), two_warps, kRace));
  EXPECT_TRUE(always_says(exchange(1, "", ".volatile"), two_warps, "and volatile does not"));
  const std::string halves = "and.b32 r3, t, 16; shl.b32 r3, 0xffff, r3; bar.warp.sync r3;";
  EXPECT_TRUE(always_says(exchange(8, halves), two_warps, kNoFault));
  EXPECT_TRUE(always_says(exchange(16, halves), two_warps, kRace));
}

TEST(Races, AFindingNamesBothAccesses) {
  EXPECT_EQ(PtxProgram(exchange(1, "")).verdict({{1}, {2}}),
            "race: in kernel k: at k.cu:4, thread 0 of block 0 reads bytes 4 to 7 of shared s, and "
            "at k.cu:2, thread 1 of block 0 writes there; nothing orders the two");
}

TEST(Races, AWriteRacesWithAnyOfManyReaders) {
  for (const int writer : {0, 31, 32, 95}) {
    EXPECT_TRUE(always_says({"ld.u32 r0, [m+1020]; st.u32 [own], r0; bar.warp.sync -1;",
                             formatted("setp.eq.u32 p0, t, {}; @p0 st.u32 [m+1020], 1;", writer)},
                            {{1}, {96}}, kRace))
        << writer;
  }
}

TEST(Races, OrderPassesFromLaneToLane) {
  const auto relay = [](const std::string& first_meeting) {
    return Strings{"setp.eq.u32 p0, t, 0; @p0 st.u32 [m], 7; setp.lt.u32 p1, t, 2;", first_meeting,
                   "@!p0 bar.warp.sync 6; setp.eq.u32 p2, t, 2; @p2 ld.u32 r0, [m];",
                   "bar.sync 0; st.u32 [own], r0;"};
  };
  EXPECT_TRUE(always_says(relay("@p1 bar.warp.sync 3;"), {{1}, {3}}, kNoFault));
  EXPECT_TRUE(always_says(relay(""), {{1}, {3}}, kRace));
}

TEST(Races, AProducerArrivesAtANamedBarrier) {
  const auto handed = [](const std::string& before, const std::string& after) {
    return Strings{"setp.lt.u32 p0, t, 32;", before, "@p0 bar.arrive 1, 64;", after,
                   "@p0 exit; bar.sync 1, 64; ld.u32 r0, [own+-128]; st.u32 [own], r0;"};
  };
  EXPECT_TRUE(always_says(handed("@p0 st.u32 [own], 7;", ""), {{1}, {64}}, kNoFault));
  EXPECT_TRUE(always_says(handed("", "@p0 st.u32 [own], 7;"), {{1}, {64}}, kRace));
}

TEST(Races, WritesRaceOnlyIfTheirValuesOrBytesMeet) {
  EXPECT_TRUE(always_says({"st.u32 [m], 1;"}, {{2}, {64}}, kNoFault));
  EXPECT_TRUE(always_says({"st.u32 [m], t;"}, {{1}, {2}}, kRace));
  EXPECT_TRUE(always_says({"st.u32 [m], b;"}, {{2}, {1}}, kRace));
  EXPECT_TRUE(always_says({"mad.wide.u32 a0, t, 1, m; st.u8 [a0], t;"}, {{1}, {64}}, kNoFault));
  EXPECT_TRUE(
      always_says({"setp.eq.u32 p0, b, 0; @p0 st.v4.u32 [m], {1, 1, 1, 1}; @!p0 st.u8 [m+12], 2;"},
                  {{2}, {1}}, kRace));
}

// Block 0 writes a word and raises a flag. Block 1 waits for the flag, and reads the word.
Strings message(const std::string& raise, const std::string& poll, const std::string& after = "") {
  return {"setp.eq.u32 p0, b, 1; @p0 bra top; st.u32 [m+4], 7;", raise + "exit;",
          "top:" + poll + "setp.eq.u32 p1, r0, 0; @p1 bra top;", after,
          "ld.u32 r1, [m+4]; st.u32 [m+8], r1;"};
}

TEST(Races, AMessageNeedsAFenceOfTheRightScope) {
  const std::string poll = "ld.volatile.u32 r0, [m];";
  const std::string raise = "st.volatile.u32 [m], 1;";
  const PtxProgram::Shape two{{2}, {1}};
  EXPECT_TRUE(always_says(message("membar.gl;" + raise, poll, "membar.gl;"), two, kNoFault));
  EXPECT_TRUE(always_says(message("membar.gl;" + raise, poll), two, kNoFault));
  EXPECT_TRUE(always_says(message("st.release.gpu.u32 [m], 1;", "ld.acquire.gpu.u32 r0, [m];"), two,
                          kNoFault));
  EXPECT_TRUE(always_says(message(raise, poll, "membar.gl;"), two, kRace));
  EXPECT_TRUE(always_says(message(raise + "membar.gl;", poll, "membar.gl;"), two, kRace));
  EXPECT_TRUE(always_says(message("membar.cta;" + raise, poll, "membar.gl;"), two, kRace));
  EXPECT_TRUE(always_says(message("membar.gl; st.volatile.u32 [m+12], 1; exit;", "mov.u32 r0, 1;"),
                          two, kRace));
  EXPECT_TRUE(always_says(message("membar.gl;" + raise, "ld.u32 r0, [m];"), two, kRace));
}

TEST(Races, AFlagInSharedMemoryIsItsBlocksOwn) {
  const std::string flag = ".shared .b32 s; cvta.shared.u64 a0, s; st.u32 [a0], 0; bar.sync 0;";
  EXPECT_TRUE(
      always_says({flag, "setp.ge.u32 p0, t, 32; @p0 bra top; st.u32 [own], 7; bar.warp.sync -1;",
                   "red.release.cta.or.b32 [a0], 1; exit;",
                   "top: ld.acquire.cta.u32 r0, [a0]; setp.eq.u32 p1, r0, 0; @p1 bra top;",
                   "ld.u32 r1, [own+-128]; st.u32 [own], r1;"},
                  {{4}, {64}}, kNoFault));
  PtxProgram across({".shared .b32 s; setp.eq.u32 p0, b, 0; @p0 st.u32 [m], 7; membar.gl;",
                     "atom.shared.exch.b32 r0, [s], 1; membar.gl; @!p0 ld.u32 r1, [m];",
                     "add.u32 r1, r1, r0; st.u32 [own+4], r1;"});
  EXPECT_TRUE(contains(across.verdict({{2}, {1}}), kRace));
}

Strings under_a_lock(const std::string& on_entry, const std::string& on_exit) {
  return {"top: atom.cas.b32 r0, [m], 0, 1; setp.ne.u32 p0, r0, 0; @p0 bra top;", on_entry,
          "ld.u32 r1, [m+4]; add.u32 r1, r1, 1; st.u32 [m+4], r1;", on_exit,
          "atom.exch.b32 r2, [m], 0;"};
}

TEST(Races, ALockNeedsBothItsFences) {
  const Strings sound = under_a_lock("membar.gl;", "membar.gl;");
  EXPECT_TRUE(always_says(sound, {{3}, {40}}, kNoFault));
  EXPECT_EQ(PtxProgram(sound).run({0, 0}, {{3}, {40}, 5}), (Words{0, 120}));
  EXPECT_TRUE(always_says(under_a_lock("membar.gl;", ""), {{3}, {1}}, kRace));
  EXPECT_TRUE(always_says(under_a_lock("", "membar.gl;"), {{3}, {1}}, kRace));
}

TEST(Races, TheLastBlockGathersWhatAllHaveFenced) {
  const auto gather = [](const std::string& publish) {
    return Strings{".shared .b32 ticket; st.u32 [own+4], 1; setp.eq.u32 p0, t, 0;",
                   publish,
                   "@p0 atom.add.u32 r0, [m], 1; @p0 st.shared.u32 [ticket], r0; bar.sync 0;",
                   "ld.shared.u32 r0, [ticket]; setp.ne.u32 p1, r0, 2; @p1 exit;",
                   "mad.wide.u32 a0, t, 12, m; ld.u32 r1, [a0+4]; ld.u32 r2, [a0+12];",
                   "add.u32 r1, r1, r2; st.u32 [a0+4], r1; @p0 st.u32 [m], 0;"};
  };
  EXPECT_TRUE(always_says(gather("membar.gl; bar.sync 0;"), {{3}, {64}}, kNoFault));
  EXPECT_TRUE(always_says(gather("bar.sync 0; @p0 membar.gl;"), {{3}, {64}}, kNoFault));
  EXPECT_TRUE(always_says(gather("@p0 membar.gl; bar.sync 0;"), {{3}, {64}}, kRace));
  EXPECT_TRUE(always_says(gather("bar.sync 0;"), {{3}, {64}}, kRace));
}

TEST(Races, AtomicsMustShareAScopeAndFollowTheirStart) {
  EXPECT_TRUE(always_says({"red.add.u32 [m], 1;"}, {{2}, {64}}, kNoFault));
  EXPECT_TRUE(always_says({"red.cta.add.u32 [m], 1;"}, {{1}, {64}}, kNoFault));
  EXPECT_TRUE(always_says({"red.cta.add.u32 [m], 1;"}, {{2}, {1}}, "atomic only in its block"));
  const Strings cleared{"or.b32 r0, t, b; setp.eq.u32 p0, r0, 0; @p0 st.u32 [m], 0; bar.sync 0;",
                        "red.add.u32 [m], 1;"};
  EXPECT_TRUE(always_says(cleared, {{1}, {64}}, kNoFault));
  EXPECT_TRUE(always_says(cleared, {{2}, {64}}, kRace));
  EXPECT_TRUE(always_says({"ld.volatile.u32 r0, [m]; add.u32 r0, r0, 1; st.volatile.u32 [m], r0;"},
                          {{8}, {1}}, kRace));
}

TEST(Races, AHarmlessReadIsAConvention) {
  EXPECT_TRUE(always_says({"st.u32 [own], 1; ld.u32 r5, [own+4];"}, {{1}, {64}}, "convention: "));
  const auto guarded = [](const std::string& deed) {
    return Strings{"ld.u32 r0, [m]; setp.gt.s32 p0, r0, 99; @p0 bra done;", deed, "done:"};
  };
  EXPECT_TRUE(always_says(guarded("red.max.s32 [m], t;"), {{2}, {32}}, "only guards the atomic"));
  EXPECT_TRUE(always_says(guarded("red.add.s32 [m], 1;"), {{2}, {32}}, kRace));
  EXPECT_TRUE(always_says(guarded("red.max.s32 [m], t; st.u32 [own+4], 1;"), {{2}, {32}}, kRace));
}

bool some_schedule_gives(const Strings& lines, Dim3 grid, size_t word,
                         const std::function<bool(int32_t)>& is_sought) {
  PtxProgram program(lines);
  bool is_found = false;
  for (uint64_t seed = 0; seed < 4 * kSchedules; ++seed) {
    is_found |= is_sought(program.run(Words(4), {grid, {1}, seed})[word]);
    EXPECT_EQ(program.verdict(), "");
  }
  return is_found;
}

TEST(Races, SomeScheduleShowsAMissingRetry) {
  const auto counting = [](const std::string& retry) {
    return Strings{"ld.u32 r0, [m];", "top: add.u32 r1, r0, 1; atom.cas.b32 r2, [m], r0, r1;",
                   "setp.ne.u32 p0, r2, r0; mov.u32 r0, r2;", retry};
  };
  const auto is_short = [](int32_t count) { return count != 8; };
  EXPECT_TRUE(some_schedule_gives(counting(""), {8}, 0, is_short));
  EXPECT_FALSE(some_schedule_gives(counting("@p0 bra top;"), {8}, 0, is_short));
}

TEST(Races, SomeScheduleShowsAMissingFenceBetweenRelaxedAccesses) {
  const auto relaxed = [](const std::string& fence) {
    return Strings{"setp.eq.u32 p0, b, 1; @p0 bra top; st.volatile.u32 [m+4], 7;", fence,
                   "st.volatile.u32 [m], 1; exit;",
                   "top: ld.volatile.u32 r0, [m]; setp.eq.u32 p1, r0, 0; @p1 bra top; membar.gl;",
                   "ld.volatile.u32 r1, [m+4]; st.u32 [m+8], r1;"};
  };
  const auto is_stale = [](int32_t word) { return word != 7; };
  EXPECT_TRUE(some_schedule_gives(relaxed(""), {2}, 2, is_stale));
  EXPECT_FALSE(some_schedule_gives(relaxed("membar.gl;"), {2}, 2, is_stale));
}

TEST(Races, StreamsAreOrderedOnlyByTheirClocks) {
  PtxProgram program({"ld.u32 r0, [own]; add.u32 r0, r0, 1; st.u32 [own], r0;"});
  const auto races = [&](const std::function<void(Stream&)>& wait, bool is_a_fill) {
    program.run({0}, {{1}, {1}});
    Stream other{.id = 1};
    wait(other);
    is_a_fill ? program.machine.fill(program.region->address, 0, 4, other, {})
              : program.machine.launch(program.launch, other);
    return contains(program.verdict(), "on another stream; nothing orders the two");
  };
  for (const bool is_a_fill : {false, true}) {
    EXPECT_TRUE(races([](Stream&) {}, is_a_fill));
    EXPECT_FALSE(races([&](Stream& other) { other.clock.join(program.stream.clock); }, is_a_fill));
    EXPECT_FALSE(races([&](Stream&) { program.machine.host_clock().join(program.stream.clock); },
                       is_a_fill));
  }
}

}  // namespace
}  // namespace tensorvet::gpu
