#include <sys/resource.h>

#include <csignal>
#include <set>

#include "properties/tests/state/files.hpp"
#include "state/arrays/formats/mxnet_arrays.hpp"
#include "state/arrays/formats/npz.hpp"
#include "state/arrays/formats/safetensors.hpp"
#include "state/datasets/cursor_blob.hpp"

// Every format, cut short at every byte: once in reading, and once by a disk that fills up.

namespace tensorvet {
namespace {

struct SampleFile {
  std::string name;
  Writing write;
  std::function<void(ByteView)> read;
  size_t fields;  // At least this many are named by the errors of writing.
};

Updater trained_adam(const Dims& dims) {
  Updater updater(Optimizer({{"rule", "adam"}, {"variant", "scala"}}));
  for (const Key key : {0, 1}) {
    const Tensor ones = filled(dims, 1);
    updater.update(key, ones.copy(), ones);
  }
  return updater;
}

std::vector<SampleFile> sample_files() {
  const Tensor matrix = floats({2, 2}, {1, 0, 0, 4});
  const ArrayList dense{{matrix, list({}), list({7})}, {{"a", "b", "c"}}};
  const ArrayList mixed{{matrix, NoArray{}, SparseTensor::from_dense(StorageType::csr, matrix),
                         SparseTensor::from_dense(StorageType::row_sparse, matrix)},
                        {{"a", "b", "c", "d"}}};
  const Updater long_adam = trained_adam({140});
  const Updater square_adam = trained_adam({2, 2});
  const TreeCursor cursor(FieldTree({"a", "b:lengths", "b:values"}), {2, 5});
  return {
      {"mxnet", [=](ByteSink& out) { write_mxnet_arrays(out, mixed); }, recognized, 11},
      {"npy", [=](ByteSink& out) { write_npy(out, matrix); }, recognized, 2},
      {"stored", [=](ByteSink& out) { write_npz(out, dense); }, recognized, 4},
      {"deflated", [=](ByteSink& out) { write_npz(out, dense, true); }, recognized, 4},
      {"safetensors", [=](ByteSink& out) { write_safetensors(out, dense); }, recognized, 3},
      {"scala", [=](ByteSink& out) { write_scala_states(out, long_adam); },
       [](ByteView bytes) { read_from(bytes, read_scala_entries); }, 8},
      {"checkpoint", [=](ByteSink& out) { write_checkpoint(out, square_adam, {{0, matrix}}); },
       [](ByteView bytes) { read_from(bytes, read_checkpoint); }, 8},
      {"cursor", [=](ByteSink& out) { write_cursor_blob(out, "c", cursor); },
       [](ByteView bytes) { read_cursor_blob(bytes); }, 4},
  };
}

std::string message_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was refused";
}

// The kernel refuses each write past this size, as a full disk would.
std::string message_with_room_for(size_t bytes, const std::function<void()>& action) {
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{bytes, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  std::string message = message_of(action);
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  return message;
}

TEST(Damage, EveryTruncationNamesAFieldAndAByteWithinTheFile) {
  for (const SampleFile& file : sample_files()) {
    const Bytes whole = write_to_memory(file.write);
    file.read(whole);
    for (size_t size = 0; size < whole.size(); ++size) {
      // A copy, so that ASan sees a read past the cut.
      const Bytes cut(whole.data(), whole.data() + size);
      const std::string message = message_of([&] { file.read(cut); });
      SCOPED_TRACE(formatted("{} cut to {} bytes: {}", file.name, size, message));
      const size_t place = message.find(" at byte ");
      ASSERT_TRUE(place != std::string::npos && place > 0);
      ASSERT_LE(std::stoull(message.substr(place + 9)), size);
      ASSERT_EQ(message.find("null states"), std::string::npos);
    }
  }
}

TEST(Damage, AFailedLoadLeavesTheUpdaterAsItWas) {
  const Bytes whole = scala_stream_of(trained_adam({140}));
  Updater updater = trained_adam({3});
  const Bytes before = checkpoint_of(updater);
  for (size_t size = 0; size < whole.size(); ++size) {
    MemoryReader in(ByteView(whole).first(size));
    ASSERT_TRUE(refuses([&] { load_scala_states(in, updater); }, " at byte "));
  }
  // The first key suits the optimizer, and the second does not.
  const Bytes mixed = write_to_memory([](ByteSink& out) {
    write_scala_entries(out, {{0, {floats({1}, {1}), floats({1}, {2})}}, {1, {}}});
  });
  MemoryReader in(mixed);
  EXPECT_REFUSED(load_scala_states(in, updater), "key 1: the state has 0 tensors, but adam");
  EXPECT_EQ(checkpoint_of(updater), before);
}

TEST(Damage, AFailureAtEveryWrittenByteNamesItAndKeepsTheOldFile) {
  const std::shared_ptr<const Path> folder = temporary_folder();
  const Path path = *folder / "file";
  for (const SampleFile& file : sample_files()) {
    write_file(path, "the old contents");
    const Bytes whole = write_to_memory(file.write);
    std::set<std::string> fields;
    for (size_t room = 0; room < whole.size(); ++room) {
      const std::string message =
          message_with_room_for(room, [&] { write_file(path, file.write); });
      const std::string ending = formatted(" at byte {}: File too large", room);
      ASSERT_TRUE(message.starts_with("cannot write " + path.string()) && message.ends_with(ending))
          << file.name << ": " << message;
      fields.insert(message.substr(0, message.size() - ending.size()));
      ASSERT_EQ(read_file(path, 100), "the old contents");
      ASSERT_EQ(std::distance(std::filesystem::directory_iterator(*folder), {}), 1);
    }
    EXPECT_GE(fields.size(), file.fields) << joined(fields, "\n");
    write_file(path, file.write);
    EXPECT_EQ(read_file(path, UINT32_MAX), text_of(whole));
  }
}

}  // namespace
}  // namespace tensorvet
