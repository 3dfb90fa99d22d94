#include <numeric>

#include "properties/tests/state/files.hpp"
#include "state/arrays/formats/safetensors.hpp"
#include "state/optimizers/java_stream.hpp"

// The files in fixtures/jvm come from a real JVM: peers/UpdaterStreams.java writes them.

namespace tensorvet {
namespace {

Tensor counting_from(double first, int64_t length) {
  std::vector<double> values(length);
  std::iota(values.begin(), values.end(), first);
  return floats({length}, values);
}

Updater loaded_from(ByteView stream, const Attributes& settings) {
  Updater updater(Optimizer(settings.over({{"variant", "scala"}})));
  MemoryReader in(stream);
  load_scala_states(in, updater);
  return updater;
}

TEST(JavaStream, BlocksAreCutAsTheJvmCutsThem) {
  for (const size_t size : {255, 256, 1024, 1025, 2048, 3012}) {
    Bytes payload(size);
    for (size_t i = 0; i < size; ++i) payload[i] = i % 251;
    const Bytes expected = fixture(formatted("jvm/payload_{}.bin", size));
    EXPECT_EQ(write_to_memory([&](ByteSink& out) {
                JavaStreamWriter stream(out, size);
                stream.put(ByteView(payload).first(3), "the start");
                stream.put(ByteView(payload).subspan(3), "the rest");
              }),
              expected);
    MemoryReader outer(expected);
    JavaStreamReader in(outer);
    EXPECT_EQ(in.read_text(in.size(), "the payload"), text_of(payload));
  }
}

TEST(ScalaStates, TheJvmsStreamsReadAndAreWrittenByteForByte) {
  KeyStates nulls;
  for (Key key = -3; key < 200; ++key) nulls[key];
  KeyStates records;
  KeyStates bundles;
  for (const auto& [key, length] : {std::pair{0, 2}, {1, 0}, {2, 300}}) {
    records[key].tensors = {counting_from(key, length)};
    bundles[key].tensors = {counting_from(key, length), counting_from(key + 10, length)};
  }
  const auto expect_file = [](const std::string& name, const Attributes& settings,
                              const KeyStates& states) {
    const Bytes bytes = fixture("jvm/" + name);
    Updater updater(Optimizer(settings.over({{"variant", "scala"}})));
    updater.set_states(states);
    EXPECT_EQ(scala_stream_of(updater), bytes) << name;
    EXPECT_EQ(checkpoint_of(loaded_from(bytes, settings)), checkpoint_of(updater)) << name;
  };
  expect_file("no_keys.states", {{"rule", "adam"}}, {});
  expect_file("sgd.states", {{"rule", "sgd"}}, nulls);
  expect_file("sgd.states", {{"rule", "sgld"}}, nulls);
  expect_file("momentum.states", {{"rule", "sgd"}, {"momentum", 0.9}}, records);
  expect_file("momentum.states", {{"rule", "dcasgd"}}, records);
  expect_file("adam.states", {{"rule", "adam"}}, bundles);
}

TEST(ScalaStates, TheFaultyWritersStreamsGetTheirCause) {
  const auto read = [](const Bytes& bytes) { return read_from(bytes, read_scala_entries); };
  EXPECT_REFUSED(read(fixture("jvm/sgd_faulty.states")),
                 "the entry count at byte 6 is 203, but the stream ends at byte 10 after 0. "
                 "MXNet's Scala updater");
  EXPECT_REFUSED(read(fixture("jvm/mixed_faulty.states")), "it counted null states");
  // 1,024 bytes of payload that end with an entry could be either.
  Bytes cut = write_to_memory(
      [](ByteSink& out) { write_scala_entries(out, {{0, {counting_from(0, 245)}}, {1, {}}}); });
  cut.resize(4 + 5 + 1024);
  EXPECT_REFUSED(read(cut), "Or else the file was cut off");
}

TEST(ScalaStates, BlocksOfAnySizeAreJoinedAndWhatFollowsIsIgnored) {
  const auto entries =
      read_from(from_hex("ACED0005 7702 0000 7700 7A00000003 000100 7707 000007 FFFFFFFF 0A"),
                read_scala_entries);
  ASSERT_EQ(entries.size(), 1U);
  EXPECT_EQ(entries[0].key, 7);
  EXPECT_REFUSED(read_from(from_hex("ACED0005 7372"), read_scala_entries),
                 "the tag 0x73 at byte 4 ends the stream");
}

TEST(ScalaStates, ALoadMergesAndDropsTheStepCounts) {
  Updater updater = loaded_from(fixture("jvm/momentum.states"), {{"rule", "adagrad"}});
  for (const Key key : {0, 9}) updater.update(key, floats({2}, {1, 2}), floats({2}, {3, 4}));
  const Bytes bytes = fixture("jvm/momentum.states");
  MemoryReader in(bytes);
  load_scala_states(in, updater);
  EXPECT_EQ(shown(updater.states().at(0).tensors.at(0)), "float32[2] 0, 1");
  EXPECT_EQ(shown(updater.states().at(9).tensors.at(0)), "float32[2] 9, 16");
  EXPECT_EQ(loaded_from(scala_stream_of(updater), {{"rule", "adagrad"}}).states().at(9).steps, 0);
  EXPECT_REFUSED(
      scala_stream_of(Updater(Optimizer({{"rule", "sgd"}, {"master_weights", int64_t{1}}}))),
      "no place for master weights");
}

Checkpoint sample_checkpoint() {
  Checkpoint checkpoint{
      Updater(Optimizer({{"rule", "sgd"},
                         {"momentum", 0.5},
                         {"lr", 0.25},
                         {"lr_mult.-2", 0.5},
                         {"master_weights", int64_t{1}},
                         {"schedule", "milestones"},
                         {"milestones", Dims{1, 9}},
                         {"decay_factor", 0.5}})),
      {{-2, floats({2}, {1, 2}, DType::float16)}, {0, floats({0}, {})}, {5, floats({}, {3})}}};
  checkpoint.updater.update(-2, checkpoint.weights.at(-2), floats({2}, {8, -8}, DType::float16));
  checkpoint.updater.update(0, checkpoint.weights.at(0), floats({0}, {}));
  return checkpoint;
}

// Every later release must pass this on the same file.
TEST(Checkpoints, AFileOfFormatOneResumes) {
  auto [updater, weights] = read_from(fixture("checkpoint_1.safetensors"), read_checkpoint);
  const Checkpoint expected = sample_checkpoint();
  EXPECT_EQ(checkpoint_of(updater, weights), checkpoint_of(expected.updater, expected.weights));
  updater.update(-2, weights.at(-2), floats({2}, {16, 16}, DType::float16));
  EXPECT_EQ(shown(weights.at(-2)), "float16[2] -1.5, 2.5");
}

TEST(Checkpoints, WhatIsNotOneIsRefused) {
  const auto edited = [](const std::function<void(Labels&)>& edit) {
    ArrayList list = recognized(fixture("checkpoint_1.safetensors"));
    edit(list.labels);
    return read_from(write_to_memory([&](ByteSink& out) { write_safetensors(out, list); }),
                     read_checkpoint);
  };
  EXPECT_REFUSED(edited([](Labels& l) { l.metadata.clear(); }), "is no checkpoint");
  EXPECT_REFUSED(edited([](Labels& l) { l.metadata["tensorvet.checkpoint"] = "2"; }),
                 "has format 2, and this release reads format 1");
  EXPECT_REFUSED(edited([](Labels& l) { l.metadata["optimizer.lr"] = "0,5"; }),
                 "lr must be a real number");
  EXPECT_REFUSED(edited([](Labels& l) { l.metadata["optimizer.momentum"] = "0"; }),
                 "'state.-2.momentum', which is no weight");
  EXPECT_REFUSED(edited([](Labels& l) { *std::ranges::find(l.names, "steps") = "step"; }),
                 "has no tensor 'steps'");
}

}  // namespace
}  // namespace tensorvet
