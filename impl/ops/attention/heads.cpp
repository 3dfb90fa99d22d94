#include "ops/attention/heads.hpp"

#include "base/checked.hpp"

namespace tensorvet {

Heads Heads::of(std::string_view name, const Shape& shape, const Attributes& attributes,
                std::string_view count) {
  if (shape.rank() == 4) {
    if (attributes.has(count) && !merge_extents(shape[1], integer_at_least(attributes, count, 0))) {
      fail("{} must be the {} heads of {}, not {}", count, shape[1], name,
           attributes.integer(count));
    }
    return {shape[0], shape[1], shape[2], shape[3], false};
  }
  if (shape.rank() != 3) fail("{} must have rank 3 or 4, not shape {}", name, to_string(shape));
  const int64_t heads = integer_at_least(attributes, count, 1);
  if (shape[2] == Shape::kUnknown) return {shape[0], heads, shape[1], Shape::kUnknown, true};
  if (shape[2] % heads != 0)
    fail("{} must divide the last extent of {}, {}, not be {}", count, name, shape[2], heads);
  return {shape[0], heads, shape[1], shape[2] / heads, true};
}

Dims Heads::dims() const {
  if (!is_packed) return unpacked_dims();
  return {batch, tokens,
          size == Shape::kUnknown ? size : checked_multiply(heads, size, "an extent")};
}

Term Heads::unpack(Term x) const {
  return is_packed ? x.reshaped({batch, tokens, heads, size}).transposed({0, 2, 1, 3}) : x;
}

Term Heads::pack(Term x) const {
  return is_packed ? x.transposed({0, 2, 1, 3}).reshaped(dims()) : x;
}

}  // namespace tensorvet
