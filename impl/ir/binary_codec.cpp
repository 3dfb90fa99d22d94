#include "ir/binary_codec.hpp"

#include "tensor/strides.hpp"

namespace tensorvet {

void Encoder::append(const void* data, size_t size) {
  const auto* first = static_cast<const uint8_t*>(data);
  bytes_.insert(bytes_.end(), first, first + size);
}

void Encoder::write(const Tensor& tensor) {
  const Tensor plain = tensor.plain();
  storages_.push_back(nullptr);
  write(SentTensor{
      .dtype = plain.dtype(), .shape = plain.dims(), .bytes = text_of(plain.storage()->bytes())});
}

void Encoder::write_with_layout(const Tensor& tensor) {
  SentTensor sent{.dtype = tensor.dtype(), .shape = tensor.dims(), .offset = tensor.offset()};
  if (!tensor.is_plain()) sent.strides = tensor.strides();
  if (const auto owner = std::ranges::find(storages_, tensor.storage().get());
      owner != storages_.end()) {
    sent.view_of = owner - storages_.begin();
  } else if (const FilePlace* place = place_of(tensor.storage())) {
    sent.place = *place;
  } else {
    sent.bytes = text_of(tensor.storage()->bytes());
  }
  storages_.push_back(tensor.storage().get());
  write(sent);
}

size_t Decoder::below(size_t count) {
  const auto value = in_.read<uint64_t>("a tag");
  if (value >= count) in_.reject("a tag", formatted("is {}, not below {}", value, count));
  return value;
}

std::string_view Decoder::blob() {
  const uint64_t size = in_.read_count(1, "a string");
  const ByteView bytes = message_.subspan(in_.offset(), size);
  in_.skip(size, "a string");
  return text_of(bytes);
}

Tensor Decoder::tensor() {
  auto [dtype, shape, strides, offset, view_of, place, bytes] = read<SentTensor>();
  if (view_of && *view_of >= storages_.size())
    in_.reject("a tensor", "is a view of no earlier one");
  if (place && !may_map_files_) in_.reject("a tensor", "names a file");
  std::shared_ptr<Storage> storage = view_of ? storages_[*view_of]
                                     : place ? map_storage(*place)
                                             : std::make_shared<Storage>(bytes.size());
  if (!view_of && !place) std::ranges::copy(bytes_of(bytes), storage->data());
  if (!strides && std::cmp_not_equal(storage->size(), size_in_bytes(dtype, shape)))
    in_.reject("a tensor's size",
               formatted("is {}, for shape {}", storage->size(), bracketed(shape)));
  Dims steps = strides ? std::move(*strides) : row_major_strides(shape);
  return {dtype, std::move(shape), std::move(steps), offset,
          storages_.emplace_back(std::move(storage))};
}

}  // namespace tensorvet
