#pragma once

#include <cstring>
#include <typeindex>

#include "base/bytes.hpp"
#include "ir/graph.hpp"
#include "tensor/mapped_storage.hpp"

namespace tensorvet {

// Any record as bytes, from its TV_FIELDS. Nothing is stored in this form, so it has no version.
//
// A number is 8 bytes, little-endian. Text, a list or a map is its length, then its items. What may
// be null is a list of one item or none, and a variant is an index and then the value. A record is
// a mask with a bit for each field that it states, and then those fields.

// A tensor as it is sent. An input's storage is that of an earlier input, lies in a file, or
// follows. Any other tensor is sent plain, since only its values matter.
struct SentTensor {
  DType dtype = DType::float32;
  Dims shape;
  std::optional<Dims> strides;  // Without them it is plain.
  int64_t offset = 0;
  std::optional<uint64_t> view_of;  // A position among the message's tensors.
  std::optional<FilePlace> place;
  std::string_view bytes;

  static constexpr size_t kRequiredFields = 2;
  TV_FIELDS(dtype, shape, strides, offset, view_of, place, bytes)
};

template <class T>
concept Blob = std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view> ||
               std::is_same_v<T, Bytes>;

class Encoder {
 public:
  Encoder() { bytes_.reserve(1000); }  // Enough for most messages.

  Bytes take() { return std::move(bytes_); }

  void write(const Tensor& tensor);

  template <class T>
  void write(const T& value) {
    if constexpr (std::is_same_v<T, double>) {
      write(std::bit_cast<uint64_t>(value));
    } else if constexpr (std::is_integral_v<T>) {
      const auto wide = static_cast<uint64_t>(value);
      append(&wide, sizeof wide);
    } else if constexpr (Blob<T>) {
      write(value.size());
      append(value.data(), value.size());
    } else if constexpr (HasStandIn<T>) {
      write(StoredAs<T>::of(value));
    } else if constexpr (Record<T>) {
      const size_t start = bytes_.size();
      uint64_t mask = 0;
      write(mask);
      for_each_stated_field(value, [&](Field field, const auto& member) {
        mask |= uint64_t{1} << field.position;
        if constexpr (std::is_same_v<T, Input> && std::is_same_v<decltype(member), const Tensor&>) {
          write_with_layout(member);
        } else {
          write(member);
        }
      });
      std::memcpy(&bytes_[start], &mask, sizeof mask);
    } else if constexpr (Nullable<T>) {
      write(static_cast<bool>(value));
      if (value) write(*value);
    } else if constexpr (kIsA<T, std::variant>) {
      write(value.index());
      std::visit([&](const auto& held) { this->write(held); }, value);
    } else if constexpr (kIsA<T, std::pair>) {
      write(value.first);
      write(value.second);
    } else {
      write(value.size());
      for (const auto& item : value) write(item);
    }
  }

 private:
  void append(const void* data, size_t size);
  void write_with_layout(const Tensor& tensor);

  Bytes bytes_;
  std::vector<const Storage*> storages_;  // Of each tensor so far; null unless it is an input.
};

class Decoder {
 public:
  // What a worker sends may have been trampled, and is not let name a file.
  explicit Decoder(ByteView message, bool may_map_files = false)
      : message_(message), in_(message), may_map_files_(may_map_files) {}

