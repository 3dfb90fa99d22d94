// The project's side of state.py, which runs each measurement in a process of its own.
//
//   write FORMAT FILE    1 GiB of float32
//   load FILE            prints the seconds that it took
//   keys FORMAT COUNT    the same, for making, saving and loading that many small arrays

#include <cstdio>
#include <numeric>

#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "state/arrays/array_file.hpp"
#include "state/arrays/formats/mxnet_arrays.hpp"
#include "state/arrays/formats/npz.hpp"
#include "state/arrays/formats/safetensors.hpp"
#include "state/optimizers/checkpoint.hpp"
#include "state/optimizers/scala_states.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kElementsInGibibyte = int64_t{1} << 28;

void write_as(const std::string& format, ByteSink& out, const ArrayList& list) {
  if (format == "npy") return write_npy(out, std::get<Tensor>(list.arrays.front()));
  if (format == "npz" || format == "npz-deflated") return write_npz(out, list, format != "npz");
  if (format == "safetensors") return write_safetensors(out, list);
  write_mxnet_arrays(out, list);
}

Tensor ramp(const Dims& dims) {
  Tensor tensor(DType::float32, dims);
  auto* const values = reinterpret_cast<float*>(tensor.data());
  for (int64_t i = 0, count = tensor.size(); i < count; ++i)
    values[i] = static_cast<float>(i % 251);
  return tensor;
}

ArrayList named(std::vector<Array> arrays) {
  ArrayList list{std::move(arrays)};
  for (size_t i = 0; i < list.arrays.size(); ++i)
    list.labels.names.push_back(formatted("arg:layer{}_weight", i));
  return list;
}

ArrayList gibibyte(const std::string& format) {
  if (format == "mxnet-sparse") {
    // Half of the bytes are indices.
    const int64_t rows = kElementsInGibibyte / 4;
    const Tensor indices(DType::int64, {rows});
    std::iota(reinterpret_cast<int64_t*>(indices.data()),
              reinterpret_cast<int64_t*>(indices.data()) + rows, 0);
    return named(
        {SparseTensor(StorageType::row_sparse, {2 * rows, 2}, ramp({rows, 2}), {indices})});
  }
  const int64_t count = format == "npy" || format == "mxnet-one" ? 1
                        : format == "mxnet-small"                ? 16384
                                                                 : 256;
  return named(std::vector<Array>(count, ramp({kElementsInGibibyte / count / 128, 128})));
}

void round_trip_of_keys(const std::string& format, Key count) {
  const Tensor small = ramp({4});
  if (format != "checkpoint" && format != "scala") {
    const ArrayList list = named(std::vector<Array>(count, small));
    const Bytes bytes = write_to_memory([&](ByteSink& out) { write_as(format, out, list); });
    MemoryReader in(bytes);
    TV_ASSERT(read_arrays(in).labels == list.labels);
    return;
  }
  Updater updater(Optimizer({{"rule", "adam"}}));
  Weights weights;
  for (Key key = 0; key < count; ++key)
    updater.update(key, weights.emplace(key, small.copy()).first->second, small);
  const Bytes bytes = write_to_memory([&](ByteSink& out) {
    format == "scala" ? write_scala_states(out, updater) : write_checkpoint(out, updater, weights);
  });
  MemoryReader in(bytes);
  Updater loaded = format == "scala" ? Updater(updater.optimizer()) : read_checkpoint(in).updater;
  if (format == "scala") load_scala_states(in, loaded);
  TV_ASSERT(loaded.states().size() == updater.states().size());
}

void run(const Strings& arguments) {
  const Clock::time_point start = Clock::now();
  ArrayList loaded;  // Freeing it is not timed.
  if (arguments.at(0) == "write") {
    write_file(arguments.at(2),
               [&](ByteSink& out) { write_as(arguments[1], out, gibibyte(arguments[1])); });
  } else if (arguments[0] == "load") {
    FileReader in(arguments.at(1));
    loaded = read_arrays(in);
  } else {
    round_trip_of_keys(arguments.at(1), std::stoi(arguments.at(2)));
  }
  std::printf("%f\n", seconds_since(start));
}

}  // namespace
}  // namespace tensorvet

int main(int count, char** arguments) {
  try {
    tensorvet::run({arguments + 1, arguments + count});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tensorvet_bench: %s\n", error.what());
    return 2;
  }
}
