#pragma once

#include <limits>

#include "base/bytes.hpp"
#include "base/json_node.hpp"
#include "ir/graph.hpp"

namespace tensorvet {

// A larger tensor is written as its bytes, which no one would read as numbers.
inline constexpr int64_t kMostSpeltElements = 1 << 20;

// Any record as JSON, from its TV_FIELDS: readable, and exact to the bit. Like json.hpp, this is
// slow to compile and is only for .cpp files.

// A field of such a type has no key. Its own keys stand among those of the record that holds it.
template <class T>
inline constexpr bool kIsSpliced = std::is_same_v<T, Tensor> || requires { T::kIsSpliced; };

template <class T>
concept MapOfNames = Map<T> && std::is_same_v<typename T::key_type, std::string>;

// Text that need not be UTF-8, such as a model's file, and is written as a list of bytes.
template <class T>
concept Binary = requires { T::kIsBinary; };

// The layout is its own, so that a tensor takes a few lines and not one for each value.
class JsonWriter {
 public:
  // A whole file, whose first key is "format".
  template <Record T>
  std::string document(int format, const T& record) {
    Strings members{formatted(R"("format": {})", format)};
    add_members(record, members);
    return "{\n  " + joined(members, ",\n  ") + "\n}\n";
  }

 private:
  static constexpr size_t kColumns = 100;

  template <class T>
  std::string text(const T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
      return json_text(value);
    } else if constexpr (HasStandIn<T>) {
      return text(StoredAs<T>::of(value));
    } else if constexpr (Record<T> || std::is_same_v<T, Tensor>) {
      Strings members;
      add_members(value, members);
      return filled("{", members, "}");
    } else if constexpr (Nullable<T>) {
      return value ? text(*value) : "null";
    } else if constexpr (kIsA<T, std::variant>) {
      return std::visit([&](const auto& held) { return this->text(held); }, value);
    } else if constexpr (kIsA<T, std::pair>) {
      return filled("[", {text(value.first), text(value.second)}, "]");
    } else {
      if constexpr (std::is_same_v<T, std::vector<Input>>) owners_.clear();
      Strings items;
      ++depth_;
      for (const auto& item : value) {
        if constexpr (Binary<T>) {
          items.push_back(text(item.first) + ": " +
                          json_text(Bytes(item.second.begin(), item.second.end())));
        } else if constexpr (MapOfNames<T>) {
          items.push_back(text(item.first) + ": " + text(item.second));
        } else {
          items.push_back(text(item));
        }
      }
      --depth_;
      if constexpr (Map<T>)
        return MapOfNames<T> ? filled("{", items, "}") : filled("[", items, "]");
      return Record<std::ranges::range_value_t<const T>> ? one_to_a_line(items)
                                                         : filled("[", items, "]");
    }
  }

  template <Record T>
  void add_members(const T& record, Strings& members) {
    std::string name;
    if constexpr (std::is_same_v<T, Input>) name = record.name;
    for_each_stated_field(record, [&]<class Member>(Field field, const Member& member) {
      if constexpr (std::is_same_v<Member, Tensor>) {
        add_members(member, members, name);
      } else if constexpr (kIsSpliced<Member>) {
        add_members(member, members);
      } else {
        members.push_back(formatted(R"("{}": {})", field.name, text(member)));
      }
    });
  }

  // Only inputs have names, by which a later one can be a view of their storage.
  void add_members(const Tensor& tensor, Strings& members, const std::string& name = "");

  std::string filled(std::string_view open, const Strings& items, std::string_view close) const;
  std::string one_to_a_line(const Strings& items) const;

  size_t depth_ = 1;
  std::map<const Storage*, std::string> owners_;
};

class JsonReader {
 public:
  // `most_records` limits each list of them.
  explicit JsonReader(size_t most_records = SIZE_MAX) : most_records_(most_records) {}

  template <Record T>
  T document(const JsonNode& root) {
    return record<T>(root, {"format"});
  }

 private:
  using Keys = std::vector<std::string_view>;

