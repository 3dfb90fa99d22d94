#pragma once

#include "state/arrays/formats/stored_array.hpp"

namespace tensorvet {

struct ArrayFormat {
  std::string_view name;
  ArrayScanner scan;
};

// By the first bytes, and never by a file's name. Throws if they are of no format here.
ArrayFormat recognize_format(ByteReader& in);

inline ArrayList read_arrays(ByteReader& in) { return read_arrays(in, recognize_format(in).scan); }

}  // namespace tensorvet
