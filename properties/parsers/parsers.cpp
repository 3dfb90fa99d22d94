#include "properties/parsers/parsers.hpp"

#include <algorithm>
#include <array>

#include "case/case_file.hpp"
#include "properties/parsers/ptx.hpp"
#include "runner/worker/wire.hpp"
#include "state/arrays/array_file.hpp"
#include "state/arrays/formats/mxnet_arrays.hpp"
#include "state/arrays/formats/npz.hpp"
#include "state/arrays/formats/safetensors.hpp"
#include "state/arrays/formats/shape_record.hpp"
#include "state/datasets/cursor_blob.hpp"
#include "state/mxnet/executor/executor.hpp"
#include "state/mxnet/formats/symbol_json.hpp"
#include "state/optimizers/checkpoint.hpp"
#include "state/optimizers/scala_states.hpp"

namespace tensorvet {
namespace {

// An Error in the second half is a failure, where one in the first is a refusal.
template <class RoundTrip>
bool without_error(RoundTrip round_trip) {
  try {
    return round_trip();
  } catch (const Error&) {
    return false;
  }
}

bool shape_record_survives(ByteView input) {
  const Shape shape = read_shape_record(input);
  return without_error([&] { return std::ranges::equal(write_shape_record(shape), input); });
}

ArrayList arrays_in(ByteView input, ArrayScanner scan) {
  MemoryReader reader(input);
  return read_arrays(reader, scan);
}

// Also that inspect, which streams the file, takes whatever loads. What is written must be
// recognised by its content.
bool arrays_survive(ByteView input, ArrayScanner scan,
                    const std::function<void(ByteSink&, const ArrayList&)>& write) {
  const ArrayList list = arrays_in(input, scan);
  return without_error([&] {
    MemoryReader streamed(input);
    scan(streamed, [](const std::optional<StoredArray>& stored, ByteReader& source) {
      if (stored) sum_of_values(*stored, source);
    });
    const Bytes bytes = write_to_memory([&](ByteSink& out) { write(out, list); });
    MemoryReader reader(bytes);
    const ArrayList again = read_arrays(reader);
    return again.labels == list.labels && std::ranges::equal(again.arrays, list.arrays, same_array);
  });
}

bool mxnet_arrays_survive(ByteView input) {
  return arrays_survive(input, scan_mxnet_arrays, [&](ByteSink& out, const ArrayList& list) {
    const auto is_sparse = [](const Array& each) {
      return std::holds_alternative<SparseTensor>(each);
    };
    const bool has_sparse = std::ranges::any_of(list.arrays, is_sparse);
    write_mxnet_arrays(
        out, list,
        has_sparse || input.size() % 2 == 0 ? MxnetVersion::automatic : MxnetVersion::v3);
  });
}

bool npy_survives(ByteView input) {
  return arrays_survive(input, scan_npy, [&](ByteSink& out, const ArrayList& list) {
    const size_t options = input.size();
    write_npy(out, std::get<Tensor>(list.arrays.at(0)),
              {static_cast<int>(1 + options % 3), (options & 1) != 0, (options & 2) != 0});
  });
}

bool npz_survives(ByteView input) {
  return arrays_survive(input, scan_npz, [&](ByteSink& out, const ArrayList& list) {
    write_npz(out, list, input.size() % 2 == 1);
  });
}

bool safetensors_survive(ByteView input) {
  return arrays_survive(input, scan_safetensors, write_safetensors);
}

// What is read must be the same once written and read again, and then give the same bytes.
template <class Read, class Write, class Same>
bool rewrites_alike(ByteView input, Read read, Write write, Same same) {
  const auto first = read(input);
  return without_error([&] {
    const Bytes once = write_to_memory([&](ByteSink& out) { write(out, first); });
    const auto again = read(once);
    return same(again, first) && write_to_memory([&](ByteSink& out) { write(out, again); }) == once;
  });
}

template <auto kRead>
auto from_memory(ByteView input) {
  MemoryReader reader(input);
  return kRead(reader);
}

bool same_scala_entries(const std::vector<ScalaEntry>& a, const std::vector<ScalaEntry>& b) {
  return std::ranges::equal(a, b, [](const ScalaEntry& x, const ScalaEntry& y) {
    return x.key == y.key && same_tensors(x.tensors, y.tensors);
  });
}

bool scala_states_survive(ByteView input) {
  return rewrites_alike(input, from_memory<read_scala_entries>, write_scala_entries,
                        same_scala_entries);
}

bool same_checkpoint(const Checkpoint& a, const Checkpoint& b) {
  const auto same_weight = [](const auto& x, const auto& y) {
    return x.first == y.first && same_contents(x.second, y.second);
  };
  const auto same_state = [](const auto& x, const auto& y) {
    return x.first == y.first && x.second.steps == y.second.steps &&
           same_tensors(x.second.tensors, y.second.tensors);
  };
  return a.updater.optimizer().settings == b.updater.optimizer().settings &&
         a.updater.random().state() == b.updater.random().state() &&
         std::ranges::equal(a.updater.states(), b.updater.states(), same_state) &&
         std::ranges::equal(a.weights, b.weights, same_weight);
}

bool checkpoint_survives(ByteView input) {
  const auto write = [](ByteSink& out, const Checkpoint& checkpoint) {
    write_checkpoint(out, checkpoint.updater, checkpoint.weights);
  };
  return rewrites_alike(input, from_memory<read_checkpoint>, write, same_checkpoint);
}

bool same_cursor_blob(const CursorBlob& a, const CursorBlob& b) {
  return a.name == b.name && a.cursor.tree().names() == b.cursor.tree().names() &&
         a.cursor.offsets() == b.cursor.offsets();
}

bool cursor_blob_survives(ByteView input) {
  const auto write = [](ByteSink& out, const CursorBlob& blob) {
    write_cursor_blob(out, blob.name, blob.cursor);
  };
  return rewrites_alike(input, read_cursor_blob, write, same_cursor_blob);
}

bool case_file_survives(ByteView input) {
  const CaseFile file = parse_case_file(text_of(input));
  return without_error([&] {
    const CaseFile again = parse_case_file(write_case_file(file));
    return identical(again.the_case, file.the_case) && again.note == file.note &&
           again.backend == file.backend && again.repeats == file.repeats;
  });
}

bool bind_if_small(const Symbol& symbol) {
  constexpr int64_t kFewElements = 256;
  const SymbolGraph graph(symbol);
  for (const Dims& dims : known_dims(graph, infer_shapes(graph, {}))) {
    if (std::ranges::any_of(dims, [](int64_t extent) { return extent > kFewElements; }) ||
        element_count(dims) > kFewElements)
      return false;
  }
  Executor::simple_bind(symbol, {});
  return true;
}

// Inference and binding may refuse what loads, but must not crash on it.
bool symbol_json_survives(ByteView input) {
  const SymbolFile file = read_symbol_json(text_of(input));
  without_error([&] { return bind_if_small(file.symbol); });
  return without_error([&] {
    const std::string once = write_symbol_json(file.symbol, file.mode);
    const Symbol again = read_symbol_json(once).symbol;
    return write_symbol_json(again, file.mode) == once &&
           again.outputs() == file.symbol.outputs() &&
           again.arguments() == file.symbol.arguments() &&
           again.attributes() == file.symbol.attributes();
  });
}

// What a worker sends may have been trampled by the runtime that it hosts. The first byte says
// which message this is.
bool worker_message_survives(ByteView input) {
  if (input.empty()) fail("the message is empty");
  const auto rewritten = [&](ByteView message) {
    return input.front() % 2 == 0 ? encode(decode<Outcome>(message))
                                  : encode(decode<Greeting>(message));
  };
  const Bytes once = rewritten(input.subspan(1));
  return without_error([&] { return rewritten(once) == once; });
}

constexpr std::array<Parser, 12> kParsers{{
    {"parse_shape_record", shape_record_survives},
    {"parse_mxnet_arrays", mxnet_arrays_survive},
    {"parse_npy", npy_survives},
    {"parse_npz", npz_survives},
    {"parse_safetensors", safetensors_survive},
    {"parse_scala_states", scala_states_survive},
    {"parse_checkpoint", checkpoint_survives},
    {"parse_cursor_blob", cursor_blob_survives},
    {"parse_symbol_json", symbol_json_survives},
    {"parse_case_file", case_file_survives},
    {"parse_worker_message", worker_message_survives},
    {"parse_ptx", ptx_survives},
}};

}  // namespace

std::span<const Parser> all_parsers() { return kParsers; }

}  // namespace tensorvet
