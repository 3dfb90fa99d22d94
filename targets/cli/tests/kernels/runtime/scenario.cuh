#pragma once

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

inline std::map<std::string, void (*)()> scenarios;
inline std::string fault;

#define SCENARIO(name)                                                 \
  void name();                                                         \
  const bool name##_is_listed = scenarios.emplace(#name, name).second; \
  void name()

#define EXPECT(...) expect(__VA_ARGS__, #__VA_ARGS__, __FILE__, __LINE__)
#define GIVES(error, ...) expect_error(error, __VA_ARGS__, __FILE__, __LINE__)
#define OK(...) GIVES(cudaSuccess, __VA_ARGS__)

inline int failures = 0;

// A planted fault may spoil any result, and is to be found by other means.
inline void expect(bool holds, const char* text, const char* file, int line) {
  if (holds || !fault.empty()) return;
  std::printf("%s:%d: FAILED: %s\n", file, line, text);
  ++failures;
}

inline void expect_error(cudaError_t expected, cudaError_t error, const char* file, int line) {
  expect(error == expected, cudaGetErrorName(error), file, line);
  cudaGetLastError();
}

inline bool planted(const char* name) { return fault == name; }

constexpr int kCount = 64;
constexpr size_t kBytes = kCount * sizeof(int);

__global__ void set(int* y, int value) { y[threadIdx.x] = value; }
__global__ void add(int* y, const int* x) { y[threadIdx.x] += x[threadIdx.x]; }

inline bool all_are(const int* on_device, int value) {
  std::vector<int> copy(kCount);
  OK(cudaMemcpy(copy.data(), on_device, kBytes, cudaMemcpyDefault));
  return copy == std::vector<int>(kCount, value);
}

inline int* filled(int value) {
  int* memory;
  OK(cudaMalloc(&memory, kBytes));  // filled
  set<<<1, kCount>>>(memory, value);
  OK(cudaDeviceSynchronize());
  return memory;
}

inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream;
  OK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

inline cudaEvent_t new_event() {
  cudaEvent_t event;
  OK(cudaEventCreate(&event));
  return event;
}

inline bool has_two_devices() {
  int count;
  OK(cudaGetDeviceCount(&count));
  return count >= 2;
}
