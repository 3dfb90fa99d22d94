#pragma once

#include <vector>

#include "base/text.hpp"

namespace tensorvet {

inline constexpr size_t kMaxDatasetFields = 1'000'000;
inline constexpr size_t kMaxPartsInFieldName = 64;

// How a dataset's fields nest, as their names say. Fields in one *domain* have the same rows.
// Domain 0 is the root, with a row for each record. A field named "b:lengths" opens the next
// domain: each of its rows counts the rows there that belong to it. The members are the other
// fields named "b" or "b:...", unless a longer such prefix claims them.
class FieldTree {
 public:
  // Throws if a field comes before its length field.
  explicit FieldTree(Strings names);

  const Strings& names() const { return names_; }
  size_t field_count() const { return names_.size(); }
  size_t domain_count() const { return length_fields_.size() + 1; }
  size_t domain_of(size_t field) const { return domains_[field]; }

  // Of any domain but the root. It lies in an earlier domain.
  size_t length_field_of(size_t domain) const { return length_fields_[domain - 1]; }

 private:
  Strings names_;
  std::vector<size_t> domains_;
  std::vector<size_t> length_fields_;
};

}  // namespace tensorvet
