#include "properties/parsers/parsers.hpp"

#include <algorithm>
#include <array>

#include "case/case_file.hpp"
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

bool same_cursor_blob(const CursorBlob& a, const CursorBlob& b) {
  return a.name == b.name && a.cursor.tree().names() == b.cursor.tree().names() &&
         a.cursor.offsets() == b.cursor.offsets();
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

}  // namespace

bool survives::parse_shape_record(ByteView input) {
  const Shape shape = read_shape_record(input);
  return without_error([&] { return std::ranges::equal(write_shape_record(shape), input); });
}

bool survives::parse_mxnet_arrays(ByteView input) {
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

bool survives::parse_npy(ByteView input) {
  return arrays_survive(input, scan_npy, [&](ByteSink& out, const ArrayList& list) {
    const size_t options = input.size();
    write_npy(out, std::get<Tensor>(list.arrays.at(0)),
              {static_cast<int>(1 + options % 3), (options & 1) != 0, (options & 2) != 0});
  });
}

bool survives::parse_npz(ByteView input) {
  return arrays_survive(input, scan_npz, [&](ByteSink& out, const ArrayList& list) {
    write_npz(out, list, input.size() % 2 == 1);
  });
}

bool survives::parse_safetensors(ByteView input) {
  return arrays_survive(input, scan_safetensors, write_safetensors);
}

bool survives::parse_scala_states(ByteView input) {
  return rewrites_alike(input, from_memory<read_scala_entries>, write_scala_entries,
                        same_scala_entries);
}

bool survives::parse_checkpoint(ByteView input) {
  const auto write = [](ByteSink& out, const Checkpoint& checkpoint) {
    write_checkpoint(out, checkpoint.updater, checkpoint.weights);
  };
  return rewrites_alike(input, from_memory<read_checkpoint>, write, same_checkpoint);
}

bool survives::parse_cursor_blob(ByteView input) {
  const auto write = [](ByteSink& out, const CursorBlob& blob) {
    write_cursor_blob(out, blob.name, blob.cursor);
  };
  return rewrites_alike(input, read_cursor_blob, write, same_cursor_blob);
}

// Inference and binding may refuse what loads, but must not crash on it.
bool survives::parse_symbol_json(ByteView input) {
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

bool survives::parse_case_file(ByteView input) {
  const CaseFile file = tensorvet::parse_case_file(text_of(input));
  return without_error([&] {
    const CaseFile again = tensorvet::parse_case_file(write_case_file(file));
    return identical(again.the_case, file.the_case) && again.note == file.note &&
           again.backend == file.backend && again.repeats == file.repeats;
  });
}

// What a worker sends may have been trampled by the runtime that it hosts. The first byte says
// which message this is.
bool survives::parse_worker_message(ByteView input) {
  if (input.empty()) fail("the message is empty");
  const auto rewritten = [&](ByteView message) {
    return input.front() % 2 == 0 ? encode(decode<Outcome>(message))
                                  : encode(decode<Greeting>(message));
  };
  const Bytes once = rewritten(input.subspan(1));
  return without_error([&] { return rewritten(once) == once; });
}

std::span<const Parser> all_parsers() {
  static constexpr std::array<Parser, 12> kParsers{{
      {"parse_shape_record", survives::parse_shape_record},
      {"parse_mxnet_arrays", survives::parse_mxnet_arrays},
      {"parse_npy", survives::parse_npy},
      {"parse_npz", survives::parse_npz},
      {"parse_safetensors", survives::parse_safetensors},
      {"parse_scala_states", survives::parse_scala_states},
      {"parse_checkpoint", survives::parse_checkpoint},
      {"parse_cursor_blob", survives::parse_cursor_blob},
      {"parse_symbol_json", survives::parse_symbol_json},
      {"parse_case_file", survives::parse_case_file},
      {"parse_worker_message", survives::parse_worker_message},
      {"parse_ptx", survives::parse_ptx},
  }};
  return kParsers;
}

std::optional<std::string> broken_by(ByteView input, Parser::Survives* survives) {
  try {
    if (!survives(input)) return "state: the input loads, but does not survive a round trip";
  } catch (const Error& refusal) {
    if (*refusal.what() == '\0') return "error: the input is refused without a message";
  }
  return std::nullopt;
}

}  // namespace tensorvet
