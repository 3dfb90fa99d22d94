// The small types that torch's functions take.

#pragma once

#include <array>
#include <initializer_list>
#include <optional>

#include <tensorvet_torch/scalars.hpp>

namespace c10 {

using std::make_optional;
using std::nullopt;
using std::nullopt_t;
using std::optional;
using DeviceIndex = int8_t;

template <class Item>
class ArrayRef {
 public:
  ArrayRef() = default;
  ArrayRef(const Item& one) : ArrayRef(&one, 1) {}
  ArrayRef(const Item* items, size_t count) : items_(items), count_(count) {}
  ArrayRef(const Item* first, const Item* last) : ArrayRef(first, last - first) {}
  ArrayRef(const std::vector<Item>& items) : ArrayRef(items.data(), items.size()) {}
  ArrayRef(const std::initializer_list<Item>& items) : ArrayRef(items.begin(), items.size()) {}
  template <size_t kCount>
  ArrayRef(const std::array<Item, kCount>& items) : ArrayRef(items.data(), kCount) {}
  template <size_t kCount>
  ArrayRef(const Item (&items)[kCount]) : ArrayRef(items, kCount) {}

  const Item* data() const { return items_; }
  const Item* begin() const { return items_; }
  const Item* end() const { return items_ + count_; }
  size_t size() const { return count_; }
  bool empty() const { return count_ == 0; }
  const Item& operator[](size_t at) const { return items_[at]; }
  const Item& at(size_t at) const { return slice(at, 1)[0]; }
  const Item& front() const { return at(0); }
  const Item& back() const { return at(count_ - 1); }
  ArrayRef slice(size_t first) const { return slice(first, count_ - first); }
  ArrayRef slice(size_t first, size_t count) const {
    TORCH_CHECK(first <= count_ && count <= count_ - first, "ArrayRef: invalid index or slice");
    return {items_ + first, count};
  }
  std::vector<Item> vec() const { return {begin(), end()}; }
  bool equals(ArrayRef other) const { return vec() == other.vec(); }

  friend bool operator==(ArrayRef a, ArrayRef b) { return a.equals(b); }
  friend bool operator!=(ArrayRef a, ArrayRef b) { return !a.equals(b); }
  friend std::ostream& operator<<(std::ostream& out, ArrayRef items) {
    out << '[';
    for (const Item& item : items) out << (&item == items.begin() ? "" : ", ") << item;
    return out << ']';
  }

 private:
  const Item* items_ = nullptr;
  size_t count_ = 0;
};

using IntArrayRef = ArrayRef<int64_t>;

enum class DeviceType : int8_t { CPU, CUDA };
inline constexpr DeviceType kCPU = DeviceType::CPU;
inline constexpr DeviceType kCUDA = DeviceType::CUDA;

enum class Layout : int8_t { Strided };
inline constexpr Layout kStrided = Layout::Strided;

// In the order of FORMATS in forwarding.py.
enum class MemoryFormat : int8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };

// There is one GPU.
class Device {
 public:
  Device(DeviceType type, int /*index*/ = -1) : type_(type) {}
  Device(const std::string& name) : type_(name.rfind("cuda", 0) == 0 ? kCUDA : kCPU) {}

  DeviceType type() const { return type_; }
  DeviceIndex index() const { return is_cuda() ? 0 : -1; }
  bool has_index() const { return is_cuda(); }
  bool is_cuda() const { return type_ == kCUDA; }
  bool is_cpu() const { return type_ == kCPU; }
  std::string str() const { return is_cuda() ? "cuda:0" : "cpu"; }

  friend bool operator==(Device a, Device b) { return a.type_ == b.type_; }
  friend bool operator!=(Device a, Device b) { return a.type_ != b.type_; }
  friend std::ostream& operator<<(std::ostream& out, Device it) { return out << it.str(); }

 private:
  DeviceType type_;
};

// What a tensor's dtype() and type() give.
struct TypeMeta {
  operator ScalarType() const { return dtype; }
  ScalarType toScalarType() const { return dtype; }
  ScalarType scalarType() const { return dtype; }
  const char* name() const { return toString(dtype); }
  size_t itemsize() const { return width; }
  bool is_cuda() const { return is_on_the_gpu; }

  ScalarType dtype;
  size_t width;
  bool is_on_the_gpu;
};

struct TensorOptions {
  TensorOptions() = default;
  TensorOptions(ScalarType dtype) : given_dtype(dtype) {}
  TensorOptions(TypeMeta type) : given_dtype(type.dtype) {}
  TensorOptions(Device device) : given_device(device) {}
  TensorOptions(DeviceType type) : given_device(type) {}

  ScalarType dtype() const { return given_dtype.value_or(kFloat); }
  Device device() const { return given_device.value_or(kCPU); }

  TensorOptions dtype(ScalarType dtype) const { return with(&TensorOptions::given_dtype, dtype); }
  TensorOptions device(Device device) const { return with(&TensorOptions::given_device, device); }
  TensorOptions device(DeviceType type, int /*index*/) const { return device(Device(type)); }
  TensorOptions memory_format(MemoryFormat it) const { return with(&TensorOptions::format, it); }
  template <class Type>
  TensorOptions dtype() const {
    return dtype(CppTypeToScalarType<Type>::value);
  }
  TensorOptions layout(Layout) const { return *this; }
  TensorOptions requires_grad(bool) const { return *this; }
  TensorOptions pinned_memory(bool) const { return *this; }

  optional<ScalarType> given_dtype;
  optional<Device> given_device;
  optional<MemoryFormat> format;

 private:
  template <class Field>
  TensorOptions with(optional<Field> TensorOptions::* field, Field value) const {
    TensorOptions changed = *this;
    changed.*field = value;
    return changed;
  }
};

inline TensorOptions dtype(ScalarType dtype) { return dtype; }
inline TensorOptions device(Device device) { return device; }

class Scalar {
 public:
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Scalar(Number value)
      : real_(static_cast<double>(value)),
        whole_(static_cast<int64_t>(value)),
        is_whole_(std::is_integral_v<Number>) {}

  template <class Number>
  Number to() const {
    return is_whole_ ? static_cast<Number>(whole_) : static_cast<Number>(real_);
  }
  float toFloat() const { return to<float>(); }
  double toDouble() const { return to<double>(); }
  int toInt() const { return to<int>(); }
  int64_t toLong() const { return to<int64_t>(); }
  bool toBool() const { return to<bool>(); }
  bool isFloatingPoint() const { return !is_whole_; }

 private:
  double real_;
  int64_t whole_;
  bool is_whole_;
};

}  // namespace c10
