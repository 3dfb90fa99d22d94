#include <algorithm>

#include "state/mxnet/layers/families.hpp"

// Layers that keep the elements and their order.

namespace tensorvet {
namespace {

enum ReshapeCode : int8_t { kCopy = 0, kInfer = -1, kCopyRest = -2, kMerge = -3, kSplit = -4 };

// `whole / part`, where either may be unknown.
int64_t other_factor(int64_t whole, int64_t part) {
  if (whole == Shape::kUnknown || part == Shape::kUnknown) return Shape::kUnknown;
  if (part == 0 || whole % part != 0) fail("{} elements do not divide into {}", whole, part);
  return whole / part;
}

void check_reshape_codes(const Dims& codes) {
  int inferred = 0;
  for (size_t i = 0; i < codes.size(); ++i) {
    if (codes[i] < kSplit) fail("{} is no code of a shape", codes[i]);
    if (codes[i] == kInfer && ++inferred > 1) fail("shape may have -1 only once");
    if (codes[i] != kSplit) continue;
    const auto is_part = [&](size_t at) {
      return at < codes.size() && (codes[at] > 0 || codes[at] == kInfer);
    };
    if (!is_part(i + 1) || !is_part(i + 2) || std::max(codes[i + 1], codes[i + 2]) < 0)
      fail("the code -4 needs two extents after it, of which one may be -1");
    i += 2;
  }
}

// Axes that are copied, merged or split cancel out of the count, so -1 is known beside an unknown
// or empty batch.
Dims apply_reshape_codes(const Dims& codes, const Dims& input) {
  Dims output;
  Dims replaced;  // The input's extents that do not cancel.
  Dims stated;    // And the output's.
  std::optional<size_t> inferred;
  size_t cursor = 0;
  const auto next = [&] {
    if (cursor >= input.size())
      fail("the codes need more than {}", counted(input.size(), "extent"));
    return input[cursor++];
  };
  for (size_t i = 0; i < codes.size(); ++i) {
    switch (codes[i]) {
      case kCopy: output.push_back(next()); break;
      case kMerge: output.push_back(product_of(Dims{next(), next()})); break;
      case kCopyRest:
        while (cursor < input.size()) output.push_back(next());
        break;
      case kSplit: {
        const int64_t whole = next();
        const int64_t a = codes[++i];
        const int64_t b = codes[++i];
        output.push_back(a == kInfer ? other_factor(whole, b) : a);
        output.push_back(b == kInfer ? other_factor(whole, a) : b);
        if (a > 0 && b > 0 && !merge_extents(whole, a * b)) fail("{} is not {} by {}", whole, a, b);
        break;
      }
      default:
        if (cursor < input.size()) replaced.push_back(next());
        if (codes[i] == kInfer) inferred = output.size();
        if (codes[i] != kInfer) stated.push_back(codes[i]);
        output.push_back(codes[i]);
    }
  }
  while (cursor < input.size()) replaced.push_back(next());
  if (inferred) output[*inferred] = other_factor(product_of(replaced), product_of(stated));
  return output;
}

// The two have one count of elements, which may give the one extent that either lacks.
void share_count(ShapeFacts& facts) {
  const auto completed = [](const Shape& shape, const Shape& other) {
    const std::optional<int64_t> count = other.element_count();
    if (!count || !shape.has_rank()) return shape;
    if (shape.element_count().value_or(*count) != *count)
      fail("shapes {} and {} differ in their count of elements", to_string(shape),
           to_string(other));
    Dims extents = shape.extents();
    Dims known = extents;
    if (std::erase(known, Shape::kUnknown) == 1 && element_count(known) > 0)
      std::ranges::replace(extents, Shape::kUnknown, other_factor(*count, element_count(known)));
    return Shape(extents);
  };
  facts.learn_input(0, completed(facts.inputs[0], facts.outputs[0]));
  facts.learn_output(completed(facts.outputs[0], facts.inputs[0]));
}

// The deprecated target_shape has 0 for the extent to infer.
Dims reshape_codes(Parameters& p) {
  Dims older = p.tuple("target_shape");
  std::ranges::replace(older, 0, kInfer);
  if (p.flag("keep_highest", false) && !older.empty()) older.front() = kCopy;
  const Dims codes = p.tuple("shape");
  if (codes.empty() && older.empty()) fail("attribute shape is required");
  return codes.empty() ? older : codes;
}

Layer reshape_layer(Parameters& p) {
  const auto in_order = [reverse = p.flag("reverse", false)](Dims dims) {
    if (reverse) std::ranges::reverse(dims);
    return dims;
  };
  const Dims codes = in_order(reshape_codes(p));
  check_reshape_codes(codes);
  return {.shapes =
              [=](ShapeFacts& facts) {
                const Shape& x = facts.inputs[0];
                if (!x.has_rank() && std::ranges::count(codes, kCopyRest) > 0) return;
                const Dims input =
                    x.has_rank() ? x.extents() : Dims(2 * codes.size(), Shape::kUnknown);
                facts.learn_output(Shape(in_order(apply_reshape_codes(codes, in_order(input)))));
                share_count(facts);
              },
          .forward = lower_as_view};
}

Layer flatten_layer(Parameters& /*p*/) {
  return {.shapes =
              [](ShapeFacts& facts) {
                const Shape& x = facts.inputs[0];
                require_min_rank("data", x, 1);
                facts.learn_output(Shape(
                    {Shape::kUnknown, x.has_rank() ? product_of(std::span(x.extents()).subspan(1))
                                                   : Shape::kUnknown}));
                share_extent(facts, 0);
                share_count(facts);
              },
          .forward = lower_as_view};
}

Layer expand_dims_layer(Parameters& p) {
  return {.shapes =
              [axis = p.integer("axis")](ShapeFacts& facts) {
                if (const Shape& x = facts.inputs[0]; x.has_rank()) {
                  Dims extents = x.extents();
                  extents.insert(extents.begin() + normalize_axis(axis, x.rank() + 1), 1);
                  facts.learn_output(Shape(extents));
                }
                if (const Shape& y = facts.outputs[0]; y.has_rank()) {
                  Dims extents = y.extents();
                  extents.erase(extents.begin() + normalize_axis(axis, y.rank()));
                  facts.learn_input(0, Shape(extents));
                }
              },
          .forward = lower_as_view};
}

}  // namespace

std::vector<LayerKind> reshape_layers() {
  return {{"Reshape reshape", reshape_layer},
          {"Flatten flatten", flatten_layer},
          {"expand_dims", expand_dims_layer}};
}

}  // namespace tensorvet
