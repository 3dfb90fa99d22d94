#include "models/feeds.hpp"

#include <algorithm>
#include <set>

#include "models/dry_run.hpp"
#include "ops/control/unroll.hpp"
#include "ops/core/axes.hpp"
#include "ops/core/registry.hpp"
#include "ops/draw/values.hpp"
#include "state/arrays/array_file.hpp"

namespace tensorvet {
namespace {

// Where a model takes no tiny extent, as one with strides may not, these are tried in turn.
constexpr std::array<int64_t, 10> kOrdinaryExtents{2, 3, 4, 8, 16, 32, 64, 128, 224, 1};
constexpr std::array<int64_t, 16> kRandomExtents{1,  2,  3,  5,  7,  8,  9,  15,
                                                 16, 17, 31, 32, 33, 63, 65, 129};
constexpr int kRandomAttempts = 30;
constexpr double kRandomWork = 1e9;

// Of the values that reach the indices of a lookup unchanged, the extent that they index.
std::optional<int64_t> index_limit_of(const Graph& model, const std::string& feed,
                                      const std::map<std::string, Dims>& tables) {
  std::set<std::string> same{feed};
  std::optional<int64_t> limit;
  for_each_step_within(model.steps, [&](const Step& step) {
    const Operator* op = find_operator(step.op);
    if (op == nullptr || step.inputs.empty()) return;
    if (op->moves != Moves::nothing && same.contains(step.inputs[0])) same.insert(step.outputs[0]);
    for (const auto& [indices, table] : op->lookups) {
      if (std::max(indices, table) >= step.inputs.size() || !same.contains(step.inputs[indices]) ||
          !tables.contains(step.inputs[table]))
        continue;
      const Dims& dims = tables.at(step.inputs[table]);
      const int64_t axis = step.attributes.over({{"axis", 0}}).integer("axis");
      limit = std::min(limit.value_or(INT64_MAX), dims[normalize_axis(axis, std::ssize(dims))]);
    }
  });
  return limit;
}

// Each extent of a model's input is one number or one symbol.
const Quantity& extent_of(const Size& size) { return size.front().front(); }

DType dtype_of(const Graph::Parameter& feed) { return feed.dtype.value_or(DType::float32); }

Shape declared_shape(const Graph::Parameter& feed) {
  Dims extents;
  for (const Size& size : feed.shape) {
    const auto* fixed = std::get_if<int64_t>(&extent_of(size));
    extents.push_back(fixed != nullptr ? *fixed : Shape::kUnknown);
  }
  return Shape(extents);
}

std::string declared_type(const Graph::Parameter& feed) {
  const auto spelt = [](const Size& size) { return to_string(Symbolic{{extent_of(size)}}); };
  return formatted("{}[{}]", name_of(dtype_of(feed)), joined(feed.shape, ", ", spelt));
}

// As the model declares it, so that a runtime takes its paths for dynamic shapes.
Input fed(const Graph::Parameter& feed, Tensor tensor) {
  const Shape declared = declared_shape(feed);
  return {feed.name, std::move(tensor),
          declared.is_known() ? std::nullopt : std::optional(declared)};
}

Feeds checked_feeds(const Graph& model, std::vector<Input> inputs) {
  std::map<std::string, std::pair<int64_t, std::string>> bound;  // An extent, and who gave it.
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    const Graph::Parameter& feed = model.inputs[i];
    const Tensor& tensor = inputs[i].tensor;
    if (tensor.dtype() != dtype_of(feed) || !declared_shape(feed).admits(tensor.dims()))
      fail("'{}' is {}, and the model takes {}", feed.name, type_text(tensor), declared_type(feed));
    for (int64_t axis = 0; axis < tensor.rank(); ++axis) {
      const auto* symbol = std::get_if<std::string>(&extent_of(feed.shape[axis]));
      if (symbol == nullptr) continue;
      const auto& [extent, source] =
          bound.try_emplace(*symbol, tensor.dims()[axis], feed.name).first->second;
      if (extent != tensor.dims()[axis])
        fail("'{}' is {}, but its {} must be {}, as that of '{}' is", feed.name, type_text(tensor),
             *symbol, extent, source);
    }
  }
  Feeds feeds{std::move(inputs)};
  feeds.extents = joined(model.symbols, ", ", [&](const Graph::Symbol& symbol) {
    return formatted("{}={}", symbol.name, bound.at(symbol.name).first);
  });
  Forecast forecast = dry_run(model, feeds.inputs);
  if (!forecast.refusal.empty())
    fail("{}: {}", feeds.extents.empty() ? "these inputs" : feeds.extents, forecast.refusal);
  feeds.work_by_node = std::move(forecast.work);
  return feeds;
}

}  // namespace

