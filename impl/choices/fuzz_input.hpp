#pragma once

#include "base/bytes.hpp"
#include "base/random.hpp"

namespace tensorvet {

// The bytes that a generator reads for a fuzzer's input. Engines grow inputs slowly, and the zeros
// that follow a short one never ask for a late step. So a high last byte stands for a random tail.
inline Bytes with_its_tail(ByteView input) {
  constexpr uint8_t kLowestMark = 0xF0;
  constexpr size_t kTailBytes = 256;
  Bytes bytes(input.begin(), input.end());
  if (bytes.empty() || bytes.back() < kLowestMark) return bytes;
  Random random(stable_hash(text_of(input.last(std::min<size_t>(input.size(), 2)))));
  for (size_t i = 0; i < kTailBytes; ++i) bytes.push_back(static_cast<uint8_t>(random.upto(0xFF)));
  return bytes;
}

}  // namespace tensorvet
