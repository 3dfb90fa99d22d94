#include <cmath>

#include "bounds/product.hpp"
#include "ops/attention/attention.hpp"
#include "ops/reduction/softmax.hpp"
#include "tensor/strides.hpp"

// The bounds admit ONNX's own function, which rounds every intermediate to the dtype, and fused
// kernels, which round few and take the softmax online.

namespace tensorvet::ops {
namespace {

// [batch, heads, cached and new tokens, size]
std::vector<Bounded> with_cache(const Evaluation& in, size_t input, size_t cached, const Heads& x) {
  const int64_t past = in.has(cached) ? in[cached].dims[2] : 0;
  std::vector<Bounded> all;
  if (x.size == 0 || past + x.tokens == 0) return all;
  const auto append = [&](size_t from, int64_t start, int64_t count) {
    const auto first = in[from].as<Bounded>().begin() + start;
    all.insert(all.end(), first, first + count);
  };
  for (int64_t head = 0; head < x.batch * x.heads; ++head) {
    if (past > 0) append(cached, head * past * x.size, past * x.size);
    for (int64_t token = 0; token < x.tokens; ++token)
      append(input, x.start(head / x.heads, head % x.heads, token), x.size);
  }
  return all;
}

RealMath softmax_math(const Evaluation& in) {
  const RealMath usual(in[kQuery].dtype, in.arithmetic);
  if (!in.attributes.has("softmax_precision")) return usual;
  const DType asked = dtype_attribute(in.attributes, "softmax_precision", kFloats);
  return float_format(asked).precision < usual.working().precision ? RealMath(asked, in.arithmetic)
                                                                   : usual;
}

int64_t window_size(const Evaluation& in, std::string_view side) {
  return in.attributes.integer(side) < 0 ? INT64_MAX : in.attributes.integer(side);
}

// One query of one head.
struct QueryRow {
  int64_t sample;
  int64_t head;
  int64_t token;
};

// What one reading makes of the questions that ONNX leaves open.
struct OpenQuestions {
  explicit OpenQuestions(Reading reading)
      : skips_masked_keys(reading.pick({false, true})),
        gives_nan(reading.after(2).pick({false, true})),
        broadcasts_a_column(reading.after(4).pick({false, true})),
        takes_integers_as_flags(reading.after(8).pick({false, true})) {}

  bool skips_masked_keys;  // Otherwise a NaN or an infinity there reaches the result.
  bool gives_nan;          // For what has no terms, or an infinite one.
  bool broadcasts_a_column;
  bool takes_integers_as_flags;
};

class AttentionEvaluator {
 public:
  AttentionEvaluator(const Evaluation& in, const AttentionLayout& layout)
      : in_(in),
        layout_(layout),
        math_(in[kQuery].dtype, in.arithmetic),
        softmax_math_(softmax_math(in)),
        value_math_(in[kValue].dtype, in.arithmetic),
        open_(in.reading()),
        queries_(in.loaded(kQuery)),
        stage_(in.attributes.integer("qk_matmul_output_mode")),
        most_behind_(window_size(in, kWindowSides[0])),
        most_ahead_(in.attributes.flag("is_causal") ? 0 : window_size(in, kWindowSides[1])),
        has_cap_(in.attributes.real("softcap") != 0) {
    // ONNX's function takes this root in float32, and multiplies both q and k by it.
    const double root = std::sqrt(in.attributes.real("scale"));
    root_of_scale_ = math_.intermediate({root, 3 * kFloat32.unit_roundoff() * root});
    if (!in.has(kMask)) return;
    mask_ = in.loaded(kMask);
    Dims rows = in[kMask].dims;
    rows.pop_back();
    mask_rows_ = broadcast_offsets(rows, {layout.q.batch, layout.q.heads, layout.q.tokens});
  }

