#include <bit>

#include "base/checked.hpp"
#include "ops/core/axes.hpp"
#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"

// Codes go in groups, each a number in some radix. The groups' bits lie end to end, lowest first.

namespace tensorvet::ops {
namespace {

constexpr DTypeSet kWords{DType::uint8, DType::uint32};

struct Packing {
  Packing(const Attributes& attributes, DType word) : word_bits(row_of(word).bits) {
    if (attributes.has("bits") == (attributes.has("radix") || attributes.has("group_size")))
      fail("takes either bits, or radix and group_size");
    const int64_t bits = attributes.over({{"bits", 1}}).integer("bits");
    if (bits < 1 || bits > 8) fail("attribute bits must be 1 to 8, not {}", bits);
    radix = attributes.has("bits") ? int64_t{1} << bits : attributes.integer("radix");
    group = attributes.has("bits") ? 1 : integer_at_least(attributes, "group_size", 1);
    if (radix < 2 || radix > 256) fail("attribute radix must be 2 to 256, not {}", radix);
    for (int64_t i = 0; i < group; ++i) numbers = checked_multiply(numbers, radix, "a group");
    width = std::bit_width(static_cast<uint64_t>(numbers - 1));
  }

  int64_t words_of(int64_t codes) const {
    if (codes == Shape::kUnknown) return codes;
    return parts_in(checked_multiply(parts_in(codes, group), width, "the count of bits"),
                    word_bits);
  }

  std::vector<Unsigned> packed(const std::vector<Unsigned>& codes) const {
    std::vector<Unsigned> words(words_of(std::ssize(codes)));
    for (int64_t first = 0; first < std::ssize(codes); first += group) {
      Unsigned number;
      for (int64_t i = std::min(first + group, std::ssize(codes)); i-- > first;) {
        const bool fits = std::cmp_less(codes[i].value, radix);
        number = {number.value * radix + codes[i].value,
                  loosest(number.certainty, fits ? codes[i].certainty : Certainty::undetermined)};
      }
      for (int64_t bit = 0; bit < width; ++bit) {
        const int64_t at = first / group * width + bit;
        Unsigned& word = words[at / word_bits];
        word = {word.value | (number.value >> bit & 1) << at % word_bits,
                loosest(word.certainty, number.certainty)};
      }
    }
    return words;
  }

  std::vector<Unsigned> unpacked(const std::vector<Unsigned>& words, int64_t count) const {
    std::vector<Unsigned> codes;
    for (int64_t first = 0; std::ssize(codes) < count; first += width) {
      Unsigned number;
      for (int64_t bit = 0; bit < width; ++bit) {
        const Unsigned& word = words[(first + bit) / word_bits];
        number = {number.value | (word.value >> (first + bit) % word_bits & 1) << bit,
                  loosest(number.certainty, word.certainty)};
      }
      if (std::cmp_greater_equal(number.value, numbers)) number.certainty = Certainty::undetermined;
      for (int64_t i = 0; i < group && std::ssize(codes) < count; ++i, number.value /= radix)
        codes.push_back({number.value % radix, number.certainty});
    }
    return codes;
  }

