#include "gpu/build/nvcc.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "base/installation.hpp"
#include "base/random.hpp"
#include "gpu/build/object_cache.hpp"
#include "gpu/build/vendor_libraries.hpp"
#include "runner/worker/process.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kMaxReadBytes = uint64_t{256} << 20;
constexpr size_t kShownCompilerBytes = 6000;

// They change what nvcc does, and not only which files it reads.
constexpr std::string_view kNvccVariables = "NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS NVCC_CCBIN";

std::string variable_or_empty(std::string_view name) {
  const char* value = std::getenv(std::string(name).c_str());
  return value == nullptr ? "" : value;
}

// Where NVIDIA's wheels are if this is tensorvet's, which is in site-packages/tensorvet/_native.
Path nvidia_wheels() { return installation().parent_path().parent_path() / "nvidia"; }

Path find_nvcc() {
  if (std::optional<Path> program = find_program("nvcc")) return *program;
  if (Path program = nvidia_wheels() / "cu13/bin/nvcc"; access(program.c_str(), X_OK) == 0)
    return program;
  fail(
      "a CUDA file needs nvcc, though no GPU, and there is none on PATH; `pip install "
      "'tensorvet[cuda]'` installs NVIDIA's own");
}

// As gcc or clang names it.
std::string missing_header_in(std::string_view printed) {
  const std::vector<std::string_view> parts = split(printed, "fatal error: ");
  if (parts.size() < 2) return "";
  const std::string_view name = parts[1].substr(parts[1].starts_with('\'') ? 1 : 0);
  return std::string(name.substr(0, name.find_first_of(":'")));
}

// The prerequisites of one rule for make.
std::vector<Path> prerequisites_in(std::string_view rule) {
  std::vector<Path> files;
  std::string name;
  for (size_t i = rule.find(':') + 1; i <= rule.size(); ++i) {
    if (rule.substr(i).starts_with("\\ ")) {
      name += rule[++i];
    } else if (i < rule.size() && rule[i] != ' ' && rule[i] != '\n') {
      name += rule[i];
    } else if (std::string whole = std::exchange(name, ""); !whole.empty() && whole != "\\") {
      files.emplace_back(std::move(whole));
    }
  }
  return files;
}

}  // namespace

const std::string& Nvcc::Printed::or_throw() const {
  if (!failure.empty()) fail("{}:\n{}", failure, text.substr(0, kShownCompilerBytes));
  return text;
}

Nvcc::Nvcc(Path scratch, InstallWheel install)
    : program_(find_nvcc()),
      scratch_(std::move(scratch)),
      install_(std::move(install)),
      version_(execute(program_, {{"--version"}}).or_throw()) {}

std::string Nvcc::name() const {
  const std::vector<std::string_view> parts = split(version_, ", V");
  return parts.size() < 2 ? "nvcc" : formatted("nvcc {}", parts[1].substr(0, parts[1].find('\n')));
}

Nvcc::Printed Nvcc::execute(const Path& program, std::initializer_list<Strings> parts) const {
  // It leaves its temporary files behind if it is killed.
  Command command{.arguments = {program}, .overrides = {"TMPDIR=" + scratch_.string(), "LC_ALL=C"}};
  for (const Strings& part : parts) std::ranges::copy(part, std::back_inserter(command.arguments));
  const Path log = scratch_ / "compiler.log";
  const Exit exit = Process(command, create_log(log).get()).wait();
  if (!exit.is_success() && !find_program("g++") && variable_or_empty("NVCC_CCBIN").empty())
    fail(
        "nvcc needs a host compiler, and there is no g++ on PATH; `apt install g++` or `dnf "
        "install gcc-c++` installs one. nvcc said:\n{}",
        read_file(log, kMaxReadBytes).substr(0, kShownCompilerBytes));
  return {read_file(log, kMaxReadBytes),
          exit.is_success()
              ? ""
              : formatted("{} cannot build it ({})", program.filename().string(), exit.text())};
}

