#include "state/datasets/field_tree.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.hpp"

namespace tensorvet {
namespace {

constexpr std::string_view kLengths = "lengths";
constexpr std::string_view kNestedLengths = ":lengths";

// Empty for a name of one part.
std::optional<std::string_view> without_last_part(std::string_view name) {
  const size_t colon = name.rfind(':');
  return colon == std::string_view::npos ? std::nullopt : std::optional(name.substr(0, colon));
}

}  // namespace

FieldTree::FieldTree(Strings names) : names_(std::move(names)), domains_(names_.size()) {
  if (names_.size() > kMaxDatasetFields) {
    fail("there are more fields than the limit of {}", with_commas(kMaxDatasetFields));
  }
  // Of equal prefixes, the earliest comes first.
  std::multimap<std::string_view, size_t> domain_by_prefix;
  for (size_t field = 0; field < names_.size(); ++field) {
    const std::string_view name = names_[field];
    if (std::cmp_greater_equal(std::ranges::count(name, ':'), kMaxPartsInFieldName)) {
      fail("the name of field {} has more parts than the limit of {}", field, kMaxPartsInFieldName);
    }
    if (name != kLengths && !name.ends_with(kNestedLengths)) continue;
    length_fields_.push_back(field);
    if (const auto prefix = without_last_part(name)) {
      domain_by_prefix.emplace(*prefix, length_fields_.size());
    }
  }
  for (size_t field = 0; field < names_.size(); ++field) {
    size_t& domain = domains_[field];
    for (std::optional<std::string_view> prefix = names_[field]; prefix && domain == 0;
         prefix = without_last_part(*prefix)) {
      const auto [first, last] = domain_by_prefix.equal_range(*prefix);
      const auto found = std::find_if(
          first, last, [&](const auto& entry) { return length_field_of(entry.second) != field; });
      if (found != last) domain = found->second;
    }
    if (domain != 0 && length_field_of(domain) > field) {
      fail("field {}, '{}', comes before its length field '{}'", field, names_[field],
           names_[length_field_of(domain)]);
    }
  }
}

}  // namespace tensorvet