  // Fills in one head's part of the first output, and its `shown` part of the last.
  void attend(int64_t sample, int64_t head, std::span<Bounded> y, std::span<Bounded> shown) {
    const int64_t first_key =
        (sample * layout_.k.heads + head / (layout_.q.heads / layout_.k.heads)) * layout_.total;
    std::vector<Bounded> weights = products_of(sample, head, first_key);
    const std::vector<Bounded> values = values_of(first_key);
    const auto row_of = [&](std::span<Bounded> matrix, int64_t token) {
      return matrix.subspan(token * layout_.total, layout_.total);
    };
    const auto result_of = [&](int64_t token) {
      return y.subspan(layout_.result().start(sample, head, token), layout_.v.size);
    };
    std::vector<Bounded> results(layout_.q.tokens * layout_.v.size);
    std::vector<RowState> rows;
    for (int64_t token = 0; token < layout_.q.tokens; ++token) {
      rows.push_back(
          weigh_keys({sample, head, token}, row_of(weights, token), row_of(shown, token)));
      if (open_.skips_masked_keys)
        mix_values(row_of(weights, token), values, is_seen_,
                   std::span(results).subspan(token * layout_.v.size, layout_.v.size));
    }
    if (!open_.skips_masked_keys)
      mix_values(weights, values, std::vector<bool>(layout_.total, true), results);
    const std::vector<Range> ranges = ranges_of(values);
    for (int64_t token = 0; token < layout_.q.tokens; ++token) {
      for (int64_t i = 0; i < layout_.v.size; ++i) {
        Bounded& result = result_of(token)[i];
        result = rows[token].sees_a_key
                     ? within(ranges[i], rows[token], results[token * layout_.v.size + i])
                     : nothing();
        result.certainty = loosest(result.certainty, rows[token].certainty);
      }
    }
  }

 private:
  struct RowState {
    Certainty certainty;
    bool sees_a_key;
    double error_of_the_whole = 0;  // Of its probabilities, before they are rounded.
  };

  // Of one column of the values.
  struct Range {
    double low = HUGE_VAL;
    double high = -HUGE_VAL;
  };

  std::vector<Range> ranges_of(const std::vector<Bounded>& values) const {
    std::vector<Range> ranges(layout_.v.size);
    for (size_t i = 0; i < values.size(); ++i) {
      auto& [low, high] = ranges[i % ranges.size()];
      low = std::min(low, values[i].value - values[i].radius);
      high = std::max(high, values[i].value + values[i].radius);
    }
    return ranges;
  }

  // However uncertain the weights are, they add up to about 1, and so give a mean of the values.
  Bounded within(const Range& range, const RowState& row, Bounded mean) const {
    const auto keys = static_cast<double>(layout_.total);
    double drift = row.error_of_the_whole;
    double underflow = 0;
    for (const RealMath* math : {&math_, &softmax_math_, &value_math_}) {
      const double lost =
          math->flushes() ? math->stored().smallest_normal() : math->stored().smallest_subnormal();
      drift += (2 + 2 * math->allowed_ulps(0)) * math->stored().unit_roundoff() +
               keys * (math->working().unit_roundoff() + lost);
      underflow += keys * math->underflow() + lost;
    }
    if (math_.cuts_factors()) drift += 4 * kTensorFloat32.unit_roundoff();
    const double reach = std::max(range.high - mean.value, mean.value - range.low) +
                         std::expm1(drift) * std::max(-range.low, range.high) + underflow;
    if (reach < mean.radius) mean.radius = reach;
    return mean;
  }

  // One evaluation rounds a number to a format once, though the bound allows for it at each stage.
  Bounded rounded_again(const RealMath& math, const Bounded& x) const {
    return math.is_noisy() && math.stored() == math_.stored() ? x : math.intermediate(x);
  }

  // ONNX has zeros for a row that sees no key. It had NaN up to 1.21, as many kernels do.
  Bounded nothing() const { return {open_.gives_nan ? kNaN : 0, 0, Certainty::conventional}; }

  // [queries, keys], with the scale on the factors or on their product.
  std::vector<Bounded> products_of(int64_t sample, int64_t head, int64_t first_key) const {
    const int64_t size = layout_.q.size;
    // With no terms, the default scale is 1/0.
    std::vector<Bounded> products(layout_.q.tokens * layout_.total, nothing());
    if (size == 0) return products;
    std::vector<Bounded> q;
    for (int64_t token = 0; token < layout_.q.tokens; ++token)
      std::copy_n(&queries_[layout_.q.start(sample, head, token)], size, std::back_inserter(q));
    const auto keys = in_.outputs[1].as<Bounded>().begin() + first_key * size;
    std::vector<Bounded> k(keys, keys + layout_.total * size);
    for (Bounded& x : k) x = math_.load(x);
    const auto multiply = [&](auto take) {
      matrix_product(math_, Vectors<Bounded>::rows(q.data(), layout_.q.tokens, size),
                     Vectors<Bounded>::rows(k.data(), layout_.total, size),
                     [&](int64_t query, int64_t key, const RealMath::Sum& sum) {
                       take(products[query * layout_.total + key], sum.total());
                     });
    };
    multiply([&](Bounded& product, const Bounded& unscaled) {
      product = math_.multiply(math_.multiply(unscaled, root_of_scale_), root_of_scale_);
    });
    for (auto* factors : {&q, &k}) {
      for (Bounded& x : *factors) x = math_.intermediate_product(x, root_of_scale_);
    }
    multiply([&](Bounded& product, const Bounded& scaled) {
      product = math_.intermediate(either(scaled, product));
    });
    return products;
  }

