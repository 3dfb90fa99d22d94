#pragma once

#include "ops/core/backward.hpp"

namespace tensorvet {

// A tensor of attention heads: [batch, heads, tokens, size], or packed as [batch, tokens, heads ·
// size].
struct Heads {
  // Any extent may be unknown. The attribute `count` gives the heads of a packed tensor.
  static Heads of(std::string_view name, const Shape& shape, const Attributes& attributes,
                  std::string_view count);

  Dims dims() const;
  Dims unpacked_dims() const { return {batch, heads, tokens, size}; }

  // Where one head's vector for one token begins.
  int64_t start(int64_t sample, int64_t head, int64_t token) const {
    return (is_packed ? (sample * tokens + token) * heads + head
                      : (sample * heads + head) * tokens + token) *
           size;
  }

  // From this layout to the one of rank 4, and back.
  Term unpack(Term x) const;
  Term pack(Term x) const;

  int64_t batch;
  int64_t heads;
  int64_t tokens;
  int64_t size;
  bool is_packed;
};

}  // namespace tensorvet
