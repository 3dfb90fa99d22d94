// A kernel's own edits of a tensor map, as plain stores of its fields.

#include <cstddef>

#include "gpu/machine/decoder/emitter.hpp"
#include "gpu/ptx/tensor_map.hpp"

namespace tensorvet::gpu {
namespace {

// PTX numbers the types in another order than the driver does.
constexpr std::array<uint8_t, TensorMap::kTypes.size()> kDriversTypes{0, 1,  2, 3, 4,  5, 6,
                                                                      7, 10, 8, 9, 11, 12};

void add_access(Emitter& emitter, Site::Use use, Slot address, size_t offset, size_t bytes,
                Slot value) {
  const uint32_t site = emitter.add_site({.use = use});
  Op& op = use == Site::Use::write ? emitter.add(Op::Kind::store, {}, {address, value})
                                   : emitter.add(Op::Kind::load, {value}, {address});
  op.type = {ptx::Type::Kind::bits, static_cast<uint8_t>(bytes)};
  op.offset = static_cast<int64_t>(offset);
  op.site = site;
}

size_t immediate_below(size_t limit, const ptx::Operand& operand) {
  const auto value = static_cast<size_t>(immediate(operand));
  if (value >= limit) throw Lacking{};
  return value;
}

void decode_replacement(Modifiers& modifiers, Emitter& emitter) {
  modifiers.require_one_of({"tile"});
  modifiers.require_one_of({"b1024"});
  const ptx::Type type = modifiers.take_type().first;
  const auto all = emitter.operands(2, 3);
  const Slot map = emitter.generic_address(all[0], modifiers.take_space());
  const auto store = [&](size_t offset, size_t bytes, Slot value) {
    add_access(emitter, Site::Use::write, map, offset, bytes, value);
  };
  const auto number = [&](uint64_t value) { return emitter.constant(value, kBits32); };
  const auto given = [&](size_t bytes) {
    const Slot value = emitter.source(all.back(), type);
    if (type.bytes == 8 && bytes != 8) throw Lacking{};
    return bytes > type.bytes ? emitter.computed("cvt.u64.u32", kBits64, {value}) : value;
  };
  const auto store_for_an_axis = [&](size_t offset, size_t bytes, size_t first_axis = 0) {
    const size_t axis = first_axis + immediate_below(TensorMap::kMostAxes - first_axis, all[1]);
    store(offset + axis * bytes, bytes, given(bytes));
  };
  if (modifiers.take("global_address")) {
    store(offsetof(TensorMap, address), 8, given(8));
    store(offsetof(TensorMap, seal), 4, number(TensorMap::kSeal));  // It may begin as zeros.
  } else if (modifiers.take("rank")) {
    store(offsetof(TensorMap, last_axis), 1, given(1));
  } else if (modifiers.take("box_dim")) {
    store_for_an_axis(offsetof(TensorMap, box), 2);
  } else if (modifiers.take("global_dim")) {
    store_for_an_axis(offsetof(TensorMap, extents), 8);
  } else if (modifiers.take("global_stride")) {
    store_for_an_axis(offsetof(TensorMap, strides), 8, 1);
  } else if (modifiers.take("element_stride")) {
    store_for_an_axis(offsetof(TensorMap, steps), 1);
  } else if (modifiers.take("elemtype")) {
    store(offsetof(TensorMap, type), 1,
          number(kDriversTypes[immediate_below(kDriversTypes.size(), all[1])]));
  } else if (modifiers.take("swizzle_mode")) {
    const size_t mode = immediate_below(4, all[1]);
    store(offsetof(TensorMap, swizzle_bytes), 1, number(mode == 0 ? 0 : 16 << mode));
  } else if (modifiers.take("fill_mode")) {
    store(offsetof(TensorMap, fills_with_nan), 1, number(immediate_below(2, all[1])));
  } else {
    modifiers.require_one_of({"interleave_layout", "swizzle_atomicity"});
    immediate_below(1, all[1]);
  }
}

// A whole warp makes it, so each lane copies a word.
void decode_publication(Modifiers& modifiers, Emitter& emitter) {
  for (const char* word :
       {"global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"})
    modifiers.require_one_of({word});
  modifiers.take_scope(Scope::none);
  const auto all = emitter.operands(3, 3);
  const Slot zero = emitter.constant(0, kBits32);
  const auto join_lanes = [&] {
    emitter
        .add(Op::Kind::collective, {emitter.temporary(kBits32), emitter.temporary(kPredicate)},
             {emitter.constant(kAllLanes, kBits32), zero, zero, zero})
        .form = static_cast<uint8_t>(Collective::synchronize);
  };
  const auto own_word = [&](const ptx::Operand& map, Space space) {
    return emitter.computed("mad.wide.u32", kBits64,
                            {emitter.special(Special::lane_number, 0, kBits32),
                             emitter.constant(4, kBits32), emitter.generic_address(map, space)});
  };
  join_lanes();
  const Slot word = emitter.temporary(kBits32);
  add_access(emitter, Site::Use::read, own_word(all[1], Space::shared), 0, 4, word);
  add_access(emitter, Site::Use::write, own_word(all[0], Space::global), 0, 4, word);
  join_lanes();
}

}  // namespace

bool decode_tensor_map(Modifiers& modifiers, Emitter& emitter) {
  if (modifiers.name() != "tensormap") return false;
  modifiers.require_one_of({"replace", "cp_fenceproxy"}) == 0
      ? decode_replacement(modifiers, emitter)
      : decode_publication(modifiers, emitter);
  modifiers.finish();
  return true;
}

}  // namespace tensorvet::gpu
