#include "tensor/shape.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace tensorvet {
namespace {

bool has_extent(std::span<const int64_t> extents, int64_t extent) {
  return std::ranges::find(extents, extent) != extents.end();
}

void require_rank_in_limit(int64_t rank) {
  if (rank > kMaxRank) fail("rank {} is above the limit of {}", rank, kMaxRank);
}

}  // namespace

int64_t element_count(std::span<const int64_t> dims) {
  if (has_extent(dims, 0)) return 0;
  int64_t count = 1;
  for (const int64_t extent : dims) {
    if (__builtin_mul_overflow(count, extent, &count)) {
      fail("the element count of shape {} overflows 64 bits", bracketed(dims));
    }
  }
  return count;
}

std::string_view name_of(ShapeMode mode) { return mode == ShapeMode::legacy ? "legacy" : "numpy"; }

ShapeMode parse_shape_mode(std::string_view name) {
  if (name == "legacy") return ShapeMode::legacy;
  if (name == "numpy") return ShapeMode::numpy;
  fail("unknown shape mode '{}'; the modes are legacy and numpy", name);
}

Shape::Shape(Dims extents) {
  require_rank_in_limit(std::ssize(extents));
  for (const int64_t extent : extents) {
    if (extent < kUnknown) fail("shape {} has the negative extent {}", bracketed(extents), extent);
  }
  extents_ = std::move(extents);
}

Shape Shape::of_rank(int64_t rank) {
  require_rank_in_limit(rank);
  return Shape(Dims(rank, kUnknown));
}

Shape Shape::from_spelling(const Spelling& spelling, ShapeMode mode) {
  const bool legacy = mode == ShapeMode::legacy;
  if (spelling.dims.empty() && spelling.ndim == (legacy ? 0 : -1)) return unknown_rank();
  if (spelling.ndim != std::ssize(spelling.dims)) {
    fail("ndim {} with extents {} is no shape in {} mode", spelling.ndim, bracketed(spelling.dims),
         name_of(mode));
  }
  Dims extents = spelling.dims;
  if (legacy) {
    if (has_extent(extents, kUnknown)) {
      fail("{} is no shape in legacy mode, which spells an unknown extent 0", bracketed(extents));
    }
    std::ranges::replace(extents, 0, kUnknown);
  }
  return Shape(std::move(extents));
}

Spelling Shape::spelled(ShapeMode mode) const {
  const bool legacy = mode == ShapeMode::legacy;
  if (!has_rank()) return {legacy ? 0 : -1, {}};
  Spelling spelling{rank(), extents()};
  if (legacy) {
    if (rank() == 0) fail("a scalar has no legacy spelling: ndim 0 there means an unknown rank");
    if (has_extent(extents(), 0)) {
      fail("shape {} has no legacy spelling: 0 there means an unknown extent", to_string(*this));
    }
    std::ranges::replace(spelling.dims, kUnknown, 0);
  }
  return spelling;
}

bool Shape::is_known() const { return has_rank() && !has_extent(extents(), kUnknown); }

const Dims& Shape::extents() const {
  TV_ASSERT(extents_.has_value());
  return *extents_;
}

std::optional<int64_t> Shape::element_count() const {
  if (is_known() || (has_rank() && has_extent(extents(), 0))) {
    return tensorvet::element_count(extents());
  }
  return std::nullopt;
}

bool Shape::admits(const Dims& dims) const {
  return !has_rank() || std::ranges::equal(extents(), dims, [](int64_t mine, int64_t actual) {
    return mine == kUnknown || mine == actual;
  });
}

std::string to_string(const Shape& shape) {
  if (!shape.has_rank()) return "[...]";
  const auto extent_text = [](int64_t extent) {
    return extent == Shape::kUnknown ? "?" : std::to_string(extent);
  };
  return "[" + joined(shape.extents(), ", ", extent_text) + "]";
}

std::optional<int64_t> merge_extents(int64_t a, int64_t b) {
  if (a == Shape::kUnknown) return b;
  if (b == Shape::kUnknown || a == b) return a;
  return std::nullopt;
}

Shape merge(const Shape& a, const Shape& b) {
  if (!a.has_rank()) return b;
  if (!b.has_rank()) return a;
  if (a.rank() != b.rank()) fail("shapes {} and {} differ in rank", to_string(a), to_string(b));
  Dims extents;
  for (int64_t axis = 0; axis < a.rank(); ++axis) {
    const auto extent = merge_extents(a[axis], b[axis]);
    if (!extent) fail("shapes {} and {} differ on axis {}", to_string(a), to_string(b), axis);
    extents.push_back(*extent);
  }
  return Shape(std::move(extents));
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::unknown_rank();
  Dims extents(std::max(a.rank(), b.rank()));
  for (int64_t back = 1; back <= std::ssize(extents); ++back) {
    const int64_t x = back <= a.rank() ? a[a.rank() - back] : 1;
    const int64_t y = back <= b.rank() ? b[b.rank() - back] : 1;
    const auto extent = x == 1 ? y : y == 1 ? x : merge_extents(x, y);
    if (!extent) {
      fail("shapes {} and {} do not broadcast: extents {} and {} differ, and neither is 1",
           to_string(a), to_string(b), x, y);
    }
    extents[extents.size() - back] = *extent;
  }
  return Shape(std::move(extents));
}

StoredAs<Shape>::Type StoredAs<Shape>::of(const Shape& shape) {
  if (!shape.has_rank()) return std::nullopt;
  Type::value_type extents;
  for (const int64_t extent : shape.extents())
    extents.push_back(extent == Shape::kUnknown ? std::nullopt : std::optional(extent));
  return extents;
}

Shape StoredAs<Shape>::back(const Type& extents) {
  if (!extents) return Shape::unknown_rank();
  Dims dims;
  for (const std::optional<int64_t>& extent : *extents) {
    if (extent && *extent < 0) fail("expected an extent of 0 or more, not {}", *extent);
    dims.push_back(extent.value_or(Shape::kUnknown));
  }
  return Shape(dims);
}

}  // namespace tensorvet
