#include "gpu/runtime/state.hpp"

#include "base/error.hpp"

namespace tensorvet::gpu::runtime {

Machine& machine() { return the<Machine>(); }
std::recursive_mutex& lock() { return the<std::recursive_mutex>(); }

void reject(cudaError_t error, const Fault& fault) {
  const Platform& platform = the<Platform>();
  if (!platform.has_stopped) machine().report(fault);
  throw Failure{platform.has_stopped ? cudaSuccess : error};
}

void reject_call(cudaError_t error, const char* signature, const std::string& text) {
  reject(error, {Fault::Kind::error, signature, formatted("at {}: {}", caller()(), text)});
}

void decline(const std::string& text) {
  const std::scoped_lock guard(lock());
  if (!the<Platform>().has_stopped) machine().report({Fault::Kind::unsupported, text, text});
  throw Error(text);
}

extern "C" void tensorvet_refuse(const char* function) {
  decline(formatted("it calls {}, which does not run on cuda-host", function));
}

}  // namespace tensorvet::gpu::runtime
