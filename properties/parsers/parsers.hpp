#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/bytes.hpp"

namespace tensorvet {

// A parser, for fuzzing with raw bytes. Its property: the input is refused with a message, or it
// loads and then survives a round trip.
struct Parser {
  // Throws an Error to refuse the input. Otherwise says whether it survived.
  using Survives = bool(ByteView input);

  std::string_view name;
  Survives* survives;
};

// CMake makes a fuzz target of each.
namespace survives {
Parser::Survives parse_shape_record, parse_mxnet_arrays, parse_npy, parse_npz, parse_safetensors,
    parse_scala_states, parse_checkpoint, parse_cursor_blob, parse_symbol_json, parse_case_file,
    parse_worker_message, parse_ptx;
}  // namespace survives

std::span<const Parser> all_parsers();

// Nothing if the property holds, and otherwise an explanation.
std::optional<std::string> broken_by(ByteView input, Parser::Survives* survives);

}  // namespace tensorvet
