// A tensor that Python holds. Its shape and its address are at hand, and all else is forwarded.

#pragma once

#include <tuple>

#include <tensorvet_torch/operators.inc>
#include <tensorvet_torch/options.hpp>

namespace at {
class Tensor;
using TensorList = ArrayRef<Tensor>;
}  // namespace at

namespace tensorvet_torch {

// Anything that an operator takes, as JSON. It is no template, so that {2, 3} is one too.
struct Argument {
  struct Absent {};

  Argument(Absent) {}
  Argument() : json("null") {}
  Argument(std::nullopt_t) : Argument() {}
  Argument(const at::Tensor& tensor);
  Argument(const std::string& text) : json(json_string(text)) {}
  Argument(const char* text) : json(json_string(text)) {}
  Argument(c10::ScalarType dtype) : json(tagged("dtype", static_cast<int>(dtype))) {}
  Argument(c10::TypeMeta type) : Argument(type.dtype) {}
  Argument(c10::Device device) : json(tagged("device", device.is_cuda())) {}
  Argument(c10::DeviceType type) : Argument(c10::Device(type)) {}
  Argument(c10::MemoryFormat format) : json(tagged("format", static_cast<int>(format))) {}
  Argument(const c10::TensorOptions& it)
      : json("{\"options\":" + Argument{it.given_dtype, it.given_device, it.format}.json + "}") {}
  Argument(const c10::Scalar& it)
      : Argument(it.isFloatingPoint() ? Argument(it.toDouble()) : Argument(it.toLong())) {}
  Argument(std::initializer_list<Argument> items) : json(listed(items)) {}

  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Argument(Number value) {
    if constexpr (std::is_same_v<Number, bool>) {
      json = value ? "true" : "false";
    } else if constexpr (std::is_integral_v<Number>) {
      json = std::to_string(value);
    } else {
      char exact[32];
      std::snprintf(exact, sizeof exact, "%a", static_cast<double>(value));
      json = "{\"real\":" + json_string(exact) + "}";
    }
  }
  template <class Item>
  Argument(const std::optional<Item>& it) : Argument(it ? Argument(*it) : Argument()) {}
  template <class Item>
  Argument(const std::vector<Item>& items) : json(listed(items)) {}
  template <class Item, size_t kCount>
  Argument(const std::array<Item, kCount>& items) : json(listed(items)) {}
  template <class Item>
  Argument(c10::ArrayRef<Item> items) : json(listed(items)) {}
  template <class... Items>
  Argument(const std::tuple<Items...>& items) {
    std::apply(
        [&](const auto&... each) {
          json = "{\"tuple\":" + listed(std::vector<Argument>{Argument(each)...}) + "}";
        },
        items);
  }
  template <class First, class Second>
  Argument(const std::pair<First, Second>& it) : Argument(std::tuple<First, Second>(it)) {}

  std::string json;  // Empty if it was left out.

 private:
  static std::string tagged(const char* tag, int64_t number) {
    return "{" + json_string(tag) + ":" + std::to_string(number) + "}";
  }

  template <class Items>
  static std::string listed(const Items& items) {
    std::string list;
    for (const auto& item : items) list += (list.empty() ? "" : ",") + Argument(item).json;
    return "[" + list + "]";
  }
};

using In = const Argument&;
inline const Argument kAbsent = Argument(Argument::Absent());

inline Value forward(const char* name, std::initializer_list<const Argument*> arguments) {
  std::string body = json_string(name);
  for (const Argument* each : arguments) body += each->json.empty() ? "" : "," + each->json;
  return ask(body);
}

#define TENSORVET_PARAMETERS                                                                      \
  In a = kAbsent, In b = kAbsent, In c = kAbsent, In d = kAbsent, In e = kAbsent, In f = kAbsent, \
     In g = kAbsent, In h = kAbsent
#define TENSORVET_ARGUMENTS &a, &b, &c, &d, &e, &f, &g, &h

// Elements by their indices. It is copied to kernels.
template <class Element, size_t kRank, class Index>
struct Accessor {
  C10_HOST_DEVICE Index size(int axis) const { return sizes[axis]; }
  C10_HOST_DEVICE Index stride(int axis) const { return strides[axis]; }
  C10_HOST_DEVICE Element* data() const { return first; }

