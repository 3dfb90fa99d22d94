#include "gpu/machine/source_map.hpp"

#include <backtrace.h>
#include <cxxabi.h>

#include <bit>
#include <cstdlib>

#include "base/files.hpp"

namespace tensorvet::cuda_host {
namespace {

void ignore_error(void* /*data*/, const char* /*message*/, int /*code*/) {}

backtrace_state* tables() {
  static backtrace_state* const kState = backtrace_create_state(nullptr, 0, ignore_error, nullptr);
  return kState;
}

std::string bare_name(const char* mangled) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  std::string name;
  int depth = 0;
  for (const char c : std::string_view(demangled ? demangled.get() : mangled)) {
    if (c == '(' || c == '<') ++depth;
    if (depth == 0) name += c;
    if (c == ')' || c == '>') --depth;
  }
  return name.substr(name.find_last_of(": ") + 1);
}

}  // namespace

std::optional<Symbol> symbol_at(const void* address) {
  std::optional<Symbol> symbol;
  const auto found = [](void* result, uintptr_t, const char* name, uintptr_t begin,
                        uintptr_t size) {
    if (name != nullptr)
      *static_cast<std::optional<Symbol>*>(result) = {bare_name(name), std::bit_cast<char*>(begin),
                                                      size};
  };
  backtrace_syminfo(tables(), reinterpret_cast<uintptr_t>(address), found, ignore_error, &symbol);
  return symbol;
}

std::string file_and_line(const char* path, int line) {
  return formatted("{}:{}", Path(path).filename().string(), line);
}

std::string line_of(const void* return_address) {
  Strings frames;
  const auto add_frame = [](void* result, uintptr_t, const char* path, int line, const char*) {
    const std::string_view file = path == nullptr ? "" : path;
    // An access inside std::max or __half's conversion is its caller's doing.
    if (line > 0 && file.find("/include/c++/") == std::string_view::npos &&
        file.find("cuda_host/include/") == std::string_view::npos) {
      static_cast<Strings*>(result)->push_back(file_and_line(path, line));
    }
    return 0;
  };
  backtrace_pcinfo(tables(), reinterpret_cast<uintptr_t>(return_address) - 1, add_frame,
                   ignore_error, &frames);
  if (frames.empty()) return "an unknown line";
  return frames.front() == frames.back() ? frames.front()
                                         : frames.front() + " from " + frames.back();
}

}  // namespace tensorvet::cuda_host
