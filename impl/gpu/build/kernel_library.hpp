#pragma once

#include "base/files.hpp"
#include "runner/backend.hpp"

namespace tensorvet {

inline bool is_cuda_file(std::string_view backend) { return backend.ends_with(".cu"); }

// The setting that holds the compiler's flags, as words of a shell.
inline constexpr std::string_view kFlagsSetting = "flags";

// A user's CUDA file, built into a shared library that lasts as long as this object.
class KernelLibrary {
 public:
  // Throws with the compiler's words, or with the name of what the CPU cannot run.
  explicit KernelLibrary(const BackendChoice& choice);

  Path path() const { return *folder_ / "kernels.so"; }
  bool is_for_gpu() const { return is_for_gpu_; }

 private:
  void build_for_host(const std::string& source, const Strings& flags) const;
  void build_for_gpu(const std::string& source, const Strings& flags) const;
  void compile(std::initializer_list<Strings> parts) const;

  std::shared_ptr<const Path> folder_;
  bool is_for_gpu_ = false;
};

}  // namespace tensorvet
