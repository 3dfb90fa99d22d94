// The instructions of tensor cores.

#include <cstdio>

#include "gpu/machine/decoder/emitter.hpp"

namespace tensorvet::gpu {
namespace {

using matrices::Element;
using matrices::Fragment;
using matrices::Product;

// From a word such as m16n8k16.
Product take_shape(Modifiers& modifiers, Product::Instruction instruction) {
  const auto words = modifiers.take_each([](std::string_view word) {
    return word.size() > 1 && word[0] == 'm' && word[1] >= '1' && word[1] <= '9';
  });
  Product product{instruction};
  int end = 0;
  // NOLINTNEXTLINE(cert-err34-c): three digits cannot overflow.
  if (words.size() != 1 ||
      std::sscanf(std::string(words[0]).c_str(), "m%3dn%3dk%3d%n", &product.m, &product.n,
                  &product.k, &end) != 3 ||
      end != std::ssize(words[0]) || product.n <= 0 || product.k <= 0)
    throw Lacking{};
  return product;
}

std::vector<const Element*> take_elements(Modifiers& modifiers) {
  std::vector<const Element*> elements;
  for (const std::string_view name : modifiers.take_each(
           [](std::string_view word) { return matrices::element_named(word) != nullptr; }))
    elements.push_back(matrices::element_named(name));
  return elements;
}

// Gathers the operands of one instruction.
class MatrixEmitter {
 public:
  MatrixEmitter(Emitter& emitter, MatrixOp::Form form) : op{form}, emitter_(emitter) {}

  // A wmma's float16 factors always have eight registers, which repeat if the matrix needs fewer.
  void add_results(const ptx::Operand& operand, const Fragment& fragment) {
    for (const ptx::Operand& part : parts_for(operand, fragment))
      results_.push_back(emitter_.result(part, fragment.register_bytes() == 8 ? kBits64 : kBits32));
  }

  void add_sources(const ptx::Operand& operand, const Fragment& fragment, const Element& element) {
    const bool is_real = element.is_real() && element.bits >= 32;
    const ptx::Type type{is_real ? ptx::Type::Kind::real : ptx::Type::Kind::bits,
                         static_cast<uint8_t>(fragment.register_bytes())};
    for (const ptx::Operand& part : parts_for(operand, fragment).first(fragment.registers()))
      sources.push_back(emitter_.source(part, type));
  }

  Op& finish() {
    Op& added = emitter_.add(Op::Kind::matrix, results_, sources);
    added.target = emitter_.code().matrix_ops.size();
    emitter_.code().matrix_ops.push_back(std::move(op));
    return added;
  }

  void finish_access(Space space, Site site) {
    const uint32_t number = emitter_.add_site(std::move(site));
    Op& added = finish();
    added.space = space;
    added.site = number;
  }

  MatrixOp op;
  std::vector<Slot> sources;
  bool may_repeat = false;

 private:
  std::span<const ptx::Operand> parts_for(const ptx::Operand& operand,
                                          const Fragment& fragment) const {
    const auto parts = Emitter::parts_of(operand);
    if (!fragment.is_valid() || parts.empty() ||
        (may_repeat ? std::ssize(parts) % fragment.registers() != 0
                    : std::ssize(parts) != fragment.registers()))
      throw Lacking{};
    return parts;
  }