  // [keys, size]
  std::vector<Bounded> values_of(int64_t first_key) const {
    const auto first = in_.outputs[2].as<Bounded>().begin() + first_key * layout_.v.size;
    std::vector<Bounded> values(first, first + layout_.total * layout_.v.size);
    for (Bounded& x : values) x = math_.intermediate(value_math_.load(x));
    return values;
  }

  // Turns one query's products into probabilities.
  RowState weigh_keys(const QueryRow& row, std::span<Bounded> scores, std::span<Bounded> shown) {
    certainty_ = Certainty::specified;
    is_seen_.assign(shown.size(), false);
    for (int64_t key = 0; key < layout_.total; ++key) {
      const Bounded product = scores[key];
      const Bounded with_cap = capped(product);
      const Bounded bias = bias_of(row, key);
      const Bounded with_mask = masked(with_cap, bias);
      is_seen_[key] = bias.value != -HUGE_VAL;
      shown[key] = stage_ == kProducts ? product : stage_ == kCapped ? with_cap : with_mask;
      scores[key] = rounded_again(softmax_math_, with_mask);
    }
    RowState state{certainty_, std::ranges::count(is_seen_, true) > 0};
    if (state.sees_a_key) {
      const ShiftedExponentials exponentials(softmax_math_, scores);
      state.error_of_the_whole = exponentials.error_of_the_whole();
      for (Bounded& each : scores)
        each = rounded_again(value_math_, math_.intermediate(rounded_again(
                                              softmax_math_, exponentials.softmax(each))));
    } else {
      std::ranges::fill(scores, nothing());
    }
    if (stage_ == kProbabilities) std::ranges::copy(scores, shown.begin());
    for (Bounded& each : shown) {
      each = math_.store(each);
      each.certainty = loosest(each.certainty, certainty_);
    }
    return state;
  }

  Bounded bias_of(const QueryRow& row, int64_t key) {
    const int64_t valid =
        in_.has(kLengths) ? in_[kLengths].as<Signed>()[row.sample].value : layout_.total;
    // The keys that come before the first query's own.
    const int64_t earlier = valid - (in_.has(kLengths) ? layout_.q.tokens : layout_.k.tokens);
    const int64_t ahead = key - row.token - earlier;
    if (key >= valid || ahead > most_ahead_ || -ahead > most_behind_) return RealMath::lowest();
    if (!in_.has(kMask)) return {};
    const DType dtype = in_[kMask].dtype;
    const int64_t length = in_[kMask].dims.back();
    // The text both broadcasts and pads an axis of one, and describes no mask of integers.
    if ((length == 1 && layout_.total > 1) || (!is_float(dtype) && dtype != DType::boolean))
      certainty_ = loosest(certainty_, Certainty::conventional);
    if (length == 1 && open_.broadcasts_a_column) key = 0;
    if (key >= length) return RealMath::lowest();
    Bounded bias =
        mask_[mask_rows_[(row.sample * layout_.q.heads + row.head) * layout_.q.tokens + row.token] *
                  length +
              key];
    if (dtype == DType::boolean || (!is_float(dtype) && open_.takes_integers_as_flags))
      bias.value = bias.value != 0 ? 0 : -HUGE_VAL;
    return math_.intermediate(bias);
  }

  Bounded masked(const Bounded& product, const Bounded& bias) {
    if (bias.value == 0 && bias.radius == 0 && bias.certainty == Certainty::specified)
      return product;
    if (bias.value == -HUGE_VAL && !(product.value < HUGE_VAL)) {
      certainty_ = loosest(certainty_, Certainty::conventional);
      if (open_.skips_masked_keys) return {bias.value, 0, product.certainty};
    }
    const Bounded sum = math_.add(product, bias);
    const bool overflowed =
        std::isinf(sum.value) && std::isfinite(product.value) && std::isfinite(bias.value);
    return overflowed ? Bounded::undetermined(sum.value) : math_.intermediate(sum);
  }

