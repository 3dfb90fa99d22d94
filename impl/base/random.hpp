#pragma once

#include <cstdint>
#include <string_view>

namespace tensorvet {

// Everything here is fixed arithmetic, so that seeds and ids mean the same with any standard
// library.

inline constexpr uint64_t kGoldenGamma = 0x9e3779b97f4a7c15;

// The output function of SplitMix64.
constexpr uint64_t scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

constexpr uint64_t mix(uint64_t a, uint64_t b) { return scramble(scramble(a + kGoldenGamma) ^ b); }

// 64-bit FNV-1a, scrambled.
constexpr uint64_t stable_hash(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return scramble(hash);
}

// Folds any number into [0, max], leaving those already there alone.
constexpr uint64_t fold_into(uint64_t value, uint64_t max) {
  return value <= max ? value : value % (max + 1);
}

// SplitMix64.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  // As a seed, it continues this stream.
  uint64_t state() const { return state_; }

  uint64_t next() { return scramble(state_ += kGoldenGamma); }

  // In [0, max]. The bias of multiply-and-shift is at most max / 2^64.
  uint64_t upto(uint64_t max) {
    return static_cast<uint64_t>((next() * (static_cast<__uint128_t>(max) + 1)) >> 64);
  }

 private:
  uint64_t state_;
};

}  // namespace tensorvet
