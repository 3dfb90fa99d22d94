#include <algorithm>

#include "properties/tests/peers.hpp"
#include "properties/tests/state/files.hpp"
#include "state/arrays/formats/mxnet_arrays.hpp"
#include "state/arrays/formats/npz.hpp"
#include "state/arrays/formats/safetensors.hpp"

// Files go both ways: the peer checks ours against its own arrays, and we check its files.

namespace tensorvet {
namespace {

using Crossing = PeerTest;

constexpr DTypeSet kNumpyDTypes =
    kSignedIntegers | kUnsignedIntegers |
    DTypeSet{DType::float32, DType::float64, DType::float16, DType::boolean};

void add_named(ArrayList& list, std::string name, Array array) {
  list.labels.names.push_back(std::move(name));
  list.arrays.push_back(std::move(array));
}

// As in peers/samples.py.
ArrayList samples(const std::vector<DType>& dtypes, bool scalars = true) {
  ArrayList list;
  for (const DType dtype : dtypes) {
    for (const Dims& dims : std::vector<Dims>{{}, {0}, {5}, {2, 3}, {0, 4}, {2, 0, 1}, {2, 3, 4}}) {
      if (dims.empty() && !scalars) continue;
      const Tensor tensor(dtype, dims);
      for (size_t i = 0; i < tensor.storage()->size(); ++i) {
        tensor.data()[i] = (i * 37 + 1) % 251 % (dtype == DType::boolean ? 2 : 256);
      }
      add_named(list, formatted("{}-{}", name_of(dtype), joined(dims, "x")), tensor);
    }
  }
  return list;
}

// In any order.
void expect_same_arrays(const ArrayList& actual, const ArrayList& expected) {
  ASSERT_EQ(actual.arrays.size(), expected.arrays.size());
  EXPECT_EQ(actual.labels.metadata, expected.labels.metadata);
  const Strings& names = actual.labels.names;
  for (size_t i = 0; i < expected.arrays.size(); ++i) {
    const auto found = std::ranges::find(names, expected.labels.names[i]);
    ASSERT_NE(found, names.end()) << expected.labels.names[i];
    EXPECT_TRUE(same_array(actual.arrays[found - names.begin()], expected.arrays[i])) << *found;
  }
}

TEST_F(Crossing, NumPy) {
  SKIP_WITHOUT("TENSORVET_NUMPY_PYTHON");
  ArrayList list = samples(kNumpyDTypes.members());
  std::vector<std::pair<std::string, size_t>> files;
  for (size_t i = 0; i < list.arrays.size(); ++i) {
    for (int form = 0; form < 12; ++form) {
      const NpyOptions options{1 + form / 4, form % 2 == 1, form % 4 >= 2};
      files.emplace_back(
          formatted("{}.{}{}{}.npy", list.labels.names[i], options.version,
                    options.fortran_order ? 'F' : 'C', options.big_endian ? "big" : "little"),
          i);
      write_file(folder / "ours" / files.back().first,
                 [&](ByteSink& out) { write_npy(out, std::get<Tensor>(list.arrays[i]), options); });
    }
  }
  add_named(list, "größe/π", list.arrays[2]);
  write_file(folder / "ours/stored.npz", [&](ByteSink& out) { write_npz(out, list); });
  write_file(folder / "ours/deflated.npz",
             [&](ByteSink& out) { write_npz(out, list, true, {3, true, true}); });
  write_file(folder / "ours/empty.npz", [&](ByteSink& out) { write_npz(out, {}); });

  ASSERT_TRUE(run_peer("TENSORVET_NUMPY_PYTHON", "numpy_files.py"));
  for (const auto& [name, i] : files) {
    EXPECT_TRUE(same_array(load("theirs/" + name).arrays.at(0), list.arrays[i])) << name;
    // Where the two orders are the same, NumPy states C order whatever it is asked.
    const auto& tensor = std::get<Tensor>(list.arrays[i]);
    if (name.find('F') == std::string::npos || (tensor.rank() > 1 && tensor.size() > 0)) {
      EXPECT_EQ(contents("ours/" + name), contents("theirs/" + name)) << name;
    }
  }
  expect_same_arrays(load("theirs/stored.npz"), list);
  expect_same_arrays(load("theirs/deflated.npz"), list);
  EXPECT_EQ(contents("ours/empty.npz"), contents("theirs/empty.npz"));
}

TEST_F(Crossing, Safetensors) {
  SKIP_WITHOUT("TENSORVET_NUMPY_PYTHON");
  ArrayList list = samples(kCommonDTypes.members());
  add_named(list, "größe \"π\"\n", list.arrays[2]);
  list.labels.metadata = {{"note", "tab\t, π"}};
  write_file(folder / "ours/all.safetensors", [&](ByteSink& out) { write_safetensors(out, list); });
  write_file(folder / "ours/empty.safetensors", [&](ByteSink& out) { write_safetensors(out, {}); });
  Updater updater(Optimizer({{"rule", "adam"}}));
  const Weights weights{{4, floats({2}, {1, 2})}};
  updater.update(4, weights.at(4), floats({2}, {3, -4}));
  write_file(folder / "ours/checkpoint.safetensors",
             [&](ByteSink& out) { write_checkpoint(out, updater, weights); });

  ASSERT_TRUE(run_peer("TENSORVET_NUMPY_PYTHON", "safetensors_files.py"));
  const ArrayList theirs = load("theirs/all.safetensors");
  expect_same_arrays(theirs, list);
  EXPECT_EQ(text_of(write_to_memory([&](ByteSink& out) { write_safetensors(out, theirs); })),
            contents("theirs/all.safetensors"));
  EXPECT_EQ(contents("ours/empty.safetensors"), contents("theirs/empty.safetensors"));
  FileReader reader(folder / "theirs/checkpoint.safetensors");
  const Checkpoint back = read_checkpoint(reader);
  EXPECT_EQ(text_of(checkpoint_of(back.updater, back.weights)),
            contents("ours/checkpoint.safetensors"));
}

TEST_F(Crossing, Mxnet) {
  SKIP_WITHOUT("TENSORVET_MXNET_PYTHON");
  const std::vector dtypes{DType::float32, DType::float64, DType::float16, DType::uint8,
                           DType::int32,   DType::int8,    DType::int64,   DType::boolean};
  std::map<std::string, ArrayList> files{{"legacy.nd", samples(dtypes, false)},
                                         {"numpy.nd", samples(dtypes)}};
  const Tensor dense = floats({4, 3}, {0, 1.5, 0, 0, 0, 0, -2, 0, 3, 0, 0, 0});
  for (const StorageType type : {StorageType::row_sparse, StorageType::csr}) {
    const auto add = [&](std::string_view name, const SparseTensor& array) {
      add_named(files["sparse.nd"], formatted("{}-{}", name_of(type), name), array);
    };
    add("some", SparseTensor::from_dense(type, dense));
    add("zeros", SparseTensor::from_dense(type, Tensor(DType::float32, dense.dims())));
    add("never_filled", SparseTensor::never_filled(type, DType::float32, dense.dims()));
    add("no_rows", SparseTensor::never_filled(type, DType::float32, {0, 3}));
  }
  for (const auto& file : files) {
    write_file(folder / "ours" / file.first,
               [&](ByteSink& out) { write_mxnet_arrays(out, file.second); });
  }

  ASSERT_TRUE(run_peer("TENSORVET_MXNET_PYTHON", "mxnet_files.py"));
  expect_same_arrays(load("theirs/hurried.nd"), files["sparse.nd"]);
  for (const auto& [name, list] : files) {
    expect_same_arrays(load("theirs/" + name), list);
    EXPECT_TRUE(contents("ours/" + name) == contents("theirs/" + name)) << name;
  }
}

}  // namespace
}  // namespace tensorvet
