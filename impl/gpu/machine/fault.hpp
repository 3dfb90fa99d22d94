#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>

namespace tensorvet::gpu {

// Something that a kernel, or the code that launches it, was seen to do.
struct Fault {
  enum class Kind : uint8_t {
    memory,
    race,
    hang,
    error,         // A launch or a call that CUDA refuses.
    crash,         // A trap, or a failed assertion.
    convention,    // A race by the letter that does no harm.
    suspicion,     // A read of unwritten shared memory: the cause, should a result prove wrong.
    remark,        // What may help to explain a wrong result.
    unsupported,   // The code may well be right, but cannot run here.
    undetermined,  // All that follows depends on blocks that did not run.
  };

  Kind kind;
  std::string signature;  // Tells one defect from another, as in "a shared race in transpose".
  std::string text;       // One line, as in "in kernel transpose: at t.cu:7, thread 3 ...".
};

inline const char* name_of(Fault::Kind kind) {
  constexpr std::array kNames{"memory",     "race",      "hang",   "error",       "crash",
                              "convention", "suspicion", "remark", "unsupported", "undetermined"};
  return kNames[static_cast<size_t>(kind)];
}

// Hears of each fault, and says whether the kernel is to go on. It then skips a stray write, and
// reads zero from a stray address. Nothing goes on after a hang, a crash or what is unsupported.
using FaultListener = std::function<bool(const Fault&)>;

}  // namespace tensorvet::gpu
