#include <algorithm>
#include <cmath>

#include "base/checked.hpp"
#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"
#include "ops/elementwise/cast.hpp"
#include "ops/quantization/products.hpp"

// GGUF's blocks. The seven formats that look up vectors in a codebook are left out.

namespace tensorvet::ops {
namespace {

struct Block {
  std::span<const Unsigned> bytes;

  uint64_t word(int at, int size) const {
    uint64_t bits = 0;
    while (size-- > 0) bits = bits << 8 | bytes[at + size].value;
    return bits;
  }
  double half(int at) const { return kFloat16.decode(word(at, 2)); }
  double signed_byte(int at) const { return static_cast<int8_t>(word(at, 1)); }

  // Field i of so many bits. A run of bytes gives its lowest fields first, and then its next ones.
  int field(int at, int bits, int run, int i) const {
    const int in_a_run = run * 8 / bits;
    return static_cast<int>(word(at + i / in_a_run * run + i % run, 1) >>
                            (i % in_a_run / run * bits)) &
           ((1 << bits) - 1);
  }

  // One of the eight scales (from 4) or minima (from 8) of 6 bits that a block of q4_k or q5_k has.
  int six_bits(int at, int i) const {
    if (i < 4) return static_cast<int>(word(at + i, 1)) & 63;
    return field(12, 4, 4, at + i - 8) | field(at, 2, 4, 8 + i) << 4;
  }
};

// An element is scale · code + offset.
struct Decoded {
  double scale;
  double code;
  double offset = 0;
};

double nonlinear_level(int code) {
  return std::array{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}[code];
}

double fp4_level(int code) { return real_value(DType::float4_e2m1fn, code); }

// Base 3, as fractions of 256: five digits in each of 48 bytes, and four in each of 4.
double ternary_level(const Block& b, int i) {
  const auto [first, run, from] = i < 160   ? std::tuple(0, 32, 0)
                                  : i < 240 ? std::tuple(32, 16, 160)
                                            : std::tuple(48, 4, 240);
  const uint64_t shift = std::array{1, 3, 9, 27, 81}[(i - from) / run];
  return static_cast<int>((b.word(first + (i - from) % run, 1) * shift % 256 * 3) >> 8) - 1;
}

struct BlockFormat {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
  Decoded (*decode)(const Block&, int i);
};

constexpr std::array<BlockFormat, 20> kBlockFormats{{
    {"gguf:q4_0", 32, 18,
     [](const Block& b, int i) { return Decoded{b.half(0), b.field(2, 4, 16, i) - 8.0}; }},
    {"gguf:q4_1", 32, 20,
     [](const Block& b, int i) {
       return Decoded{b.half(0), 1.0 * b.field(4, 4, 16, i), b.half(2)};
     }},
    {"gguf:q5_0", 32, 22,
     [](const Block& b, int i) {
       return Decoded{b.half(0), b.field(6, 4, 16, i) + 16.0 * b.field(2, 1, 1, i) - 16};
     }},
    {"gguf:q5_1", 32, 24,
     [](const Block& b, int i) {
       return Decoded{b.half(0), b.field(8, 4, 16, i) + 16.0 * b.field(4, 1, 1, i), b.half(2)};
     }},
    {"gguf:q8_0", 32, 34,
     [](const Block& b, int i) { return Decoded{b.half(0), b.signed_byte(2 + i)}; }},
    {"gguf:q8_1", 32, 36,
     [](const Block& b, int i) { return Decoded{b.half(0), b.signed_byte(4 + i)}; }},
    {"gguf:q2_k", 256, 84,
     [](const Block& b, int i) {
       return Decoded{b.half(80) * b.field(0, 4, 16, i / 16), 1.0 * b.field(16, 2, 32, i),
                      -b.half(82) * b.field(0, 4, 16, 16 + i / 16)};
     }},
    {"gguf:q3_k", 256, 110,
     [](const Block& b, int i) {
       const int scale = b.field(96, 4, 8, i / 16) + 16 * b.field(104, 2, 4, i / 16) - 32;
       return Decoded{b.half(108) * scale, b.field(32, 2, 32, i) + 4.0 * b.field(0, 1, 32, i) - 4};
     }},
    {"gguf:q4_k", 256, 144,
     [](const Block& b, int i) {
       return Decoded{b.half(0) * b.six_bits(4, i / 32), 1.0 * b.field(16, 4, 32, i),
                      -b.half(2) * b.six_bits(8, i / 32)};
     }},
    {"gguf:q5_k", 256, 176,
     [](const Block& b, int i) {
       return Decoded{b.half(0) * b.six_bits(4, i / 32),
                      b.field(48, 4, 32, i) + 16.0 * b.field(16, 1, 32, i),
                      -b.half(2) * b.six_bits(8, i / 32)};
     }},
    {"gguf:q6_k", 256, 210,
     [](const Block& b, int i) {
       return Decoded{b.half(208) * b.signed_byte(192 + i / 16),
                      b.field(0, 4, 64, i) + 16.0 * b.field(128, 2, 32, i) - 32};
     }},
    {"gguf:q8_k", 256, 292,
     [](const Block& b, int i) {
       return Decoded{kFloat32.decode(b.word(0, 4)), b.signed_byte(4 + i)};
     }},
    {"gguf:iq4_nl", 32, 18,
     [](const Block& b, int i) {
       return Decoded{b.half(0), nonlinear_level(b.field(2, 4, 16, i))};
     }},
    {"gguf:iq4_xs", 256, 136,
     [](const Block& b, int i) {
       const int scale = b.field(4, 4, 1, i / 32) + 16 * b.field(2, 2, 1, i / 32) - 32;
       return Decoded{b.half(0) * scale, nonlinear_level(b.field(8, 4, 16, i))};
     }},
    {"gguf:tq1_0", 256, 54,
     [](const Block& b, int i) { return Decoded{b.half(52), ternary_level(b, i)}; }},
    {"gguf:tq2_0", 256, 66,
     [](const Block& b, int i) { return Decoded{b.half(64), b.field(0, 2, 32, i) - 1.0}; }},
    {"gguf:mxfp4", 32, 17,
     [](const Block& b, int i) {
       return Decoded{power_of_two(static_cast<int>(b.word(0, 1)) - 127),
                      fp4_level(b.field(1, 4, 16, i))};
     }},
    {"gguf:nvfp4", 64, 36,
     [](const Block& b, int i) {
       // It has no sign, and the pattern of e4m3's NaN is 0. With the sign's bit, that is 480.
       const uint64_t bits = b.word(i / 16, 1);
       const double scale = bits == 127   ? 0
                            : bits == 255 ? 480
                                          : real_value(DType::float8_e4m3fn, bits % 128);
       return Decoded{scale, fp4_level(b.field(4, 4, 8, i))};
     }},
    {"gguf:q1_0", 128, 18,
     [](const Block& b, int i) { return Decoded{b.half(0), 2.0 * b.field(2, 1, 1, i) - 1}; }},
    {"gguf:q2_0", 64, 18,
     [](const Block& b, int i) { return Decoded{b.half(0), b.field(2, 2, 1, i) - 1.0}; }},
}};

const BlockFormat& format_of(const Attributes& attributes) {
  return *std::ranges::find(kBlockFormats, attributes.get<std::string>("format"),
                            &BlockFormat::name);
}

void draw_dequantize_packed(Draw& draw) {
  const BlockFormat format = draw.choices().pick("format", kBlockFormats);
  draw.few("room for blocks", format.elements);
  Dims dims = draw.shape(1, 3);
  dims.back() = std::min<int64_t>(dims.back(), 3) * format.elements;
  while (element_count(dims) > (1 << 18) && !draw.is_large())
    *std::ranges::max_element(std::span(dims).first(dims.size() - 1)) /= 2;
  draw.attributes = {{"format", std::string(format.name)}, {"shape", dims}};
  draw_quantized(draw, DType::uint8, {element_count(dims) / format.elements * format.bytes});
  draw.set("output_dtype", onnx_code(draw.any_dtype("result dtype", kFloats)), 1);
}

std::vector<TensorType> infer_dequantize_packed(const Inference& in) {
  const BlockFormat& format = format_of(in.attributes);
  const Dims& dims = in.attributes.get<Dims>("shape");
  if (dims.empty() || std::ranges::min(dims) < 0 || dims.back() % format.elements != 0)
    fail("shape must be extents that end in a multiple of {}, not {}", format.elements,
         bracketed(dims));
  require_shape("x", in[0].shape,
                Shape({checked_multiply(element_count(dims) / format.elements, format.bytes,
                                        "the count of bytes")}));
  return {{dtype_attribute(in.attributes, "output_dtype", kFloats), Shape(dims)}};
}

void evaluate_dequantize_packed(const Evaluation& in) {
  const BlockFormat& format = format_of(in.attributes);
  const RealMath math(DType::float32, in.arithmetic);
  std::vector<Bounded> y(element_count(in.output().dims));
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    const Block block{
        std::span(in[0].as<Unsigned>()).subspan(i / format.elements * format.bytes, format.bytes)};
    const Decoded it = format.decode(block, static_cast<int>(i % format.elements));
    y[i] = cast_real(math.store(math.add(math.multiply({it.scale}, {it.code}), {it.offset})),
                     in.output().dtype, false);
  }
  in.output().elements = std::move(y);
  in.output().loosen(in[0].least_certainty());
}

}  // namespace

Operator dequantize_packed() {
  std::vector<std::string_view> names(kBlockFormats.size());
  std::ranges::transform(kBlockFormats, names.begin(), &BlockFormat::name);
  return {.name = "DequantizePacked",
          .dtypes = {DType::uint8},
          .operands = {{"x"}},
          .attributes = {{"format", AttributeType::string, {}, std::move(names)},
                         integer_spec("output_dtype", 1),
                         {"shape", AttributeType::integers}},
          .draw = draw_dequantize_packed,
          .infer = infer_dequantize_packed,
          .evaluate = evaluate_dequantize_packed,
          .breaches = {breach::first_entry("shape", -3, "must be extents"),
                       breach::longer(0, 0, "x must have shape")}};
}

}  // namespace tensorvet::ops
