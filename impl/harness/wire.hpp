#pragma once

#include "harness/backend.hpp"

// The messages between the harness and a worker, which may be in Python: _wire.py is the other end.
// Both ends come from one checkout and nothing is stored, so there is no version.
//
// A number is 8 bytes, little-endian. A string or a list is its length, then its items. On the
// socket each message is itself such a string. The worker speaks first, with a greeting; then each
// request gets one reply, in order. Several may be waiting.

namespace tensorvet {

inline constexpr int kWorkerChannel = 3;  // The descriptor, in the worker.
inline constexpr uint64_t kMaxMessageBytes = uint64_t{1} << 30;

struct Greeting {
  std::string error;  // If not empty, why the backend cannot start.
  Capabilities capabilities;
};

Bytes encode_greeting(const Greeting& greeting);
Greeting decode_greeting(ByteView message);

Bytes encode_case(const Case& the_case);
Case decode_case(ByteView message);

// With a claim it asks for a reproducer, and the reply is the files.
struct Request {
  Case the_case;
  Strings tolerated;  // The signatures of races.
  std::optional<Claim> claim;
};

// At its end may be what a worker that lacks the definitions must know of each step. Of an
// operator, that is its dtype, its operands' roles, its attributes' defaults and its outputs'
// types.
Bytes encode_request(const Case& the_case, bool with_definitions, const Strings& tolerated = {},
                     const Claim* claim = nullptr);
Request decode_request(ByteView message);

// Decoding throws Unsupported if there is a reason why there are none.
Bytes encode_files(const Files& files, std::string_view why_none = {});
Files decode_files(ByteView message);

Bytes encode_reply(const Outcome& outcome);
Outcome decode_reply(ByteView message);

}  // namespace tensorvet
