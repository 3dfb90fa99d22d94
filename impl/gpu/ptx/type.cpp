#include "gpu/ptx/type.hpp"

#include <array>
#include <utility>

namespace tensorvet::ptx {

std::optional<Type> type_named(std::string_view name) {
  using enum Type::Kind;
  static constexpr auto kTypes = std::to_array<std::pair<std::string_view, Type>>({
      {"b32", {bits, 4}},
      {"b64", {bits, 8}},
      {"u32", {unsigned_integer, 4}},
      {"u64", {unsigned_integer, 8}},
      {"s32", {signed_integer, 4}},
      {"s64", {signed_integer, 8}},
      {"f32", {real, 4}},
      {"f64", {real, 8}},
      {"pred", {predicate, 1}},
      {"b8", {bits, 1}},
      {"b16", {bits, 2}},
      {"b128", {bits, 16}},
      {"u8", {unsigned_integer, 1}},
      {"u16", {unsigned_integer, 2}},
      {"s8", {signed_integer, 1}},
      {"s16", {signed_integer, 2}},
      {"f16", {bits, 2}},
      {"bf16", {bits, 2}},
      {"f16x2", {bits, 4}},
      {"bf16x2", {bits, 4}},
      {"tf32", {bits, 4}},
      {"u16x2", {bits, 4}},
      {"s16x2", {bits, 4}},
      {"f32x2", {bits, 8}},
      {"e4m3x2", {bits, 2}},
      {"e5m2x2", {bits, 2}},
  });
  for (const auto& [its_name, type] : kTypes) {
    if (its_name == name) return type;
  }
  return std::nullopt;
}

}  // namespace tensorvet::ptx
