// Each exception sweeps ASan's stack for use-after-return, and parsers refuse most inputs. A
// smaller one keeps the check at a sixteenth of the cost. A short quarantine stays in the cache,
// and a failing input is run again for the stacks of its allocations.
// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" const char* __asan_default_options() {
  return "max_uar_stack_size_log=16:quarantine_size_mb=16:malloc_context_size=2";
}
