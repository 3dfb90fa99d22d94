#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tensorvet::ptx {

// One of PTX's fundamental or packed types, as far as storing it goes.
struct Type {
  enum class Kind : uint8_t { bits, unsigned_integer, signed_integer, real, predicate };

  Kind kind = Kind::bits;
  uint8_t bytes = 4;

  bool operator==(const Type&) const = default;
  bool is_signed() const { return kind == Kind::signed_integer; }
};

// Takes a name with no dot, such as "u32". Only f32 and f64 are real: narrower floats lie in
// registers as bits.
std::optional<Type> type_named(std::string_view name);

}  // namespace tensorvet::ptx
