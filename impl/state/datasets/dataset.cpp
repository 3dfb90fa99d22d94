#include "state/datasets/dataset.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/checked.hpp"
#include "base/random.hpp"
#include "tensor/rows.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

// The limit of a domain without fields.
constexpr int64_t kNoLimit = INT64_MAX;

void require_rows(const Tensor& tensor, size_t field) {
  if (tensor.rank() == 0) fail("field {} is a scalar, which has no rows", field);
}

bool is_int32_vector(const Tensor& tensor) {
  return tensor.dtype() == DType::int32 && tensor.rank() == 1;
}

// Only a storage that nothing else can see may be written past the view's end.
bool has_room_for(const Tensor& tensor, const Dims& dims) {
  return tensor.storage().use_count() == 1 && tensor.offset() == 0 &&
         tensor.strides() == row_major_strides(dims) &&
         std::cmp_less_equal(size_in_bytes(tensor.dtype(), dims), tensor.storage()->size());
}

Tensor appended(const Tensor& field, const Tensor& more) {
  const int64_t before = row_count(field);
  if (before == 0) return more.copy();
  const Dims dims = with_rows(field.dims(), checked_add(before, row_count(more), "the row count"));
  const bool in_place = has_room_for(field, dims);
  const auto storage = in_place ? field.storage()
                                : std::make_shared<Storage>(checked_multiply(
                                      size_in_bytes(field.dtype(), dims), 2, "the size in bytes"));
  Tensor result(field.dtype(), dims, row_major_strides(dims), 0, storage);
  if (!in_place) slice_rows(result, 0, before).assign(field);
  slice_rows(result, before, dims.front()).assign(more);
  return result;
}

// Fisher and Yates's, since std::shuffle differs between standard libraries.
void shuffle_with(Random& random, std::span<int64_t> items) {
  for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[random.upto(i - 1)]);
}

Dims sorted_records(const DatasetView& dataset, int64_t field) {
  Dims order(dataset.records());
  std::iota(order.begin(), order.end(), 0);
  if (field == -1) return order;
  if (field < 0 || std::cmp_greater_equal(field, dataset.tree().field_count())) {
    fail("there is no field {} to sort by", field);
  }
  if (dataset.tree().domain_of(field) != 0 || !is_int32_vector(dataset.field(field))) {
    fail("the field to sort by, '{}', is not an int32 vector in the root",
         dataset.tree().names()[field]);
  }
  const Dims keys = dataset.field(field).integers();
  std::ranges::sort(order, {}, [&](int64_t record) { return std::pair(keys[record], record); });
  return order;
}

}  // namespace

DatasetView::DatasetView(const FieldTree& tree, std::span<const Tensor> fields)
    : tree_(tree), fields_(fields), limits_(tree.domain_count(), kNoLimit) {
  if (fields.size() != tree.field_count()) {
    fail("{} for {}", counted(fields.size(), "tensor"), counted(tree.field_count(), "field"));
  }
  if (fields.empty()) limits_.front() = 0;
  for (size_t i = 0; i < fields.size(); ++i) {
    require_rows(fields[i], i);
    int64_t& limit = limits_[tree.domain_of(i)];
    limit = std::min(limit, row_count(fields[i]));
  }
  for (size_t domain = 1; domain < tree.domain_count(); ++domain) {
    const size_t i = tree.length_field_of(domain);
    if (row_count(fields[i]) > 0 && !is_int32_vector(fields[i])) {
      fail("the length field '{}' is {}, not an int32 vector", tree.names()[i],
           type_text(fields[i]));
    }
  }
}

Dims DatasetView::advanced(const Dims& position, int64_t count) const {
  if (position.front() > records()) {
    fail("the cursor is at record {}, past the dataset's {}", position.front(), records());
  }
  Dims end = position;
  end.front() += std::min(count, records() - position.front());
  for (size_t domain = 1; domain < end.size(); ++domain) {
    const size_t field = tree_.length_field_of(domain);
    const size_t parent = tree_.domain_of(field);
    const Tensor& lengths = fields_[field];
    for (int64_t row = position[parent]; row < end[parent]; ++row) {
      const auto length = static_cast<int32_t>(lengths.bits_at(row * lengths.strides().front()));
      if (length < 0) fail("'{}'[{}] is {}", tree_.names()[field], row, length);
      end[domain] = checked_add(end[domain], length, "an offset");
    }
    if (end[domain] > limits_[domain]) {
      fail("'{}' counts up to row {}, but its fields have {}", tree_.names()[field], end[domain],
           counted(limits_[domain], "row"));
    }
  }
  return end;
}

