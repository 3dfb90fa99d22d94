#include "properties/parsers.hpp"

#include <algorithm>
#include <array>

#include "formats/mxnet_arrays.hpp"
#include "formats/shape_record.hpp"
#include "harness/case_file.hpp"
#include "harness/wire.hpp"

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

ArrayList read_arrays(ByteView input) {
  MemoryReader reader(input);
  return read_mxnet_arrays(reader);
}

bool mxnet_arrays_survive(ByteView input) {
  const ArrayList list = read_arrays(input);
  const auto survives = [&](MxnetVersion version) {
    const ArrayList again = read_arrays(write_mxnet_arrays(list, version));
    return again.names == list.names &&
           std::ranges::equal(again.arrays, list.arrays, [](const auto& a, const auto& b) {
             return a && b ? same_contents(*a, *b) : !a && !b;
           });
  };
  return without_error(
      [&] { return survives(MxnetVersion::automatic) && survives(MxnetVersion::v3); });
}

bool case_file_survives(ByteView input) {
  const CaseFile file = parse_case_file(text_of(input));
  return without_error([&] {
    const CaseFile again = parse_case_file(write_case_file(file));
    return identical(again.the_case, file.the_case) && again.note == file.note &&
           again.backend == file.backend && again.repeats == file.repeats;
  });
}

// What a worker sends may have been trampled by the runtime that it hosts. The first byte says
// which message this is.
bool worker_message_survives(ByteView input) {
  if (input.empty()) fail("the message is empty");
  const auto rewritten = [&](ByteView message) {
    return input.front() % 2 == 0 ? encode_reply(decode_reply(message))
                                  : encode_greeting(decode_greeting(message));
  };
  const Bytes once = rewritten(input.subspan(1));
  return without_error([&] { return rewritten(once) == once; });
}

constexpr std::array<Parser, 4> kParsers{{
    {"parse_shape_record", shape_record_survives},
    {"parse_mxnet_arrays", mxnet_arrays_survive},
    {"parse_case_file", case_file_survives},
    {"parse_worker_message", worker_message_survives},
}};

}  // namespace

std::span<const Parser> all_parsers() { return kParsers; }

}  // namespace tensorvet