  C10_HOST_DEVICE decltype(auto) operator[](Index at) const {
    if constexpr (kRank == 1) {
      return first[at * strides[0]];
    } else {
      Accessor<Element, kRank - 1, Index> rest{first + at * strides[0]};
      for (size_t axis = 1; axis < kRank; ++axis) {
        rest.sizes[axis - 1] = sizes[axis];
        rest.strides[axis - 1] = strides[axis];
      }
      return Accessor<Element, kRank - 1, Index>(rest);
    }
  }

  Element* first;
  Index sizes[kRank];
  Index strides[kRank];
};

}  // namespace tensorvet_torch

namespace at {

template <class>
struct DefaultPtrTraits;
template <class>
struct RestrictPtrTraits;

template <class Element, size_t kRank, template <class> class = DefaultPtrTraits,
          class Index = int64_t>
using GenericPackedTensorAccessor = tensorvet_torch::Accessor<Element, kRank, Index>;
template <class Element, size_t kRank, template <class> class = DefaultPtrTraits>
using PackedTensorAccessor32 = tensorvet_torch::Accessor<Element, kRank, int32_t>;
template <class Element, size_t kRank, template <class> class = DefaultPtrTraits>
using PackedTensorAccessor64 = tensorvet_torch::Accessor<Element, kRank, int64_t>;

class Tensor {
  using In = tensorvet_torch::In;
  using Value = tensorvet_torch::Value;
  static constexpr In kAbsent = tensorvet_torch::kAbsent;

 public:
  using Pair = std::tuple<Tensor, Tensor>;

  Tensor() = default;
  explicit Tensor(const Value& value) : facts_(value.tensor) {}
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;
  // As in x[0] = y.
  Tensor& operator=(const Tensor& other) && { return copy_(other); }
  Tensor& operator=(const Scalar& value) && { return fill_(value); }

  bool defined() const { return facts_ != nullptr; }
  void reset() { facts_.reset(); }
  int64_t handle() const { return facts().handle; }

  IntArrayRef sizes() const { return facts().sizes; }
  IntArrayRef strides() const { return facts().strides; }
  int64_t dim() const { return static_cast<int64_t>(facts().sizes.size()); }
  int64_t ndimension() const { return dim(); }
  int64_t size(int64_t axis) const { return sizes()[checked(axis)]; }
  int64_t stride(int64_t axis) const { return strides()[checked(axis)]; }
  int64_t element_size() const { return facts().width; }
  size_t itemsize() const { return element_size(); }
  size_t nbytes() const { return numel() * element_size(); }
  int64_t numel() const {
    int64_t count = defined() ? 1 : 0;
    for (int64_t axis = 0; defined() && axis < dim(); ++axis) count *= size(axis);
    return count;
  }

  ScalarType scalar_type() const { return static_cast<ScalarType>(facts().dtype); }
  TypeMeta dtype() const { return {scalar_type(), itemsize(), is_cuda()}; }
  TypeMeta type() const { return dtype(); }
  bool is_floating_point() const { return isFloatingType(scalar_type()); }
  bool is_cuda() const { return defined() && facts().is_cuda != 0; }
  bool is_cpu() const { return !is_cuda(); }
  Device device() const { return is_cuda() ? kCUDA : kCPU; }
  DeviceIndex get_device() const { return device().index(); }
  Layout layout() const { return kStrided; }
  TensorOptions options() const { return TensorOptions(scalar_type()).device(device()); }
  bool is_contiguous() const { return facts().is_contiguous != 0; }
  bool is_contiguous(MemoryFormat format) const { return call("is_contiguous", format).whole != 0; }
  bool is_same_size(const Tensor& other) const { return sizes() == other.sizes(); }
  bool requires_grad() const { return call("requires_grad").whole != 0; }
  int64_t storage_offset() const { return call("storage_offset").whole; }

