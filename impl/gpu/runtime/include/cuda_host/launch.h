#pragma once

// Launching a kernel: by the runtime's calls, or by what `<<<...>>>` is rewritten to.

#include <cuda_host/runtime_api.h>

#include <type_traits>
#include <utility>

// NOLINTBEGIN(*-identifier*, *-enum-size, *-macro-parentheses): the names are CUDA's.

// shared.ld gives each program and library its own.
extern "C" {
[[gnu::visibility("hidden")]] extern char tensorvet_shared_begin[];
[[gnu::visibility("hidden")]] extern char tensorvet_shared_dynamic[];
[[gnu::visibility("hidden")]] extern char tensorvet_shared_static[];
[[gnu::visibility("hidden")]] extern char tensorvet_shared_end[];
}

inline namespace tensorvet_cuda_host {

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
  void* attrs;
  unsigned numAttrs;
};

namespace machine {

struct SharedSection {
  char* begin;
  char* dynamic;
  char* variables;
  char* end;
};

struct Launch {
  cudaLaunchConfig_t config;
  const void* kernel;  // Null if the call had to choose among several.
  const char* name;    // Null if the kernel's symbol is to give it.
  void (*run_thread)(const void* parameters);
  const void* parameters;
  size_t parameter_bytes;
  SharedSection shared;
};

// Returns when every thread has.
cudaError_t run(const Launch& launch);

// `thread` holds the parameters by value, so it is all of the host's memory that a kernel may read.
template <class Thread>
TENSORVET_INTRINSIC cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel,
                                       const char* name, const Thread& thread) {
  return run({config,
              kernel,
              name,
              [](const void* it) { (*static_cast<const Thread*>(it))(); },
              &thread,
              sizeof thread,
              {tensorvet_shared_begin, tensorvet_shared_dynamic, tensorvet_shared_static,
               tensorvet_shared_end}});
}

// `Call` calls the kernel by name, and so deduces template arguments and fills in defaults.
template <class Call, bool kIsTemplate>
struct CallByName {
  // A template's address takes the default for each argument that a call would have deduced.
  template <class... Arguments>
  static constexpr bool kIsPreferred = kIsTemplate && std::is_invocable_v<Call, Arguments...> &&
                                       (std::is_trivially_copyable_v<Arguments> && ...);

  template <class... Arguments>
  TENSORVET_INTRINSIC void operator()(Arguments... arguments) const {
    launch(config, nullptr, name, [by_name = call, arguments...] { by_name(arguments...); });
  }

  cudaLaunchConfig_t config;
  const char* name;
  Call call;
};

// With the parameters known, 0, braced lists and owners of buffers convert as in any call.
template <class ByName, class... Parameters>
struct CallByAddress {
  TENSORVET_INTRINSIC cudaError_t operator()(Parameters... parameters) const {
    return launch(by_name.config, reinterpret_cast<const void*>(kernel), nullptr,
                  [function = kernel, parameters...] { function(parameters...); });
  }

  template <class... Arguments,
            class = std::enable_if_t<sizeof...(Arguments) != sizeof...(Parameters) ||
                                     ByName::template kIsPreferred<Arguments...>>>
  TENSORVET_INTRINSIC void operator()(Arguments... arguments) const {
    by_name(arguments...);
  }

  ByName by_name;
  void (*kernel)(Parameters...);
};

template <class... Parameters>
using PlainCall = CallByAddress<CallByName<void*, false>, Parameters...>;

struct AddressOf {
  template <class ByName, class... Parameters>
  static CallByAddress<ByName, Parameters...> with(ByName by_name, void (*kernel)(Parameters...)) {
    return {by_name, kernel};
  }
};

// `address` is callable only if the name stands for one function.
template <bool kIsTemplate, class Address, class Call>
auto chevrons(const char* name, Address address, Call call, dim3 grid, dim3 block,
              size_t shared = 0, cudaStream_t stream = nullptr) {
  const CallByName<Call, kIsTemplate> by_name{
      {grid, block, shared, stream, nullptr, 0}, name, call};
  if constexpr (std::is_invocable_v<Address, AddressOf, decltype(by_name)>) {
    return address(AddressOf(), by_name);
  } else {
    return by_name;
  }
}

template <class... Parameters, size_t... kPositions>
TENSORVET_INTRINSIC cudaError_t launch_unpacked(const cudaLaunchConfig_t& config,
                                                void (*kernel)(Parameters...), void** arguments,
                                                std::index_sequence<kPositions...>) {
  return PlainCall<Parameters...>{{config, nullptr, nullptr},
                                  kernel}(*static_cast<Parameters*>(arguments[kPositions])...);
}

}  // namespace machine

template <class... Parameters, class... Arguments>
TENSORVET_INTRINSIC cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config,
                                                   void (*kernel)(Parameters...),
                                                   Arguments&&... arguments) {
  return machine::PlainCall<Parameters...>{{*config, nullptr, nullptr},
                                           kernel}(std::forward<Arguments>(arguments)...);
}

template <class... Parameters>
TENSORVET_INTRINSIC cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 grid,
                                                 dim3 block, void** arguments, size_t shared = 0,
                                                 cudaStream_t stream = nullptr) {
  return machine::launch_unpacked({grid, block, shared, stream, nullptr, 0}, kernel, arguments,
                                  std::index_sequence_for<Parameters...>());
}

}  // namespace tensorvet_cuda_host

// NOLINTEND(*-identifier*, *-enum-size, *-macro-parentheses)
