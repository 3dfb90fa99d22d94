#include "gpu/build/gpu_script.hpp"

#include "base/installation.hpp"
#include "gpu/build/cuda_build.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kMaxHeaderBytes = 1 << 20;

constexpr const char* kBuiltProgram = R"("$here/reproduce")";

constexpr std::string_view kScriptHead = R"sh(#!/bin/sh
# Run this on a machine with a GPU, from the folder in which the finding was made.
# It needs no tensorvet, and fails if the GPU shows the fault. Exit status 2 means that it could not run.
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

// With a space before each.
std::string words_of(const Strings& words) {
  return joined(words, "", [](const std::string& it) { return " " + shell_word(it); });
}

// So that no name is taken for a flag.
std::string path_word(const std::string& path) {
  return shell_word(path.starts_with('-') || path.starts_with('@') ? "./" + path : path);
}

// As CudaBuild does it. `first` are objects that come before the file's own.
std::string build_lines(const BackendChoice& file, std::string_view first) {
  const CudaSettings settings(file.settings);
  const NvccFlags& given = settings.flags;
  const std::string nvcc =
      "nvcc -lineinfo" + words_of(settings.flags_for_a_gpu()) + words_of(given.options);
  Strings sources{file.name};
  std::ranges::copy(given.sources, std::back_inserter(sources));
  std::string lines;
  std::string objects(first);
  for (size_t i = 0; i < sources.size(); ++i) {
    const std::string object = formatted(R"("$here/{}.o")", i);
    lines += formatted("{}{} -I\"$here\" -c {} -o {} || exit 2\n", nvcc, words_of(given.language),
                       path_word(sources[i]), object);
    objects += " " + object;
  }
  return lines + formatted("{}{}{}{} -o {} || exit 2\n", nvcc, objects, words_of(given.objects),
                           words_of(given.nvidia_libraries), kBuiltProgram);
}

std::string running_lines(const std::string& command, Kind kind) {
  if (kind != Kind::memory && kind != Kind::race)
    return formatted("exec {}{}\n", kind == Kind::hang ? "timeout 60 " : "", command);
  return formatted("set -- {}\n", command) +
         formatted(kUnderTheSanitizer,
                   kind == Kind::memory ? "memcheck initcheck" : "racecheck synccheck");
}

std::string script_of(const std::string& building, const std::string& command, Kind kind) {
  return std::string(kScriptHead) + building + running_lines(command, kind);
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
      "nvcc -std=c++17 -I\"$here\" -c \"$here/reproduce.cu\" -o \"$here/main.o\" || exit 2\n" +
      build_lines(file, R"( -Xlinker --allow-multiple-definition "$here/main.o")");
  files["reproduce.sh"] = script_of(building, kBuiltProgram, kind);
  return files;
}

Files gpu_script_for_program(const BackendChoice& program, const Strings& arguments, Kind kind) {
  const std::string rest = words_of(arguments);
  if (!is_cuda_file(program.name)) {
    const std::string python = program.name.ends_with(".py") ? "python3 " : "";
    return {{"reproduce.sh", script_of("", python + path_word(program.name) + rest, kind)}};
  }
  Files files = headers_of_bindings();
  files["reproduce.sh"] = script_of(build_lines(program, ""), kBuiltProgram + rest, kind);
  return files;
}

}  // namespace tensorvet
