#include "gpu/build/cuda_build.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "base/installation.hpp"
#include "gpu/build/vendor_libraries.hpp"

namespace tensorvet {
namespace {

Strings concatenated(std::initializer_list<Strings> parts) {
  Strings all;
  for (const Strings& part : parts) std::ranges::copy(part, std::back_inserter(all));
  return all;
}

std::string stubs_for(const Strings& functions) {
  return "void tensorvet_refuse(const char*);\n" +
         joined(functions, "", [](const std::string& name) {
           return formatted("void {0}(void) {{ tensorvet_refuse(\"{0}\"); }}\n", name);
         });
}

}  // namespace

CudaSettings::CudaSettings(const Settings& settings) {
  std::optional<std::string> asked;
  for (const auto& [key, value] : settings) {
    if (key == kFlagsSetting) {
      flags = NvccFlags(value);
    } else if (key == "arch") {
      asked = value;
    } else if (key != "device") {
      fail("a CUDA file has no setting '{}', only arch, device and flags", key);
    } else if (value != "cuda" && value != "cuda-host") {
      fail("device is cuda-host or cuda, not '{}'", value);
    } else {
      is_for_gpu = value == "cuda";
    }
  }
  architecture = flags.architecture(asked);
  chooses_architecture = asked.has_value();
}

Path runtime_library() { return installation() / "lib/tensorvet/libtensorvet_cudart.so"; }

CudaBuild::CudaBuild(const BackendChoice& file, Product product, const InstallWheel& install)
    : settings_(file.settings),
      folder_(temporary_folder()),
      path_(*folder_ / "product" /
            (product == Product::library ? "kernels.so" : Path(file.name).stem())) {
  const FileReader readable(file.name);
  make_folder(path_.parent_path());
  // So that no name is taken for a flag.
  const bool looks_like_a_flag = file.name.starts_with('-') || file.name.starts_with('@');
  at_place(file.name,
           [&] { build((looks_like_a_flag ? "./" : "") + file.name, product, install); });
}

// cuda-host runs the PTX, and learns from the cubin what ptxas made of it.
Strings CudaBuild::target_flags() const {
  if (settings_.is_for_gpu && !settings_.chooses_architecture)
    return settings_.flags.names_a_gpu() ? Strings{} : Strings{"-arch=native"};
  const auto& [real, virtual_one] = settings_.architecture;
  return {"--no-compress",
          formatted("-gencode=arch=compute_{0},code=[compute_{0},sm_{1}]", virtual_one, real)};
}

// This program exports the same functions as runtime_library().
Strings CudaBuild::runtime_for_host(Nvcc& nvcc, const Strings& objects, Product product) const {
  Strings arguments{"-cudart=none"};
  Strings refused = nvcc.undefined_symbols(objects);
  std::erase_if(refused, [](const std::string& name) {
    return !is_nvidias_function(name) || dlsym(RTLD_DEFAULT, name.c_str()) != nullptr;
  });
  if (!refused.empty()) {
    write_file(*folder_ / "stubs.c", stubs_for(refused));
    nvcc.make({"-c", "-Xcompiler=-fPIC,-fexceptions,-fno-omit-frame-pointer", *folder_ / "stubs.c"},
              *folder_ / "stubs.o");
    arguments.push_back(*folder_ / "stubs.o");
  }
  if (product == Product::program) {
    // By a link, whose path has nothing that nvcc's own shell would trip over.
    create_symlink(runtime_library(), *folder_ / "runtime.so");
    arguments.push_back(*folder_ / "runtime.so");
  }
  return arguments;
}

void CudaBuild::build(const std::string& file, Product product, const InstallWheel& install) const {
  Nvcc nvcc(*folder_, install);
  const NvccFlags& given = settings_.flags;
  // A finding names lines of the host too, by the chain of its frames.
  const Strings common =
      concatenated({{"-lineinfo", "-Xcompiler=-fPIC,-g1,-fno-omit-frame-pointer"},
                    given.options,
                    target_flags()});
  const Strings compiling =
      concatenated({common, given.language, {"-I" + resource("gpu/build/include").string()}});
  Strings objects;
  for (const std::string& source : concatenated({{file}, given.sources}))
    objects.push_back(nvcc.compile(source, compiling));
  objects = concatenated({objects, given.objects});
  nvcc.make(concatenated({objects, common,
                          settings_.is_for_gpu ? given.nvidia_libraries
                                               : runtime_for_host(nvcc, objects, product),
                          product == Product::library ? Strings{"-shared"} : Strings{}}),
            path_);
}

}  // namespace tensorvet