  template <class T>
  T read(const JsonNode& node) {
    if constexpr (std::is_same_v<T, Attribute>) {
      return attribute(node);
    } else if constexpr (std::is_same_v<T, Quantity>) {
      return quantity(node);
    } else if constexpr (std::is_same_v<T, bool>) {
      return node.boolean();
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(
          node.integer_within(std::numeric_limits<T>::min(), std::numeric_limits<T>::max(),
                              std::is_signed_v<T> ? "an integer" : "an integer of 0 or more"));
    } else if constexpr (std::is_same_v<T, double>) {
      if (!node.json().is_number()) node.expected("a number");
      return node.json().get<double>();
    } else if constexpr (std::is_same_v<T, std::string>) {
      return node.text();
    } else if constexpr (HasStandIn<T>) {
      auto stored = read<typename StoredAs<T>::Type>(node);
      return node.here([&] { return StoredAs<T>::back(std::move(stored)); });
    } else if constexpr (Record<T> || std::is_same_v<T, Tensor>) {
      return record<T>(node, {});
    } else if constexpr (Nullable<T>) {
      return node.json().is_null() ? T() : holding<T>(read<Pointee<T>>(node));
    } else if constexpr (Map<T>) {
      return map<T>(node);
    } else {
      using Item = typename T::value_type;
      if constexpr (std::is_same_v<Item, Input>) owners_.clear();
      return node.list([&](const JsonNode& item) { return read<Item>(item); },
                       Record<Item> ? most_records_ : SIZE_MAX);
    }
  }

  template <Map T>
  T map(const JsonNode& node) {
    using Mapped = typename T::mapped_type;
    T entries;
    if constexpr (MapOfNames<T>) {
      node.for_each_member([&](const std::string& key, const JsonNode& value) {
        const auto stored = read<std::conditional_t<Binary<T>, Bytes, Mapped>>(value);
        if constexpr (Binary<T>) {
          entries.insert_or_assign(key, std::string(text_of(stored)));
        } else {
          entries.insert_or_assign(key, stored);
        }
      });
    } else {
      node.for_each_item(SIZE_MAX, [&](const JsonNode& pair) {
        const std::vector<JsonNode> parts = pair.list([](const JsonNode& part) { return part; });
        if (parts.size() != 2) pair.expected("a key and a value");
        entries.insert_or_assign(read<typename T::key_type>(parts[0]), read<Mapped>(parts[1]));
      });
    }
    return entries;
  }

  // A misspelt key is named before the one that is missing for it.
  template <class T>
  T record(const JsonNode& node, Keys keys) {
    T result{};
    add_keys(result, keys);
    node.allow_only(keys);
    read_members(node, result);
    return result;
  }

  template <Record T>
  static void add_keys(const T& record, Keys& keys) {
    for_each_field(
        [&]<class Member>(Field field, const Member& member) {
          if constexpr (kIsSpliced<Member>) {
            add_keys(member, keys);
          } else {
            keys.push_back(field.name);
          }
        },
        record);
  }

  template <Record T>
  void read_members(const JsonNode& node, T& record) {
    for_each_field(
        [&]<class Member>(Field field, Member& member) {
          if constexpr (kIsSpliced<Member>) {
            read_members(node, member);
          } else if (field.is_required || node.has(field.name)) {
            // Its key alone says that it is there, so that null can be a value.
            if constexpr (std::is_same_v<Member, std::optional<Shape>>) {
              member = read<Shape>(node[field.name]);
            } else {
              member = read<Member>(node[field.name]);
            }
          }
        },
        record);
    if constexpr (std::is_same_v<T, Input>) owners_.emplace(record.name, record.tensor);
  }

  static void add_keys(const Tensor& tensor, Keys& keys);
  void read_members(const JsonNode& node, Tensor& tensor);
  Attribute attribute(const JsonNode& node);
  Quantity quantity(const JsonNode& node);

  size_t most_records_;
  std::map<std::string, Tensor> owners_;
};

}  // namespace tensorvet
