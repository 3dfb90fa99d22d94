// The few functions of CUDA's driver that a tensor copy needs.

#include <cuda.h>

#include <cstring>

#include "base/text.hpp"
#include "gpu/ptx/tensor_map.hpp"
#include "gpu/runtime/state.hpp"

namespace tensorvet::gpu::runtime {
namespace {

constexpr uint64_t kMapAlignment = 64;
constexpr uint64_t kRowAlignment = 16;

// A program that ignores the error would copy by a map of garbage.
template <class... Arguments>
void require_of_map(bool condition, fmt::format_string<const Arguments&...> problem,
                    const Arguments&... arguments) {
  if (condition) return;
  reject_call(cudaErrorInvalidValue, "a bad tensor map",
              "a tensor map is refused: " + formatted(problem, arguments...));
}

void set_address(TensorMap& map, void* address) {
  map.address = reinterpret_cast<uintptr_t>(address);
  require_of_map(map.address % kRowAlignment == 0, "its address is {} past a multiple of 16",
                 map.address % kRowAlignment);
}

void set_axis(TensorMap& map, uint32_t axis, uint64_t extent, uint64_t stride, uint32_t box,
              uint32_t step) {
  require_of_map(extent >= 1 && extent <= uint64_t{1} << 32, "globalDim[{}] is {}", axis, extent);
  require_of_map(axis == 0 || (stride % kRowAlignment == 0 && stride < uint64_t{1} << 40),
                 "globalStrides[{}] is {}, and not a multiple of 16 below 2^40", axis - 1, stride);
  require_of_map(box >= 1 && box <= 256, "boxDim[{}] is {}, and not 1 to 256", axis, box);
  require_of_map(step >= 1 && step <= 8, "elementStrides[{}] is {}, and not 1 to 8", axis, step);
  map.extents[axis] = extent;
  map.strides[axis] = stride;
  map.box[axis] = box;
  map.steps[axis] = step;
}

// The driver's calls leave the runtime's last error alone. The two share their first numbers.
template <class Body>
CUresult driver_call(Body body) {
  const cudaError_t before = host_thread.last_error;
  const cudaError_t error = query(body);
  host_thread.last_error = before;
  return static_cast<CUresult>(error);
}

}  // namespace

extern "C" {

CUresult cuTensorMapEncodeTiled(CUtensorMap* result, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* extents, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion /*promotion*/,
                                CUtensorMapFloatOOBfill fill) {
  return driver_call([&] {
    require(the<Platform>().card->architecture >= 90, cudaErrorNotSupported);
    require(result != nullptr && extents != nullptr && box != nullptr && steps != nullptr &&
            (strides != nullptr || rank == 1));
    if (type >= TensorMap::kTypes.size() || interleave != CU_TENSOR_MAP_INTERLEAVE_NONE ||
        swizzle > CU_TENSOR_MAP_SWIZZLE_128B)
      decline("its tensor map is interleaved, packed, or has one of Blackwell's swizzles");
    require_of_map(reinterpret_cast<uintptr_t>(result) % kMapAlignment == 0,
                   "it does not lie at a multiple of {} bytes", kMapAlignment);
    require_of_map(rank >= 1 && rank <= TensorMap::kMostAxes, "its rank is {}", rank);
    TensorMap map{.last_axis = static_cast<uint8_t>(rank - 1),
                  .type = static_cast<uint8_t>(type),
                  .swizzle_bytes = static_cast<uint8_t>(swizzle == 0 ? 0 : 16 << swizzle),
                  .fills_with_nan = fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE};
    set_address(map, address);
    const uint32_t width = TensorMap::kTypes[type].bytes;
    for (uint32_t axis = 0; axis < rank; ++axis)
      set_axis(map, axis, extents[axis], axis == 0 ? width : strides[axis - 1], box[axis],
               steps[axis]);
    const uint32_t line = box[0] * width;
    require_of_map(line % kRowAlignment == 0, "a row of its box has {} bytes, no multiple of 16",
                   line);
    require_of_map(map.swizzle_bytes == 0 || line <= map.swizzle_bytes,
                   "a row of its box has {} bytes, more than its swizzle of {}", line,
                   map.swizzle_bytes);
    require_of_map(map.fills_with_nan == 0 || type >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
                   "it fills integers with NaN");
    std::memcpy(result, &map, sizeof map);
  });
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* result, void* address) {
  return driver_call([&] {
    auto map = std::bit_cast<TensorMap>(pointee(result));
    require_of_map(map.seal == TensorMap::kSeal, "it was never made");
    set_address(map, address);
    std::memcpy(result, &map, sizeof map);
  });
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_SUCCESS               ? "CUDA_SUCCESS"
          : error == CUDA_ERROR_NOT_SUPPORTED ? "CUDA_ERROR_NOT_SUPPORTED"
                                              : "CUDA_ERROR_INVALID_VALUE";
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = cudaGetErrorString(static_cast<cudaError_t>(error));
  return CUDA_SUCCESS;
}

// CUTLASS asks the runtime for them, so as not to link the driver.
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* status) {
  return query([&] {
    const std::map<std::string_view, void*> functions{
        {"cuTensorMapEncodeTiled", reinterpret_cast<void*>(cuTensorMapEncodeTiled)},
        {"cuTensorMapReplaceAddress", reinterpret_cast<void*>(cuTensorMapReplaceAddress)},
        {"cuGetErrorName", reinterpret_cast<void*>(cuGetErrorName)},
        {"cuGetErrorString", reinterpret_cast<void*>(cuGetErrorString)}};
    require(name != nullptr);
    if (!functions.contains(name)) tensorvet_refuse(name);
    pointee(function) = functions.at(name);
    give_if_asked(status, cudaDriverEntryPointSuccess);
  });
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* status) {
  return cudaGetDriverEntryPointByVersion(name, function, CUDA_VERSION, flags, status);
}

}  // extern "C"
}  // namespace tensorvet::gpu::runtime
