#pragma once

// Binds a CUDA file's launchers to operators, for `tensorvet check kernels.cu`:
//
//   TENSORVET_KERNELS {
//     tensorvet::bind("Relu", {"float32"}, [](const tensorvet::Call& call) {
//       relu(call.input(0).data<float>(), call.output().data<float>(), call.output().size());
//     });
//   }
//
// docs/kernels.md is the manual.

#include <cuda_runtime.h>
#include <tensorvet_kernels_abi.h>

#include <deque>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

// A file may count on these being included for it.
#include <cassert>
#include <climits>
#include <cstdio>
#include <cstring>
#include <limits>

namespace tensorvet {
inline namespace kernels {

// Thrown by a launcher for a call that it does not take. The case is counted, and is no pass.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// An operand on the device.
class Tensor {
 public:
  explicit Tensor(const tensorvet_abi::Tensor& tensor) : tensor_(tensor) {}

  // The element whose indices are all zero. It may be null if there is none.
  template <class T>
  T* data() const {
    return static_cast<T*>(tensor_.data);
  }

  std::string dtype() const { return tensor_.dtype; }
  int rank() const { return static_cast<int>(tensor_.shape.size); }

  // A negative axis counts from the end. Strides count elements.
  int64_t extent(int64_t axis) const { return tensor_.shape.items[position_of(axis)]; }
  int64_t stride(int64_t axis) const { return tensor_.strides.items[position_of(axis)]; }
  std::vector<int64_t> shape() const { return {tensor_.shape.begin(), tensor_.shape.end()}; }

  // The counts of elements: in all, and on the axes before and after this one.
  int64_t size() const { return product(0, rank()); }
  int64_t size_before(int64_t axis) const { return product(0, position_of(axis)); }
  int64_t size_after(int64_t axis) const { return product(position_of(axis) + 1, rank()); }

  // On the host, the integers of an operand that steers the call, such as axes or a shape.
  std::vector<int64_t> values() const {
    if (!tensor_.has_values)
      throw std::invalid_argument("this operand's values are only on the device");
    return {tensor_.values.begin(), tensor_.values.end()};
  }

 private:
  int64_t position_of(int64_t axis) const {
    if (axis >= -rank() && axis < rank()) return axis < 0 ? axis + rank() : axis;
    throw std::out_of_range("a tensor of rank " + std::to_string(rank()) + " has no axis " +
                            std::to_string(axis));
  }

  int64_t product(int64_t begin, int64_t end) const {
    int64_t count = 1;
    for (int64_t axis = begin; axis < end; ++axis) count *= tensor_.shape.items[axis];
    return count;
  }

  tensorvet_abi::Tensor tensor_;
};

// Outputs are allocated, with their shapes. Attributes have their defaults filled in.
class Call {
 public:
  explicit Call(const tensorvet_abi::Call& call) : call_(call) {}

  size_t inputs() const { return call_.inputs.size; }
  size_t outputs() const { return call_.outputs.size; }
  bool has_input(size_t position) const {
    return position < inputs() && call_.inputs.items[position].dtype != nullptr;
  }

  Tensor input(size_t position) const {
    if (!has_input(position))
      throw std::out_of_range("the call has no input " + std::to_string(position));
    return Tensor(call_.inputs.items[position]);
  }

  Tensor output(size_t position = 0) const {
    if (position >= outputs())
      throw std::out_of_range("the call has no output " + std::to_string(position));
    return Tensor(call_.outputs.items[position]);
  }

  bool has_attribute(const std::string& name) const { return find(name) != nullptr; }
  int64_t integer(const std::string& name) const {
    return get(name, Type::integer, "integer").integer;
  }
  double real(const std::string& name) const { return get(name, Type::real, "real").real; }
  std::string string(const std::string& name) const {
    return get(name, Type::string, "string").string;
  }

  std::vector<int64_t> integers(const std::string& name) const {
    const auto list = get(name, Type::integers, "integers").integers;
    return {list.begin(), list.end()};
  }

 private:
  using Type = tensorvet_abi::Attribute::Type;

  const tensorvet_abi::Attribute* find(const std::string& name) const {
    for (const tensorvet_abi::Attribute& attribute : call_.attributes) {
      if (name == attribute.name) return &attribute;
    }
    return nullptr;
  }

  const tensorvet_abi::Attribute& get(const std::string& name, Type type,
                                      const std::string& type_name) const {
    const tensorvet_abi::Attribute* attribute = find(name);
    if (attribute != nullptr && attribute->type == type) return *attribute;
    throw std::invalid_argument("the call has no " + type_name + " attribute '" + name + "'");
  }

  tensorvet_abi::Call call_;
};

// What a launcher takes and how it computes. Without these, inputs are contiguous at any offset.
class Binding {
 public:
  Binding(std::string op, std::vector<std::string> dtypes,
          std::function<void(const Call&)> launcher, const char* file, uint32_t line)
      : op_(std::move(op)), dtypes_(std::move(dtypes)), launcher_(std::move(launcher)) {
    declared_.file = file;
    declared_.line = line;
  }

  // What is declared of a copy would be lost.
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;

  Binding& strided() { return with(declared_.strided, true); }
  Binding& aligned() { return with(declared_.aligned, true); }
  Binding& in_place() { return with(declared_.in_place, true); }
  Binding& ulps(double count) { return with(declared_.ulps, count); }
  Binding& flush_to_zero() { return with(declared_.flush_to_zero, true); }
  Binding& tf32() { return with(declared_.tf32, true); }
  Binding& fast_math() { return with(declared_.fast_math, true); }
  Binding& accumulate(const std::string& dtype) { return with(accumulate_, dtype); }
  Binding& spec(const std::string& text) { return with(spec_, text); }
  Binding& same_bits(const std::string& words) { return with(same_bits_, words); }

 private:
  friend struct Registry;

  template <class T>
  Binding& with(T& field, const T& value) {
    field = value;
    return *this;
  }

  std::string op_;
  std::vector<std::string> dtypes_;
  std::vector<const char*> dtype_names_;
  std::string accumulate_;
  std::string spec_;
  std::string same_bits_;
  std::function<void(const Call&)> launcher_;
  tensorvet_abi::Binding declared_{};
};

// Not for users: the other end of tensorvet_kernels_abi.h.
struct Registry {
  using Status = tensorvet_abi::Status;

  static std::deque<Binding>& bindings() {
    static std::deque<Binding> all;
    return all;
  }

  template <class Action>
  static Status guarded(const char** message, Action action) {
    static std::string text;
    try {
      action();
      return Status::done;
    } catch (const std::exception& error) {
      text = error.what();
      *message = text.c_str();
      return dynamic_cast<const Unsupported*>(&error) != nullptr ? Status::unsupported
                                                                 : Status::failed;
    }
  }

  template <void (*kBindAll)()>
  static Status bind(tensorvet_abi::List<tensorvet_abi::Binding>* result, const char** message) {
    static std::vector<tensorvet_abi::Binding> declared;
    return guarded(message, [&] {
      kBindAll();
      for (Binding& each : bindings()) {
        for (const std::string& dtype : each.dtypes_) each.dtype_names_.push_back(dtype.c_str());
        each.declared_.op = each.op_.c_str();
        each.declared_.dtypes = {each.dtype_names_.data(), each.dtype_names_.size()};
        each.declared_.accumulate = each.accumulate_.empty() ? nullptr : each.accumulate_.c_str();
        each.declared_.spec = each.spec_.c_str();
        each.declared_.same_bits = each.same_bits_.c_str();
        declared.push_back(each.declared_);
      }
      *result = {declared.data(), declared.size()};
    });
  }

  static Status run(size_t binding, const tensorvet_abi::Call* call, const char** message) {
    return guarded(message, [&] {
      cudaGetLastError();  // An earlier case's.
      bindings()[binding].launcher_(Call(*call));
      const cudaError_t status = cudaGetLastError();
      if (status != cudaSuccess)
        throw std::runtime_error(std::string("a CUDA call failed: ") + cudaGetErrorString(status));
    });
  }
};

// `dtypes` are those of the data operands. An operator may be bound again for other dtypes.
// With `.spec(...)`, `op` is the name of a fused kernel, which docs/fused.md describes.
inline Binding& bind(const char* op, std::initializer_list<const char*> dtypes,
                     std::function<void(const Call&)> launcher, const char* file = __builtin_FILE(),
                     uint32_t line = __builtin_LINE()) {
  Registry::bindings().emplace_back(op, std::vector<std::string>(dtypes.begin(), dtypes.end()),
                                    std::move(launcher), file, line);
  return Registry::bindings().back();
}

}  // namespace kernels
}  // namespace tensorvet

#define TENSORVET_KERNELS                                                            \
  static void tensorvet_bind_all();                                                  \
  extern "C" __attribute__((visibility("default"))) void tensorvet_kernels(          \
      tensorvet_abi::Library* library) {                                             \
    *library = {::tensorvet::Registry::bind<tensorvet_bind_all>,                     \
                ::tensorvet::Registry::run,                                          \
                {__CUDACC_VER_MAJOR__, __CUDACC_VER_MINOR__, __CUDACC_VER_BUILD__}}; \
  }                                                                                  \
  static void tensorvet_bind_all()