Fields DatasetView::read(std::span<const std::pair<Dims, Dims>> ranges) const {
  Fields batch;
  for (size_t i = 0; i < fields_.size(); ++i) {
    const size_t domain = tree_.domain_of(i);
    int64_t rows = 0;
    for (const auto& [begin, end] : ranges) {
      if (begin[domain] < 0 || end[domain] < begin[domain] || end[domain] > row_count(fields_[i])) {
        fail("rows {} to {} are not among the {} of '{}'", begin[domain], end[domain],
             row_count(fields_[i]), tree_.names()[i]);
      }
      rows = checked_add(rows, end[domain] - begin[domain], "the row count");
    }
    const Tensor& joined =
        batch.emplace_back(fields_[i].dtype(), with_rows(fields_[i].dims(), rows));
    int64_t filled = 0;
    for (const auto& [begin, end] : ranges) {
      const Tensor part = slice_rows(fields_[i], begin[domain], end[domain]);
      slice_rows(joined, filled, filled + row_count(part)).assign(part);
      filled += row_count(part);
    }
  }
  return batch;
}

void DatasetView::check_consistency() const {
  const Dims end = advanced(start(), records());
  for (size_t i = 0; i < fields_.size(); ++i) {
    const size_t domain = tree_.domain_of(i);
    if (row_count(fields_[i]) == end[domain]) continue;
    fail("'{}' has {}, but {} {}", tree_.names()[i], counted(row_count(fields_[i]), "row"),
         domain == 0 ? "another field in the root has"
                     : formatted("'{}' adds up to", tree_.names()[tree_.length_field_of(domain)]),
         end[domain]);
  }
}

void append(Fields& dataset, std::span<const Tensor> more) {
  if (more.size() != dataset.size()) {
    fail("{} for {}", counted(more.size(), "tensor"), counted(dataset.size(), "field"));
  }
  Fields longer;
  for (size_t i = 0; i < dataset.size(); ++i) {
    const Tensor& field = dataset[i];
    require_rows(field, i);
    require_rows(more[i], i);
    if (row_count(field) > 0 && (field.dtype() != more[i].dtype() ||
                                 with_rows(field.dims(), 0) != with_rows(more[i].dims(), 0))) {
      fail("field {} is {}, and cannot take the rows of {}", i, type_text(field),
           type_text(more[i]));
    }
    longer.push_back(appended(field, more[i]));
  }
  dataset = std::move(longer);
}

void trim(const FieldTree& tree, Fields& dataset, int64_t multiple) {
  if (multiple < 1) fail("the multiple is {}, not 1 or more", multiple);
  const DatasetView view(tree, dataset);
  if (view.records() % multiple == 0) return;
  const Dims end = view.advanced(view.start(), view.records() / multiple * multiple);
  for (size_t i = 0; i < dataset.size(); ++i) {
    dataset[i] = slice_rows(dataset[i], 0, end[tree.domain_of(i)]);
  }
}

Tensor sort_and_shuffle(const DatasetView& dataset, const ShuffleOptions& options) {
  const int64_t batch = options.batch_size;
  if (batch < 1 || options.shuffle_size < 1) {
    fail("the batch size and the shuffle size are {} and {}, not 1 or more", batch,
         options.shuffle_size);
  }
  Dims order = sorted_records(dataset, options.sort_field);
  const int64_t records = std::ssize(order);
  Dims batches(records / batch);
  Random random(options.seed);
  const int64_t window = batch * std::min(options.shuffle_size, std::ssize(batches));
  for (int64_t begin = 0; window > 1 && begin < records; begin += window) {
    shuffle_with(random, std::span(order).subspan(begin, std::min(window, records - begin)));
  }
  std::iota(batches.begin(), batches.end(), 0);
  shuffle_with(random, batches);
  Dims result = order;
  for (int64_t i = 0; i < std::ssize(batches); ++i) {
    std::copy_n(order.begin() + batches[i] * batch, batch, result.begin() + i * batch);
  }
  return Tensor::from_integers(DType::int64, {records}, result);
}

}  // namespace tensorvet
