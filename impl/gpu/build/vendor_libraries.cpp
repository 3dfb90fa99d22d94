#include "gpu/build/vendor_libraries.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.hpp"

namespace tensorvet {
namespace {

struct VendorLibrary {
  std::string_view prefix;  // Of its headers, its files and its functions.
  std::string_view wheel;   // The release that goes with ci/requirements/cuda.txt.
};

constexpr std::array<VendorLibrary, 16> kVendorLibraries{{
    {"cublas", "nvidia-cublas==13.1.*"},
    {"cuda_profiler_api", "nvidia-cuda-profiler-api==13.0.*"},
    {"cudnn", "nvidia-cudnn-cu13"},
    {"cufft", "nvidia-cufft==12.0.*"},
    {"cufile", "nvidia-cufile==1.15.*"},
    {"cupti", "nvidia-cuda-cupti==13.0.*"},
    {"curand", "nvidia-curand==10.4.*"},
    {"cusolver", "nvidia-cusolver==12.0.*"},
    {"cusparse", "nvidia-cusparse==12.6.*"},
    {"nccl", "nvidia-nccl-cu13"},
    {"npp", "nvidia-npp==13.0.*"},
    {"nvJitLink", "nvidia-nvjitlink==13.0.*"},
    {"nvjpeg", "nvidia-nvjpeg==13.0.*"},
    {"nvml", "nvidia-nvml-dev==13.0.*"},
    {"nvrtc", "nvidia-cuda-nvrtc==13.0.*"},
    {"nvtx", "nvidia-nvtx==13.0.*"},
}};

const VendorLibrary* vendor_of(std::string_view name) {
  const auto* const found = std::ranges::find_if(
      kVendorLibraries, [&](const VendorLibrary& it) { return name.starts_with(it.prefix); });
  return found == kVendorLibraries.end() ? nullptr : found;
}

bool is_in_family(std::string_view symbol, std::string_view prefix) {
  return symbol.starts_with(prefix) && symbol.size() > prefix.size() &&
         std::isupper(static_cast<unsigned char>(symbol[prefix.size()])) != 0;
}

}  // namespace

std::optional<std::string_view> wheel_with(std::string_view header) {
  // The front end is a project of its own.
  const VendorLibrary* vendor = header.starts_with("cudnn_frontend") ? nullptr : vendor_of(header);
  return vendor == nullptr ? std::nullopt : std::optional(vendor->wheel);
}

bool is_nvidias_library(std::string_view name) {
  constexpr std::string_view kOthers = "cuda cudart cudart_static culibos nvidia-ml nvToolsExt";
  return vendor_of(name) != nullptr || std::ranges::count(split(kOthers, " "), name) > 0;
}

bool is_nvidias_function(std::string_view symbol) {
  return vendor_of(symbol) != nullptr || is_in_family(symbol, "cu") || is_in_family(symbol, "cuda");
}

}  // namespace tensorvet
