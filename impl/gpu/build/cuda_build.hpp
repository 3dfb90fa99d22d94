#pragma once

#include "case/backend_choice.hpp"
#include "gpu/build/nvcc.hpp"
#include "gpu/build/nvcc_flags.hpp"

namespace tensorvet {

inline bool is_cuda_file(std::string_view backend) { return backend.ends_with(".cu"); }

// The setting that holds the compiler's flags, as words of a shell.
inline constexpr std::string_view kFlagsSetting = "flags";

// What the settings of a CUDA file say.
struct CudaSettings {
  explicit CudaSettings(const Settings& settings);

  // Those that choose its code: for the imitated GPU, and for whichever a machine has.
  Strings flags_for_cuda_host() const;
  Strings flags_for_a_gpu() const;

  NvccFlags flags{""};
  Architecture architecture;
  bool is_for_gpu = false;
  bool chooses_architecture = false;
};

// The library that stands in for CUDA's runtime in a whole program.
Path runtime_library();

// A path to it within that scratch folder, with nothing that a shell or the loader would cut at.
Path link_runtime_library(const Path& scratch);

// A user's CUDA file, built into a file that lasts as long as this object.
class CudaBuild {
 public:
  enum class Product : uint8_t {
    library,  // For cuda-host, it finds CUDA's runtime in the worker that loads it.
    program,
    extension,  // Of PyTorch. It names cuda-host's runtime, since torch has loaded NVIDIA's.
  };

  // Throws with the compiler's words.
  CudaBuild(const BackendChoice& file, Product product, const InstallWheel& install);

  const Path& path() const { return path_; }
  const CudaSettings& settings() const { return settings_; }
  const std::string& compiler() const { return compiler_; }  // "nvcc 13.0.88"

 private:
  void build(const std::string& file, Product product, const InstallWheel& install);
  Strings runtime_for_host(const Nvcc& nvcc, const Strings& objects, const Strings& flags,
                           Product product) const;

  CudaSettings settings_;
  std::shared_ptr<const Path> folder_;
  Path path_;
  std::string compiler_;
};

}  // namespace tensorvet
