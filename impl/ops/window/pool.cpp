#include <algorithm>
#include <cmath>

#include "ops/core/axes.hpp"
#include "ops/core/body.hpp"
#include "ops/core/order.hpp"
#include "ops/reduction/reduce.hpp"
#include "ops/window/window.hpp"
#include "tensor/strides.hpp"

namespace tensorvet::ops {
namespace {

Window pool_window(const Dims& x, const Attributes& attributes, Reading reading = {}) {
  return Window::over(x, attributes.get<Dims>("kernel_shape"), attributes, reading);
}

void draw_pool(Draw& draw) {
  Dims x = draw.shape(3);
  draw.attributes.set("kernel_shape", draw_window(draw, x, WindowUse::pooling));
  draw.data(x);
  draw.flag("ceil_mode", false);
}

Shape pooled_shape(const Inference& in) {
  require_min_rank("x", in[0].shape, 3);
  if (!in[0].shape.has_rank()) return in[0].shape;
  const Dims& x = in[0].shape.extents();
  return Shape(pool_window(x, in.attributes).extents(&WindowAxis::stops, {x[0], x[1]}));
}

// Calls `visit(result, first, taps)` for each window, with the first position of its channel in x.
template <class Visit>
void for_each_window(const Evaluation& in, const Window& window, Visit visit) {
  const int64_t results = element_count(in.output().dims);
  const int64_t stops = results == 0 ? 0 : window.count(&WindowAxis::stops);
  require_affordable(results, window.count(&WindowAxis::kernel));
  const int64_t plane = window.count(&WindowAxis::covered);
  for (int64_t stop = 0; stop < stops; ++stop) {
    const Dims taps = window.taps(stop);
    for (int64_t channel = 0; channel < results / stops; ++channel)
      visit(channel * stops + stop, channel * plane, taps);
  }
}

// It also gives the outputs their dims, which depend on the reading.
Window evaluated_window(const Evaluation& in) {
  const Dims& x = in[0].dims;
  Window window = pool_window(x, in.attributes, in.reading());
  for (ReferenceTensor& output : in.outputs)
    output.dims = window.extents(&WindowAxis::stops, {x[0], x[1]});
  return window;
}

void settle(const Evaluation& in, const Window& window) {
  for (ReferenceTensor& output : in.outputs) {
    output.loosen(window.certainty);
    output.shape_certainty = window.shape_certainty;
  }
}

int64_t column_major(int64_t position, const Dims& dims) {
  const Dims index = unravel(position, dims);
  int64_t result = 0;
  for (size_t axis = dims.size(); axis-- > 0;) result = result * dims[axis] + index[axis];
  return result;
}

// Any of equal elements may be chosen, and beside a NaN any at all. The usual one is the first.
template <class Number>
Signed place_of(const Number& highest, const std::vector<Number>& elements, const Dims& taps,
                int64_t chosen, bool has_free_ties) {
  Signed place{0, Certainty::undetermined};
  int64_t winners = 0;
  for (size_t i = 0; i < elements.size(); ++i) {
    const Number& x = elements[i];
    const bool wins = x.value == highest.value || std::isnan(x.value);
    if (!wins && may_compare_otherwise(x, highest)) return {0, Certainty::undetermined};
    if (wins && ++winners == 1) place = {taps[i], highest.certainty};
  }
  const auto at = std::ranges::find(taps, chosen) - taps.begin();
  const bool has_nan =
      std::ranges::any_of(elements, [](const Number& x) { return std::isnan(x.value); });
  if (at < std::ssize(taps) && (has_nan || elements[at].value == highest.value))
    return {chosen, highest.certainty};
  if (winners > 1) {
    place.certainty =
        loosest(place.certainty,
                has_free_ties && chosen < 0 ? Certainty::undetermined : Certainty::conventional);
  }
  return place;
}

// Of a window that holds only padding, or NaNs that are passed over: the lowest number, the lowest
// finite one, or a padding of zeros.
template <class Number>
Number maximum_of_nothing(Number lowest, const Evaluation& in) {
  auto finite = lowest.value;
  if constexpr (std::is_same_v<Number, Bounded>) finite = -float_format(in[0].dtype).largest();
  Number result{in.reading().after(3).pick({lowest.value, finite, {}})};
  result.certainty = Certainty::conventional;
  return result;
}

void evaluate_max_pool(const Evaluation& in) {
  const Window window = evaluated_window(in);
  const bool by_columns = in.attributes.flag("storage_order");
  std::vector<Signed> places(element_count(in.output().dims));
  in.output().elements = with_math(in[0].dtype, in.arithmetic, [&]<class Math>(const Math& math) {
    std::vector<typename Math::Number> results(places.size());
    for_each_window(in, window, [&](int64_t result, int64_t first, Dims taps) {
      std::erase_if(taps, [](int64_t tap) { return tap < 0; });
      decltype(results) elements;
      auto highest = math.lowest();
      for (const int64_t tap : taps) {
        elements.push_back(math.load(in[0].as<typename Math::Number>()[first + tap]));
        highest = math.maximum(highest, elements.back());
      }
      if (highest.value == math.lowest().value &&
          (taps.empty() || highest.certainty == Certainty::conventional))
        highest = maximum_of_nothing(highest, in);
      results[result] = math.store(highest);
      for (int64_t& tap : taps)
        tap = first + (by_columns ? column_major(tap, window.extents(&WindowAxis::covered)) : tap);
      const bool is_followed = in.chosen != nullptr && in.chosen->size() == places.size();
      places[result] = place_of(highest, elements, taps, is_followed ? (*in.chosen)[result] : -1,
                                in.arithmetic.has_free_ties);
    });
    return results;
  });
  in.outputs[1].elements = std::move(places);
  settle(in, window);
}

bool is_counted(int64_t tap, const Attributes& attributes) {
  return tap >= 0 || (tap == Window::kPadding && attributes.flag("count_include_pad"));
}

void evaluate_average_pool(const Evaluation& in) {
  const Window window = evaluated_window(in);
  const RealMath math(in[0].dtype, in.arithmetic);
  const std::vector<Bounded> x = in.loaded(0);
  std::vector<Bounded> results(element_count(in.output().dims));
  for_each_window(in, window, [&](int64_t result, int64_t first, const Dims& taps) {
    RealMath::Sum sum(math);
    for (const int64_t tap : taps) {
      if (is_counted(tap, in.attributes)) sum.add(tap < 0 ? Bounded{} : x[first + tap]);
    }
    results[result] = math.store(sum.mean());
  });
  in.output().elements = std::move(results);
  settle(in, window);
}

Dims one_row_each(const Window& window, const Dims& x) {
  return {x[0] * x[1], 1, window.count(&WindowAxis::stops)};
}

void gradient_of_max_pool(Backward& g) {
  const Window window = pool_window(g[0].dims(), g.attributes());
  const Dims rows = one_row_each(window, g[0].dims());
  const Term wins = is_equal(unfolded(g[0], window, -HUGE_VAL), g.output().reshaped(rows));
  const Term shares = share_of(wins, wins.as(g[0].dtype()).sum({1}));
  g.give(0, folded(g.head().reshaped(rows) * shares, window, g[0].dims()));
  g.conserve({0});
}

void gradient_of_average_pool(Backward& g) {
  const Window window = pool_window(g[0].dims(), g.attributes());
  Dims rows = one_row_each(window, g[0].dims());
  if (element_count(rows) == 0) return;
  Dims counts(rows[2]);
  for (int64_t stop = 0; stop < rows[2]; ++stop) {
    counts[stop] = std::ranges::count_if(
        window.taps(stop), [&](int64_t tap) { return is_counted(tap, g.attributes()); });
  }
  const Term each = over_counts(g.head().reshaped(rows), counts);
  rows[1] = window.count(&WindowAxis::kernel);
  g.give(0, folded(each.expanded(rows), window, g[0].dims()));
}

std::vector<Breach> pool_breaches() {
  const auto slides = [](Arguments& call) { return !call.attributes.has("auto_pad"); };
  return window_breaches({breach::missing_attribute("kernel_shape"),
                          breach::extra_entry("kernel_shape"),
                          breach::first_entry("kernel_shape", 1009, "must fit").when(slides)});
}

std::vector<TensorType> infer_global_pool(const Inference& in) {
  require_min_rank("x", in[0].shape, 3);
  if (!in[0].shape.has_rank()) return {{in[0].dtype, in[0].shape}};
  Dims extents = in[0].shape.extents();
  std::fill(extents.begin() + 2, extents.end(), 1);
  return {{in[0].dtype, Shape(extents)}};
}

void evaluate_global_pool(const Evaluation& in) {
  const RealMath math(in[0].dtype, in.arithmetic);
  const std::vector<Bounded> x = in.loaded(0);
  std::vector<Bounded> means(element_count(in.output().dims));
  for (size_t channel = 0; channel < means.size(); ++channel) {
    const size_t plane = x.size() / means.size();
    RealMath::Sum sum(math);
    for (const Bounded& term : std::span(x).subspan(channel * plane, plane)) sum.add(term);
    means[channel] = math.store(sum.mean());
  }
  in.output().elements = std::move(means);
}

std::optional<InputAxes> planes_of_pool(const Inference& /*in*/, const Dims& /*result*/,
                                        int64_t axis) {
  return axis < 2 ? std::optional(InputAxes{{0, axis}}) : std::nullopt;
}

Dims spatial_axes(Term x) {
  Dims axes = counting(x.rank());
  return {axes.begin() + 2, axes.end()};
}

void draw_power(Draw& draw) { draw.set("p", draw.choices().pick("p", std::array{2, 1, 3}), 2); }

std::vector<Term> norms_of_windows(Call& in) {
  const Dims x = in[0].dims();
  const Window window = pool_window(x, in.attributes, in.reading);
  in.certainty = window.certainty;
  in.shape_certainty = window.shape_certainty;
  return {lp_norm(unfolded(in[0], window, 0), {1}, in.attributes.integer("p"))
              .reshaped(window.extents(&WindowAxis::stops, {x[0], x[1]}))};
}

Operator global_pool(std::string_view name, void (*draw)(Draw&), Formula body) {
  return differentiable({.name = name,
                         .dtypes = kFloats,
                         .operands = {{"x"}},
                         .draw = draw,
                         .infer = infer_global_pool,
                         .breaches = {breach::rank(0, 2, "rank 3 or more")},
                         .independence = planes_of_pool},
                        body);
}

// Before opset 22, a window could start in the padding.
int64_t opset_of_pool(const Inference& in) { return in.attributes.flag("ceil_mode") ? 22 : 0; }

}  // namespace

Operator max_pool() {
  return {.name = "MaxPool",
          .dtypes = kFloats | DTypeSet{DType::int8, DType::uint8},
          .operands = {{"x"}},
          .attributes =
              window_attributes({flag_spec("ceil_mode", false), flag_spec("storage_order", false)}),
          .draw =
              [](Draw& draw) {
                draw_pool(draw);
                if (!draw.choices().chance("indices wanted", 25)) return;
                draw.outputs = 2;
                draw.flag("storage_order", false);
              },
          .infer = [](const Inference& in) -> std::vector<TensorType> {
            return {{in[0].dtype, pooled_shape(in)}, {DType::int64, pooled_shape(in)}};
          },
          .evaluate = evaluate_max_pool,
          .derive_attributes = derive_window_attributes,
          .special_paths = window_paths,
          .has_optional_outputs = true,
          .gradient = gradient_of_max_pool,
          .breaches = pool_breaches(),
          .independence = planes_of_pool,
          .call_since = opset_of_pool};
}

Operator average_pool() {
  return {.name = "AveragePool",
          .dtypes = kFloats,
          .operands = {{"x"}},
          .attributes = window_attributes(
              {flag_spec("ceil_mode", false), flag_spec("count_include_pad", false)}),
          .draw =
              [](Draw& draw) {
                draw_pool(draw);
                draw.flag("count_include_pad", false);
              },
          .infer = [](const Inference& in) -> std::vector<TensorType> {
            return {{in[0].dtype, pooled_shape(in)}};
          },
          .evaluate = evaluate_average_pool,
          .derive_attributes = derive_window_attributes,
          .special_paths = window_paths,
          .gradient = gradient_of_average_pool,
          .breaches = pool_breaches(),
          .independence = planes_of_pool,
          .call_since = opset_of_pool};
}

Operator global_average_pool() {
  return {.name = "GlobalAveragePool",
          .dtypes = kFloats,
          .operands = {{"x"}},
          .draw = [](Draw& draw) { draw.data(draw.shape(3)); },
          .infer = infer_global_pool,
          .evaluate = evaluate_global_pool,
          .gradient =
              [](Backward& g) {
                const Dims x = g[0].dims();
                g.give(0, over_counts(g.head(), {element_count(std::span(x).subspan(2))}));
              },
          .breaches = {breach::rank(0, 2, "rank 3 or more")},
          .independence = planes_of_pool};
}

Operator global_max_pool() {
  return global_pool(
      "GlobalMaxPool", [](Draw& draw) { draw.data(draw.shape(3)); },
      [](Call& in) -> std::vector<Term> {
        return {in[0].then("ReduceMax", {in.g.list(spatial_axes(in[0]))})};
      });
}

Operator global_lp_pool() {
  Operator op = global_pool(
      "GlobalLpPool",
      [](Draw& draw) {
        draw.data(draw.shape(3));
        draw_power(draw);
      },
      [](Call& in) -> std::vector<Term> {
        return {lp_norm(in[0], spatial_axes(in[0]), in.attributes.integer("p"))};
      });
  op.attributes = {integer_spec("p", 2)};
  return op;
}

Operator lp_pool() {
  return differentiable(
      {.name = "LpPool",
       .dtypes = kFloats,
       .operands = {{"x"}},
       .attributes = window_attributes({flag_spec("ceil_mode", false), integer_spec("p", 2)}),
       .draw =
           [](Draw& draw) {
             draw_pool(draw);
             draw_power(draw);
           },
       .infer = [](const Inference& in) -> std::vector<TensorType> {
         return {{in[0].dtype, pooled_shape(in)}};
       },
       .derive_attributes = derive_window_attributes,
       .special_paths = window_paths,
       .breaches = pool_breaches(),
       .independence = planes_of_pool,
       .call_since = opset_of_pool},
      norms_of_windows);
}

}  // namespace tensorvet::ops
