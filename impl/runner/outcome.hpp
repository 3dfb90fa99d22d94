#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/feedback.hpp"
#include "bounds/reference_tensor.hpp"
#include "case/value.hpp"
#include "runner/line_coverage.hpp"
#include "runner/sample.hpp"

namespace tensorvet {

// From the most harmful to the least, which is the order of findings in every report.
TV_ENUM(inline, Kind, crash, memory, race, hang, value, shape, dtype, state, nondeterminism,
        error,       // A valid case was refused.
        accuracy,    // Outside its bound, but near it.
        convention)  // A difference where the specification is silent.

inline std::string_view name_of(Kind kind) {
  return StoredAs<Kind>::names()[static_cast<size_t>(kind)];
}
inline Kind parse_kind(std::string_view name) { return StoredAs<Kind>::back(std::string(name)); }

// Where in a tensor a result is wrong. The last axis runs along the rows, and the others down them.
// In a large tensor a cell stands for a block of elements, and has the mark of the worst.
struct Picture {
  // From the mildest to the worst: right, undetermined, off a convention, wrong.
  static constexpr std::string_view kMarks = ".?~X";

  std::string name;
  Dims dims;
  int64_t block_height = 1;
  int64_t block_width = 1;
  Strings rows;    // A mark for each cell.
  Strings actual;  // Each element of a small tensor, as is the next.
  Strings expected;

  TV_FIELDS(name, dims, block_height, block_width, rows, actual, expected)
};

struct Element {
  std::string name;
  Dims index;

  static constexpr size_t kRequiredFields = 2;
  TV_FIELDS(name, index)
};

struct Failure {
  Kind kind = Kind::crash;
  std::string summary;         // One line.
  std::string signature;       // Tells causes of one kind apart, whatever the case.
  std::string detail;          // Lines of the backend's own output, such as a stack trace.
  bool cost_a_worker = false;  // Its process is gone or spoilt, so a rerun is dear.

  // A 16-bit accumulator could do this much, though declaring one may not be good advice.
  bool fits_a_narrow_accumulator = false;

  // For the reproducer, where the reference alone does not say: the value that is wrong, and what
  // it should be.
  std::string output;
  Local<std::shared_ptr<const ReferenceTensor>> expected;
  Local<std::shared_ptr<const std::vector<Tensor>>> others;  // What other conventions make of it.
  // Identifies it among the values of the property's own cases.
  Local<std::shared_ptr<const Storage>> actual;

  std::shared_ptr<const Picture> picture;  // If elements are wrong.
  // A habit of the whole backend that is shown to explain it, as in "tf32". See
  // judge/diagnosis.hpp.
  std::string diagnosis;

  // If each element is within its bound: the root mean square that their errors together exceed,
  // with each as a share of its bound.
  std::optional<double> typical_limit;
  Dims origin;                 // Where `expected` begins, if it is a block of the output.
  std::vector<Element> twins;  // Two that should have the same bits.

  bool is_of_typical_error() const { return typical_limit.has_value(); }

  Failure about(std::string name, ReferenceTensor right) && {
    output = std::move(name);
    expected = std::make_shared<ReferenceTensor>(std::move(right));
    return std::move(*this);
  }

  static constexpr size_t kRequiredFields = 3;
  TV_FIELDS(kind, summary, signature, detail, cost_a_worker, fits_a_narrow_accumulator, output,
            expected, others, actual, picture, diagnosis, typical_limit, origin, twins)
};

// The signature of a worker that was stopped at its limit of memory.
inline constexpr std::string_view kOutOfMemory = "used more than MB ";

// A message less its numbers, dtypes and bracketed parts, which is the same for one cause.
std::string signature_of(std::string_view message);

// The source line of each that ran and is less exact than IEEE 754, by its opcode in PTX.
using InexactInstructions = std::map<std::string, std::string>;

// What came of running a case. With no `unsupported`, `fault` or `sample`, there is one value for
// each name that the case observes.
struct Outcome {
  std::vector<Value> values;
  std::optional<std::string> unsupported;  // The reason.
  std::optional<Failure> fault;            // Seen by the backend itself, or by the watch on it.
  std::string remark;                      // How the variant was taken, as in "opset 21".
  std::optional<Failure> suspicion;        // The cause, should the values prove wrong.
  bool needs_new_worker = false;
  std::optional<Failure> convention;  // The finding, should there be no other.
  LineCoverage coverage;              // Of the backend's kernels, whenever it has changed.
  std::optional<Sample> sample;
  InexactInstructions inexact;
  std::map<std::string, std::string> shared;  // In a sequence: a result, and the input it lies in.
  Feedback feedback;                          // If it was asked for.

  TV_FIELDS(values, unsupported, fault, remark, suspicion, needs_new_worker, convention, coverage,
            sample, inexact, shared, feedback)
};

}  // namespace tensorvet
