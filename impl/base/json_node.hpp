#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "base/json.hpp"

namespace tensorvet {

// A JSON value and the way to it, as in "inputs[0].shape", which every error names. It must not
// outlive its parent.
class JsonNode {
 public:
  explicit JsonNode(const Json& json, const JsonNode* parent = nullptr, std::string_view key = {},
                    size_t index = 0)
      : json_(json), parent_(parent), key_(key), index_(index) {}

  const Json& json() const { return json_; }

  [[noreturn]] void reject(std::string_view problem) const {
    fail("{}: {}", parent_ == nullptr ? "the top level" : path(), problem);
  }

  [[noreturn]] void expected(std::string_view what) const {
    const std::string found = json_.is_primitive() ? json_text(json_).substr(0, 60)
                                                   : formatted("an {}", json_.type_name());
    reject(formatted("expected {}, not {}", what, found));
  }

  // Names this place in an Error from elsewhere.
  template <class Action>
  auto here(Action action) const {
    try {
      return action();
    } catch (const Error& error) {
      reject(error.what());
    }
  }

  bool has(std::string_view key) const { return object().contains(key); }

  JsonNode operator[](std::string_view key) const {
    if (!has(key)) reject(formatted("\"{}\" is missing", key));
    return JsonNode(json_.at(key), this, key);
  }

  // A misspelt key would otherwise change the case in silence.
  void allow_only(const std::vector<std::string_view>& keys) const {
    for_each_member([&](const std::string& key, const JsonNode&) {
      if (std::ranges::find(keys, key) == keys.end()) {
        reject(formatted("unknown key \"{}\"; the keys are {}", key, joined(keys)));
      }
    });
  }

  template <class Visit>
  void for_each_member(Visit visit) const {
    for (const auto& [key, value] : object().get_ref<const Json::object_t&>()) {
      visit(key, JsonNode(value, this, key));
    }
  }

  template <class Visit>
  void for_each_item(size_t limit, Visit visit) const {
    if (!json_.is_array()) expected("a list");
    if (json_.size() > limit)
      reject(formatted("has {} items; the limit is {}", json_.size(), limit));
    for (size_t i = 0; i < json_.size(); ++i) visit(JsonNode(json_[i], this, {}, i));
  }

  template <class Convert>
  auto list(Convert convert, size_t limit = SIZE_MAX) const {
    std::vector<std::invoke_result_t<Convert, const JsonNode&>> items;
    for_each_item(limit,
                  [&](const JsonNode& item) { items.push_back(std::invoke(convert, item)); });
    return items;
  }

  std::string text() const {
    if (!json_.is_string()) expected("a string");
    return json_.get<std::string>();
  }

  bool boolean() const {
    if (!json_.is_boolean()) expected("true or false");
    return json_.get<bool>();
  }

  // Takes 3.0 for 3, as long as a double holds it exactly.
  __int128_t integer_within(__int128_t low, __int128_t high, std::string_view what) const {
    std::optional<__int128_t> value;
    if (json_.is_number_unsigned()) {
      value = json_.get<uint64_t>();
    } else if (json_.is_number_integer()) {
      value = json_.get<int64_t>();
    } else if (json_.is_number_float()) {
      const auto real = json_.get<double>();
      if (std::abs(real) < 0x1p53 && real == std::trunc(real)) value = static_cast<int64_t>(real);
    }
    if (!value || *value < low || *value > high) expected(what);
    return *value;
  }

  int64_t integer() const {
    return static_cast<int64_t>(integer_within(INT64_MIN, INT64_MAX, "an integer"));
  }

  int64_t extent() const {
    return static_cast<int64_t>(integer_within(0, INT64_MAX, "an extent of 0 or more"));
  }

 private:
  const Json& object() const {
    if (!json_.is_object()) expected("an object");
    return json_;
  }

  std::string path() const {
    if (parent_ == nullptr) return "";
    const std::string before = parent_->path();
    if (parent_->json_.is_array()) return formatted("{}[{}]", before, index_);
    return formatted("{}{}{}", before, before.empty() ? "" : ".", key_);
  }

  const Json& json_;
  const JsonNode* parent_;
  std::string_view key_;
  size_t index_;
};

}  // namespace tensorvet
