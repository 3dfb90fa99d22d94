#include "gpu/build/kernel_library.hpp"

#include <wordexp.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/installation.hpp"
#include "gpu/build/adjust_ir.hpp"
#include "gpu/build/rewrite.hpp"
#include "runner/worker/process.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kMaxPreprocessedBytes = uint64_t{256} << 20;
constexpr size_t kShownCompilerBytes = 6000;

struct GpuOnly {
  std::string_view header;  // The beginning of its path, as it is included.
  std::string_view what;
};

constexpr std::array<GpuOnly, 23> kGpuOnlyHeaders{{
    {"mma.h", "tensor cores"},
    {"cutlass/", "CUTLASS"},
    {"cute/", "CUTLASS"},
    {"cublas", "cuBLAS"},
    {"cudnn", "cuDNN"},
    {"cufft", "cuFFT"},
    {"curand", "cuRAND"},
    {"cusolver", "cuSOLVER"},
    {"cusparse", "cuSPARSE"},
    {"cutensor", "cuTENSOR"},
    {"nccl.h", "NCCL"},
    {"nvrtc.h", "NVRTC"},
    {"cub/", "CUB"},
    {"thrust/", "Thrust"},
    {"cuda/std/", "libcu++"},
    {"cuda/atomic", "libcu++"},
    {"cuda/barrier", "libcu++"},
    {"cuda/pipeline", "libcu++"},
    {"cuda/ptx", "inline PTX"},
    {"cuda_pipeline", "asynchronous copies"},
    {"cooperative_groups", "cooperative groups"},
    {"cuda_fp8.h", "8-bit floats"},
    {"cuda_fp4.h", "4-bit floats"},
}};

// nvcc's flags that mean nothing on the CPU, or that would spoil the instrumentation.
constexpr std::array<std::string_view, 20> kNvccFlagsWithAValue{"-arch",
                                                                "--gpu-architecture",
                                                                "-code",
                                                                "-gencode",
                                                                "--generate-code",
                                                                "-Xcompiler",
                                                                "--compiler-options",
                                                                "-Xptxas",
                                                                "-maxrregcount",
                                                                "--maxrregcount",
                                                                "-ccbin",
                                                                "--fmad",
                                                                "-fmad",
                                                                "--ftz",
                                                                "-ftz",
                                                                "--prec-div",
                                                                "-prec-div",
                                                                "--prec-sqrt",
                                                                "-prec-sqrt",
                                                                "--threads"};
constexpr std::array<std::string_view, 14> kNvccSwitches{"-use_fast_math",
                                                         "--use_fast_math",
                                                         "--expt-relaxed-constexpr",
                                                         "--expt-extended-lambda",
                                                         "--extended-lambda",
                                                         "-lineinfo",
                                                         "--generate-line-info",
                                                         "-G",
                                                         "-g",
                                                         "-O0",
                                                         "-O1",
                                                         "-O2",
                                                         "-O3",
                                                         "-lcudart"};

Strings flags_for_host(const Strings& flags) {
  Strings kept;
  for (size_t i = 0; i < flags.size(); ++i) {
    const std::string name = flags[i].substr(0, flags[i].find('='));
    if (std::ranges::count(kNvccFlagsWithAValue, name) > 0) {
      if (name == flags[i]) ++i;
    } else if (std::ranges::count(kNvccSwitches, name) == 0) {
      kept.push_back(flags[i]);
    }
  }
  return kept;
}

// `rule` is for make. It has the path of each header that was found, and the name of each other.
void refuse_gpu_only_headers(std::string_view rule) {
  for (const std::string_view word : split(rule, " ")) {
    const size_t folder = word.rfind("include/");
    std::string_view header = word.substr(folder == std::string_view::npos ? 0 : folder + 8);
    header = header.substr(0, header.find('\n'));
    for (const GpuOnly& each : kGpuOnlyHeaders) {
      if (header.starts_with(each.header) && !header.ends_with(".cu"))
        fail("<{}> is for {}, which the CPU cannot run; use --set device=cuda", header, each.what);
    }
  }
}

Strings shell_words(const std::string& text) {
  wordexp_t words{};
  if (wordexp(text.c_str(), &words, WRDE_NOCMD) != 0)
    fail("the flags are not plain words of a shell: {}", text);
  Strings list(words.we_wordv, words.we_wordv + words.we_wordc);
  wordfree(&words);
  return list;
}

}  // namespace

