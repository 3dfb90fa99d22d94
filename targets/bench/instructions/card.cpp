#include "targets/bench/instructions/card.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include "base/error.hpp"
#include "targets/bench/instructions/kernel.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

// The driver is loaded on first use, so that building this needs none.
template <class Function, class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  static void* const kDriver = dlopen("libcuda.so.1", RTLD_NOW);
  void* const function = kDriver == nullptr ? nullptr : dlsym(kDriver, name);
  if (function == nullptr) fail("there is no CUDA driver with {}", name);
  const int status = reinterpret_cast<Function*>(function)(arguments...);
  if (status != CUDA_SUCCESS) fail("{} gave error {}", name, status);
}

// In two steps, since cuda.h renames some functions to their current versions.
#define QUOTED(name) #name
#define DRIVER(name, ...) call_driver<decltype(name)>(QUOTED(name), __VA_ARGS__)

struct Card {
  Card() {
    DRIVER(cuInit, 0);
    DRIVER(cuDevicePrimaryCtxRetain, &context, 0);
    DRIVER(cuDeviceGetName, name.data(), name.size(), 0);
    for (const auto digit : {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                             CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR}) {
      int value = 0;
      DRIVER(cuDeviceGetAttribute, &value, digit, 0);
      architecture = 10 * architecture + value;
    }
  }

  CUcontext context = nullptr;
  std::array<char, 256> name = {};
  int architecture = 0;
};

const Card& card() {
  static const Card kCard;
  return kCard;
}

void launch(const std::string& cubin, size_t threads, CUdeviceptr words) {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  void* argument = &words;
  DRIVER(cuModuleLoadData, &module, cubin.data());
  DRIVER(cuModuleGetFunction, &kernel, module, "run");
  DRIVER(cuLaunchKernel, kernel, threads / kWarpSize, 1, 1, kWarpSize, 1, 1, 0, nullptr, &argument,
         nullptr);
  DRIVER(cuStreamSynchronize, nullptr);
  DRIVER(cuModuleUnload, module);
}

}  // namespace

std::string card_name() { return card().name.data(); }

std::optional<Columns> evaluate_on_card(const Form& form, const Columns& sources) {
  const std::optional<std::string> cubin = assemble_kernel(form, card().architecture);
  if (!cubin) return std::nullopt;
  const size_t count = sources.front().size();
  const size_t column_bytes = count * sizeof(uint64_t);
  Columns results(form.results + (arithmetic_of(form).has_carry ? 1 : 0),
                  std::vector<uint64_t>(count));

  CUdeviceptr words = 0;
  DRIVER(cuCtxSetCurrent, card().context);
  DRIVER(cuMemAlloc, &words, (sources.size() + results.size()) * column_bytes);
  const CUdeviceptr answers = words + sources.size() * column_bytes;
  for (size_t i = 0; i < sources.size(); ++i)
    DRIVER(cuMemcpyHtoD, words + i * column_bytes, sources[i].data(), column_bytes);
  DRIVER(cuMemsetD8, answers, 0, results.size() * column_bytes);
  launch(*cubin, count, words);
  for (size_t i = 0; i < results.size(); ++i)
    DRIVER(cuMemcpyDtoH, results[i].data(), answers + i * column_bytes, column_bytes);
  DRIVER(cuMemFree, words);
  return results;
}

}  // namespace tensorvet::gpu::arithmetic
