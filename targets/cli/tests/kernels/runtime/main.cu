// main [SCENARIO [FAULT]]
//
// Uses CUDA's runtime and checks each result, on a GPU as on cuda-host. With no argument it runs
// every scenario but the mistakes.

#include "graphs.cuh"
#include "kernels.cuh"
#include "memory.cuh"
#include "mistakes.cuh"
#include "streams.cuh"

int main(int count, char** arguments) {
  if (count > 2) fault = arguments[2];
  for (const auto& [name, run] : scenarios) {
    if (count > 1 ? name != arguments[1] : name.find("mistaken") == 0) continue;
    run();
    std::printf("ran %s\n", name.c_str());
  }
  return failures == 0 ? 0 : 1;
}
