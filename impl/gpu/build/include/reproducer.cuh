#pragma once

// What reproduce.cu is written in: memory on the GPU, a call of one of the file's launchers, and
// checks of the results. Each check prints what is wrong, and sets the exit status.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>
#include <tensorvet_kernels_abi.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

extern "C" void tensorvet_kernels(tensorvet_abi::Library* library);

namespace reproducer {

using Dims = std::vector<int64_t>;

// So that the lack of a GPU, or of its memory, is not taken for the fault.
constexpr int kCouldNotRun = 2;

inline int status = EXIT_SUCCESS;

[[noreturn]] inline void stop(const char* why, int with = EXIT_FAILURE) {
  std::fprintf(stderr, "%s\n", why);
  std::exit(with);
}

inline void require(cudaError_t error, int otherwise = EXIT_FAILURE) {
  if (error != cudaSuccess) stop(cudaGetErrorString(error), otherwise);
}

inline void require_a_gpu() {
  int count = 0;
  require(cudaGetDeviceCount(&count), kCouldNotRun);
}

// Elements that are too many to spell out.
template <class T>
std::vector<T> stored(int64_t first_byte, int64_t count) {
  const auto program = std::filesystem::read_symlink("/proc/self/exe");
  std::ifstream file(program.parent_path() / "data.bin", std::ios::binary);
  std::vector<T> elements(count);
  if (!file.seekg(first_byte).read(reinterpret_cast<char*>(elements.data()), count * sizeof(T)))
    stop("cannot read data.bin beside the program", kCouldNotRun);
  return elements;
}

// No larger than it must be, so that compute-sanitizer sees an access past its end.
class Memory {
 public:
  // An output. Its filler shows an element that is never written.
  explicit Memory(size_t size) : size_(size) {
    require(cudaMalloc(&data_, size), kCouldNotRun);
    if (size > 0) require(cudaMemset(data_, 0xCB, size));
  }

  template <class T>
  explicit Memory(const std::vector<T>& elements) : Memory(elements.size() * sizeof(T), elements) {}

  template <class T>
  Memory(size_t size, const std::vector<T>& pattern) : Memory(size) {
    assign(pattern);
    for (size_t done = given_.size(); done < size; done *= 2)
      require(
          cudaMemcpy(data_ + done, data_, std::min(done, size - done), cudaMemcpyDeviceToDevice));
  }

  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() { cudaFree(data_); }

  char* data() const { return data_; }

  template <class T>
  void assign(const std::vector<T>& elements) {
    given_.assign(reinterpret_cast<const char*>(elements.data()),
                  std::min(elements.size() * sizeof(T), size_));
    if (size_ > 0) require(cudaMemcpy(data_, given_.data(), given_.size(), cudaMemcpyHostToDevice));
  }

  void check_unchanged(const char* name) const {
    std::string now(given_.size(), '\0');
    if (size_ > 0) require(cudaMemcpy(now.data(), data_, now.size(), cudaMemcpyDeviceToHost));
    if (now == given_) return;
    std::printf("the input %s was written to\n", name);
    status = EXIT_FAILURE;
  }

 private:
  char* data_ = nullptr;
  size_t size_;
  std::string given_;
};

// With no dtype it is an omitted input.
struct Tensor {
  const char* dtype = nullptr;
  char* data = nullptr;
  Dims shape;
  Dims strides;
  bool has_values = false;
  Dims values;
};

template <class T>
tensorvet_abi::List<T> list_of(const std::vector<T>& items) {
  return {items.data(), items.size()};
}

struct Attribute {
  tensorvet_abi::Attribute plain;
  Dims integers;
};

using Type = tensorvet_abi::Attribute::Type;
inline Attribute integer(const char* name, int64_t x) { return {{name, Type::integer, x}}; }
inline Attribute real(const char* name, double x) { return {{name, Type::real, 0, x}}; }
inline Attribute string(const char* name, const char* x) { return {{name, Type::string, 0, 0, x}}; }
inline Attribute integers(const char* name, Dims x) { return {{name, Type::integers}, x}; }

// Runs the launcher that the file binds to this operator and dtype, and waits for its kernels.
inline void call(const std::string& op, const std::string& dtype, const std::vector<Tensor>& inputs,
                 const std::vector<Tensor>& outputs, const std::vector<Attribute>& attributes) {
  static tensorvet_abi::Library library;
  static tensorvet_abi::List<tensorvet_abi::Binding> bindings;
  const char* message = "";
  if (library.bind == nullptr) {
    tensorvet_kernels(&library);
    if (library.bind(&bindings, &message) != tensorvet_abi::Status::done)
      stop(message, kCouldNotRun);
  }
  const auto* binding = std::find_if(bindings.begin(), bindings.end(), [&](const auto& it) {
    return it.op == op && std::count(it.dtypes.begin(), it.dtypes.end(), dtype) > 0;
  });
  if (binding == bindings.end())
    stop("the file no longer binds this operator and dtype", kCouldNotRun);

  const auto passed = [](const std::vector<Tensor>& tensors) {
    std::vector<tensorvet_abi::Tensor> all;
    for (const Tensor& it : tensors)
      all.push_back({it.dtype, it.data, list_of(it.shape), list_of(it.strides), it.has_values,
                     list_of(it.values)});
    return all;
  };
  const auto passed_inputs = passed(inputs);
  const auto passed_outputs = passed(outputs);
  std::vector<tensorvet_abi::Attribute> passed_attributes;
  for (const Attribute& it : attributes)
    passed_attributes.emplace_back(it.plain).integers = list_of(it.integers);
  const tensorvet_abi::Call arguments{list_of(passed_inputs), list_of(passed_outputs),
                                      list_of(passed_attributes)};
  require(cudaDeviceSynchronize());
  const auto result = library.run(binding - bindings.begin(), &arguments, &message);
  require(cudaDeviceSynchronize());
  if (result == tensorvet_abi::Status::unsupported) stop(message, kCouldNotRun);
  if (result == tensorvet_abi::Status::failed) stop(message);
}

template <class T>
long double number(T x) {
  return x;
}
inline long double number(__half x) { return __half2float(x); }
inline long double number(__nv_bfloat16 x) { return __bfloat162float(x); }
inline long double number(__nv_fp8_e4m3 x) {
  return __half2float(__nv_cvt_fp8_to_halfraw(x.__x, __NV_E4M3));
}
inline long double number(__nv_fp8_e5m2 x) {
  return __half2float(__nv_cvt_fp8_to_halfraw(x.__x, __NV_E5M2));
}

// Elements of a result, in row-major order.
struct Block {
  std::string name;
  Dims origin;
  Dims shape;
  std::vector<long double> elements;

