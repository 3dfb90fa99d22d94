#pragma once

// What passes between tensorvet and a built CUDA file. The two may have different compilers, so it
// is plain data. The file is built anew whenever this changes, so there is no version. Use
// <tensorvet.cuh>.

#include <cstddef>
#include <cstdint>

namespace tensorvet_abi {

template <class T>
struct List {
  const T* items;
  size_t size;

  const T* begin() const { return items; }
  const T* end() const { return items + size; }
};

struct Tensor {
  const char* dtype;  // Null for an omitted input.
  void* data;
  List<int64_t> shape;
  List<int64_t> strides;
  bool has_values;
  List<int64_t> values;
};

struct Attribute {
  enum class Type : uint8_t { integer, real, string, integers };

  const char* name;
  Type type;
  int64_t integer;
  double real;
  const char* string;
  List<int64_t> integers;
};

struct Call {
  List<Tensor> inputs;
  List<Tensor> outputs;
  List<Attribute> attributes;
};

enum class Status : uint8_t { done, unsupported, failed };

struct Binding {
  const char* op;
  List<const char*> dtypes;
  const char* accumulate;  // Null for the default.
  double ulps;
  bool flush_to_zero;
  bool tf32;
  bool fast_math;
  bool strided;
  bool aligned;
  bool in_place;
  const char* spec;  // Empty unless it is a fused kernel.
  const char* same_bits;
  const char* file;
  uint32_t line;
};

// A message lasts until the next call.
struct Library {
  Status (*bind)(List<Binding>* bindings, const char** message);
  Status (*run)(size_t binding, const Call* call, const char** message);
  int nvcc_version[3];
};

}  // namespace tensorvet_abi
