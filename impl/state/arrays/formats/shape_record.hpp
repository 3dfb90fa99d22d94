#pragma once

#include "base/bytes.hpp"
#include "tensor/shape.hpp"

namespace tensorvet {

// A shape's serialized form: "TVS", a u8 version, an i32 ndim and that many i64 extents, always in
// the NumPy spelling, which is the one that can say everything. No mode goes in or comes out.
Bytes write_shape_record(const Shape& shape);
Shape read_shape_record(ByteView bytes);

}  // namespace tensorvet