  template <class T>
  T read() {
    if constexpr (std::is_same_v<T, Tensor>) {
      return tensor();
    } else if constexpr (std::is_same_v<T, double>) {
      return in_.read<double>("a real number");
    } else if constexpr (std::is_same_v<T, bool>) {
      return below(2) == 1;
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(in_.read<uint64_t>("a number"));
    } else if constexpr (Blob<T>) {
      const std::string_view text = blob();
      return T(text.begin(), text.end());
    } else if constexpr (HasStandIn<T>) {
      return StoredAs<T>::back(read<typename StoredAs<T>::Type>());
    } else if constexpr (Record<T>) {
      T record{};
      const auto mask = read<uint64_t>();
      for_each_field(
          [&]<class Member>(Field field, Member& member) {
            if ((mask >> field.position & 1) != 0) member = read<Member>();
          },
          record);
      return record;
    } else if constexpr (Nullable<T>) {
      return read<bool>() ? holding<T>(read<Pointee<T>>()) : T();
    } else if constexpr (kIsA<T, std::variant>) {
      return alternative<T>(below(std::variant_size_v<T>));
    } else {
      T items;
      for (uint64_t left = in_.read_count(sizeof(uint64_t), "a list"); left > 0; --left) {
        if constexpr (Map<T>) {
          auto key = read<typename T::key_type>();
          items.insert_or_assign(std::move(key), read<typename T::mapped_type>());
        } else {
          items.push_back(read<typename T::value_type>());
        }
      }
      return items;
    }
  }

 private:
  template <class Variant, size_t Index = 0>
  Variant alternative(size_t index) {
    if constexpr (Index + 1 < std::variant_size_v<Variant>) {
      if (index != Index) return alternative<Variant, Index + 1>(index);
    }
    return Variant(std::in_place_index<Index>, read<std::variant_alternative_t<Index, Variant>>());
  }

  size_t below(size_t count);
  std::string_view blob();
  Tensor tensor();

  ByteView message_;
  MemoryReader in_;
  bool may_map_files_;
  std::vector<std::shared_ptr<Storage>> storages_;
};

template <class T>
Bytes encoded(const T& value) {
  Encoder out;
  out.write(value);
  return out.take();
}

// Describes the encoding of some types as JSON, for _codec.py to read and write them by name.
class Schema {
 public:
  template <class T>
  void add(std::string_view name) {
    names_.push_back(formatted(R"("{}": {})", name, type<T>()));
  }

  std::string text() const {
    return formatted(R"({{"types": {{{}}}, "records": [{}]}})", joined(names_), joined(records_));
  }

 private:
  template <class T>
  std::string type() {
    if constexpr (std::is_same_v<T, Tensor>) {
      return type<SentTensor>();
    } else if constexpr (std::is_arithmetic_v<T>) {
      return std::is_integral_v<T> ? R"(["int"])" : R"(["real"])";
    } else if constexpr (Blob<T>) {
      return std::is_same_v<T, std::string> ? R"(["text"])" : R"(["bytes"])";
    } else if constexpr (HasStandIn<T>) {
      return type<typename StoredAs<T>::Type>();
    } else if constexpr (Record<T>) {
      return formatted(R"(["record", {}])", record_number<T>());
    } else if constexpr (Nullable<T>) {
      return formatted(R"(["nullable", {}])", type<Pointee<T>>());
    } else if constexpr (kIsA<T, std::variant>) {
      return [&]<class... Held>(std::type_identity<std::variant<Held...>>) {
        return formatted(R"(["variant", {}])", joined(Strings{type<Held>()...}));
      }(std::type_identity<T>());
    } else if constexpr (Map<T>) {
      return formatted(R"(["map", {}, {}])", type<typename T::key_type>(),
                       type<typename T::mapped_type>());
    } else {
      return formatted(R"(["list", {}])", type<typename T::value_type>());
    }
  }

  // Numbered before its fields are described, since a graph may hold another.
  template <class T>
  size_t record_number() {
    const auto [entry, is_new] = numbers_.try_emplace(typeid(T), records_.size());
    if (!is_new) return entry->second;
    records_.emplace_back();
    Strings fields;
    const T record{};
    for_each_field(
        [&]<class Member>(Field field, const Member&) {
          fields.push_back(
              formatted(R"("{}": [{}, {}])", field.name, field.position, type<Member>()));
        },
        record);
    records_[entry->second] = formatted("{{{}}}", joined(fields));
    return entry->second;
  }

  Strings names_;
  Strings records_;
  std::map<std::type_index, size_t> numbers_;
};

}  // namespace tensorvet
