#include <algorithm>
#include <map>

#include "ops/core/axes.hpp"
#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

// Each n-gram of the pool, with its number there.
std::map<Dims, int64_t> pool_of(const Attributes& attributes) {
  const Dims& pool = attributes.get<Dims>("pool_int64s");
  Dims starts = attributes.get<Dims>("ngram_counts");
  starts.push_back(std::ssize(pool));
  if (!std::ranges::is_sorted(starts) || starts.front() < 0)
    fail("ngram_counts must rise within the pool, not be {}", bracketed(starts));
  std::map<Dims, int64_t> grams;
  int64_t number = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    for (int64_t at = starts[length - 1]; at + length <= starts[length]; at += length)
      grams.emplace(Dims(pool.begin() + at, pool.begin() + at + length), number++);
  }
  const Dims& places = attributes.get<Dims>("ngram_indexes");
  if (std::ssize(places) != number || places.empty() || std::ranges::min(places) < 0 ||
      std::ranges::max(places) >= kMaxEvaluatedElements)
    fail("ngram_indexes must place each of {} n-grams, not be {}", number, bracketed(places));
  if (attributes.has("weights") && attributes.get<Reals>("weights").size() != places.size())
    fail("weights must have {} entries, not {}", number, to_string(*attributes.find("weights")));
  return grams;
}

void draw_tf_idf(Draw& draw) {
  constexpr int64_t kTokens = 3;
  Choices& choices = draw.choices();
  draw.indices(draw.dtype(), draw.shape(1, 2), kTokens);
  const int64_t longest = choices.between("longest gram", 1, 3);
  Dims pool;
  Dims starts;
  int64_t grams = 0;
  for (int64_t length = 1; length <= longest; ++length) {
    starts.push_back(std::ssize(pool));
    for (int64_t first = choices.between("grams", 0, kTokens - 1); first >= 0; --first, ++grams) {
      pool.push_back(first);
      for (const uint64_t token : choices.many("token", length - 1, kTokens - 1))
        pool.push_back(static_cast<int64_t>(token));
    }
  }
  draw.attributes = {{"max_gram_length", longest},
                     {"min_gram_length", choices.between("shortest gram", 1, longest)},
                     {"max_skip_count", choices.between("skips", 0, 2)},
                     {"mode", choices.pick("mode", std::array{"TF", "IDF", "TFIDF"})},
                     {"ngram_counts", starts},
                     {"ngram_indexes", draw.shuffled(counting(grams))},
                     {"pool_int64s", pool}};
  if (!choices.chance("weights given", 50)) return;
  Reals weights;
  for (const uint64_t level : choices.many("weight", grams, 7))
    weights.push_back(0.5 + 0.25 * static_cast<double>(level));
  draw.attributes.set("weights", weights);
}

std::vector<TensorType> infer_tf_idf(const Inference& in) {
  pool_of(in.attributes);
  in.attributes.get<std::string>("mode");
  integer_at_least(in.attributes, "max_skip_count", 0);
  integer_at_least(in.attributes, "max_gram_length",
                   integer_at_least(in.attributes, "min_gram_length", 1));
  if (!in[0].shape.has_rank()) return {{DType::float32, in[0].shape}};
  Dims extents = in[0].shape.extents();
  if (extents.empty() || extents.size() > 2)
    fail("x must have rank 1 or 2, not shape {}", to_string(in[0].shape));
  extents.back() = std::ranges::max(in.attributes.get<Dims>("ngram_indexes")) + 1;
  return {{DType::float32, Shape(extents)}};
}

// How often each n-gram of the pool occurs in a row.
Dims occurrences(std::span<const int64_t> row, const std::map<Dims, int64_t>& grams,
                 const Attributes& attributes) {
  Dims counts(attributes.get<Dims>("ngram_indexes").size());
  const int64_t skips = std::min(attributes.integer("max_skip_count"), std::ssize(row));
  require_affordable(std::ssize(row) * (skips + 1), std::ssize(grams));
  for (const auto& [gram, number] : grams) {
    const int64_t length = std::ssize(gram);
    if (length < attributes.integer("min_gram_length") ||
        length > attributes.integer("max_gram_length"))
      continue;
    for (int64_t step = 1; step <= (length == 1 ? 1 : skips + 1); ++step) {
      for (int64_t at = 0; at + (length - 1) * step < std::ssize(row); ++at) {
        const auto token = [&](int64_t i) { return row[at + i * step]; };
        counts[number] += std::ranges::equal(counting(length), gram, {}, token) ? 1 : 0;
      }
    }
  }
  return counts;
}

// ONNX's text gives a weight to each n-gram of the pool, and its evaluator one to each output.
void evaluate_tf_idf(const Evaluation& in) {
  const std::map<Dims, int64_t> grams = pool_of(in.attributes);
  const Dims& places = in.attributes.get<Dims>("ngram_indexes");
  const auto& mode = in.attributes.get<std::string>("mode");
  const bool is_weighed = mode != "TF" && in.attributes.has("weights");
  const Reals weights = is_weighed ? in.attributes.get<Reals>("weights") : Reals(places.size(), 1);
  const Dims tokens = in[0].integers();
  const int64_t length = in[0].dims.back();
  const int64_t width = in.output().dims.back();
  const RealMath math(DType::float32, in.arithmetic);
  std::vector<Bounded> y(element_count(in.output().dims));
  for (int64_t row = 0; row * width < std::ssize(y); ++row) {
    const Dims counts =
        occurrences(std::span(tokens).subspan(row * length, length), grams, in.attributes);
    for (int64_t gram = 0; gram < std::ssize(counts); ++gram) {
      const int64_t place = places[gram];
      const double weight =
          weights[in.reading().pick({gram, place < std::ssize(weights) ? place : gram})];
      RealMath::Sum sum(math);
      for (int64_t i = mode == "IDF" ? std::min<int64_t>(counts[gram], 1) : counts[gram]; i > 0;
           --i)
        sum.add({kFloat32.round(weight)});
      Bounded& result = y[row * width + place] =
          math.store(math.add(y[row * width + place], sum.total()));
      if (is_weighed && place != gram) result.certainty = Certainty::conventional;
    }
  }
  in.output().elements = std::move(y);
  in.output().loosen(in[0].least_certainty());
}

}  // namespace

Operator tf_idf_vectorizer() {
  return {.name = "TfIdfVectorizer",
          .dtypes = kIndexDTypes,
          .operands = {{"x"}},
          .attributes = {integer_spec("max_gram_length"),
                         integer_spec("max_skip_count"),
                         integer_spec("min_gram_length"),
                         {"mode", AttributeType::string, {}, {"TF", "IDF", "TFIDF"}},
                         {"ngram_counts", AttributeType::integers},
                         {"ngram_indexes", AttributeType::integers},
                         {"pool_int64s", AttributeType::integers},
                         {"weights", AttributeType::reals}},
          .draw = draw_tf_idf,
          .infer = infer_tf_idf,
          .evaluate = evaluate_tf_idf,
          .breaches = {breach::rank(0, 3, "rank 1 or 2"),
                       breach::first_entry("ngram_indexes", -3, "must place each"),
                       breach::first_entry("ngram_counts", -3, "must rise")},
          .cost_of_an_element = 10};
}

}  // namespace tensorvet::ops