  Emitter& emitter_;
  std::vector<Slot> results_;
};

// The types are those of D, A, B and C, in that order.
void describe_product(MatrixOp& op, Product product, std::span<const Element* const> types,
                      Modifiers& modifiers) {
  if (types.size() != 4) throw Lacking{};
  std::tie(product.d, product.a, product.b, product.c) =
      std::tuple(types[0], types[1], types[2], types[3]);
  product.saturates = !product.a->is_real() && modifiers.take("satfinite");
  if (product.a->bits == 64) {
    product.rounding = static_cast<arithmetic::Rounding>(
        modifiers.take_one_of({"rn", "rz", "rm", "rp"}).value_or(0));
  }
  if (product.a->bits == 1) {
    product.counts_differences = modifiers.require_one_of({"and", "xor"}) == 1;
    modifiers.take("popc");
  }
  if (!product.is_valid()) throw Lacking{};
  op.product = product;
  op.a = Fragment::left(product.m, product.k, *product.a);
  op.b = Fragment::right(product.n, product.k, *product.b);
  op.c = Fragment::accumulator(product.m, product.n, *product.c);
  op.d = Fragment::accumulator(product.m, product.n, *product.d);
}

// A wmma's fragments do not depend on the layouts that they were loaded from.
void decode_product(Modifiers& modifiers, Emitter& emitter, Product::Instruction instruction) {
  MatrixEmitter matrix(emitter, MatrixOp::Form::multiply);
  matrix.may_repeat = instruction == Product::Instruction::wmma;
  const Product shape = take_shape(modifiers, instruction);
  std::vector<const Element*> types = take_elements(modifiers);
  if (matrix.may_repeat && types.size() == 2)
    types.insert(types.begin() + 1, 2, matrices::element_named("f16"));
  for (const char* word : {"row", "col", "kind::f8f6f4"}) modifiers.take(word);
  MatrixOp& op = matrix.op;
  describe_product(op, shape, types, modifiers);
  const auto all = emitter.operands(4, 4);
  matrix.add_results(all[0], op.d);
  matrix.add_sources(all[1], op.a, *op.product.a);
  matrix.add_sources(all[2], op.b, *op.product.b);
  matrix.add_sources(all[3], op.c, *op.product.c);
  matrix.finish();
}

void decode_fragment_transfer(Modifiers& modifiers, Emitter& emitter, bool loads) {
  MatrixEmitter matrix(emitter,
                       loads ? MatrixOp::Form::load_fragment : MatrixOp::Form::store_fragment);
  matrix.may_repeat = true;
  const size_t which = modifiers.require_one_of({"a", "b", "c", "d"});
  const Product shape = take_shape(modifiers, Product::Instruction::wmma);
  const std::vector<const Element*> types = take_elements(modifiers);
  if (types.size() != 1) throw Lacking{};
  const Element& element = *types[0];
  MatrixOp& op = matrix.op;
  op.d = which == 0   ? Fragment::left(shape.m, shape.k, element)
         : which == 1 ? Fragment::right(shape.n, shape.k, element)
                      : Fragment::accumulator(shape.m, shape.n, element);
  op.element_bits = element.bits;
  op.transposes = (modifiers.require_one_of({"row", "col"}) == 1) != (which == 1);
  if ((op.transposes && element.bits < 8) ||
      size_t{1} * op.d.lines() * op.d.line_bytes() > matrices::kMostMatrixBytes)
    throw Lacking{};

  const Space space = modifiers.take_space();
  const auto all = emitter.operands(2, 3);
  const int packed = op.transposes ? op.d.lines() : op.d.line_bytes() * 8 / element.bits;
  matrix.sources = {
      emitter.generic_address(all[loads ? 1 : 0], space),
      all.size() == 3 ? emitter.source(all[2], kBits32) : emitter.constant(packed, kBits32)};
  loads ? matrix.add_results(all[0], op.d) : matrix.add_sources(all[1], op.d, element);
  matrix.finish_access(space, {.use = loads ? Site::Use::read : Site::Use::write});
}

// ldmatrix, stmatrix and movmatrix, whose matrices are 8 by 8. They stand one above another.
void decode_rows(Modifiers& modifiers, Emitter& emitter, MatrixOp::Form form) {
  MatrixEmitter matrix(emitter, form);
  modifiers.require_one_of({"m8n8"});
  modifiers.require_one_of({"b16"});
  const Element& element = *matrices::element_named("f16");
  MatrixOp& op = matrix.op;
  op.d = Fragment::right(8 << modifiers.take_one_of({"x1", "x2", "x4"}).value_or(0), 8, element);
  op.transposes = modifiers.take("trans");
  const Space space = modifiers.take_space();
  const auto all = emitter.operands(2, 2);
  const bool stores = form == MatrixOp::Form::store_rows;
  if (form != MatrixOp::Form::move)
    matrix.sources = {emitter.generic_address(all[stores ? 0 : 1], space)};
  if (!stores) matrix.add_results(all[0], op.d);
  if (form != MatrixOp::Form::load_rows) matrix.add_sources(all[1], op.d, element);
  matrix.finish_access(Space::shared, {.use = stores ? Site::Use::write : Site::Use::read});
}

void decode_group_product(Modifiers& modifiers, Emitter& emitter) {
  MatrixEmitter matrix(emitter, MatrixOp::Form::group_multiply);
  Product shape = take_shape(modifiers, Product::Instruction::wgmma);
  shape.m /= kWarpsOfAGroup;
  std::vector<const Element*> types = take_elements(modifiers);
  if (types.size() != 3 || shape.m != 16 || shape.k * types[1]->bits != 256) throw Lacking{};
  types.push_back(types[0]);
  MatrixOp& op = matrix.op;
  describe_product(op, shape, types, modifiers);

  const auto all = emitter.operands(4, 8);
  op.a_is_shared = all[1].kind != ptx::Operand::Kind::list;
  const size_t signs = op.product.a->is_real() ? 2 : 0;
  const size_t transposes = op.product.a->bits != 16 ? 0 : op.a_is_shared ? 2 : 1;
  if (all.size() != 4 + signs + transposes) throw Lacking{};
  op.product.negates = signs > 0 && immediate(all[4]) != immediate(all[5]);
  op.transposes = transposes > 0 && immediate(all.back()) != 0;
  op.transposes_a = transposes > 1 && immediate(all[6]) != 0;

  matrix.add_results(all[0], op.d);
  matrix.sources = {emitter.source(all[2], kBits64), emitter.source(all[3], kPredicate)};
  op.a_is_shared ? matrix.sources.push_back(emitter.source(all[1], kBits64))
                 : matrix.add_sources(all[1], op.a, *op.product.a);
  matrix.add_sources(all[0], op.d, *op.product.d);
  for (const ptx::Operand& part : all[0].parts) op.accumulators.push_back(part.index);
  matrix.finish_access(Space::shared, {.timing = Site::Timing::async_proxy});
}

void decode_warpgroup(Modifiers& modifiers, Emitter& emitter) {
  switch (modifiers.require_one_of({"mma_async", "commit_group", "wait_group", "fence"})) {
    case 0: return decode_group_product(modifiers, emitter);
    case 1: return add_group(emitter, GroupKind::products, GroupForm::commit);
    case 2:
      return add_group(emitter, GroupKind::products, GroupForm::wait,
                       immediate(emitter.operands(1, 1)[0]));
    default: return;  // ptxas adds the fences that are missing.
  }
}

}  // namespace

bool decode_matrix(Modifiers& modifiers, Emitter& emitter) {
  const std::string_view name = modifiers.name();
  if (name == "tcgen05") throw Lacking{"Blackwell's tcgen05"};
  if (name == "mma") {
    decode_product(modifiers, emitter, Product::Instruction::mma);
  } else if (name == "wmma") {
    const size_t verb = modifiers.require_one_of({"mma", "load", "store"});
    verb == 0 ? decode_product(modifiers, emitter, Product::Instruction::wmma)
              : decode_fragment_transfer(modifiers, emitter, verb == 1);
  } else if (name == "wgmma") {
    decode_warpgroup(modifiers, emitter);
  } else if (name == "ldmatrix") {
    decode_rows(modifiers, emitter, MatrixOp::Form::load_rows);
  } else if (name == "stmatrix") {
    decode_rows(modifiers, emitter, MatrixOp::Form::store_rows);
  } else if (name == "movmatrix") {
    decode_rows(modifiers, emitter, MatrixOp::Form::move);
  } else {
    return false;
  }
  modifiers.take("sync");
  modifiers.take("aligned");
  modifiers.finish();
  return true;
}

}  // namespace tensorvet::gpu
