#include "models/feeds.hpp"

#include <algorithm>
#include <set>

#include "formats/array_file.hpp"
#include "models/dry_run.hpp"
#include "ops/axes.hpp"
#include "ops/draw_values.hpp"

namespace tensorvet {
namespace {

// Where a model takes no tiny extent, as one with strides may not, these are tried in turn.
constexpr std::array<int64_t, 10> kOrdinaryExtents{2, 3, 4, 8, 16, 32, 64, 128, 224, 1};
constexpr std::array<int64_t, 16> kRandomExtents{1,  2,  3,  5,  7,  8,  9,  15,
                                                 16, 17, 31, 32, 33, 63, 65, 129};
constexpr int kRandomAttempts = 30;
constexpr double kRandomWork = 1e9;

// Of the values that reach the indices of a Gather unchanged, the extent that they index.
std::optional<int64_t> index_limit_of(const Model& model, const std::string& feed,
                                      const std::map<std::string, Dims>& tables) {
  static const std::set<std::string_view> kKeepValues{
      "Cast",  "Concat",  "Expand", "Flatten",   "Identity", "Reshape",
      "Slice", "Squeeze", "Tile",   "Transpose", "Unsqueeze"};
  std::set<std::string> same{feed};
  std::optional<int64_t> limit;
  for (const auto& [name, step] : model.nodes) {
    if (step.inputs.empty()) continue;
    if (kKeepValues.contains(step.op) && same.contains(step.inputs[0]))
      same.insert(step.outputs[0]);
    if (step.op != "Gather" || !same.contains(step.inputs.back()) ||
        !tables.contains(step.inputs[0]))
      continue;
    const Dims& dims = tables.at(step.inputs[0]);
    const int64_t axis = step.attributes.over({{"axis", 0}}).integer("axis");
    limit = std::min(limit.value_or(INT64_MAX), dims[normalize_axis(axis, std::ssize(dims))]);
  }
  return limit;
}

std::string declared_type(const Model::Feed& feed) {
  Strings axes = feed.symbols;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].empty()) axes[axis] = std::to_string(feed.extents[axis]);
  }
  return formatted("{}[{}]", name_of(feed.dtype), joined(axes));
}

// As the model declares it, so that a runtime takes its paths for dynamic shapes.
Input fed(const Model::Feed& feed, Tensor tensor) {
  const Shape declared(feed.extents);
  return {feed.name, std::move(tensor),
          declared.is_known() ? std::nullopt : std::optional(declared)};
}

Feeds checked_feeds(const Model& model, std::vector<Input> inputs) {
  std::map<std::string, std::pair<int64_t, std::string>> bound;  // An extent, and who gave it.
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Model::Feed& feed = model.feeds[i];
    const Tensor& tensor = inputs[i].tensor;
    if (tensor.dtype() != feed.dtype || !Shape(feed.extents).admits(tensor.dims()))
      fail("'{}' is {}, and the model takes {}", feed.name, type_text(tensor), declared_type(feed));
    for (int64_t axis = 0; axis < tensor.rank(); ++axis) {
      if (feed.symbols[axis].empty()) continue;
      const auto& [extent, source] =
          bound.try_emplace(feed.symbols[axis], tensor.dims()[axis], feed.name).first->second;
      if (extent != tensor.dims()[axis])
        fail("'{}' is {}, but its {} must be {}, as that of '{}' is", feed.name, type_text(tensor),
             feed.symbols[axis], extent, source);
    }
  }
  Feeds feeds{std::move(inputs)};
  feeds.extents = joined(model.symbols(), ", ", [&](const std::string& symbol) {
    return formatted("{}={}", symbol, bound.at(symbol).first);
  });
  feeds.work = at_place(feeds.extents.empty() ? "these inputs" : feeds.extents,
                        [&] { return dry_run(model, feeds.inputs); });
  return feeds;
}

}  // namespace

Feeds read_feeds(const Model& model, const Path& file) {
  FileReader in(file);
  return at_place(file.string(), [&] {
    ArrayList list = read_arrays(in);
    Strings& names = list.labels.names;
    // A .npy has no name, and np.savez(file, x) makes one up.
    if (model.feeds.size() == 1 && list.arrays.size() == 1 &&
        (names.empty() || names[0] == "arr_0"))
      names = {model.feeds[0].name};
    const std::string wanted =
        joined(model.feeds, ", ", [](const Model::Feed& feed) { return feed.name; });
    for (const std::string& name : names) {
      if (std::ranges::count(model.feeds, name, &Model::Feed::name) == 0)
        fail("the model has no input '{}'; it takes {}", name, wanted);
    }
    std::vector<Input> inputs;
    for (const Model::Feed& feed : model.feeds) {
      const auto position = std::ranges::find(names, feed.name) - names.begin();
      const Tensor* tensor =
          position < std::ssize(names) ? std::get_if<Tensor>(&list.arrays[position]) : nullptr;
      if (tensor == nullptr)
        fail("it has no dense array '{}', which the model takes as {}", feed.name,
             declared_type(feed));
      inputs.push_back(fed(feed, tensor->plain()));
    }
    return checked_feeds(model, std::move(inputs));
  });
}

FeedDrawer::FeedDrawer(const Model& model, uint64_t seed)
    : model_(model), symbols_(model.symbols()), choices_(seed) {
  ordinary_ = smallest_ordinary_extents();
  edges_ = {ordinary_};
  for (const int64_t edge : {1, 0}) {
    for (size_t i = 0; i < symbols_.size(); ++i) {
      if (ordinary_[i] != edge) edges_.emplace_back(ordinary_)[i] = edge;
    }
    if (edge == 1 && symbols_.size() > 1) edges_.emplace_back(symbols_.size(), 1);
  }
}

