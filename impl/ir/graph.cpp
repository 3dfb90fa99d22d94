#include "ir/graph.hpp"

#include <algorithm>

#include "base/checked.hpp"

namespace tensorvet {
namespace {

int64_t options_with_zero(const Graph::Symbol& symbol) {
  return symbol.listed.empty() ? (symbol.high - symbol.low) / symbol.step + 1
                               : std::ssize(symbol.listed);
}

int64_t zeros_left_out(const Graph::Symbol& symbol) {
  return symbol.is_extent && symbol.allows(0) && options_with_zero(symbol) > 1 ? 1 : 0;
}

}  // namespace

int64_t Graph::Symbol::options() const { return options_with_zero(*this) - zeros_left_out(*this); }

Attribute Graph::Symbol::option(int64_t position) const {
  position = std::min(position, options() - 1) + zeros_left_out(*this);
  return listed.empty() ? Attribute(low + position * step) : listed[position];
}

bool Graph::Symbol::allows(int64_t value) const {
  if (!listed.empty()) return std::ranges::count(listed, Attribute(value)) > 0;
  return value >= low && value <= high && (value - low) % step == 0;
}

Attributes Graph::fixed_symbols() const {
  Attributes values;
  for (const Symbol& symbol : symbols) {
    if (symbol.listed.size() == 1) values.set(symbol.name, symbol.listed.front());
  }
  return values;
}

bool Subgraph::operator==(const Subgraph& other) const {
  return get() == other.get() || (*this && other && same(**this, *other));
}

int64_t size_of(const Size& size, const Attributes& values) {
  int64_t sum = 0;
  for (const std::vector<Quantity>& factors : size) {
    int64_t product = 1;
    for (const Quantity& factor : factors) {
      const auto* symbol = std::get_if<std::string>(&factor);
      product = checked_multiply(
          product, symbol != nullptr ? values.integer(*symbol) : std::get<int64_t>(factor),
          "an extent");
    }
    sum = checked_add(sum, product, "an extent");
  }
  return sum;
}

bool mentions(const Size& size, const std::string& symbol) {
  return std::ranges::any_of(size, [&](const std::vector<Quantity>& factors) {
    return std::ranges::count(factors, Quantity(symbol)) > 0;
  });
}

Dims shape_of(const Graph::Parameter& input, const Attributes& values) {
  Dims dims = input.has_leading_axes ? values.get<Dims>(Graph::kLeadingAxes) : Dims{};
  for (const Size& size : input.shape) dims.push_back(size_of(size, values));
  return dims;
}

}  // namespace tensorvet
