// What nvcc's static constructors call. <crt/host_runtime.h> has the declarations.

#include "gpu/runtime/registry.hpp"

namespace tensorvet::gpu::runtime {
namespace {

Binary& binary_of(void** handle) { return *reinterpret_cast<Binary*>(handle); }

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  const std::scoped_lock guard(lock());
  return reinterpret_cast<void**>(&the<Registry>().add_binary(wrapper));
}

void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}

void __cudaUnregisterFatBinary(void** handle) {
  const std::scoped_lock guard(lock());
  the<Registry>().remove(binary_of(handle));
}

void __cudaRegisterFunction(void** handle, const char* stub, char*, const char* name, int, uint3*,
                            uint3*, dim3*, dim3*, int*) {
  const std::scoped_lock guard(lock());
  the<Registry>().add_function(binary_of(handle), stub, name);
}

void __cudaRegisterVar(void** handle, char* shadow, char*, const char* name, int, size_t, int,
                       int) {
  const std::scoped_lock guard(lock());
  the<Registry>().add_variable(binary_of(handle), shadow, name);
}

void __cudaRegisterManagedVar(void** handle, void** pointer, char*, const char* name, int, size_t,
                              int, int) {
  const std::scoped_lock guard(lock());
  binary_of(handle).managed.emplace_back(pointer, name);
}

// The host is about to touch a managed variable.
char __cudaInitModule(void** handle) {
  const auto load = [&] {
    if (!binary_of(handle).is_loaded()) the<Registry>().load(binary_of(handle));
  };
  return query(load) == cudaSuccess ? 1 : 0;
}

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // extern "C"
}  // namespace tensorvet::gpu::runtime
