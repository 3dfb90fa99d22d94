#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/error.hpp"
#include "tensor/tensor.hpp"

namespace tensorvet {

using Reals = std::vector<double>;

// A tensor as the value of an attribute.
struct Literal {
  Tensor tensor{DType::float32, {}};

  bool operator==(const Literal& other) const { return same_contents(tensor, other.tensor); }
  static constexpr size_t kRequiredFields = 1;
  TV_FIELDS(tensor)
};

struct Graph;

// A graph as the value of an attribute, or as a body. It may be null.
struct Subgraph : std::shared_ptr<const Graph> {
  bool operator==(const Subgraph& other) const;
};

template <>
struct StoredAs<Subgraph> {
  using Type = std::shared_ptr<const Graph>;
  static Type of(const Subgraph& graph) { return graph; }
  static Subgraph back(Type graph) { return {std::move(graph)}; }
};

// A number, or the name of a graph's symbol or value.
using Quantity = std::variant<int64_t, double, std::string>;

// An attribute that is known only once a graph's symbols have their values.
struct Symbolic {
  std::vector<Quantity> terms;
  bool is_list = false;  // Otherwise it has one term.

  bool operator==(const Symbolic&) const = default;
  static constexpr size_t kRequiredFields = 1;
  TV_FIELDS(terms, is_list)
};

using Attribute =
    std::variant<int64_t, double, std::string, Dims, Strings, Reals, Literal, Subgraph, Symbolic>;

// In the order of Attribute's alternatives.
enum class AttributeType : uint8_t {
  integer,
  real,
  string,
  integers,
  strings,
  reals,
  tensor,
  graph,
  symbolic
};

inline AttributeType type_of(const Attribute& value) {
  return static_cast<AttributeType>(value.index());
}

std::string_view name_of(AttributeType type);
std::string to_string(const Attribute& value);

// Null unless it is Symbolic, and one name.
const std::string* name_in(const Attribute& value);

// Named values, sorted by name.
class Attributes {
 public:
  using key_type = std::string;
  using mapped_type = Attribute;
  using Entry = std::pair<std::string, Attribute>;

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries);

  void set(std::string_view name, Attribute value);
  void insert_or_assign(std::string_view name, Attribute value) { set(name, std::move(value)); }
  void erase(std::string_view name);
  const Attribute* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }

  // Throws if it is absent or of another type.
  template <class T>
  const T& get(std::string_view name) const {
    const T* value = std::get_if<T>(find(name));
    if (value == nullptr) reject(name, type_of(T{}));
    return *value;
  }

  int64_t integer(std::string_view name) const { return get<int64_t>(name); }

  // Takes 1 for 1.0.
  double real(std::string_view name) const;

  // These, and each of the defaults that they do not name.
  Attributes over(Attributes defaults) const;

  // An integer that must be 0 or 1.
  bool flag(std::string_view name) const;

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  size_t size() const { return entries_.size(); }
  bool operator==(const Attributes&) const = default;

 private:
  [[noreturn]] void reject(std::string_view name, AttributeType wanted) const;

  std::vector<Entry> entries_;
};

}  // namespace tensorvet
