#include "gpu/machine/warp.hpp"

#include <algorithm>

namespace tensorvet::cuda_host {
namespace {

using machine::WarpOp;

uint64_t folded(WarpOp op, uint64_t a, uint64_t b) {
  switch (op) {
    case WarpOp::add: return a + b;
    case WarpOp::min: return std::min<int64_t>(a, b);
    case WarpOp::max: return std::max<int64_t>(a, b);
    case WarpOp::all_bits: return a & b;
    case WarpOp::any_bits: return a | b;
    default: return a ^ b;
  }
}

}  // namespace

uint32_t Warp::party_of(int lane) const {
  const WarpCall& call = calls[lane];
  const uint32_t party = call.mask & alive;
  if ((party & ~waiting) != 0) return 0;
  bool is_same_call = true;
  for_each_lane(party, [&](int other) {
    is_same_call = is_same_call && calls[other].op == call.op && calls[other].mask == call.mask;
  });
  return is_same_call ? party : 0;
}

uint64_t Warp::result_for(int lane, uint32_t party, uint64_t undefined) const {
  const WarpCall& call = calls[lane];
  const auto lanes_with = [&](uint64_t value) {
    uint32_t lanes = 0;
    for_each_lane(party,
                  [&](int other) { lanes |= calls[other].value == value ? 1U << other : 0; });
    return lanes;
  };
  switch (call.op) {
    case WarpOp::sync: return 0;
    case WarpOp::shuffle:
      return has_lane(party, call.source_lane) ? calls[call.source_lane].value : undefined;
    case WarpOp::ballot: return lanes_with(1);
    case WarpOp::match: return lanes_with(call.value);
    default: break;
  }
  uint64_t result = call.value;
  for_each_lane(party & ~(1U << lane),
                [&](int other) { result = folded(call.op, result, calls[other].value); });
  return result;
}

}  // namespace tensorvet::cuda_host
