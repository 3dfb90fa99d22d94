#pragma once

#include <functional>
#include <optional>

#include "base/files.hpp"

namespace tensorvet {

// Installs a requirement for pip, and returns the folder of its headers. It may decline.
using InstallWheel = std::function<std::optional<std::string>(const std::string& requirement)>;

// NVIDIA's compiler: the one on PATH, or else that of the wheels beside tensorvet's own.
class Nvcc {
 public:
  // Its files go into `scratch`. Throws if there is none.
  Nvcc(Path scratch, InstallWheel install);

  // "nvcc 13.0.88"
  std::string name() const;

  // Each throws with the compiler's words. Only the first uses the cache.
  Path compile(const std::string& source, const Strings& flags);
  void make(const Strings& arguments, const Path& product) const;

  // Those that the objects need and do not define.
  Strings undefined_symbols(const Strings& objects) const;

 private:
  struct Printed {
    std::string text;
    std::string failure;  // Empty after a success.

    const std::string& or_throw() const;
  };

  Printed execute(const Path& program, std::initializer_list<Strings> parts) const;
  std::vector<Path> dependencies_of(const std::string& source, const Strings& flags);
  std::string folder_with(const std::string& header, std::string_view wheel) const;
  std::optional<uint64_t> key_of(const Strings& flags, const std::vector<Path>& dependencies) const;

  Path program_;
  Path scratch_;
  InstallWheel install_;
  std::string version_;
  Strings wheel_includes_;  // Flags, for the headers that the toolkit has turned out to lack.
  int objects_ = 0;
};

}  // namespace tensorvet
