#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <set>

#include "base/error.hpp"
#include "tensor/dtype.hpp"
#include "tensor/shape.hpp"

namespace tensorvet {

// MXNet keeps every attribute as text.
using TextAttributes = std::map<std::string, std::string, std::less<>>;

// `__x__`: a note for some other reader than the operator.
bool is_annotation(std::string_view key);

// "(2, 0)", as the mode spells it. Throws if it cannot.
std::string shape_text(const Shape& shape, ShapeMode mode);

// Reads a node's attributes. A key without a fallback is required. Errors name the key.
class Parameters {
 public:
  using Slots = std::vector<std::optional<int64_t>>;

  Parameters(const TextAttributes& attributes, ShapeMode mode)
      : attributes_(attributes), mode_(mode) {}

  // False for "None" too.
  bool has(std::string_view key);

  std::string text(std::string_view key);
  bool flag(std::string_view key, bool fallback);
  double real(std::string_view key, std::optional<double> fallback = {});
  int64_t integer(std::string_view key, std::optional<int64_t> fallback = {});
  std::optional<int64_t> optional_integer(std::string_view key);

  // In [1, most].
  int64_t count(std::string_view key, std::optional<int64_t> fallback = {},
                int64_t most = INT32_MAX);

  // Both are empty if the key is absent. A slot may be None.
  Dims tuple(std::string_view key);
  Slots slots(std::string_view key);

  // Of unknown rank if the key is absent.
  Shape shape(std::string_view key);

  std::string_view word(std::string_view key, std::initializer_list<std::string_view> words);
  std::string_view word_or_first(std::string_view key,
                                 std::initializer_list<std::string_view> words);
  DType dtype(std::string_view key, std::optional<DType> fallback = {});

  // Keys that change no result, such as cuDNN's tuning.
  void ignore(std::initializer_list<std::string_view> keys);
  void ignore_the_rest();

  // Throws if there is a key that nothing has asked for.
  void require_all_read() const;

  // What `shape` has read. The spelling of these depends on the mode.
  const std::map<std::string, Shape>& shapes() const { return shapes_; }

 private:
  [[noreturn]] void reject(std::string_view key, std::string_view wanted);

  const TextAttributes& attributes_;
  ShapeMode mode_;
  std::set<std::string_view> read_;
  std::map<std::string, Shape> shapes_;
};

}  // namespace tensorvet
