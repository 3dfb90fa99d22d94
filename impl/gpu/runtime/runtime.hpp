#pragma once

#include <mutex>

#include "gpu/machine/machine.hpp"

// What tensorvet itself needs of the library that stands in for CUDA's runtime. Programs reach it
// through <cuda_runtime_api.h>.

namespace tensorvet::gpu::runtime {

// The process's one machine. Every call of CUDA's holds the lock.
Machine& machine();
std::recursive_mutex& lock();

// Picks the imitated GPU, as in 90 for sm_90, before anything has run. Otherwise it is sm_80.
// Throws Error on one that is not known.
void set_architecture(int architecture);

// Starts a session of the machine, with device 0 current and no error pending. A fault at which the
// listener stops makes the rest of the session's launches and copies do nothing, and succeed: many
// launchers exit on an error, and the report would be lost. After 1,000 of them they throw Error,
// since a launcher may be looping until its kernel says that it is done.
void begin(Machine::Session session);

// Waits for every stream of every device, and reports what the host has done to device memory.
void finish();

// From now on, the host's touching device memory is a `memory` fault and no crash.
void watch_host();

// Loads every module that has been registered, so that the coverage has those that never ran. Given
// an address in a shared library, it loads only that library's.
void load_all_modules(const void* library = nullptr);

// Stands for a function that cannot run here. It reports that, and throws Error.
extern "C" [[noreturn]] void tensorvet_refuse(const char* function);

}  // namespace tensorvet::gpu::runtime