Dims FeedDrawer::smallest_ordinary_extents() {
  Dims extents(symbols_.size());
  const auto is_valid = [&](const Dims& candidate) {
    const std::optional<Feeds> feeds = attempt(candidate);
    if (feeds) ordinary_work_ = feeds->work;
    if (feeds) extents = candidate;
    return feeds.has_value();
  };
  // Unlike extents show a swapped axis.
  Dims unlike = counting(std::ssize(extents));
  for (int64_t& extent : unlike) extent += 2;
  if (is_valid(unlike)) return extents;
  const std::string first_refusal = last_refusal_;
  if (std::ranges::none_of(kOrdinaryExtents,
                           [&](int64_t all) { return is_valid(Dims(extents.size(), all)); }))
    fail("no input that was drawn suits it; give one with --inputs. With {}", first_refusal);
  for (size_t i = 0; i < extents.size(); ++i) {
    for (const int64_t smaller : kOrdinaryExtents) {
      Dims candidate = extents;
      if (std::exchange(candidate[i], smaller) <= smaller || is_valid(candidate)) break;
    }
  }
  return extents;
}

Dims FeedDrawer::random_extents() {
  Dims extents = ordinary_;
  for (int64_t& extent : extents) {
    if (choices_.chance("another extent", 60))
      extent = choices_.pick("extent", kRandomExtents) +
               (choices_.chance("beyond the ordinary", 50) ? extent : 0);
  }
  return extents;
}

Feeds FeedDrawer::next() {
  const auto has_stored = [](const Model::Feed& feed) { return feed.stored.has_value(); };
  std::optional<Feeds> feeds;
  if (drawn_ == 0 && std::ranges::any_of(model_.feeds, has_stored)) feeds = draw(ordinary_, true);
  for (; !feeds && !edges_.empty(); edges_.pop_front()) {
    feeds = attempt(edges_.front());
    if (!feeds) refused_.push_back(last_refusal_);
  }
  for (int attempts = 0; !feeds && attempts < kRandomAttempts; ++attempts) {
    feeds = attempt(random_extents());
    if (feeds && feeds->work > std::max(kRandomWork, ordinary_work_)) feeds.reset();
  }
  if (!feeds) feeds = draw(ordinary_, false);
  ++drawn_;
  return std::move(*feeds);
}

std::optional<Feeds> FeedDrawer::attempt(const Dims& extents) {
  try {
    return draw(extents, false);
  } catch (const Error& error) {
    last_refusal_ = error.what();
    return std::nullopt;
  }
}

Feeds FeedDrawer::draw(const Dims& extents, bool as_stored) {
  std::map<std::string, Dims> shapes;
  for (const Input& weight : model_.weights) shapes[weight.name] = weight.tensor.dims();
  ElementBudget budget;
  for (const Model::Feed& feed : model_.feeds) {
    Dims& dims = shapes[feed.name] = feed.extents;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (!feed.symbols[axis].empty())
        dims[axis] = extents[std::ranges::find(symbols_, feed.symbols[axis]) - symbols_.begin()];
    }
    budget.spend(feed.name, dims);
  }
  std::vector<Input> inputs;
  for (const Model::Feed& feed : model_.feeds) {
    const Dims& dims = shapes.at(feed.name);
    // A case's integers are axes, shapes and indices that suit it.
    const bool is_kept =
        feed.stored && (as_stored || (!is_float(feed.dtype) && feed.stored->dims() == dims));
    inputs.push_back(
        fed(feed, is_kept ? *feed.stored
                          : draw_tensor(feed, dims, index_limit_of(model_, feed.name, shapes))));
  }
  return checked_feeds(model_, std::move(inputs));
}

Tensor FeedDrawer::draw_tensor(const Model::Feed& feed, const Dims& dims,
                               std::optional<int64_t> index_limit) {
  constexpr uint64_t kLevels = 1 << 24;
  const int64_t count = element_count(dims);
  if (is_float(feed.dtype) && drawn_ % 2 == 1)
    return Tensor::from_bits(feed.dtype, dims,
                             draw_values(choices_, feed.dtype, count, 1, Values::small));
  if (is_float(feed.dtype)) {
    Reals values;
    for (const uint64_t level : choices_.many("element", count, kLevels))
      values.push_back(4 * static_cast<double>(level) / kLevels - 2);
    return Tensor::from_reals(feed.dtype, dims, values);
  }
  if (index_limit) {
    const uint64_t last =
        std::min<uint64_t>(std::max<int64_t>(*index_limit, 1) - 1, highest_integer(feed.dtype));
    std::vector<uint64_t> indices = choices_.many("index", count, last);
    if (count > 0) indices.back() = last;
    return Tensor::from_bits(feed.dtype, dims, indices);
  }
  // An image, or something quantized.
  if (size_of(feed.dtype) == 1 && feed.dtype != DType::boolean)
    return Tensor::from_bits(feed.dtype, dims, choices_.many("element", count, UINT8_MAX));
  // Most likely a mask. Runtimes assume that each row of one begins with a 1, and is padded at its
  // end.
  std::vector<uint64_t> mask(count, 1);
  const int64_t length = dims.empty() ? 1 : dims.back();
  for (int64_t end = length; count > 0 && end <= count; end += length) {
    const int64_t padding =
        choices_.chance("padded", 50) ? choices_.between("padding", 0, length - 1) : 0;
    std::fill(mask.begin() + end - padding, mask.begin() + end, 0);
  }
  return Tensor::from_bits(feed.dtype, dims, mask);
}

}  // namespace tensorvet