  void* data_ptr() const { return reinterpret_cast<void*>(facts().address); }
  void* mutable_data_ptr() const { return data_ptr(); }
  const void* const_data_ptr() const { return data_ptr(); }
  template <class Element>
  Element* data_ptr() const {
    constexpr ScalarType kWanted = CppTypeToScalarType<std::remove_const_t<Element>>::value;
    TORCH_CHECK(scalar_type() == kWanted, "expected scalar type ", kWanted, " but found ",
                scalar_type());
    return static_cast<Element*>(data_ptr());
  }
  template <class Element>
  Element* data() const {
    return data_ptr<Element>();
  }
  template <class Element>
  Element* mutable_data_ptr() const {
    return data_ptr<Element>();
  }
  template <class Element>
  const Element* const_data_ptr() const {
    return data_ptr<Element>();
  }

  template <class Element, size_t kRank, template <class> class = DefaultPtrTraits,
            class Index = int64_t>
  tensorvet_torch::Accessor<Element, kRank, Index> accessor() const {
    TORCH_CHECK(dim() == kRank, "TensorAccessor expected ", kRank, " dims but tensor has ", dim());
    tensorvet_torch::Accessor<Element, kRank, Index> it{data_ptr<Element>()};
    for (size_t axis = 0; axis < kRank; ++axis) {
      it.sizes[axis] = static_cast<Index>(size(axis));
      it.strides[axis] = static_cast<Index>(stride(axis));
    }
    return it;
  }
  template <class Element, size_t kRank, template <class> class Traits = DefaultPtrTraits>
  PackedTensorAccessor32<Element, kRank> packed_accessor32() const {
    TORCH_CHECK(numel() <= INT32_MAX, "numel needs to be smaller than int32_t max");
    return accessor<Element, kRank, Traits, int32_t>();
  }
  template <class Element, size_t kRank, template <class> class Traits = DefaultPtrTraits>
  PackedTensorAccessor64<Element, kRank> packed_accessor64() const {
    return accessor<Element, kRank, Traits>();
  }

  Scalar item() const {
    const Value value = call("item");
    return value.kind == Value::kReal ? Scalar(value.real) : Scalar(value.whole);
  }
  template <class Number>
  Number item() const {
    return item().to<Number>();
  }

  Tensor cuda() const { return to(kCUDA); }
  Tensor cpu() const { return to(kCPU); }
  Tensor toType(ScalarType dtype) const { return to(dtype); }
  Tensor operator[](int64_t at) const { return select(0, at); }
  Tensor operator-() const { return neg(); }
  Tensor& operator+=(In other) { return add_(other); }
  Tensor& operator-=(In other) { return sub_(other); }
  Tensor& operator*=(In other) { return mul_(other); }
  Tensor& operator/=(In other) { return div_(other); }

