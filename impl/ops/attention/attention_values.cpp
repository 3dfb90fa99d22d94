#include <cmath>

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

// One query of one head.
struct QueryRow {
  int64_t sample;
  int64_t head;
  int64_t token;
  int64_t first_key;  // Among the tokens of all key heads.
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
        stage_(in.attributes.integer("qk_matmul_output_mode")) {
    // ONNX's function takes this root in float32, and multiplies both q and k by it.
    const double root = std::sqrt(in.attributes.real("scale"));
    root_of_scale_ = math_.intermediate({root, 3 * kFloat32.unit_roundoff() * root});
    if (!in.has(kMask)) return;
    mask_ = in.loaded(kMask);
    Dims rows = in[kMask].dims;
    rows.pop_back();
    mask_rows_ = broadcast_offsets(rows, {layout.q.batch, layout.q.heads, layout.q.tokens});
  }

  // Fills in the row's part of the first and the last output.
  void attend(const QueryRow& row, std::span<Bounded> result, std::span<Bounded> shown) {
    certainty_ = Certainty::specified;
    std::vector<Bounded> scores(shown.size());
    is_seen_.assign(shown.size(), false);
    for (int64_t key = 0; key < layout_.total; ++key) {
      const Bounded product = product_of(row, key);
      const Bounded with_cap = capped(product);
      const Bounded bias = bias_of(row, key);
      const Bounded with_mask = masked(with_cap, bias);
      is_seen_[key] = bias.value != -HUGE_VAL;
      shown[key] = stage_ == kProducts ? product : stage_ == kCapped ? with_cap : with_mask;
      scores[key] = softmax_math_.intermediate(with_mask);
    }
    if (std::ranges::count(is_seen_, true) == 0) {
      // ONNX has zeros for a row that sees no key. It had NaN up to 1.21, as many kernels do.
      const Bounded nothing{open_.gives_nan ? kNaN : 0, 0, Certainty::conventional};
      std::ranges::fill(scores, nothing);
      std::ranges::fill(result, nothing);
    } else {
      const ShiftedExponentials exponentials(softmax_math_, scores);
      for (Bounded& each : scores)
        each = value_math_.intermediate(
            math_.intermediate(softmax_math_.intermediate(exponentials.softmax(each))));
      for (int64_t i = 0; i < layout_.v.size; ++i) result[i] = weighted_value(row, i, scores);
    }
    if (stage_ == kProbabilities) std::ranges::copy(scores, shown.begin());
    for (Bounded& each : result) each.certainty = loosest(each.certainty, certainty_);
    for (Bounded& each : shown) {
      each = math_.store(each);
      each.certainty = loosest(each.certainty, certainty_);
    }
  }

 private:
  Bounded product_of(const QueryRow& row, int64_t key) const {
    const int64_t size = layout_.q.size;
    const int64_t query = layout_.q.start(row.sample, row.head, row.token);
    RealMath::Sum scaled(math_);
    RealMath::Sum unscaled(math_);
    for (int64_t i = 0; i < size; ++i) {
      const Bounded& q = queries_[query + i];
      const Bounded k = math_.load(in_.outputs[1].as<Bounded>()[(row.first_key + key) * size + i]);
      scaled.add_product(math_.intermediate_product(q, root_of_scale_),
                         math_.intermediate_product(k, root_of_scale_));
      unscaled.add_product(q, k);
    }
    // With no terms, the default scale is 1/0.
    if (size == 0) return {open_.gives_nan ? kNaN : 0, 0, Certainty::conventional};
    return math_.intermediate(
        either(scaled.total(),
               math_.multiply(math_.multiply(unscaled.total(), root_of_scale_), root_of_scale_)));
  }

  Bounded bias_of(const QueryRow& row, int64_t key) {
    const int64_t valid =
        in_.has(kLengths) ? in_[kLengths].as<Signed>()[row.sample].value : layout_.total;
    // The keys that come before the first query's own.
    const int64_t earlier = valid - (in_.has(kLengths) ? layout_.q.tokens : layout_.k.tokens);
    if (key >= valid || (in_.attributes.flag("is_causal") && key > row.token + earlier))
      return RealMath::lowest();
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
    if (in_.attributes.real("softcap") == 0) return score;
    const Bounded cap = in_.real_attribute("softcap");
    const Bounded ratio = math_.intermediate_product(score, math_.divide(Bounded::exactly(1), cap));
    const Bounded tangent = math_.elementary([](double x) { return std::tanh(x); }, ratio,
                                             {8, math_.working().smallest_normal()});
    return math_.intermediate_product(math_.intermediate(tangent), cap);
  }

  Bounded weighted_value(const QueryRow& row, int64_t element,
                         const std::vector<Bounded>& probabilities) const {
    RealMath::Sum sum(math_);
    RealMath::Sum unnormalized(math_);
    bool is_open = false;
    for (int64_t key = 0; key < layout_.total; ++key) {
      const Bounded value = math_.intermediate(value_math_.load(
          in_.outputs[2].as<Bounded>()[(row.first_key + key) * layout_.v.size + element]));
      is_open = is_open || !std::isfinite(value.value);
      if (!is_seen_[key] && open_.skips_masked_keys) continue;
      sum.add_product(probabilities[key], value);
      unnormalized.add(value);
    }
    Bounded total = math_.store(value_math_.intermediate(sum.total()));
    // An online softmax divides last, so its sum can overflow.
    if (std::isfinite(total.value))
      total.certainty = loosest(total.certainty, unnormalized.total().certainty);
    if (!is_open) return total;
    // An infinite value meets a weight that may have underflowed, or is exactly zero.
    const double infinite = unnormalized.total().value;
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
  require_affordable(element_count(layout.scores()), 8 * (layout.q.size + layout.v.size));
  in.outputs[1].elements = with_cache(in, kKey, kPastKey, layout.k);
  in.outputs[2].elements = with_cache(in, kValue, kPastValue, layout.v);
  std::vector<Bounded> y(element_count(in.outputs[0].dims));
  std::vector<Bounded> shown(element_count(layout.scores()));
  if (y.empty() && shown.empty()) return;
  AttentionEvaluator evaluator(in, layout);
  const Heads& q = layout.q;
  for (int64_t i = 0; i < q.batch * q.heads * q.tokens; ++i) {
    const int64_t head = i / q.tokens;
    const QueryRow row{head / q.heads, head % q.heads, i % q.tokens,
                       head / (q.heads / layout.k.heads) * layout.total};
    evaluator.attend(
        row,
        std::span(y).subspan(layout.result().start(row.sample, row.head, row.token), layout.v.size),
        std::span(shown).subspan(i * layout.total, layout.total));
  }
  in.outputs[0].elements = std::move(y);
  in.outputs[3].elements = std::move(shown);
}

}  // namespace tensorvet::ops
