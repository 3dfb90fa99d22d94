#include "gpu/build/cuda_build.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "base/feedback.hpp"
#include "base/installation.hpp"
#include "gpu/build/vendor_libraries.hpp"

namespace tensorvet {
namespace {

Strings concatenated(std::initializer_list<Strings> parts) {
  Strings all;
  for (const Strings& part : parts) std::ranges::copy(part, std::back_inserter(all));
  return all;
}

bool is_made_by_a_device_link(const std::string& symbol) {
  return symbol.starts_with("__cudaRegisterLinkedBinary");
}

// In C, for each of NVIDIA's functions that runtime_library() lacks. This program exports the same.
std::string stubs_among(const Strings& symbols) {
  std::string stubs;
  for (const std::string& name : symbols) {
    if (is_nvidias_function(name) && dlsym(RTLD_DEFAULT, name.c_str()) == nullptr)
      stubs += formatted("void {0}(void) {{ tensorvet_refuse(\"{0}\"); }}\n", name);
  }
  return stubs;
}

// Sends the calls that the compiler puts in a launcher to the recorder of feedback.
std::string wrapping_of_hooks() {
  std::string flag = "-Xlinker=";
  for (const std::string_view hooks : {feedback::kComparisonHooks, feedback::kOtherHooks}) {
    for (const std::string_view hook : split(hooks, " "))
      flag += formatted("--wrap=__sanitizer_cov_{},", hook);
  }
  flag.pop_back();
  return flag;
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

// cuda-host runs the PTX, and learns from the cubin what ptxas made of it. No other GPU's code
// is built: -arch=sm_90a would also ask for plain sm_90, which has no wgmma.
Strings CudaSettings::flags_for_cuda_host() const {
  return {"--no-compress", formatted("-gencode=arch=compute_{0},code=[compute_{0},sm_{1}]",
                                     architecture.virtual_one, architecture.real)};
}

Strings CudaSettings::flags_for_a_gpu() const {
  if (chooses_architecture) return flags_for_cuda_host();
  return flags.gpus.empty() ? Strings{"-arch=native"} : flags.gpus;
}

Path runtime_library() { return installation() / "lib/tensorvet/libtensorvet_cudart.so"; }

// The link is to its folder, from where it finds the libraries that a wheel bundles.
Path link_runtime_library(const Path& scratch) {
  create_directory_symlink(runtime_library().parent_path(), scratch / "runtime");
  return scratch / "runtime" / runtime_library().filename();
}

CudaBuild::CudaBuild(const BackendChoice& file, Product product, const InstallWheel& install)
    : settings_(file.settings),
      folder_(temporary_folder()),
      path_(*folder_ / "product" /
            (product == Product::program ? Path(file.name).stem() : "kernels.so")) {
  const FileReader readable(file.name);
  make_folder(path_.parent_path());
  // So that no name is taken for a flag.
  const bool looks_like_a_flag = file.name.starts_with('-') || file.name.starts_with('@');
  at_place(file.name,
           [&] { build((looks_like_a_flag ? "./" : "") + file.name, product, install); });
}

Strings CudaBuild::runtime_for_host(const Nvcc& nvcc, const Strings& objects, const Strings& flags,
                                    Product product) const {
  Strings arguments{"-cudart=none"};
  const Strings needed = nvcc.undefined_symbols(objects);
  // With no runtime to link, nvcc leaves out the device's link, which -rdc needs.
  if (std::ranges::any_of(needed, is_made_by_a_device_link)) {
    nvcc.make(concatenated({{"-dlink"}, objects, flags}), *folder_ / "device.o");
    arguments.insert(arguments.end(), {*folder_ / "device.o", "-lcudadevrt"});
  }
  if (const std::string stubs = stubs_among(needed); !stubs.empty()) {
    write_file(*folder_ / "stubs.c", "void tensorvet_refuse(const char*);\n" + stubs);
    nvcc.make({"-c", "-Xcompiler=-fPIC,-fexceptions,-fno-omit-frame-pointer", *folder_ / "stubs.c"},
              *folder_ / "stubs.o");
    arguments.push_back(*folder_ / "stubs.o");
  }
  if (product != Product::program) arguments.push_back(wrapping_of_hooks());
  if (product != Product::library) arguments.push_back(link_runtime_library(*folder_));
  return arguments;
}

void CudaBuild::build(const std::string& file, Product product, const InstallWheel& install) {
  Nvcc nvcc(*folder_, install);
  compiler_ = nvcc.name();
  const NvccFlags& given = settings_.flags;
  // A finding names lines of the host too, by the chain of its frames.
  const Strings common = concatenated(
      {{"-lineinfo", "-Xcompiler=-fPIC,-g1,-fno-omit-frame-pointer"},
       given.options,
       settings_.is_for_gpu ? settings_.flags_for_a_gpu() : settings_.flags_for_cuda_host()});
  Strings compiling =
      concatenated({common, given.language, {"-I" + resource("gpu/build/include").string()}});
  if (!settings_.is_for_gpu && product != Product::program)
    compiling.emplace_back("-Xcompiler=-fsanitize-coverage=trace-pc,-fsanitize-coverage=trace-cmp");
  Strings objects;
  for (const std::string& source : concatenated({{file}, given.sources}))
    objects.push_back(nvcc.compile(source, compiling));
  objects = concatenated({objects, given.objects});
  nvcc.make(concatenated({objects, common,
                          settings_.is_for_gpu ? given.nvidia_libraries
                                               : runtime_for_host(nvcc, objects, common, product),
                          product == Product::program ? Strings{} : Strings{"-shared"}}),
            path_);
}

}  // namespace tensorvet
