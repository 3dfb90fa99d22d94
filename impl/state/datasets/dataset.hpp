#pragma once

#include <span>
#include <vector>

#include "state/datasets/field_tree.hpp"
#include "tensor/tensor.hpp"

namespace tensorvet {

// A dataset, or a batch of one: a tensor for each field of a FieldTree, cut along axis 0.
using Fields = std::vector<Tensor>;

// A dataset under its tree. Both must outlive this. A *position* has one offset for each domain.
class DatasetView {
 public:
  // Throws unless each field has a tensor with rows, and each length field an int32 vector.
  DatasetView(const FieldTree& tree, std::span<const Tensor> fields);

  const FieldTree& tree() const { return tree_; }
  const Tensor& field(size_t index) const { return fields_[index]; }

  // The fewest rows among the root's fields.
  int64_t records() const { return limits_.front(); }

  Dims start() const { return Dims(tree_.domain_count()); }

  // The position `count` records on, or at the last record's end. Throws if a length is negative,
  // or asks for rows that are not there.
  Dims advanced(const Dims& position, int64_t count) const;

  // Copies of the rows between each pair of positions, joined.
  Fields read(std::span<const std::pair<Dims, Dims>> ranges) const;

  // Throws unless the fields of each domain have equal rows, and the lengths add up to them.
  void check_consistency() const;

 private:
  const FieldTree& tree_;
  std::span<const Tensor> fields_;
  Dims limits_;  // For each domain, its fewest rows.
};

// Adds each tensor of `more` to the end of its field, or throws and changes nothing. A field with
// no rows takes any dtype and shape. The cost is amortised over the rows added.
void append(Fields& dataset, std::span<const Tensor> more);

// Keeps the most records that are a multiple of `multiple`, with their nested rows.
void trim(const FieldTree& tree, Fields& dataset, int64_t multiple);

struct ShuffleOptions {
  int64_t sort_field = -1;  // An int32 vector in the root, or -1 for no sort.
  int64_t batch_size = 1;
  int64_t shuffle_size = 1;  // The batches in a window.
  uint64_t seed = 0;
};

// An int64 permutation of the records: sorted, then shuffled within each window, and then with the
// whole batches shuffled. Records that fill no batch come last.
Tensor sort_and_shuffle(const DatasetView& dataset, const ShuffleOptions& options);

}  // namespace tensorvet