Feeds read_feeds(const Graph& model, const Path& file) {
  FileReader in(file);
  return at_place(file.string(), [&] {
    ArrayList list = read_arrays(in);
    Strings& names = list.labels.names;
    // A .npy has no name, and np.savez(file, x) makes one up.
    if (model.inputs.size() == 1 && list.arrays.size() == 1 &&
        (names.empty() || names[0] == "arr_0"))
      names = {model.inputs[0].name};
    const std::string wanted =
        joined(model.inputs, ", ", [](const Graph::Parameter& feed) { return feed.name; });
    std::vector<Input> overrides;
    for (size_t i = 0; i < names.size(); ++i) {
      if (std::ranges::count(model.inputs, names[i], &Graph::Parameter::name) > 0) continue;
      const auto usual = std::ranges::find(model.constants, names[i], &Input::name);
      if (usual == model.constants.end() || usual->constant)
        fail("the model has no input '{}'; it takes {}", names[i], wanted);
      const auto* tensor = std::get_if<Tensor>(&list.arrays[i]);
      if (tensor == nullptr || tensor->dtype() != usual->tensor.dtype())
        fail("'{}' must be a dense array of {}", names[i], name_of(usual->tensor.dtype()));
      overrides.push_back({names[i], tensor->plain()});
    }
    std::vector<Input> inputs;
    for (const Graph::Parameter& feed : model.inputs) {
      const auto position = std::ranges::find(names, feed.name) - names.begin();
      const Tensor* tensor =
          position < std::ssize(names) ? std::get_if<Tensor>(&list.arrays[position]) : nullptr;
      if (tensor == nullptr)
        fail("it has no dense array '{}', which the model takes as {}", feed.name,
             declared_type(feed));
      inputs.push_back(fed(feed, tensor->plain()));
    }
    inputs.insert(inputs.end(), overrides.begin(), overrides.end());
    return checked_feeds(model, std::move(inputs));
  });
}

FeedDrawer::FeedDrawer(const Graph& model, const Strings& given_extents, uint64_t seed)
    : model_(model), rules_(model, given_extents), choices_(seed) {
  ordinary_ = smallest_ordinary_extents();
  edges_ = {ordinary_};
  for (const int64_t edge : {1, 0}) {
    for (size_t i = 0; i < model_.symbols.size(); ++i) {
      if (ordinary_[i] != edge && rules_.is_free(i)) edges_.emplace_back(ordinary_)[i] = edge;
    }
    if (edge == 1 && model_.symbols.size() > 1) edges_.emplace_back(model_.symbols.size(), 1);
  }
}

