#include "state/datasets/tree_cursor.hpp"

#include <algorithm>
#include <utility>

#include "base/checked.hpp"
#include "tensor/rows.hpp"

namespace tensorvet {
namespace {

void require_batch_size(const BatchOptions& batch) {
  if (batch.size < 0) fail("the batch size is {}", batch.size);
}

}  // namespace

TreeCursor::TreeCursor(FieldTree tree, Dims offsets)
    : tree_(std::move(tree)), offsets_(std::move(offsets)) {
  if (offsets_.size() > 1 && offsets_.size() != tree_.domain_count()) {
    fail("{} for {}", counted(offsets_.size(), "offset"), counted(tree_.domain_count(), "domain"));
  }
  for (size_t i = 0; i < offsets_.size(); ++i) {
    if (offsets_[i] < 0) fail("offset {} is {}", i, offsets_[i]);
  }
}

Dims TreeCursor::offsets() const {
  const std::scoped_lock lock(mutex_);
  return offsets_;
}

void TreeCursor::reset() {
  const std::scoped_lock lock(mutex_);
  offsets_.clear();
}

Fields TreeCursor::read_next(std::span<const Tensor> fields, const BatchOptions& batch) {
  require_batch_size(batch);
  const DatasetView dataset(tree_, fields);
  const std::scoped_lock lock(mutex_);
  Dims begin = offsets_.empty() ? dataset.start() : offsets_;
  if (begin.size() != tree_.domain_count()) {
    // After a random read. A flat dataset goes on from the record of that number, and so does this.
    begin = dataset.advanced(dataset.start(), offsets_.front());
    begin.front() = offsets_.front();
  }
  const Dims end = dataset.advanced(begin, batch.size);
  const bool is_dropped = batch.enforce_size && end.front() - begin.front() < batch.size;
  const std::pair range(begin, is_dropped ? begin : end);
  Fields result = dataset.read({&range, 1});
  offsets_ = end;
  return result;
}

Tensor TreeCursor::compute_offsets(std::span<const Tensor> fields) {
  const DatasetView dataset(tree_, fields);
  Dims position = dataset.start();
  Tensor matrix(DType::int64,
                {checked_add(dataset.records(), 1, "the row count"), std::ssize(position)});
  for (int64_t row = 1; row <= dataset.records(); ++row) {
    position = dataset.advanced(position, 1);
    slice_rows(matrix, row, row + 1)
        .assign(Tensor::from_integers(DType::int64, {1, std::ssize(position)}, position));
  }
  const std::scoped_lock lock(mutex_);
  offsets_ = dataset.start();
  return matrix;
}

Fields TreeCursor::read_random(std::span<const Tensor> fields, const Tensor& indices,
                               const Tensor& matrix, const BatchOptions& batch) {
  require_batch_size(batch);
  const DatasetView dataset(tree_, fields);
  if (indices.dtype() != DType::int64 || indices.rank() != 1) {
    fail("the indices are {}, not an int64 vector", type_text(indices));
  }
  if (matrix.dtype() != DType::int64 || matrix.rank() != 2 || row_count(matrix) == 0 ||
      std::cmp_not_equal(matrix.dims().back(), tree_.domain_count())) {
    fail("the offset matrix is {}, not int64[records + 1, {}]", type_text(matrix),
         tree_.domain_count());
  }
  const int64_t count = indices.size();
  const std::scoped_lock lock(mutex_);
  int64_t place = offsets_.empty() ? 0 : offsets_.front();
  const bool is_at_end = place >= count || (batch.enforce_size && batch.size > count - place);
  if (is_at_end && batch.loop_over) place = 0;
  const int64_t next = checked_add(place, batch.size, "the cursor's place");

  std::vector<std::pair<Dims, Dims>> ranges;
  if (!is_at_end || batch.loop_over) {
    const auto position = [&](int64_t k) { return slice_rows(matrix, k, k + 1).integers(); };
    for (const int64_t record : slice_rows(indices, place, std::min(next, count)).integers()) {
      if (record < 0 || record >= row_count(matrix) - 1) {
        fail("index {} is not among the {}", record, counted(row_count(matrix) - 1, "record"));
      }
      ranges.emplace_back(position(record), position(record + 1));
    }
  }
  Fields result = dataset.read(ranges);
  offsets_ = {next};
  return result;
}

}  // namespace tensorvet