  Tensor max() const { return Tensor(call("max")); }
  Tensor min() const { return Tensor(call("min")); }
  Tensor max(const Tensor& other) const { return maximum(other); }
  Tensor min(const Tensor& other) const { return minimum(other); }
  Pair max(int64_t axis, bool keepdim = false) const { return pair(call("max", axis, keepdim)); }
  Pair min(int64_t axis, bool keepdim = false) const { return pair(call("min", axis, keepdim)); }

#define TENSORVET_METHOD(Result, convert, name) \
  Result name(TENSORVET_PARAMETERS) const { return convert(call(#name, a, b, c, d, e, f, g, h)); }
#define TENSORVET_TENSOR(name) TENSORVET_METHOD(Tensor, Tensor, name)
#define TENSORVET_ITSELF(name) TENSORVET_METHOD(Tensor&, changed_to, name)
#define TENSORVET_PAIR(name) TENSORVET_METHOD(Pair, pair, name)
#define TENSORVET_LIST(name) TENSORVET_METHOD(std::vector<Tensor>, list, name)
  TENSORVET_GIVING_A_TENSOR(TENSORVET_TENSOR)
  TENSORVET_IN_PLACE(TENSORVET_ITSELF)
  TENSORVET_GIVING_A_PAIR(TENSORVET_PAIR)
  TENSORVET_GIVING_A_LIST(TENSORVET_LIST)

 private:
  static Pair pair(const Value& it) { return {Tensor(it.items[0]), Tensor(it.items[1])}; }
  static std::vector<Tensor> list(const Value& it) {
    return std::vector<Tensor>(it.items.begin(), it.items.end());
  }

  Value call(const char* name, TENSORVET_PARAMETERS) const {
    const tensorvet_torch::Argument self(*this);
    return tensorvet_torch::forward(name, {&self, TENSORVET_ARGUMENTS});
  }

  // Every copy of it is the same tensor, and has the new shape too.
  Tensor& changed_to(const Value& it) const {
    facts_->is_contiguous = it.tensor->is_contiguous;
    facts_->address = it.tensor->address;
    facts_->sizes = it.tensor->sizes;
    facts_->strides = it.tensor->strides;
    return const_cast<Tensor&>(*this);
  }

  const tensorvet_torch::TensorFacts& facts() const {
    TORCH_CHECK(defined(), "the tensor is undefined");
    return *facts_;
  }

  size_t checked(int64_t axis) const {
    TORCH_CHECK(axis >= -dim() && axis < dim(),
                "Dimension out of range (expected to be in range of [", -dim(), ", ", dim() - 1,
                "], but got ", axis, ")");
    return axis < 0 ? axis + dim() : axis;
  }

  std::shared_ptr<tensorvet_torch::TensorFacts> facts_;
};

using TensorBase = Tensor;
using tensorvet_torch::In;
using tensorvet_torch::kAbsent;

#define TENSORVET_FUNCTION(name)                                      \
  inline decltype(auto) name(const Tensor& x, TENSORVET_PARAMETERS) { \
    return x.name(a, b, c, d, e, f, g, h);                            \
  }
TENSORVET_GIVING_A_TENSOR(TENSORVET_FUNCTION)
TENSORVET_IN_PLACE(TENSORVET_FUNCTION)
TENSORVET_GIVING_A_PAIR(TENSORVET_FUNCTION)
TENSORVET_GIVING_A_LIST(TENSORVET_FUNCTION)

#define TENSORVET_FACTORY(name)                                            \
  inline Tensor name(TENSORVET_PARAMETERS) {                               \
    return Tensor(tensorvet_torch::forward(#name, {TENSORVET_ARGUMENTS})); \
  }
TENSORVET_MAKING_A_TENSOR(TENSORVET_FACTORY)

template <class... Rest>
auto max(const Tensor& x, const Rest&... rest) {
  return x.max(rest...);
}
template <class... Rest>
auto min(const Tensor& x, const Rest&... rest) {
  return x.min(rest...);
}

#define TENSORVET_OPERATOR(op, name, reflected)                                     \
  inline Tensor operator op(const Tensor& x, const Tensor& y) { return x.name(y); } \
  inline Tensor operator op(const Tensor& x, const Scalar& y) { return x.name(y); } \
  inline Tensor operator op(const Scalar& y, const Tensor& x) { return reflected; }
TENSORVET_OPERATOR(+, add, x.add(y))
TENSORVET_OPERATOR(-, sub, x.neg().add(y))
TENSORVET_OPERATOR(*, mul, x.mul(y))
TENSORVET_OPERATOR(/, div, x.reciprocal().mul(y))
TENSORVET_OPERATOR(<, lt, x.gt(y))
TENSORVET_OPERATOR(<=, le, x.ge(y))
TENSORVET_OPERATOR(>, gt, x.lt(y))
TENSORVET_OPERATOR(>=, ge, x.le(y))
TENSORVET_OPERATOR(==, eq, x.eq(y))
TENSORVET_OPERATOR(!=, ne, x.ne(y))

inline Device device_of(const Tensor& x) { return x.device(); }

namespace detail {

// Extensions call it to save the dispatcher's microsecond.
inline Tensor empty_cuda(IntArrayRef sizes, const TensorOptions& options) {
  return empty(sizes, options.device(kCUDA));
}
inline Tensor empty_cuda(IntArrayRef sizes, ScalarType dtype, const std::optional<Device>&,
                         std::nullopt_t /*memory_format*/) {
  return empty_cuda(sizes, TensorOptions().dtype(dtype));
}

}  // namespace detail

}  // namespace at

inline tensorvet_torch::Argument::Argument(const at::Tensor& tensor)
    : json(tensor.defined() ? tagged("tensor", tensor.handle()) : "null") {}

namespace torch {

using namespace at;

using Dtype = ScalarType;
inline constexpr Dtype kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt,
                       kInt64 = kLong, kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble,
                       kU8 = kByte, kI8 = kChar, kI16 = kShort, kI32 = kInt, kI64 = kLong,
                       kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;

}  // namespace torch