Dims FeedDrawer::smallest_ordinary_extents() {
  Dims extents(model_.symbols.size());
  const auto is_valid = [&](const Dims& candidate) {
    const std::optional<Feeds> feeds = attempt(candidate);
    if (feeds) ordinary_work_ = feeds->work();
    if (feeds) extents = candidate;
    return feeds.has_value();
  };
  // Unlike extents show a swapped axis.
  if (is_valid(rules_.unlike_extents())) return extents;
  const std::string first_refusal = last_refusal_;
  rules_.find_sums(
      [&](const Dims& it) { return dry_run(model_, draw_inputs(it, false)).work.size(); });
  if (is_valid(rules_.unlike_extents())) return extents;
  if (std::ranges::none_of(kOrdinaryExtents,
                           [&](int64_t all) { return is_valid(Dims(extents.size(), all)); }))
    fail("no input that was drawn suits it; give --extent or --inputs. With {}", first_refusal);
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
  const auto has_stored = [](const Graph::Parameter& feed) { return feed.example.has_value(); };
  std::optional<Feeds> feeds;
  if (drawn_ == 0 && std::ranges::any_of(model_.inputs, has_stored)) feeds = draw(ordinary_, true);
  for (; !feeds && !edges_.empty(); edges_.pop_front()) {
    feeds = attempt(edges_.front());
    if (!feeds) refused_.push_back(last_refusal_);
  }
  for (int attempts = 0; !feeds && attempts < kRandomAttempts; ++attempts) {
    feeds = attempt(random_extents());
    if (feeds && feeds->work() > std::max(kRandomWork, ordinary_work_)) feeds.reset();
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
  return checked_feeds(model_, draw_inputs(rules_.applied_to(extents), as_stored));
}

std::vector<Input> FeedDrawer::draw_inputs(const Dims& extents, bool as_stored) {
  std::map<std::string, Dims> shapes;
  for (const Input& weight : model_.constants) shapes[weight.name] = weight.tensor.dims();
  Attributes values;
  for (size_t i = 0; i < extents.size(); ++i) values.set(model_.symbols[i].name, extents[i]);
  ElementBudget budget;
  for (const Graph::Parameter& feed : model_.inputs)
    budget.spend(feed.name, shapes[feed.name] = shape_of(feed, values));
  std::vector<Input> inputs;
  for (const Graph::Parameter& feed : model_.inputs) {
    const Dims& dims = shapes.at(feed.name);
    // A case's integers are axes, shapes and indices that suit it.
    const bool is_kept =
        feed.example && (as_stored || (!is_float(dtype_of(feed)) && feed.example->dims() == dims));
    inputs.push_back(
        fed(feed, is_kept ? *feed.example
                          : draw_tensor(feed, dims, index_limit_of(model_, feed.name, shapes))));
  }
  return inputs;
}

Tensor FeedDrawer::draw_tensor(const Graph::Parameter& feed, const Dims& dims,
                               std::optional<int64_t> index_limit) {
  constexpr uint64_t kLevels = 1 << 24;
  const int64_t count = element_count(dims);
  if (is_float(dtype_of(feed)) && drawn_ % 2 == 1)
    return Tensor::from_bits(dtype_of(feed), dims,
                             draw_values(choices_, dtype_of(feed), count, 1, Values::small));
  if (is_float(dtype_of(feed))) {
    Reals values;
    for (const uint64_t level : choices_.many("element", count, kLevels))
      values.push_back(4 * static_cast<double>(level) / kLevels - 2);
    return Tensor::from_reals(dtype_of(feed), dims, values);
  }
  if (index_limit) {
    const uint64_t last =
        std::min<uint64_t>(std::max<int64_t>(*index_limit, 1) - 1, highest_integer(dtype_of(feed)));
    std::vector<uint64_t> indices = choices_.many("index", count, last);
    if (count > 0) indices.back() = last;
    return Tensor::from_bits(dtype_of(feed), dims, indices);
  }
  // An image, or something quantized.
  if (size_of(dtype_of(feed)) == 1 && dtype_of(feed) != DType::boolean)
    return Tensor::from_bits(dtype_of(feed), dims, choices_.many("element", count, UINT8_MAX));
  // A switch, such as an If's.
  if (dtype_of(feed) == DType::boolean && declared_shape(feed).element_count() == 1)
    return Tensor::from_integers(DType::boolean, dims, Dims{drawn_ % 2 == 0 ? 1 : 0});
  // Most likely a mask. Runtimes assume that each row of one begins with a 1, and is padded at its
  // end.
  std::vector<uint64_t> mask(count, 1);
  const int64_t length = dims.empty() ? 1 : dims.back();
  for (int64_t end = length; count > 0 && end <= count; end += length) {
    const int64_t padding =
        choices_.chance("padded", 50) ? choices_.between("padding", 0, length - 1) : 0;
    std::fill(mask.begin() + end - padding, mask.begin() + end, 0);
  }
  return Tensor::from_bits(dtype_of(feed), dims, mask);
}

}  // namespace tensorvet
