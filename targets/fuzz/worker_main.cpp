// The fuzz target of a user's CUDA or Python file. The file runs in a worker, as it does for
// `check`, and cuda-host watches it, so this program needs no sanitizer.

#include <cstdlib>

#include "base/memory.hpp"
#include "fuzzing/protocol.hpp"
#include "properties/registry.hpp"
#include "targets/fuzz/driver.hpp"

using namespace tensorvet;

// libFuzzer brings UBSan's runtime, which needs glibc 2.34 to size a stack for signals.
// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" const char* __ubsan_default_options() { return "use_sigaltstack=0"; }

namespace {

constexpr double kMostEffort = 1 << 23;

struct Worker {
  FuzzedFile file;
  WorkerLog log;
  std::unique_ptr<Backend> backend = start_worker(file.worker, file.limits, log);
};

Fuzzed set_up_worker() {
  const char* path = std::getenv(kFuzzedFileVariable);
  if (path == nullptr) fail("this target is run by `tensorvet fuzz FILE`");
  keep_freed_memory();
  const std::shared_ptr<Worker> worker(new Worker{load_fuzzed_file(path)});
  const auto judge = [worker](const Property&, const Case&, const Checker& check) {
    const Verdict verdict = check(*worker->backend);
    return Judged{verdict, worker->file.strict ? verdict.failure : defect_in(verdict),
                  *worker->backend, worker->file.choice};
  };
  const auto store_lines = [worker, lines = std::getenv(kLinesFileVariable)] {
    if (lines != nullptr) write_lines(lines, worker->log.coverage());
  };
  return {{fuzzed_tasks(all_properties(), worker->backend->capabilities(),
                        {worker->file.ops, worker->file.properties}),
           kMostEffort},
          judge,
          store_lines};
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  start_driver(set_up_worker);
  return 0;
}
