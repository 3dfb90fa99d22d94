// Loads, stores, atomics, and conversions between spaces.

#include "base/text.hpp"
#include "gpu/machine/decoder/emitter.hpp"

namespace tensorvet::gpu {
namespace {

// What loads, stores and atomics have in common.
class Access {
 public:
  Access(Modifiers& modifiers, Emitter& emitter, Site::Use use)
      : emitter_(emitter), site_{.use = use} {
    space = modifiers.take_space();
    std::tie(type, type_name) = modifiers.take_type();
    if (const auto vector = modifiers.take_one_of({"v2", "v4", "v8"})) elements = 2 << *vector;
    if (type.bytes == 16) {
      type = kBits64;
      elements = 2;
    }
    const bool does_both = modifiers.take("acq_rel");
    acquires_ = modifiers.take("acquire") || does_both;
    releases_ = modifiers.take("release") || does_both;
    site_.is_volatile = modifiers.take_one_of({"volatile", "cv"}).has_value();
    site_.skips_the_cache = modifiers.take("cg");
    site_.scope =
        modifiers.take_scope(site_.is_volatile || site_.is_atomic() ? Scope::device : Scope::none);
    // Hints, and what the scope already says.
    for (const char* word : {"weak", "relaxed", "mmio", "nc", "ca", "cs", "lu", "wb", "wt"})
      modifiers.take(word);
    policies = modifiers.take("L2::cache_hint");
    modifiers.take_prefixed("L1::");
    modifiers.take_prefixed("L2::");
    modifiers.finish();
  }

  Slot address(const ptx::Operand& operand) {
    if (operand.kind != ptx::Operand::Kind::address || operand.parts.size() != 1) throw Lacking{};
    const ptx::Operand& base = operand.parts[0];
    offset_ = static_cast<int64_t>(operand.bits);
    if (emitter_.is_shared(base)) {
      space = Space::shared;
    } else if (emitter_.variable_of(base) != nullptr && !emitter_.is_kernels_parameter(base)) {
      space = Space::local;
    }
    is_wide_ = emitter_.is_wide(base);
    return emitter_.source(base, is_wide_ ? kBits64 : kBits32);
  }

  std::span<const ptx::Operand> values(const ptx::Operand& operand) const {
    if (Emitter::parts_of(operand).size() != elements) throw Lacking{};
    return Emitter::parts_of(operand);
  }

  void describe(Op& op, size_t element = 0) const {
    op.type = type;
    op.space = space;
    op.scope = site_.scope;
    op.has_a_wide_address = is_wide_;
    op.acquires = acquires_;
    op.releases = releases_;
    op.offset = offset_ + static_cast<int64_t>(element * type.bytes);
    op.site = emitter_.add_site(site_);
  }

  Space space = Space::generic;
  ptx::Type type;
  std::string_view type_name;
  size_t elements = 1;
  size_t policies = 0;  // Operands that only steer the cache.

