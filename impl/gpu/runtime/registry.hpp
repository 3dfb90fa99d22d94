#pragma once

#include <fatbinary_section.h>

#include <list>
#include <unordered_map>

#include "gpu/runtime/state.hpp"

namespace tensorvet::gpu::runtime {

// As a compiler hands it over while the program runs.
struct CompiledKernel {
  std::string name;
  std::string ptx;
  std::string cubin;
  bool is_a_tile_program = false;  // As in Launch.
};

// The device code of one source file, or of all those that -rdc has linked.
struct Binary {
  const __fatBinC_Wrapper_t* wrapper;
  CompiledKernel compiled;                              // If it has no wrapper.
  std::vector<std::pair<void**, const char*>> managed;  // The host's pointer to each, and its name.
  std::array<std::optional<std::vector<Module*>>, kDeviceCount> modules;

  bool is_loaded() const;  // On any device.
};

// A kernel on one device.
struct Function {
  Kernel* kernel = nullptr;
  const char* symbol = nullptr;
  int device = 0;
  int architecture = 0;                     // Of its PTX.
  std::optional<int> dynamic_shared_bytes;  // That it has opted in to.
  int carveout = cudaSharedmemCarveoutDefault;
  std::optional<Dim3> cluster;  // That it requires.
  bool allows_large_clusters = false;
  bool is_a_tile_program = false;

  const KernelFacts& facts() const { return facts_of(*kernel); }
};

// What nvcc's static constructors announce. Nothing is read until it is needed.
class Registry {
 public:
  Binary& add_binary(const void* wrapper);
  void add_function(Binary& binary, const void* stub, const char* name);
  void add_variable(Binary& binary, const void* shadow, const char* name);
  const void* add_kernel(CompiledKernel kernel);  // Returns what stands for its stub.
  void remove(const Binary& binary);

  // Each is of the current device, and is named by an address in the host's code or data.
  Function& function(const void* stub);
  Region& variable(const void* shadow);

  const std::vector<Module*>& load(Binary& binary);
  void load_all(const void* library);
  void unload(int device);

  // Refuses a function that has other parameters in CUDA 12, if that built the program.
  void require_cuda_13(const char* function);

 private:
  struct Symbol {
    Binary* binary;
    const char* name;
    std::array<Function, kDeviceCount> functions;
  };

  Region& variable_in(Binary& binary, const char* name);

  std::list<Binary> binaries_;
  std::unordered_map<const void*, Symbol> functions_;
  std::unordered_map<const void*, Symbol> variables_;
};

}  // namespace tensorvet::gpu::runtime
