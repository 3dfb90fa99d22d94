#pragma once

#include <optional>
#include <vector>

#include "choices/choices.hpp"
#include "ir/attributes.hpp"
#include "ops/core/limits.hpp"
#include "ops/draw/values.hpp"
#include "tensor/tensor.hpp"

namespace tensorvet {

struct Operator;

inline constexpr int64_t kMaxDrawnRank = 6;

// The answer to kExtentQuestion that gives this one, which is not 0.
uint64_t answer_for_extent(int64_t extent);

// The sizes that a generator draws.
enum class Scale : uint8_t {
  tiny,  // An operator alone has rank 4 and extents of 6 at most, as in a benchmark.
  usual,
  large,    // Each extent is as it is answered, so the source of the choices must weigh them.
  outline,  // The same, but with no values, so that it can.
};

// An extent at one of those last two scales.
int64_t draw_large_extent(Choices& choices);

struct DrawnInput {
  Tensor tensor;

  // The call stays valid if this tensor's elements are replaced, as a layout may do.
  bool any_values = true;
};

// What the call is for. The default reaches every edge of one operator alone.
struct DrawStyle {
  int64_t budget = INT64_MAX;  // For the product of the extents.
  Values values = Values::any;
  bool may_be_empty = true;
  bool needs_gradient = false;

  // Operands that ONNX lets differ in dtype from the data may do so.
  bool mixes_dtypes = false;

  // All that an operand or a result may have.
  DTypeSet dtypes = kDefaultDTypes;

  // The shape of a tensor that exists already, and that one of the inputs should have.
  std::optional<Dims> anchor;

  // Steer the shapes. A call may still fall outside them, and is then drawn again.
  Limits limits;
  Scale scale = Scale::usual;
};

// The arguments of one operator call, as they are drawn. Every extent of the call comes from one
// budget, so that outputs and work stay small whichever axis is long.
class Draw {
 public:
  Draw(Choices& choices, DType dtype, DrawStyle style = {})
      : choices_(choices), dtype_(dtype), style_(std::move(style)) {}

  // Draws all the arguments of one call.
  void call(const Operator& op);

  Choices& choices() const { return choices_; }

  // Of the data operands.
  DType dtype() const { return dtype_; }

  const DrawStyle& style() const { return style_; }
  bool is_large() const { return style_.scale >= Scale::large; }

  // For an operand with a dtype of its own: `usual`, or now and then any of `allowed`.
  DType own_dtype(std::string_view question, DType usual, DTypeSet allowed);

  // Any of `allowed`, for an operand or a result whose dtype is its own.
  DType any_dtype(std::string_view question, DTypeSet allowed);

  // Now and then, if the binding takes what this opset added.
  bool takes_form(std::string_view question, int64_t opset);

  // That range, or now and then any values.
  Values mostly(Values range);

  int64_t extent();

  // One that is not 0.
  int64_t positive_extent() { return std::max<int64_t>(extent(), 1); }

  // A few, such as of heads or groups: 1 to `most`.
  int64_t few(std::string_view question, int64_t most);

  // A divisor of `count`.
  int64_t divisor(std::string_view question, int64_t count);

  // The anchor, once, if there is one of such a rank.
  std::optional<Dims> take_anchor(int64_t min_rank, int64_t max_rank);

  // The anchor, or else a new one.
  Dims shape(int64_t min_rank = 0, int64_t max_rank = kMaxDrawnRank);

  // A shape that broadcasts with `joint`, which then becomes the broadcast of the two.
  Dims partner(Dims& joint, int64_t max_rank = kMaxDrawnRank);

  // An axis in [0, rank).
  int64_t axis(int64_t rank);

  // The axis as it is, or counted from the end.
  int64_t spelled(int64_t axis, int64_t rank);

  // Some of the axes in [0, rank), in any order.
  Dims some_axes(int64_t rank);
  Dims shuffled(Dims items);
  // Of `count` sequences that are padded to `longest`. None is empty.
  Dims lengths(int64_t count, int64_t longest);

  // Each of these adds the next input.
  DrawnInput& data(const Dims& dims) { return tensor(dtype_, dims); }
  void scalar() { data({}); }
  DrawnInput& tensor(DType dtype, const Dims& dims, Values values = Values::any);

  // As `data`, and often with a mask of -inf along the axis.
  DrawnInput& scores(const Dims& dims, int64_t axis);

  // As `tensor`, with no element below zero. If `or_zero` is false, none is zero or NaN either.
  void positive(DType dtype, const Dims& dims, bool or_zero, Values values = Values::any);
  void integers(DType dtype, const Dims& dims, const Dims& values);
  void list(const Dims& values, DType dtype = DType::int64);
  void reals(DType dtype, const Dims& dims, const Reals& values);

  // Each is one of `levels` even steps from `low` to `high`.
  void spread(DType dtype, const Dims& dims, double low, double high, uint64_t levels);

  // Each is below `count`.
  void indices(DType dtype, const Dims& dims, int64_t count);

  // Whether the next input, which is optional, is to be added. If not, it is omitted.
  bool gives(std::string_view question, uint32_t percent = 50);
  void omit() { inputs.emplace_back(); }

  // Omits optional inputs until the next one has this position.
  void skip_to(size_t input) { inputs.resize(input); }
  // An input that has been drawn, and not omitted. A negative position counts from the end.
  DrawnInput& input_at(int64_t position);

  // Sets an attribute. One that has its default value is sometimes left out instead.
  void set(std::string_view name, int64_t value, std::optional<int64_t> fallback = std::nullopt);

  // Sometimes sets a real attribute, to one of these.
  void real(std::string_view name, std::initializer_list<double> values);

  // Sets a string attribute to one of these, of which the first is its default.
  std::string_view word(std::string_view name, std::initializer_list<std::string_view> values);

  // `count` positions on an axis of this extent, some of them counted from the end.
  Dims positions(int64_t count, int64_t extent);

  // Draws and sets an attribute that is 0 or 1.
  bool flag(std::string_view name, bool fallback);

  std::vector<std::optional<DrawnInput>> inputs;
  Attributes attributes;
  size_t outputs = 1;
  Dims omitted_outputs;

 private:
  int64_t longest_affordable() const;
  int64_t extent_in_multiples(int64_t multiple);

  Choices& choices_;
  DType dtype_;
  DrawStyle style_;
  int64_t spent_ = 1;  // The product of the extents so far, with 1 for each 0.
};

}  // namespace tensorvet
