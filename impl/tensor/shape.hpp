#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fields.hpp"

namespace tensorvet {

// Extents that are all known; also strides and lists of axes.
using Dims = std::vector<int64_t>;

inline constexpr int64_t kMaxRank = 32;

// Throws on overflow. Zero if any extent is, however large the others.
int64_t element_count(std::span<const int64_t> dims);

// How a program writes "unknown" in a list of extents. A mode is always an argument, never a state.
//
//            unknown rank   scalar   unknown extent   zero extent
//   legacy   ndim 0         -        0                -
//   numpy    ndim -1        ndim 0   -1               0
enum class ShapeMode : uint8_t { legacy, numpy };

std::string_view name_of(ShapeMode mode);
ShapeMode parse_shape_mode(std::string_view name);

// A shape as one mode writes it. It means nothing without that mode.
struct Spelling {
  int64_t ndim = 0;
  Dims dims;

  bool operator==(const Spelling&) const = default;
};

// What is known of a tensor's extents.
class Shape {
 public:
  static constexpr int64_t kUnknown = -1;

  Shape() = default;  // Of unknown rank.

  // Each extent is kUnknown or at least 0. No extents make a scalar.
  explicit Shape(Dims extents);

  static Shape unknown_rank() { return {}; }
  static Shape of_rank(int64_t rank);
  static Shape from_spelling(const Spelling& spelling, ShapeMode mode);

  // Throws where the mode has no spelling for this shape.
  Spelling spelled(ShapeMode mode) const;

  bool has_rank() const { return extents_.has_value(); }
  bool is_known() const;

  // These need a rank.
  const Dims& extents() const;
  int64_t rank() const { return std::ssize(extents()); }
  int64_t operator[](int64_t axis) const { return extents()[axis]; }

  // Known if every extent is, or if one is zero. Throws on overflow.
  std::optional<int64_t> element_count() const;

  // Whether a tensor with these extents has this shape.
  bool admits(const Dims& dims) const;

  bool operator==(const Shape&) const = default;

 private:
  std::optional<Dims> extents_;
};

// "[2, ?, 0]", "[]" for a scalar, "[...]" for an unknown rank.
std::string to_string(const Shape& shape);

// One extent from two accounts of it, or nothing if they conflict.
std::optional<int64_t> merge_extents(int64_t a, int64_t b);

// All that two accounts of one shape say together. Throws if they conflict.
Shape merge(const Shape& a, const Shape& b);

// All that is certain of the NumPy broadcast of two shapes. Throws if there can be none.
Shape broadcast(const Shape& a, const Shape& b);

// Null stands for what is unknown.
template <>
struct StoredAs<Shape> {
  using Type = std::optional<std::vector<std::optional<int64_t>>>;
  static Type of(const Shape& shape);
  static Shape back(const Type& extents);
};

}  // namespace tensorvet