  Bounded capped(const Bounded& score) const {
    if (!has_cap_) return score;
    const Bounded cap = in_.real_attribute("softcap");
    const Bounded ratio = math_.intermediate_product(score, math_.divide(Bounded::exactly(1), cap));
    const Bounded tangent =
        math_.elementary([](double x) { return std::tanh(x); }, ratio,
                         {8, math_.working().smallest_normal(),
                          kErrorOfFastTanh * std::min(std::abs(ratio.value), 1.0)});
    return math_.intermediate_product(math_.intermediate(tangent), cap);
  }

  // The product of rows of probabilities and the values of the keys that are kept.
  void mix_values(std::span<const Bounded> weights, std::vector<Bounded> values,
                  const std::vector<bool>& is_kept, std::span<Bounded> results) const {
    const int64_t size = layout_.v.size;
    if (results.empty() || values.empty()) return;
    std::vector<Bounded> unnormalized(size);
    std::vector<bool> is_open(size);
    for (int64_t i = 0; i < size; ++i) {
      RealMath::Sum sum(math_);
      for (int64_t key = 0; key < layout_.total; ++key) {
        Bounded& value = values[key * size + i];
        if (!std::isfinite(value.value)) is_open[i] = true;
        if (!is_kept[key]) value = {};
        sum.add(value);
      }
      unnormalized[i] = sum.total();
    }
    matrix_product(
        math_, Vectors<Bounded>::rows(weights.data(), std::ssize(results) / size, layout_.total),
        Vectors<Bounded>::columns(values.data(), layout_.total, size),
        [&](int64_t row, int64_t i, const RealMath::Sum& sum) {
          results[row * size + i] = mixed(sum, unnormalized[i], is_open[i]);
        });
  }

  // `unnormalized` is the plain sum of the values. `is_open` says that one is not finite.
  Bounded mixed(const RealMath::Sum& sum, const Bounded& unnormalized, bool is_open) const {
    Bounded total = math_.store(rounded_again(value_math_, sum.total()));
    // An online softmax divides last, so its sum can overflow.
    if (std::isfinite(total.value))
      total.certainty = loosest(total.certainty, unnormalized.certainty);
    if (!is_open) return total;
    // An infinite value meets a weight that may have underflowed, or is exactly zero.
    const double infinite = unnormalized.value;
    if (!std::isfinite(infinite) && in_.reading().number > 0)
      total.value = open_.gives_nan ? kNaN : infinite;
    total.certainty = loosest(total.certainty, Certainty::conventional);
    return total;
  }

  const Evaluation& in_;
  const AttentionLayout& layout_;
  RealMath math_;
  RealMath softmax_math_;
  RealMath value_math_;
  OpenQuestions open_;
  std::vector<Bounded> queries_;
  int64_t stage_;
  int64_t most_behind_;
  int64_t most_ahead_;
  bool has_cap_;
  Bounded root_of_scale_;
  std::vector<Bounded> mask_;
  Dims mask_rows_;

  // Of the row at hand.
  Certainty certainty_ = Certainty::specified;
  std::vector<bool> is_seen_;
};

}  // namespace

void evaluate_attention(const Evaluation& in) {
  const AttentionLayout layout(Shape(in[kQuery].dims), Shape(in[kKey].dims), Shape(in[kValue].dims),
                               in.has(kPastKey) ? in[kPastKey].dims[2] : 0, in.attributes);
  for (const int64_t length : in.has(kLengths) ? in[kLengths].integers() : Dims{}) {
    if (length < 0 || length > layout.total)
      fail("nonpad_kv_seqlen must lie between 0 and {}, not be {}", layout.total, length);
  }
  require_affordable(element_count(layout.scores()), layout.q.size + layout.v.size);
  in.outputs[1].elements = with_cache(in, kKey, kPastKey, layout.k);
  in.outputs[2].elements = with_cache(in, kValue, kPastValue, layout.v);
  std::vector<Bounded> y(element_count(in.outputs[0].dims));
  std::vector<Bounded> shown(element_count(layout.scores()));
  if (y.empty() && shown.empty()) return;
  AttentionEvaluator evaluator(in, layout);
  const Heads& q = layout.q;
  const int64_t scores = q.tokens * layout.total;
  for (int64_t i = 0; i < q.batch * q.heads; ++i)
    evaluator.attend(i / q.heads, i % q.heads, y, std::span(shown).subspan(i * scores, scores));
  in.outputs[0].elements = std::move(y);
  in.outputs[3].elements = std::move(shown);
}

}  // namespace tensorvet::ops
