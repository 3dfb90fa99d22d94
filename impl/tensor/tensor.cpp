#include "tensor/tensor.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/checked.hpp"
#include "base/memory.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

// Copies of a constant size compile to one move.
void copy_element(void* to, const void* from, int size) {
  switch (size) {
    case 1: std::memcpy(to, from, 1); break;
    case 2: std::memcpy(to, from, 2); break;
    case 4: std::memcpy(to, from, 4); break;
    default: std::memcpy(to, from, 8); break;
  }
}

uint64_t load_element(const uint8_t* base, int64_t index, int size) {
  uint64_t bits = 0;
  copy_element(&bits, base + index * size, size);
  return bits;
}

// Calls `visit(position, offset)` for each element, in row-major order.
template <class Visit>
void for_each_offset(const Tensor& tensor, Visit visit) {
  if (tensor.is_contiguous()) {
    for (int64_t i = 0, size = tensor.size(), first = tensor.offset(); i < size; ++i)
      visit(i, first + i);
    return;
  }
  const Dims offsets = strided_offsets(tensor.dims(), tensor.strides(), tensor.offset());
  for (int64_t i = 0; i < std::ssize(offsets); ++i) visit(i, offsets[i]);
}

void copy_from_axis(int64_t axis, const Tensor& to, uint8_t* to_data, const Tensor& from,
                    const uint8_t* from_data) {
  const int size = size_of(to.dtype());
  if (axis == to.rank()) return copy_element(to_data, from_data, size);
  const int64_t extent = to.dims()[axis];
  const int64_t to_stride = to.strides()[axis];
  const int64_t from_stride = from.strides()[axis];
  if (axis + 1 == to.rank() && to_stride == 1 && from_stride == 1) {
    std::memcpy(to_data, from_data, extent * size);
    return;
  }
  for (int64_t i = 0; i < extent; ++i) {
    copy_from_axis(axis + 1, to, to_data + i * to_stride * size, from,
                   from_data + i * from_stride * size);
  }
}

void require_known(const Dims& dims) {
  if (std::ssize(dims) <= kMaxRank && std::ranges::all_of(dims, [](int64_t e) { return e >= 0; }))
    return;
  // Shape refuses every other fault itself, and takes -1 for unknown.
  fail("shape {} has the negative extent -1", bracketed(Shape(dims).extents()));
}

}  // namespace

Storage::Storage(size_t size) : data_(std::calloc(size, 1), std::free), size_(size) {
  if (!data_) fail("cannot allocate {}", counted(size, "byte"));
  prefer_huge_pages(data(), size);
}

void Storage::grow(size_t size) {
  TV_ASSERT(data_.get_deleter() == std::free && size > size_);
  void* const old = data_.release();
  void* const grown = std::realloc(old, size);
  data_.reset(grown == nullptr ? old : grown);
  if (grown == nullptr) fail("cannot allocate {}", counted(size, "byte"));
  size_ = size;
}

int64_t size_in_bytes(DType dtype, const Dims& dims) {
  require_known(dims);
  return checked_multiply(element_count(dims), size_of(dtype), "the size in bytes");
}

Tensor::Tensor() : dtype_(DType::float32), dims_{0}, strides_{1} {
  static const auto kNothing = std::make_shared<Storage>(0);
  storage_ = kNothing;
}

Tensor::Tensor(DType dtype, const Dims& dims)
    : dtype_(dtype),
      dims_(dims),
      strides_(row_major_strides(dims)),
      storage_(std::make_shared<Storage>(size_in_bytes(dtype, dims))) {}

Tensor::Tensor(DType dtype, Dims dims, Dims strides, int64_t offset,
               std::shared_ptr<Storage> storage)
    : dtype_(dtype),
      dims_(std::move(dims)),
      strides_(std::move(strides)),
      offset_(offset),
      storage_(std::move(storage)) {
  require_known(dims_);
  if (strides_.size() != dims_.size()) {
    fail("strides {} do not match shape {}", bracketed(strides_), bracketed(dims_));
  }
  if (storage_->size() % size_of(dtype) != 0) {
    fail("a storage of {} is no whole number of {} elements", counted(storage_->size(), "byte"),
         name_of(dtype));
  }
  int64_t lowest = offset;
  int64_t highest = offset;
  const bool empty = size() == 0;
  for (size_t axis = 0; !empty && axis < dims_.size(); ++axis) {
    const int64_t reach = checked_multiply(dims_[axis] - 1, strides_[axis], "a stride's reach");
    int64_t& end = reach < 0 ? lowest : highest;
    end = checked_add(end, reach, "the view's reach");
  }
  const auto capacity = static_cast<int64_t>(storage_->size() / size_of(dtype));
  if (lowest < 0 || highest > capacity - (empty ? 0 : 1)) {
    fail("shape {} with strides {} and offset {} reaches element {} of a storage that has {}",
         bracketed(dims_), bracketed(strides_), offset, lowest < 0 ? lowest : highest, capacity);
  }
}

Tensor Tensor::from_bits(DType dtype, const Dims& dims, std::span<const uint64_t> elements) {
  Tensor tensor(dtype, dims);
  tensor.assign(elements);
  return tensor;
}

Tensor Tensor::from_integers(DType dtype, const Dims& dims, std::span<const int64_t> elements) {
  TV_ASSERT(!is_float(dtype));
  return from_bits(dtype, dims, std::vector<uint64_t>(elements.begin(), elements.end()));
}