KernelLibrary::KernelLibrary(const BackendChoice& choice) {
  const FileReader readable(choice.name);
  Strings flags;
  for (const auto& [key, value] : choice.settings) {
    if (key == kFlagsSetting) {
      flags = shell_words(value);
    } else if (key != "device") {
      fail("a CUDA file has no setting '{}', only device", key);
    } else if (value != "cuda" && value != "cuda-host") {
      fail("device is cuda-host or cuda, not '{}'", value);
    } else {
      is_for_gpu_ = value == "cuda";
    }
  }
  folder_ = temporary_folder();
  // So that no name is taken for a flag.
  const std::string source = choice.name.starts_with('-') || choice.name.starts_with('@')
                                 ? "./" + choice.name
                                 : choice.name;
  at_place(choice.name, [&] {
    is_for_gpu_ ? build_for_gpu(source, flags) : build_for_host(source, flags_for_host(flags));
  });
}

void KernelLibrary::compile(std::initializer_list<Strings> parts) const {
  Command command;
  for (const Strings& part : parts)
    command.arguments.insert(command.arguments.end(), part.begin(), part.end());
  const Path log = *folder_ / "compiler.log";
  const Exit exit = Process(command, create_log(log).get()).wait();
  if (exit.is_success()) return;
  fail("{} cannot build it ({}):\n{}", Path(command.arguments.front()).filename().string(),
       exit.text(), read_file(log, kMaxPreprocessedBytes).substr(0, kShownCompilerBytes));
}

void KernelLibrary::build_for_host(const std::string& source, const Strings& flags) const {
  const Strings compiler{TENSORVET_HOST_COMPILER, "-std=c++17",      "-w",   "-Qunused-arguments",
                         "-Wno-c++11-narrowing",  "-ferror-limit=5", "-fPIC"};
  const Strings preprocess{"-I" + resource("gpu/runtime/include").string(),
                           "-I" + resource("gpu/build/include").string(),
                           "-include",
                           "cuda_runtime.h",
                           "-D__CUDACC__",
                           "-D__CUDACC_VER_MAJOR__=12",
                           "-D__CUDACC_VER_MINOR__=0",
                           "-D__CUDA_ARCH__=800",
                           "-D__shared__=__shared__"};
  const std::string text = *folder_ / "kernels.ii";
  compile({compiler,
           preprocess,
           flags,
           {"-x", "c++", source, "-M", "-MG", "-MT", "headers", "-o", text}});
  refuse_gpu_only_headers(read_file(text, kMaxPreprocessedBytes));
  compile({compiler, preprocess, flags, {"-x", "c++", source, "-E", "-o", text}});
  write_file(text, rewrite_for_host(read_file(text, kMaxPreprocessedBytes)));

  // A GPU wraps integers and saturates conversions, so the host must not assume them away.
  const Strings instrument{"@" + resource("gpu/runtime/instrument.flags").string(), "-fwrapv",
                           "-fno-strict-float-cast-overflow", "-fvisibility=hidden"};
  const std::string code = *folder_ / "kernels.ll";
  compile({compiler,
           instrument,
           flags,
           {"-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", text, "-o", code}});
  write_file(code, adjusted_for_gpu(read_file(code, kMaxPreprocessedBytes)));
  compile({compiler,
           instrument,
           {"@" + resource("gpu/runtime/link.flags").string(), "-T",
            resource("gpu/runtime/shared.ld").string(), "-fno-sanitize-link-runtime",
            "-fuse-ld=lld", "-shared", code, "-o", path()},
           flags});
}

void KernelLibrary::build_for_gpu(const std::string& source, const Strings& flags) const {
  const bool names_a_gpu = std::ranges::any_of(flags, [](const std::string& flag) {
    return flag.starts_with("-arch") || flag.starts_with("--gpu-architecture") ||
           flag.starts_with("-gencode") || flag.starts_with("--generate-code");
  });
  const bool names_a_standard = std::ranges::any_of(flags, [](const std::string& flag) {
    return flag.starts_with("-std") || flag.starts_with("--std");
  });
  compile({{"nvcc", "-shared", "-lineinfo", "-Xcompiler=-fPIC,-fvisibility=hidden",
            "-I" + resource("gpu/build/include").string(), source, "-o", path()},
           names_a_gpu ? Strings{} : Strings{"-arch=native"},
           names_a_standard ? Strings{} : Strings{"-std=c++17"},
           flags});
}

}  // namespace tensorvet
