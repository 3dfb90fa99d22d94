#pragma once

#include <csignal>

#include "runner/backend.hpp"

namespace tensorvet {

// The messages between the harness and a worker, encoded as ir/binary_codec.hpp describes. Both
// ends come from one checkout and nothing is stored, so there is no version.
//
// On the socket each message follows its length, which is 8 bytes, little-endian. The worker speaks
// first, with a Greeting. Then each Request gets one reply, in order: an Outcome, or a Reproducer
// if it has a claim, or a TracedSpec if it asks for one. Several may be waiting.
//
// A worker may also send an empty message at any time, and later another. Between the two it is at
// something that rightly takes long, such as compiling, and its clock stands still.

inline constexpr int kWorkerChannel = 3;        // The descriptor, in the worker.
inline constexpr int kOverdueSignal = SIGUSR1;  // Asks a worker where it is, before it is killed.
inline constexpr uint64_t kMaxMessageBytes = uint64_t{1} << 33;

struct Greeting {
  std::string error;  // If not empty, why the backend cannot start.
  Capabilities capabilities;

  TV_FIELDS(error, capabilities)
};

// What a worker that lacks the operators' definitions must know of a step. Of a state step, that is
// only its attributes.
struct Definition {
  Attributes attributes;  // With the defaults filled in.
  std::optional<DType> dtype;
  Dims steering;    // For each input, omitted ones included: 1 if it decides a shape.
  Strings changed;  // The attributes that differ from their defaults.
  std::vector<ValueType> output_types;
  std::string domain;
  int64_t since = 0;

  TV_FIELDS(attributes, dtype, steering, changed, output_types, domain, since)
};

struct Request {
  Case the_case;
  std::vector<Definition> definitions;  // One for each step, or none.
  Strings tolerated;                    // The signatures of races.
  std::optional<Claim> claim;
  double seconds = kUsualCaseSeconds;  // That a small case may take.
  double size_factor = 1;              // How many times that this one may.
  std::optional<TraceRequest> trace;   // In place of a case.
  bool wants_feedback = false;

  TV_FIELDS(the_case, definitions, tolerated, claim, seconds, size_factor, trace, wants_feedback)
};

struct Reproducer {
  Files files;
  std::string why_none;

  TV_FIELDS(files, why_none)
};

std::vector<Definition> definitions_of(const Case& the_case);

// For each of the messages above, and for a model's Graph.
template <class Message>
Bytes encode(const Message& message);
template <class Message>
Message decode(ByteView bytes);

// Their description, which a worker in Python is given in this variable.
inline constexpr const char* kSchemaVariable = "TENSORVET_SCHEMA";
std::string wire_schema();

}  // namespace tensorvet