Tensor Tensor::from_reals(DType dtype, const Dims& dims, std::span<const double> elements) {
  const FloatFormat format = float_format(dtype);
  std::vector<uint64_t> bits(elements.size());
  std::ranges::transform(elements, bits.begin(), [&](double x) { return format.encode(x); });
  return from_bits(dtype, dims, bits);
}

bool Tensor::is_plain() const {
  return offset_ == 0 && strides_ == row_major_strides(dims_) &&
         storage_->size() / size_of(dtype_) == static_cast<size_t>(size());
}

bool Tensor::is_contiguous() const {
  int64_t dense = 1;
  for (size_t axis = dims_.size(); axis-- > 0;) {
    if (dims_[axis] != 1 && strides_[axis] != dense) return false;
    // As in row_major_strides.
    if (__builtin_mul_overflow(dense, std::max<int64_t>(dims_[axis], 1), &dense)) dense = 0;
  }
  return true;
}

bool Tensor::overlaps_itself() const {
  std::vector<int64_t> offsets = strided_offsets(dims_, strides_);
  std::ranges::sort(offsets);
  return std::ranges::adjacent_find(offsets) != offsets.end();
}

Tensor Tensor::over(std::shared_ptr<Storage> storage) const {
  return {dtype_, dims_, strides_, offset_, std::move(storage)};
}

Tensor Tensor::whole_storage() const {
  return {dtype_, {static_cast<int64_t>(storage_->size() / size_of(dtype_))}, {1}, 0, storage_};
}

std::vector<uint64_t> Tensor::bits() const {
  const int element_size = size_of(dtype_);
  std::vector<uint64_t> elements(size());
  for_each_offset(*this,
                  [=, from = storage_->data(), to = elements.data()](int64_t i, int64_t offset) {
                    to[i] = load_element(from, offset, element_size);
                  });
  return elements;
}

std::vector<int64_t> Tensor::integers() const {
  TV_ASSERT(is_signed_integer(dtype_));
  std::vector<int64_t> elements;
  for (const uint64_t element : bits()) elements.push_back(signed_value(dtype_, element));
  return elements;
}

std::vector<double> Tensor::reals() const {
  std::vector<double> elements;
  make_room(elements, size());
  const auto convert = [&](auto value_of) {
    for_each_offset(*this, [&, element_size = size_of(dtype_), from = storage_->data()](
                               int64_t i, int64_t offset) {
      elements[i] = value_of(load_element(from, offset, element_size));
    });
  };
  if (is_float(dtype_)) {
    convert([format = float_format(dtype_)](uint64_t bits) { return format.decode(bits); });
  } else {
    convert([&](uint64_t bits) { return real_value(dtype_, bits); });
  }
  return elements;
}

uint64_t Tensor::bits_at(int64_t distance) const {
  return load_element(data(), distance, size_of(dtype_));
}

void Tensor::assign(std::span<const uint64_t> elements) const {
  const int element_size = size_of(dtype_);
  TV_ASSERT(std::ssize(elements) == size());
  for_each_offset(*this, [=, to = storage_->data()](int64_t i, int64_t offset) {
    copy_element(to + offset * element_size, &elements[i], element_size);
  });
}

void Tensor::assign(const Tensor& source) const {
  TV_ASSERT(source.dtype_ == dtype_ && source.dims_ == dims_);
  if (size() == 0) return;
  if (is_contiguous() && source.is_contiguous()) {
    std::memcpy(data(), source.data(), size_in_bytes(dtype_, dims_));
  } else {
    copy_from_axis(0, *this, data(), source, source.data());
  }
}

Tensor Tensor::copy() const {
  Tensor result(dtype_, dims_);
  result.assign(*this);
  return result;
}

bool same_contents(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.dims() == b.dims() &&
         std::ranges::equal(a.plain().storage()->bytes(), b.plain().storage()->bytes());
}

bool same_tensors(const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
  return std::ranges::equal(a, b,
                            [](const Tensor& x, const Tensor& y) { return same_contents(x, y); });
}

std::string type_text(const Tensor& tensor) {
  return std::string(name_of(tensor.dtype())) + bracketed(tensor.dims());
}

std::string tensor_text(const Tensor& tensor) {
  constexpr size_t kShownElements = 12;
  std::vector<uint64_t> elements = tensor.bits();
  if (elements.empty()) return type_text(tensor);
  const bool cut = elements.size() > kShownElements;
  if (cut) elements.resize(kShownElements);
  const auto text_of_element = [&](uint64_t bits) { return element_text(tensor.dtype(), bits); };
  return formatted("{} = {}{}", type_text(tensor), joined(elements, ", ", text_of_element),
                   cut ? ", ..." : "");
}

bool same(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.dims() == b.dims() && a.strides() == b.strides() &&
         a.offset() == b.offset() && std::ranges::equal(a.storage()->bytes(), b.storage()->bytes());
}

Tensor blank_tensor(DType dtype, const Dims& dims) {
  return {dtype, dims, Dims(dims.size()), 0, Tensor(dtype, {}).storage()};
}

Tensor stretch_of(const Tensor& tensor, int64_t axis, int64_t begin, int64_t end) {
  Dims dims = tensor.dims();
  dims[axis] = end - begin;
  const int64_t skipped = tensor.size() == 0 ? 0 : begin * tensor.strides()[axis];
  return {tensor.dtype(), dims, tensor.strides(), tensor.offset() + skipped, tensor.storage()};
}

}  // namespace tensorvet
