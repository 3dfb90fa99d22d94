#include "gpu/build/gpu_script.hpp"

#include "base/installation.hpp"
#include "gpu/build/cuda_build.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kMaxHeaderBytes = 1 << 20;

constexpr std::string_view kScriptHead = R"sh(#!/bin/sh
# Run this on a machine with a GPU, from the folder in which the finding was made.
# It fails while the fault is there, and needs no tensorvet.
set -e
here=$(dirname -- "$0")
)sh";

// A fault of these kinds may leave every result right.
constexpr std::string_view kUnderTheSanitizer =
    R"(if ! command -v compute-sanitizer >/dev/null; then
  echo "There is no compute-sanitizer on PATH, and without it a GPU may hide this fault." >&2
  exec "$@"
fi
for tool in {}; do
  compute-sanitizer --tool "$tool" --error-exitcode 1 "$@"
done
"$@"
)";

std::string words_of(const Strings& words) { return joined(words, " ", shell_word); }

// So that no name is taken for a flag.
std::string path_word(const std::string& path) {
  return shell_word(path.starts_with('-') || path.starts_with('@') ? "./" + path : path);
}

std::string build_line(const BackendChoice& file, std::string_view more) {
  const CudaSettings settings(file.settings);
  const NvccFlags& given = settings.flags;
  std::string line = "nvcc -lineinfo " + path_word(file.name);
  for (const Strings& part : {settings.flags_for_a_gpu(), given.options, given.language,
                              given.sources, given.objects, given.nvidia_libraries}) {
    if (!part.empty()) line += " " + words_of(part);
  }
  return formatted("{}{} -o \"$here/reproduce\"\n", line, more);
}

std::string script_of(const std::string& building, const std::string& command, Kind kind) {
  const std::string_view tools = kind == Kind::memory ? "memcheck initcheck"
                                 : kind == Kind::race ? "racecheck synccheck"
                                                      : "";
  return std::string(kScriptHead) + building +
         (tools.empty() ? formatted("exec {}\n", command)
                        : formatted("set -- {}\n", command) + formatted(kUnderTheSanitizer, tools));
}

}  // namespace

Files gpu_script_for_kernels(const BackendChoice& file, Kind kind) {
  Files files{
      {"reproduce.sh",
       script_of(build_line(file, R"( -Dmain=main_of_the_file -I"$here" "$here/reproduce.cu")"),
                 R"("$here/reproduce")", kind)}};
  for (const char* header : {"reproducer.cuh", "tensorvet.cuh", "tensorvet_kernels_abi.h"})
    files[header] = read_file(resource("gpu/build/include") / header, kMaxHeaderBytes);
  return files;
}

Files gpu_script_for_program(const BackendChoice& program, const Strings& arguments, Kind kind) {
  const bool is_built = is_cuda_file(program.name);
  const std::string start = is_built                        ? R"("$here/reproduce")"
                            : program.name.ends_with(".py") ? "python3 " + path_word(program.name)
                                                            : path_word(program.name);
  return {{"reproduce.sh",
           script_of(is_built ? build_line(program, "") : "",
                     arguments.empty() ? start : start + " " + words_of(arguments), kind)}};
}

}  // namespace tensorvet
