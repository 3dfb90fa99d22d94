#pragma once

#include <any>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/bytes.hpp"
#include "harness/picture.hpp"
#include "tensor/reference_tensor.hpp"
#include "tensor/sparse.hpp"

namespace tensorvet {

enum class Kind : uint8_t {
  crash,
  hang,
  error,  // A valid case was refused.
  shape,
  dtype,
  value,
  accuracy,
  memory,
  race,
  state,
  nondeterminism,
  convention,  // A difference where the specification is silent.
};

std::string_view name_of(Kind kind);
Kind parse_kind(std::string_view name);

struct Failure {
  Kind kind;
  std::string summary;         // One line.
  std::string signature;       // Tells causes of one kind apart, whatever the case.
  std::string detail;          // Lines of the backend's own output, such as a stack trace.
  bool cost_a_worker = false;  // Its process is gone or spoilt, so a rerun is dear.

  // A 16-bit accumulator could do this much, though declaring one may not be good advice.
  bool fits_a_narrow_accumulator = false;

  // For the reproducer, where the reference alone does not say: the value that is wrong, and what
  // it should be.
  std::string output;
  std::shared_ptr<const ReferenceTensor> expected;
  std::shared_ptr<const std::vector<Tensor>> others;  // What other conventions make of it.
  std::shared_ptr<const Storage> actual;  // Identifies it among the values of the law's own cases.

  std::shared_ptr<const Picture> picture;  // If elements are wrong.

  Failure about(std::string name, ReferenceTensor right) && {
    output = std::move(name);
    expected = std::make_shared<ReferenceTensor>(std::move(right));
    return std::move(*this);
  }
};

// A message less its numbers, dtypes and bracketed parts, which is the same for one cause.
std::string signature_of(std::string_view message);

// A step declined its inputs. That can be the right answer, so it is an observation like any other.
struct Refusal {
  std::string message;
  std::string traceback;
};

// An optional output that the backend does not produce.
struct LeftOff {};

// An object that steps change, such as an updater or a cursor. It stays in the backend: an observer
// learns only that the step made one.
struct Handle {
  std::any object;
};

using Value = std::variant<LeftOff, Tensor, Bytes, Refusal, SparseTensor, Handle>;

// What came of running a case. With neither `unsupported` nor `fault`, there is one value for each
// name that the case observes.
struct Outcome {
  std::vector<Value> values;
  std::optional<std::string> unsupported;  // The reason.
  std::optional<Failure> fault;            // Seen by the backend itself, or by the watch on it.
  std::string remark;                      // How the variant was taken, as in "opset 21".
  std::optional<Failure> suspicion;        // The cause, should the values prove wrong.
  bool needs_new_worker = false;
};

}  // namespace tensorvet