  Dims index_of(int64_t position) const {
    Dims index = origin;
    for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis])
      index[axis] += position % shape[axis];
    return index;
  }

  std::string name_of(int64_t position) const {
    std::string text;
    for (const int64_t at : index_of(position))
      text += (text.empty() ? "" : ", ") + std::to_string(at);
    return name + "[" + text + "]";
  }
};

template <class T>
Block read(const char* name, const Tensor& tensor, const Dims& origin, const Dims& shape) {
  Block block{name, origin, shape};
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  const bool has_rows = !shape.empty() && tensor.strides.back() == 1;
  std::vector<T> row(has_rows ? shape.back() : 1);
  for (int64_t position = 0; position < count; position += row.size()) {
    const Dims index = block.index_of(position);
    const T* first = reinterpret_cast<const T*>(tensor.data);
    for (size_t axis = 0; axis < index.size(); ++axis) first += index[axis] * tensor.strides[axis];
    require(cudaMemcpy(row.data(), first, row.size() * sizeof(T), cudaMemcpyDeviceToHost));
    for (const T& element : row) block.elements.push_back(number(element));
  }
  return block;
}

inline bool is_near(long double x, long double expected, double bound) {
  return std::isinf(bound) || x == expected || std::abs(x - expected) <= bound ||
         (std::isnan(x) && std::isnan(expected));
}

// An element may also be near that of any of `others`, which follow other conventions.
template <class T>
void check(const Block& actual, const std::vector<T>& expected, const std::vector<double>& bound,
           const std::vector<std::vector<double>>& others = {}) {
  for (size_t i = 0; i < expected.size(); ++i) {
    const long double x = actual.elements[i];
    const auto admits = [&](const auto& other) {
      return is_near(x, other[i], std::isfinite(other[i]) ? std::abs(other[i]) / 100 : 0);
    };
    if (is_near(x, expected[i], bound[i]) || std::any_of(others.begin(), others.end(), admits))
      continue;
    std::printf("%s is %.20Lg, expected %.20Lg +- %.2g\n", actual.name_of(i).c_str(), x,
                number(expected[i]), bound[i]);
    status = EXIT_FAILURE;
    return;
  }
}

inline void check_signs_of_zeros(const Block& actual, const std::vector<double>& expected,
                                 const std::vector<double>& bound) {
  for (size_t i = 0; i < expected.size(); ++i) {
    const long double x = actual.elements[i];
    if (expected[i] != 0 || bound[i] != 0 || std::signbit(x) == std::signbit(expected[i])) continue;
    std::printf("%s is %Lg, expected %g\n", actual.name_of(i).c_str(), x, expected[i]);
    status = EXIT_FAILURE;
    return;
  }
}

// The root mean square of the errors, each as a share of its bound.
inline void check_typical_error(const Block& actual, const std::vector<double>& expected,
                                const std::vector<double>& bound, double limit) {
  long double squares = 0;
  int64_t count = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (bound[i] == 0 || std::isinf(bound[i])) continue;
    squares += std::pow((actual.elements[i] - expected[i]) / bound[i], 2);
    ++count;
  }
  const long double error = std::sqrt(squares / count);
  if (error <= limit) return;
  std::printf("the typical error of %s is %.3Lg of its bounds, and rounding explains %.3g\n",
              actual.name.c_str(), error, limit);
  status = EXIT_FAILURE;
}

inline void check_same_bits(const Block& a, const Block& b) {
  const long double x = a.elements[0];
  const long double y = b.elements[0];
  if ((x == y && std::signbit(x) == std::signbit(y)) || (std::isnan(x) && std::isnan(y))) return;
  std::printf("%s is %.20Lg, and %s is %.20Lg\n", a.name_of(0).c_str(), x, b.name_of(0).c_str(), y);
  status = EXIT_FAILURE;
}

}  // namespace reproducer
