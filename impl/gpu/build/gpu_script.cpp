#include "gpu/build/gpu_script.hpp"

#include "base/installation.hpp"
#include "gpu/build/cuda_build.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kMaxHeaderBytes = 1 << 20;

constexpr const char* kBuiltProgram = R"("$here/reproduce")";

constexpr std::string_view kScriptHead = R"sh(#!/bin/sh
# Run this on a machine with a GPU, from the folder in which the finding was made.
# It needs no tensorvet, and fails if the GPU shows the fault.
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

std::string build_line(const BackendChoice& file, std::string_view first) {
  const CudaSettings settings(file.settings);
  const NvccFlags& given = settings.flags;
  std::string line = formatted(R"(nvcc -lineinfo -I"$here" {}{})", first, path_word(file.name));
  for (const Strings& part : {settings.flags_for_a_gpu(), given.options, given.language,
                              given.sources, given.objects, given.nvidia_libraries}) {
    if (!part.empty()) line += " " + words_of(part);
  }
  return line + " -o \"$here/reproduce\"\n";
}

std::string script_of(const std::string& building, const std::string& command, Kind kind) {
  const std::string_view tools = kind == Kind::memory ? "memcheck initcheck"
                                 : kind == Kind::race ? "racecheck synccheck"
                                                      : "";
  return std::string(kScriptHead) + building +
         (tools.empty() ? formatted("exec {}\n", command)
                        : formatted("set -- {}\n", command) + formatted(kUnderTheSanitizer, tools));
}

Files::value_type header_named(const char* name) {
  return {name, read_file(resource("gpu/build/include") / name, kMaxHeaderBytes)};
}

// The file may include the first, and that the second.
Files headers_of_bindings() {
  return {header_named("tensorvet.cuh"), header_named("tensorvet_kernels_abi.h")};
}

}  // namespace

Files gpu_script_for_kernels(const BackendChoice& file, Kind kind) {
  Files files = headers_of_bindings();
  files.insert(header_named("reproducer.cuh"));
  // The file may have a main function too, and the linker takes the first.
  const std::string building =
      build_line(file, R"(-Xlinker --allow-multiple-definition "$here/reproduce.cu" )");
  files["reproduce.sh"] = script_of(building, kBuiltProgram, kind);
  return files;
}

Files gpu_script_for_program(const BackendChoice& program, const Strings& arguments, Kind kind) {
  const std::string rest = arguments.empty() ? "" : " " + words_of(arguments);
  if (!is_cuda_file(program.name)) {
    const std::string python = program.name.ends_with(".py") ? "python3 " : "";
    return {{"reproduce.sh", script_of("", python + path_word(program.name) + rest, kind)}};
  }
  Files files = headers_of_bindings();
  files["reproduce.sh"] = script_of(build_line(program, ""), kBuiltProgram + rest, kind);
  return files;
}

}  // namespace tensorvet