 private:
  Emitter& emitter_;
  Site site_;
  bool acquires_ = false;
  bool releases_ = false;
  bool is_wide_ = true;
  int64_t offset_ = 0;
};

// Most kernels start with many of these, and they need no check.
bool decode_parameter(const Access& access, Emitter& emitter, std::span<const ptx::Operand> all) {
  if (all[1].parts.size() != 1 || !emitter.is_kernels_parameter(all[1].parts[0])) return false;
  const size_t number = all[1].parts[0].index - emitter.code().results.size();
  const Extent extent = emitter.code().parameters[number];
  if (all[1].bits > extent.bytes ||
      access.elements * access.type.bytes > extent.bytes - all[1].bits)
    return false;
  int64_t offset = extent.offset + all[1].bits;
  for (const ptx::Operand& value : access.values(all[0])) {
    Op& op = emitter.add(Op::Kind::parameter, {emitter.result(value, access.type)});
    op.type = access.type;
    op.offset = offset;
    offset += access.type.bytes;
  }
  return true;
}

void decode_load(Modifiers& modifiers, Emitter& emitter) {
  Access access(modifiers, emitter, Site::Use::read);
  const auto all = emitter.operands(2, 2 + access.policies);
  if (decode_parameter(access, emitter, all)) return;
  const Slot address = access.address(all[1]);
  std::vector<Slot> results;
  for (const ptx::Operand& value : access.values(all[0]))
    results.push_back(emitter.result(value, access.type));
  access.describe(emitter.add(Op::Kind::load, results, std::span(&address, 1)));
}

void decode_store(Modifiers& modifiers, Emitter& emitter) {
  Access access(modifiers, emitter, Site::Use::write);
  const auto all = emitter.operands(2, 2 + access.policies);
  std::vector<Slot> sources{access.address(all[0])};
  for (const ptx::Operand& value : access.values(all[1]))
    sources.push_back(emitter.source(value, access.type));
  access.describe(emitter.add(Op::Kind::store, {}, sources));
}

void decode_atomic(Modifiers& modifiers, Emitter& emitter) {
  const std::initializer_list<std::string_view> names = {"add", "exch", "cas", "inc", "dec",
                                                         "min", "max",  "and", "or",  "xor"};
  const size_t position = modifiers.require_one_of(names);
  const std::string_view name = names.begin()[position];
  const auto form = position <= 4 ? static_cast<AtomicForm>(position) : AtomicForm::compute;
  const bool swaps = form == AtomicForm::compare_and_swap;
  modifiers.take("noftz");
  Access access(modifiers, emitter,
                swaps                            ? Site::Use::swap
                : name == "min" || name == "max" ? Site::Use::extremum
                                                 : Site::Use::update);
  const size_t at = modifiers.name() == "atom";  // A reduction has no result.
  const auto all = emitter.operands(at + 2 + swaps, at + 2 + swaps + access.policies);
  const Slot address = access.address(all[at]);

  std::optional<Arithmetic> meaning = Arithmetic{};
  const bool flushes = access.type_name == "f32" && access.space != Space::shared;
  if (form == AtomicForm::compute)
    meaning =
        find_arithmetic(formatted("{}{}.{}", name, flushes ? ".ftz" : "", access.type_name), 1, 2);
  if (!meaning || access.type_name == "b128") throw Lacking{};

  // Each element of a vector is atomic by itself.
  for (size_t i = 0; i < access.elements; ++i) {
    const Slot value = emitter.source(access.values(all[at + 1])[i], access.type);
    const Slot other = swaps ? emitter.source(all[at + 2], access.type) : value;
    const Slot old = emitter.temporary(access.type);
    Op& op = emitter.add(Op::Kind::atomic, {emitter.temporary(access.type), old},
                         {value, address, other});
    op.form = static_cast<uint8_t>(form);
    op.run = meaning->run;
    op.mode = meaning->mode;
    access.describe(op, i);
    if (at == 0) continue;
    emitter.compute(access.type.bytes == 8 ? "mov.b64" : "mov.b32",
                    emitter.result(access.values(all[0])[i], access.type), {old});
  }
}

void decode_conversion(Modifiers& modifiers, Emitter& emitter) {
  const bool is_from_generic = modifiers.take("to");
  const Space space = modifiers.take_space();
  const uint64_t window = window_of(space);
  modifiers.require_one_of({"u64"});
  modifiers.finish();
  const auto all = emitter.operands(2, 2);
  const Slot from = emitter.source(all[1], kBits64);
  const Slot to = emitter.result(all[0], kBits64);
  // A parameter's address is generic already, unless it has been kept in 32 bits.
  if (space == Space::parameter && !is_from_generic)
    return emitter.compute("or.b64", to, {from, emitter.constant(kParameterWindow, kBits64)});
  emitter.compute(is_from_generic ? "sub.u64" : "add.u64", to,
                  {from, emitter.constant(window, kBits64)});
}

void decode_space_test(Modifiers& modifiers, Emitter& emitter) {
  const bool is_of_the_cluster = modifiers.take("shared::cluster");
  const Space space = is_of_the_cluster ? Space::shared : modifiers.take_space();
  modifiers.finish();
  const auto all = emitter.operands(2, 2);
  const uint64_t begin = space == Space::parameter ? kParameterWindow : window_of(space);
  const Slot offset = emitter.computed(
      "sub.u64", kBits64, {emitter.source(all[1], kBits64), emitter.constant(begin, kBits64)});
  const int bits = space == Space::shared && !is_of_the_cluster ? kRankShift : 32;
  const uint64_t size = space == Space::global ? kSharedWindow : uint64_t{1} << bits;
  emitter.compute("setp.lt.u64", emitter.result(all[0], kPredicate),
                  {offset, emitter.constant(size, kBits64)});
}

// mapa: the same shared address in another block of the cluster.
void decode_mapping(Modifiers& modifiers, Emitter& emitter) {
  const bool is_generic = modifiers.take_space() == Space::generic;
  const ptx::Type type = modifiers.take_type().first;
  modifiers.finish();
  const auto all = emitter.operands(3, 3);
  const auto number = [&](uint64_t value) { return emitter.constant(value, kBits32); };
  const Slot rank = emitter.source(all[2], kBits32);
  const Slot is_own = emitter.computed(
      "setp.eq.u32", kPredicate, {rank, emitter.special(Special::rank_in_cluster, 0, kBits32)});
  const Slot field = emitter.computed(
      "selp.u32", kBits32,
      {number(0), emitter.computed("add.u32", kBits32, {rank, number(1)}), is_own});
  const Slot address = emitter.computed(
      "bfi.b32", kBits32,
      {field, emitter.source(all[1], kBits32), number(kRankShift), number(32 - kRankShift)});
  if (type.bytes == 4) return emitter.compute("mov.b32", emitter.result(all[0], type), {address});
  emitter.compute("mov.b64", emitter.result(all[0], type),
                  {address, number(is_generic ? kSharedWindow >> 32 : 0)});
}

void decode_rank_of_address(Modifiers& modifiers, Emitter& emitter) {
  modifiers.take_space();
  modifiers.take_type();
  modifiers.finish();
  const auto all = emitter.operands(2, 2);
  const auto number = [&](uint64_t value) { return emitter.constant(value, kBits32); };
  const Slot field =
      emitter.computed("shr.u32", kBits32, {emitter.source(all[1], kBits32), number(kRankShift)});
  emitter.compute("selp.u32", emitter.result(all[0], kBits32),
                  {emitter.special(Special::rank_in_cluster, 0, kBits32),
                   emitter.computed("sub.u32", kBits32, {field, number(1)}),
                   emitter.computed("setp.eq.u32", kPredicate, {field, number(0)})});
}

}  // namespace

bool decode_memory(Modifiers& modifiers, Emitter& emitter) {
  const std::string_view name = modifiers.name();
  if (name == "ld" || name == "ldu") {
    decode_load(modifiers, emitter);
  } else if (name == "st") {
    decode_store(modifiers, emitter);
  } else if (name == "atom" || name == "red") {
    decode_atomic(modifiers, emitter);
  } else if (name == "cvta") {
    decode_conversion(modifiers, emitter);
  } else if (name == "isspacep") {
    decode_space_test(modifiers, emitter);
  } else if (name == "mapa") {
    decode_mapping(modifiers, emitter);
  } else if (name == "getctarank") {
    decode_rank_of_address(modifiers, emitter);
  } else if (name == "createpolicy") {
    emitter.compute("mov.b64", emitter.result(emitter.operands(1, 4)[0], kBits64),
                    {emitter.constant(0, kBits64)});
  } else {
    return name == "prefetch" || name == "prefetchu" || name == "applypriority";
  }
  return true;
}

}  // namespace tensorvet::gpu
