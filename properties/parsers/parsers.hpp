#pragma once

#include <span>
#include <string_view>

#include "base/bytes.hpp"

namespace tensorvet {

// A parser, for fuzzing with raw bytes. Its property: the input is refused with a message, or it
// loads and then survives a round trip.
struct Parser {
  std::string_view name;

  // Throws an Error to refuse the input. Otherwise says whether it survived.
  bool (*survives)(ByteView input);
};

std::span<const Parser> all_parsers();

}  // namespace tensorvet
