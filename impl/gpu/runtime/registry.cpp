#include "gpu/runtime/registry.hpp"

#include <dlfcn.h>

#include "base/error.hpp"
#include "gpu/runtime/images/cubin.hpp"
#include "gpu/runtime/images/fatbin.hpp"

namespace tensorvet::gpu::runtime {
namespace {

// The fatbins that may hold PTX. Linking leaves it in those of the source files.
std::vector<const void*> sources_of(const Binary& binary) {
  if (binary.wrapper == nullptr) return {};
  if (binary.wrapper->version != FATBINC_LINK_VERSION) return {binary.wrapper->data};
  std::vector<const void*> sources;
  for (auto* next = static_cast<void**>(binary.wrapper->filename_or_fatbins); *next; ++next)
    sources.push_back(*next);
  return sources;
}

std::optional<Image> image_in(const void* fatbin, Image::Kind kind) {
  return best_image(images_in(fatbin), kind, the<Platform>().card->architecture);
}

// Code that we cannot read may well be right.
template <class Read>
decltype(auto) or_decline(Read read) {
  try {
    return read();
  } catch (const Error& error) {
    decline(formatted("its device code cannot be read: {}", error.what()));
  }
}

std::vector<Module*> modules_of(const Binary& binary, int device) {
  if (const CompiledKernel& it = binary.compiled; binary.wrapper == nullptr)
    return {&machine().load(it.ptx, resources_in(bytes_of(it.cubin)), device)};
  const std::optional<Image> cubin = image_in(binary.wrapper->data, Image::Kind::cubin);
  const ResourcesByKernel resources =
      cubin ? resources_in(bytes_of(cubin->contents())) : ResourcesByKernel();
  std::vector<Module*> modules;
  for (const void* source : sources_of(binary)) {
    if (const std::optional<Image> ptx = image_in(source, Image::Kind::ptx))
      modules.push_back(&machine().load(ptx->contents(), resources, device));
  }
  return modules;
}

[[noreturn]] void lacks_ptx(const Binary& binary, const char* name) {
  const int gpu = the<Platform>().card->architecture;
  if (binary.wrapper == nullptr) decline(formatted("its PTX has no kernel {}", name));
  if (image_in(binary.wrapper->data, Image::Kind::cubin))
    decline(formatted(
        "there is no PTX of {0} for sm_{1}: add -gencode arch=compute_{1},code=compute_{1}", name,
        gpu));
  reject_call(
      cudaErrorNoKernelImageForDevice, "no kernel image",
      formatted("{} was not built for sm_{}; --set arch=sm_XX imitates another GPU", name, gpu));
}

const void* library_of(const void* address) {
  Dl_info library{};
  dladdr(address, &library);
  return library.dli_fbase;
}

}  // namespace

bool Binary::is_loaded() const {
  return std::ranges::any_of(modules, [](const auto& each) { return each.has_value(); });
}

Binary& Registry::add_binary(const void* wrapper) {
  return binaries_.emplace_back(Binary{static_cast<const __fatBinC_Wrapper_t*>(wrapper)});
}

void Registry::add_function(Binary& binary, const void* stub, const char* name) {
  functions_.try_emplace(stub, Symbol{&binary, name});
}

void Registry::add_variable(Binary& binary, const void* shadow, const char* name) {
  variables_.try_emplace(shadow, Symbol{&binary, name});
}

const void* Registry::add_kernel(CompiledKernel kernel) {
  Binary& binary = binaries_.emplace_back(Binary{nullptr, std::move(kernel)});
  add_function(binary, &binary, binary.compiled.name.c_str());
  return &binary;
}

void Registry::remove(const Binary& binary) {
  const auto is_its = [&](const auto& entry) { return entry.second.binary == &binary; };
  std::erase_if(functions_, is_its);
  std::erase_if(variables_, is_its);
  binaries_.remove_if([&](const Binary& other) { return &other == &binary; });
}

Function& Registry::function(const void* stub) {
  const auto found = functions_.find(stub);
  if (found == functions_.end())
    reject_call(cudaErrorInvalidDeviceFunction, "a bad handle", "the function is not a kernel");
  Symbol& symbol = found->second;
  Function& function = symbol.functions[host_thread.device];
  if (function.kernel != nullptr) return function;
  for (Module* module : load(*symbol.binary)) {
    if (Kernel* kernel = or_decline([&] { return module->kernel(symbol.name); }))
      return function = {.kernel = kernel,
                         .symbol = symbol.name,
                         .device = host_thread.device,
                         .architecture = module->architecture(),
                         .is_a_tile_program = symbol.binary->compiled.is_a_tile_program};
  }
  lacks_ptx(*symbol.binary, symbol.name);
}

Region& Registry::variable(const void* shadow) {
  const auto found = variables_.find(shadow);
  if (found == variables_.end())
    reject_call(cudaErrorInvalidSymbol, "a bad symbol", "the symbol is not a device's variable");
  return variable_in(*found->second.binary, found->second.name);
}

Region& Registry::variable_in(Binary& binary, const char* name) {
  for (Module* module : load(binary)) {
    if (Region* region = or_decline([&] { return module->variable(name); })) return *region;
  }
  lacks_ptx(binary, name);
}

const std::vector<Module*>& Registry::load(Binary& binary) {
  auto& modules = binary.modules[host_thread.device];
  if (modules) return *modules;
  const std::vector<Module*>& loaded =
      modules.emplace(or_decline([&] { return modules_of(binary, host_thread.device); }));
  for (const auto& [pointer, name] : binary.managed) {
    *pointer = variable_in(binary, name).bytes;
    add_variable(binary, *pointer, name);
  }
  return loaded;
}

void Registry::load_all(const void* library) {
  for (Binary& binary : binaries_) {
    if (binary.is_loaded()) continue;
    if (library != nullptr && library_of(library) != library_of(binary.wrapper)) continue;
    try {
      std::vector<Module*> modules = modules_of(binary, 0);
      if (binary.managed.empty()) binary.modules[0] = std::move(modules);
    } catch (const Error&) {
      continue;  // It is refused if it is ever needed.
    }
  }
}

void Registry::unload(int device) {
  for (Binary& binary : binaries_) binary.modules[device].reset();
  for (auto& [stub, symbol] : functions_) symbol.functions[device] = {};
}

void Registry::require_cuda_13(const char* function) {
  constexpr int kFirstPtxOfCuda13 = 90;
  const std::scoped_lock guard(lock());
  if (binaries_.empty()) return;
  // The last is the user's, where the project's own kernels are in the process too.
  for (const void* source : sources_of(binaries_.back())) {
    const std::optional<Image> ptx = image_in(source, Image::Kind::ptx);
    if (ptx && ptx->version < kFirstPtxOfCuda13)
      decline(formatted("it calls CUDA 12's {}: build it with CUDA 13", function));
  }
}

}  // namespace tensorvet::gpu::runtime