std::string Nvcc::folder_with(const std::string& header, std::string_view wheel) const {
  std::error_code absent;
  const Path beside_nvcc = program_.parent_path().parent_path().parent_path();
  for (const Path& wheels : {nvidia_wheels(), beside_nvcc}) {
    if (wheels.filename() != "nvidia") continue;
    for (const auto& entry : std::filesystem::directory_iterator(wheels, absent)) {
      if (exists(entry.path() / "include" / header, absent)) return entry.path() / "include";
    }
  }
  if (std::optional<std::string> folder = install_(std::string(wheel))) return *folder;
  fail("nvcc finds no <{}>, which comes with `pip install '{}'`", header, wheel);
}

// The preprocessor is asked every time, so that a header which now hides another is noticed.
std::vector<Path> Nvcc::dependencies_of(const std::string& source, const Strings& flags) {
  const Path rule = scratch_ / "dependencies";
  for (std::set<std::string> sought;;) {
    const Printed printed =
        execute(program_, {flags, wheel_includes_, {"-M", "-MT", "object", source, "-o", rule}});
    const std::string header = printed.failure.empty() ? "" : missing_header_in(printed.text);
    const std::optional<std::string_view> wheel = wheel_with(header);
    if (!wheel || !sought.insert(header).second) {
      printed.or_throw();
      return prerequisites_in(read_file(rule, kMaxReadBytes));
    }
    wheel_includes_.push_back("-I" + folder_with(header, *wheel));
  }
}

// Empty if a dependency cannot be read, as one that a #line names.
std::optional<uint64_t> Nvcc::key_of(const Strings& flags,
                                     const std::vector<Path>& dependencies) const {
  uint64_t key = stable_hash(version_);
  const auto add = [&](std::string_view text) { key = mix(key, stable_hash(text)); };
  for (const std::string_view name : split(kNvccVariables, " ")) add(variable_or_empty(name));
  try {
    for (const std::string& flag : flags) {
      add(flag);
      // Such as a file of more options, or the host's compiler.
      const Path named = flag.substr(flag.find('=') + 1);
      if (std::error_code absent; is_regular_file(named, absent))
        add(read_file(named, kMaxReadBytes));
    }
    for (const Path& file : dependencies) {
      add(file.native());
      add(absolute(file).native());  // The line table has it.
      add(read_file(file, kMaxReadBytes));
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  return key;
}

Path Nvcc::compile(const std::string& source, const Strings& flags) {
  const std::string path = absolute(Path(source));
  if (path.find_first_of("`\"") != std::string::npos || path.find("$(") != std::string::npos)
    fail(
        "nvcc hands a path to a shell, which would run a part of {}; rename it, without `, \" or "
        "$(",
        path);
  Path object = scratch_ / formatted("{}-{}.o", ++objects_, Path(source).stem().string());
  const std::vector<Path> dependencies = dependencies_of(source, flags);
  const std::optional<uint64_t> key = key_of(flags, dependencies);
  if (key && fetch_cached_object(*key, object)) return object;
  execute(program_, {flags, wheel_includes_, {"-c", source, "-o", object}}).or_throw();
  // A file may have been saved in the meantime.
  if (key && key == key_of(flags, dependencies)) cache_object(*key, object);
  return object;
}

void Nvcc::make(const Strings& arguments, const Path& product) const {
  execute(program_, {arguments, {"-o", product}}).or_throw();
}

Strings Nvcc::undefined_symbols(const Strings& objects) const {
  const std::string table = execute("nm", {{"--extern-only", "--portability"}, objects}).or_throw();
  std::set<std::string> needed;
  std::set<std::string> defined;
  for (const std::string_view line : split(table, "\n")) {
    const std::vector<std::string_view> words = split(line, " ");
    if (words.size() > 1) (words[1] == "U" ? needed : defined).emplace(words[0]);
  }
  Strings symbols;
  std::ranges::set_difference(needed, defined, std::back_inserter(symbols));
  return symbols;
}

}  // namespace tensorvet
