#pragma once

#include <mutex>

#include "state/datasets/dataset.hpp"

namespace tensorvet {

struct BatchOptions {
  int64_t size = 1;
  bool enforce_size = false;  // A short batch comes back empty, and is still consumed.
  bool loop_over = false;     // For random reads: the end starts over.
};

// A place in a dataset. It holds no data, and threads may share it. A call that throws leaves it
// where it was.
class TreeCursor {
 public:
  // Throws unless the offsets are one of the three kinds that offsets() gives.
  explicit TreeCursor(FieldTree tree, Dims offsets = {});
  TreeCursor(const TreeCursor& other) : tree_(other.tree_), offsets_(other.offsets()) {}
  TreeCursor& operator=(const TreeCursor&) = delete;

  const FieldTree& tree() const { return tree_; }

  // Empty for a new or reset cursor, and one for each domain after a sequential read. After a
  // random read there is only one, a place in the indices.
  Dims offsets() const;

  void reset();

  // After the last record, the batches have no rows.
  Fields read_next(std::span<const Tensor> fields, const BatchOptions& batch);

  // An int64 matrix whose row k is the position before record k, and whose last row is the end.
  // Leaves the cursor at the start, with explicit zeros.
  Tensor compute_offsets(std::span<const Tensor> fields);

  // The records that the next of the int64 `indices` name. `matrix` is from compute_offsets.
  Fields read_random(std::span<const Tensor> fields, const Tensor& indices, const Tensor& matrix,
                     const BatchOptions& batch);

 private:
  const FieldTree tree_;
  mutable std::mutex mutex_;
  Dims offsets_;
};

}  // namespace tensorvet
