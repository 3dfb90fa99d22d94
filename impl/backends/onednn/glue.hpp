// From the C interface's tensors and statuses to oneDNN's, and back.

#pragma once

#include <tensorvet_plugin.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <oneapi/dnnl/dnnl.hpp>
#include <stdexcept>
#include <string>
#include <unordered_map>

namespace onednn_plugin {

using Desc = dnnl::memory::desc;
using Dims = dnnl::memory::dims;

struct Unsupported : std::runtime_error {
  using runtime_error::runtime_error;
};

inline void require(bool condition, const char* reason) {
  if (!condition) throw Unsupported(reason);
}

inline const dnnl::engine& cpu() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

inline int64_t product(Dims::const_iterator first, Dims::const_iterator last) {
  return std::accumulate(first, last, int64_t{1}, std::multiplies());
}

// A tensor that can be seen in another shape, without a copy.
struct View {
  explicit View(const DLTensor* tensor)
      : data(tensor->data),
        dtype(tensor->dtype),
        dims(tensor->shape, tensor->shape + tensor->ndim),
        strides(tensor->strides, tensor->strides + tensor->ndim) {}

  int64_t rank() const { return static_cast<int64_t>(dims.size()); }
  int64_t size() const { return product(dims.begin(), dims.end()); }

  // Only of a contiguous one.
  View reshaped(Dims shape) const {
    View view = *this;
    view.dims = std::move(shape);
    view.strides.assign(view.dims.size(), 1);
    for (int64_t axis = view.rank() - 1; axis > 0; --axis)
      view.strides[axis - 1] = view.strides[axis] * std::max<int64_t>(view.dims[axis], 1);
    return view;
  }

  View with_axis_at(int64_t axis) const {
    View view = *this;
    const int64_t span = axis < rank() ? strides[axis] * std::max<int64_t>(dims[axis], 1) : 1;
    view.dims.insert(view.dims.begin() + axis, 1);
    view.strides.insert(view.strides.begin() + axis, span);
    return view;
  }

  View of_rank(int64_t wanted) const {
    return rank() < wanted ? with_axis_at(0).of_rank(wanted) : *this;
  }

  View swapped(int64_t first, int64_t second) const {
    View view = *this;
    std::swap(view.dims[first], view.dims[second]);
    std::swap(view.strides[first], view.strides[second]);
    return view;
  }

  // Its rank 0 means no tensor at all, so a scalar has one axis.
  Desc desc() const {
    using enum dnnl::memory::data_type;
    const bool is_byte = dtype.bits == 8;
    require(is_byte || dtype.code == kDLBfloat || (dtype.code == kDLFloat && dtype.bits <= 32),
            "it has no such dtype on the CPU");
    const auto type = is_byte                   ? (dtype.code == kDLInt ? s8 : u8)
                      : dtype.code == kDLBfloat ? bf16
                      : dtype.bits == 16        ? f16
                                                : f32;
    const View view = of_rank(1);
    require(std::ranges::count(view.strides, 0) == 0, "it takes no stride of 0");
    const Desc made(view.dims, type, view.strides, /*allow_empty=*/true);
    require(!made.is_zero(), "it takes no strides that interleave");
    return made;
  }

  void* data;
  DLDataType dtype;
  Dims dims;
  Dims strides;
};

class Call {
 public:
  explicit Call(const tensorvet_call& call) : call_(call) {}

  size_t input_count() const { return call_.input_count; }
  bool has(size_t i) const { return i < call_.input_count && call_.inputs[i] != nullptr; }
  View in(size_t i) const { return View(call_.inputs[i]); }

  View out() const {
    require(call_.output_count == 1, "only the first output is mapped");
    return View(call_.outputs[0]);
  }

  // Null if it is omitted and has no default.
  const tensorvet_attribute* find(const char* name) const {
    return tensorvet_find(call_.attributes, name);
  }
  int64_t integer(const char* name) const { return find(name)->integer; }
  float real(const char* name) const { return static_cast<float>(find(name)->real); }
  Dims integers(const char* name) const {
    return {find(name)->integers, find(name)->integers + find(name)->count};
  }
  int64_t axis() const { return (integer("axis") + in(0).rank()) % in(0).rank(); }

 private:
  const tensorvet_call& call_;
};

using Arguments = std::unordered_map<int, View>;

template <class Primitive, class... Parameters>
void execute(const Arguments& arguments, const Parameters&... parameters) {
  const Primitive primitive(typename Primitive::primitive_desc(cpu(), parameters...));
  std::unordered_map<int, dnnl::memory> memories;
  for (const auto& [role, view] : arguments)
    memories.emplace(role, dnnl::memory(view.desc(), cpu(), view.data));
  dnnl::stream stream(cpu());
  primitive.execute(stream, memories);
  stream.wait();
}

using Mapping = std::function<void(const Call&)>;

// A binding's `run`, whose context is a Mapping.
inline tensorvet_status run_mapping(tensorvet_call* call) {
  static std::string message;
  const auto refuse = [&](tensorvet_status status, const char* why) {
    call->message = (message = why).c_str();
    return status;
  };
  try {
    (*static_cast<const Mapping*>(call->context))(Call(*call));
    return TENSORVET_OK;
  } catch (const Unsupported& reason) {
    return refuse(TENSORVET_UNSUPPORTED, reason.what());
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_unimplemented)
      return refuse(TENSORVET_UNSUPPORTED, "it has no implementation for this");
    return refuse(TENSORVET_ERROR, error.what());
  }
}

}  // namespace onednn_plugin
