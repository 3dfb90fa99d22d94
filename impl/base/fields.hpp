#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include "base/error.hpp"

namespace tensorvet {

// A record states its fields once, and its file, its wire form, its equality and its hash are all
// derived from that. The binding does not compile if a member is left out.
//
// A field that has its default value is not stored or sent, unless it is among the first
// kRequiredFields. A new field goes at the end, so that the others keep their hashes.
#define TV_FIELDS(...)                                                                      \
  static constexpr std::string_view kFieldNames = #__VA_ARGS__;                             \
  static void name_every_field(auto& self) { [[maybe_unused]] auto& [__VA_ARGS__] = self; } \
  auto fields() const { return std::tie(__VA_ARGS__); }                                     \
  auto fields() {                                                                           \
    name_every_field(*this);                                                                \
    return std::tie(__VA_ARGS__);                                                           \
  }

// For a record of which nothing is sent but that it is there.
#define TV_NO_FIELDS                               \
  static constexpr std::string_view kFieldNames{}; \
  static std::tuple<> fields() { return {}; }

// An enumeration that is stored and sent by name. In a class, TV_ENUM(friend, ...).
#define TV_ENUM(linkage, Name, ...)          \
  enum class Name : uint8_t { __VA_ARGS__ }; \
  linkage constexpr std::string_view enumerator_names(Name) { return #__VA_ARGS__; }

template <class T>
concept Record = requires(const T& it) { it.fields(); };

template <class T>
concept NamedEnum = requires(T it) { enumerator_names(it); };

template <class T>
concept Map = requires { typename T::mapped_type; };

template <class T, template <class...> class Template>
inline constexpr bool kIsA = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIsA<Template<Arguments...>, Template> = true;

template <class T>
concept Nullable = kIsA<T, std::optional> || kIsA<T, std::shared_ptr>;

template <Nullable T>
using Pointee = std::remove_cvref_t<decltype(*std::declval<T>())>;

template <Nullable T>
T holding(Pointee<T> value) {
  if constexpr (kIsA<T, std::optional>) {
    return T(std::move(value));
  } else {
    return std::make_shared<Pointee<T>>(std::move(value));
  }
}

// A field that means something only in this process. It is not stored, sent or compared.
template <class T>
struct Local : T {
  using T::T;
  using T::operator=;
  Local() = default;
  Local(T value) : T(std::move(value)) {}
};

// A type that is no record is stored as its `Type`, through `of` and `back`.
template <class T>
struct StoredAs;

template <class T>
concept HasStandIn = requires { typename StoredAs<T>::Type; };

template <NamedEnum Enum>
struct StoredAs<Enum> {
  using Type = std::string;
  static const std::vector<std::string_view>& names() {
    static const auto kNames = split(enumerator_names(Enum()), ", ");
    return kNames;
  }
  static std::string of(Enum it) { return std::string(names()[static_cast<size_t>(it)]); }
  static Enum back(const std::string& name) {
    const auto found = std::ranges::find(names(), name);
    if (found == names().end()) fail("'{}' is not one of {}", name, enumerator_names(Enum()));
    return static_cast<Enum>(found - names().begin());
  }
};

struct Field {
  std::string_view name;
  size_t position;
  bool is_required;
};

// Calls `visit(field, member of each record...)` for each field that is not Local.
template <class Visit, Record T, class... Others>
void for_each_field(Visit visit, T& record, Others&... others) {
  static const auto kNames = split(T::kFieldNames, ", ");
  size_t required = 0;
  if constexpr (requires { T::kRequiredFields; }) required = T::kRequiredFields;
  using Members = decltype(record.fields());
  [[maybe_unused]] const auto visit_at = [&]<size_t Position>() {
    if constexpr (!kIsA<std::remove_cvref_t<std::tuple_element_t<Position, Members>>, Local>) {
      visit(Field{kNames[Position], Position, Position < required},
            std::get<Position>(record.fields()), std::get<Position>(others.fields())...);
    }
  };
  [&]<size_t... Positions>(std::index_sequence<Positions...>) {
    (visit_at.template operator()<Positions>(), ...);
  }(std::make_index_sequence<std::tuple_size_v<Members>>());
}

// Equal in every field, and a float in every bit.
template <class T>
bool same(const T& a, const T& b) {
  if constexpr (Record<T>) {
    bool is_same = true;
    for_each_field([&](Field, const auto& x, const auto& y) { is_same = is_same && same(x, y); }, a,
                   b);
    return is_same;
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b);
  } else if constexpr (Nullable<T>) {
    return a && b ? same(*a, *b) : !a && !b;
  } else if constexpr (kIsA<T, std::variant>) {
    return a.index() == b.index() &&
           std::visit([&]<class Held>(const Held& x) { return same(x, std::get<Held>(b)); }, a);
  } else if constexpr (kIsA<T, std::pair>) {
    return same(a.first, b.first) && same(a.second, b.second);
  } else if constexpr (kIsA<T, std::vector> || Map<T>) {
    return std::ranges::equal(a, b, [](const auto& x, const auto& y) { return same(x, y); });
  } else if constexpr (std::equality_comparable<T>) {
    return a == b;
  } else {
    return same(StoredAs<T>::of(a), StoredAs<T>::of(b));
  }
}

// Calls `visit(field, member)` for each field that is to be stored or sent.
template <Record T, class Visit>
void for_each_stated_field(const T& record, Visit visit) {
  static const T kDefaults{};
  for_each_field(
      [&](Field field, const auto& member, const auto& usual) {
        if (field.is_required || !same(member, usual)) visit(field, member);
      },
      record, kDefaults);
}

}  // namespace tensorvet
