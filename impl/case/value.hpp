#pragma once

#include <any>

#include "base/bytes.hpp"
#include "tensor/sparse.hpp"

namespace tensorvet {

// A step declined its inputs. That can be the right answer, so it is an observation like any other.
struct Refusal {
  std::string message;
  std::string traceback;

  TV_FIELDS(message, traceback)
};

// An optional output that the backend does not produce.
struct LeftOff {
  TV_NO_FIELDS
};

// An object that steps change, such as an updater or a cursor. It stays in the backend: an observer
// learns only that the step made one.
struct Handle {
  std::any object;

  TV_NO_FIELDS
};

using Value = std::variant<LeftOff, Tensor, Bytes, Refusal, SparseTensor, Handle>;

}  // namespace tensorvet
