#pragma once

#include "ops/attention/heads.hpp"

namespace tensorvet::ops {

enum AttentionInput : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kLengths };

inline constexpr std::array<std::string_view, 2> kWindowSides{"left_window_size",
                                                              "right_window_size"};

// What the last output holds.
enum AttentionStage : uint8_t { kProducts, kCapped, kMasked, kProbabilities };

struct AttentionLayout {
  // `past` counts the cached tokens. The three shapes have a rank.
  AttentionLayout(const Shape& query, const Shape& key, const Shape& value, int64_t past,
                  const Attributes& attributes);

  Heads result() const { return {q.batch, q.heads, q.tokens, v.size, q.is_packed}; }
  Dims scores() const { return {q.batch, q.heads, q.tokens, total}; }
  Dims present(const Heads& x) const { return {x.batch, x.heads, total, x.size}; }

  Heads q;
  Heads k;
  Heads v;
  int64_t total;  // Of cached and new tokens.
};

void evaluate_attention(const Evaluation& in);

}  // namespace tensorvet::ops