  int64_t word_bits;
  int64_t radix;
  int64_t group;
  int64_t numbers = 1;  // That a group can be.
  int64_t width;        // Of a group, in bits.
};

// `change` makes each line of the output from the same line of the input.
template <class Change>
void change_lines(const Evaluation& in, Change change) {
  const int64_t axis = normalize_axis(in.attributes.integer("axis"), std::ssize(in[0].dims));
  const AroundAxis to(in.output().dims, axis);
  std::vector<Unsigned> results(element_count(in.output().dims));
  int64_t lines = 0;
  AroundAxis(in[0].dims, axis).for_each_line([&](const Dims& line) {
    const std::vector<Unsigned> changed = change(std::get<std::vector<Unsigned>>(in[0].take(line)));
    for (int64_t i = 0; i < to.extent; ++i)
      results[to.position(lines / to.inner, i, lines % to.inner)] = changed[i];
    ++lines;
  });
  in.output().elements = std::move(results);
}

DType word_of(const Attributes& attributes) {
  return dtype_attribute(attributes, "output_type", kWords);
}

// Adds the codes, and gives their axis.
int64_t draw_codes(Draw& draw) {
  Choices& choices = draw.choices();
  const Dims dims = draw.shape(1);
  const int64_t axis = draw.axis(std::ssize(dims));
  draw.set("axis", draw.spelled(axis, std::ssize(dims)), -1);
  if (choices.chance("in groups", 35)) {
    draw.set("radix", choices.pick("radix", std::array{3, 5, 10, 256}));
    draw.set("group_size", choices.between("group_size", 1, 7));
  } else {
    draw.set("bits", choices.pick("bits", std::array{4, 2, 1, 3, 5, 6, 7, 8}));
  }
  draw.indices(DType::uint8, dims, Packing(draw.attributes, DType::uint8).radix);
  return axis;
}

void draw_pack(Draw& draw) {
  draw_codes(draw);
  draw.set("output_type", onnx_code(draw.any_dtype("word", kWords)), 2);
}

std::vector<TensorType> infer_pack(const Inference& in) {
  const Packing packing(in.attributes, word_of(in.attributes));
  if (!in[0].shape.has_rank()) return {{word_of(in.attributes), in[0].shape}};
  Dims extents = in[0].shape.extents();
  int64_t& extent = extents[normalize_axis(in.attributes.integer("axis"), std::ssize(extents))];
  extent = packing.words_of(extent);
  return {{word_of(in.attributes), Shape(extents)}};
}

void evaluate_pack(const Evaluation& in) {
  const Packing packing(in.attributes, in.output().dtype);
  change_lines(in, [&](const std::vector<Unsigned>& codes) { return packing.packed(codes); });
}

// Only packed codes are sure to be valid words.
void draw_unpack(Draw& draw) {
  const int64_t axis = draw_codes(draw);
  const ReferenceTensor codes = to_reference(draw.input_at(-1).tensor);
  const Attributes attributes = draw.attributes.over({{"axis", -1}});
  std::vector<ReferenceTensor> words{{draw.dtype(), codes.dims}};
  words[0].dims[axis] = Packing(attributes, draw.dtype()).words_of(codes.dims[axis]);
  evaluate_pack({std::array{&codes}, attributes, {}, words});
  draw.inputs.back() = DrawnInput{rounded(words[0]), false};
  draw.integers(DType::int64, {}, {codes.dims[axis]});
}

std::vector<TensorType> infer_unpack(const Inference& in) {
  const Packing packing(in.attributes, in[0].dtype);
  const int64_t count = in[1].contents ? in[1].contents->integers().front() : Shape::kUnknown;
  if (in[1].contents && count < 0) fail("count must not be negative, as {} is", count);
  if (!in[0].shape.has_rank()) return {{DType::uint8, in[0].shape}};
  Dims extents = in[0].shape.extents();
  int64_t& extent = extents[normalize_axis(in.attributes.integer("axis"), std::ssize(extents))];
  if (!merge_extents(extent, packing.words_of(count)))
    fail("{} codes take {} words, not {}", count, packing.words_of(count), extent);
  extent = count;
  return {{DType::uint8, Shape(extents)}};
}

std::vector<AttributeSpec> packing_attributes(std::vector<AttributeSpec> others) {
  others.insert(others.end(), {integer_spec("axis", -1), integer_spec("bits"),
                               integer_spec("group_size"), integer_spec("radix")});
  return others;
}

}  // namespace

Operator pack() {
  return {.name = "Pack",
          .dtypes = {DType::uint8},
          .operands = {{"x"}},
          .attributes = packing_attributes({integer_spec("output_type", 2)}),
          .draw = draw_pack,
          .infer = infer_pack,
          .evaluate = evaluate_pack,
          .breaches = {breach::axis(), breach::attribute("output_type", 1, "float32")},
          .independence = any_other_axis};
}

Operator unpack() {
  return {.name = "Unpack",
          .dtypes = kWords,
          .operands = {{"x"}, scalar_operand("count", {DType::int64})},
          .attributes = packing_attributes({}),
          .draw = draw_unpack,
          .infer = infer_unpack,
          .evaluate =
              [](const Evaluation& in) {
                const Packing packing(in.attributes, in[0].dtype);
                change_lines(
                    in, [&, count = in[1].integers().front()](const std::vector<Unsigned>& words) {
                      return packing.unpacked(words, count);
                    });
              },
          .breaches = {breach::axis(), breach::first_element(1, -3, "must not be negative")},
          .independence = any_other_axis};
}

}  // namespace tensorvet::ops
