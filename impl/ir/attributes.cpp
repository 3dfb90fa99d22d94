#include "ir/attributes.hpp"

#include <algorithm>
#include <array>

namespace tensorvet {

std::string_view name_of(AttributeType type) {
  constexpr std::array kNames{"an integer",         "a real number",     "a string",
                              "a list of integers", "a list of strings", "a list of real numbers",
                              "a tensor",           "a graph",           "a symbol"};
  return kNames[static_cast<size_t>(type)];
}

std::string to_string(const Attribute& value) {
  const auto in_quotes = [](const std::string& text) { return "\"" + text + "\""; };
  switch (type_of(value)) {
    case AttributeType::integer: return std::to_string(std::get<int64_t>(value));
    case AttributeType::real: return formatted("{}", std::get<double>(value));
    case AttributeType::string: return in_quotes(std::get<std::string>(value));
    case AttributeType::integers: return bracketed(std::get<Dims>(value));
    case AttributeType::reals: return "[" + joined(std::get<Reals>(value)) + "]";
    case AttributeType::tensor: return tensor_text(std::get<Literal>(value).tensor);
    case AttributeType::graph: return "a graph";
    case AttributeType::symbolic:
      return joined(std::get<Symbolic>(value).terms, ", ", [](const Quantity& term) {
        return std::visit([](const auto& held) { return formatted("{}", held); }, term);
      });
    case AttributeType::strings: break;
  }
  return "[" + joined(std::get<Strings>(value), ", ", in_quotes) + "]";
}

Attributes::Attributes(std::initializer_list<Entry> entries) {
  for (const auto& [name, value] : entries) set(name, value);
}

void Attributes::set(std::string_view name, Attribute value) {
  const auto place = std::ranges::lower_bound(entries_, name, std::less<>(), &Entry::first);
  if (place != entries_.end() && place->first == name) {
    place->second = std::move(value);
  } else {
    entries_.emplace(place, name, std::move(value));
  }
}

void Attributes::erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
}

const Attribute* Attributes::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(entries_, name, std::less<>(), &Entry::first);
  return found == entries_.end() || found->first != name ? nullptr : &found->second;
}

double Attributes::real(std::string_view name) const {
  const auto* whole = std::get_if<int64_t>(find(name));
  return whole != nullptr ? static_cast<double>(*whole) : get<double>(name);
}

Attributes Attributes::over(Attributes defaults) const {
  std::vector<Entry> merged;
  std::ranges::set_union(entries_, defaults.entries_, std::back_inserter(merged), {}, &Entry::first,
                         &Entry::first);
  defaults.entries_ = std::move(merged);
  return defaults;
}

bool Attributes::flag(std::string_view name) const {
  const int64_t value = integer(name);
  if (value != 0 && value != 1) fail("attribute {} must be 0 or 1, not {}", name, value);
  return value == 1;
}

void Attributes::reject(std::string_view name, AttributeType wanted) const {
  const Attribute* value = find(name);
  if (value == nullptr) fail("attribute {} is required", name);
  fail("attribute {} must be {}, not {}", name, name_of(wanted), to_string(*value));
}

const std::string* name_in(const Attribute& value) {
  const auto* symbolic = std::get_if<Symbolic>(&value);
  return symbolic == nullptr || symbolic->is_list
             ? nullptr
             : std::get_if<std::string>(&symbolic->terms.at(0));
}

}  // namespace tensorvet
