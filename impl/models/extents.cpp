#include "models/extents.hpp"

#include <algorithm>

#include "base/spelling.hpp"

namespace tensorvet {
namespace {

// The candidates grow with the cube of this.
constexpr size_t kMostRelatedExtents = 8;

}  // namespace

ExtentRules::ExtentRules(const Graph& model, const Strings& given) : model_(model) {
  for (const std::string& text : given) {
    const size_t equals = text.rfind('=');
    const std::string name = text.substr(0, equals);
    const std::string_view digits =
        std::string_view(text).substr(std::min(equals, text.size() - 1) + 1);
    const int64_t extent = parse_integer<int64_t>(digits).value_or(-1);
    if (extent < 0)
      fail("--extent takes NAME=N with a whole N of 0 or more, not '{}'", printable(text));
    const auto symbol = std::ranges::find(model.symbols, name, &Graph::Symbol::name);
    if (symbol == model.symbols.end()) {
      fail("it has no dynamic extent '{}'{}; it has {}", printable(name),
           did_you_mean(name, model.symbols, &Graph::Symbol::name),
           model.symbols.empty()
               ? "none"
               : joined(model.symbols, ", ", [](const Graph::Symbol& it) { return it.name; }));
    }
    if (given_.try_emplace(symbol - model.symbols.begin(), extent).first->second != extent)
      fail("--extent gives '{}' two values", printable(name));
  }
}

bool ExtentRules::is_free(size_t symbol) const {
  return !given_.contains(symbol) && std::ranges::count(sums_, symbol, &Sum::symbol) == 0;
}

Dims ExtentRules::applied_to(Dims extents) const {
  for (const auto& [symbol, extent] : given_) extents[symbol] = extent;
  for (const Sum& sum : sums_) {
    extents[sum.symbol] = 0;
    for (const size_t term : sum.terms) extents[sum.symbol] += std::min(extents[term], kMaxStride);
  }
  return extents;
}

Dims ExtentRules::unlike_extents() const {
  Dims extents;
  for (int64_t next = 2; extents.size() < model_.symbols.size(); ++next) {
    const auto completes_it = [&](int64_t it) {
      return std::ranges::binary_search(extents, next - it);
    };
    if (extents.size() >= kMostRelatedExtents || std::ranges::none_of(extents, completes_it))
      extents.push_back(next);
  }
  return extents;
}

std::vector<ExtentRules::Sum> ExtentRules::possible_sums() const {
  const size_t count = std::min(model_.symbols.size(), kMostRelatedExtents);
  std::vector<Sum> sums;
  for (size_t symbol = 0; symbol < count; ++symbol) {
    const auto reads_it = [&](const Sum& it) { return std::ranges::count(it.terms, symbol) > 0; };
    if (!is_free(symbol) || std::ranges::any_of(sums_, reads_it)) continue;
    for (size_t a = 0; a < count; ++a) {
      for (size_t b = 0; b <= a && a != symbol; ++b) {
        if (b != symbol) sums.push_back({symbol, a == b ? std::vector{a} : std::vector{b, a}});
      }
    }
  }
  return sums;
}

void ExtentRules::find_sums(const std::function<size_t(const Dims&)>& progress) {
  const Dims unlike = unlike_extents();
  for (size_t reached = progress(applied_to(unlike)); reached < model_.steps.size();) {
    std::optional<Sum> best;
    for (const Sum& candidate : possible_sums()) {
      sums_.push_back(candidate);
      const size_t further = progress(applied_to(unlike));
      sums_.pop_back();
      if (further > reached) std::tie(best, reached) = std::pair(candidate, further);
    }
    if (!best) return sums_.clear();
    sums_.push_back(*best);
  }
}

Strings ExtentRules::sums_found() const {
  const auto name = [&](size_t symbol) { return model_.symbols[symbol].name; };
  Strings texts;
  for (const Sum& sum : sums_)
    texts.push_back(formatted("'{}' = '{}'", name(sum.symbol), joined(sum.terms, "' + '", name)));
  return texts;
}

}  // namespace tensorvet
