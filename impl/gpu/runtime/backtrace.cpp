#include "gpu/runtime/backtrace.hpp"

#include <backtrace.h>
#include <link.h>
#include <pthread.h>
#include <unwind.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace tensorvet::gpu::runtime {
namespace {

// A call made in one of these is its caller's doing.
constexpr std::array<std::string_view, 12> kLibraryPaths{
    "/gpu/runtime/",   "/include/c++/", "/sysdeps/", "/bits/",
    "/cuda_runtime.h", "/crt/",         ".stub.c",   "/cccl/",
    "/cub/",           "/thrust/",      "/csu/",     "/_cuda_host/include/"};

struct Frame {
  const Frame* caller;
  uintptr_t return_address;
};

std::pair<uintptr_t, uintptr_t> stack_bounds() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(lowest), reinterpret_cast<uintptr_t>(lowest) + size};
}

void ignore_error(void* /*data*/, const char* /*message*/, int /*code*/) {}

// libbacktrace knows only the libraries that were loaded when it first looked.
backtrace_state* line_tables() {
  static backtrace_state* tables = nullptr;
  static uint64_t known_loads = 0;
  uint64_t loads = 0;
  const auto count_loads = [](dl_phdr_info* library, size_t, void* result) {
    *static_cast<uint64_t*>(result) = library->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(count_loads, &loads);
  if (loads != known_loads) tables = backtrace_create_state(nullptr, 0, ignore_error, nullptr);
  known_loads = loads;
  return tables;
}

int take_own_line(void* result, uintptr_t, const char* file, int line, const char*) {
  if (file == nullptr || line <= 0) return 0;
  const std::string_view path = file;
  const auto is_in_path = [&](std::string_view part) { return path.find(part) != path.npos; };
  if (std::ranges::any_of(kLibraryPaths, is_in_path)) return 0;
  *static_cast<std::string*>(result) = formatted("{}:{}", path.substr(path.rfind('/') + 1), line);
  return 1;
}

}  // namespace

// A function with no frame pointer leaves any number in its place, so each must point up the stack.
[[gnu::no_sanitize_address]] Backtrace Backtrace::here() {
  thread_local const auto kStack = stack_bounds();
  Backtrace trace;
  const auto* frame = static_cast<const Frame*>(__builtin_frame_address(0));
  for (uintptr_t lowest = kStack.first; trace.count_ < trace.instructions_.size();) {
    const auto address = reinterpret_cast<uintptr_t>(frame);
    if (address <= lowest || address > kStack.second - sizeof(Frame) ||
        address % alignof(Frame) != 0)
      break;
    trace.instructions_[trace.count_++] = frame->return_address - 1;
    lowest = address;
    frame = frame->caller;
  }
  return trace;
}

Backtrace Backtrace::unwound() {
  const auto add_frame = [](_Unwind_Context* frame, void* result) {
    Backtrace& trace = *static_cast<Backtrace*>(result);
    int was_interrupted = 0;
    const uintptr_t next = _Unwind_GetIPInfo(frame, &was_interrupted);
    trace.instructions_[trace.count_++] = was_interrupted != 0 ? next : next - 1;
    return trace.count_ < trace.instructions_.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  Backtrace trace;
  _Unwind_Backtrace(add_frame, &trace);
  return trace;
}

Backtrace Backtrace::named(const std::string& place) {
  thread_local std::set<std::string>& places = *new std::set<std::string>();
  Backtrace trace;
  trace.name_ = &*places.insert(place).first;
  return trace;
}

std::string Backtrace::operator()() const {
  if (name_ != nullptr) return *name_;
  backtrace_state* tables = line_tables();
  std::string line;
  for (size_t i = 0; i < count_ && line.empty(); ++i)
    backtrace_pcinfo(tables, instructions_[i], take_own_line, ignore_error, &line);
  return line.empty() ? "an unknown line" : line;
}

}  // namespace tensorvet::gpu::runtime
