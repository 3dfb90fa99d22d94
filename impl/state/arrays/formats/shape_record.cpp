#include "state/arrays/formats/shape_record.hpp"

#include "base/error.hpp"

namespace tensorvet {
namespace {

constexpr std::string_view kShapeMagic = "TVS";
constexpr uint8_t kShapeVersion = 1;

}  // namespace

Bytes write_shape_record(const Shape& shape) {
  const Spelling spelling = shape.spelled(ShapeMode::numpy);
  ByteWriter out;
  out.write_raw(bytes_of(kShapeMagic));
  out.write<uint8_t>(kShapeVersion);
  out.write<int32_t>(static_cast<int32_t>(spelling.ndim));
  for (const int64_t extent : spelling.dims) out.write<int64_t>(extent);
  return out.take();
}

Shape read_shape_record(ByteView bytes) {
  MemoryReader in(bytes);
  if (in.read_text(kShapeMagic.size(), "the magic") != kShapeMagic)
    in.reject("the magic", "is not that of a shape record");
  if (const auto version = in.read<uint8_t>("the version"); version != kShapeVersion) {
    in.reject("the version", formatted("is {}; this release reads {}", version, kShapeVersion));
  }
  Spelling spelling{in.read<int32_t>("ndim"), {}};
  if (spelling.ndim < -1 || spelling.ndim > kMaxRank) {
    in.reject("ndim", formatted("is {}, outside -1 to {}", spelling.ndim, kMaxRank));
  }
  while (std::ssize(spelling.dims) < spelling.ndim) {
    const auto extent = in.read<int64_t>("an extent");
    if (extent < Shape::kUnknown) in.reject("an extent", formatted("is {}", extent));
    spelling.dims.push_back(extent);
  }
  if (in.remaining() != 0) {
    fail("the shape ends at byte {}, but {} more follow", in.offset(), in.remaining());
  }
  return Shape::from_spelling(spelling, ShapeMode::numpy);
}

}  // namespace tensorvet
